/** The authorization code flow with PKCE, as a public client of the tenant's issuer. */

import * as oauth from "oauth4webapi";

import { apiFor, isRefusal, type Schemas, take } from "../api/client";
import type { Login } from "./login";
import { base, tenant } from "./place";
import { keep, recall } from "./storage";

const REDIRECT = `${location.origin}${base}/callback`;

interface Attempt {
  state: string;
  nonce: string;
  verifier: string;
  returnTo: string;
}

interface Provider {
  settings: Schemas["Login"];
  server: oauth.AuthorizationServer;
  client: oauth.Client;
  options: { [oauth.allowInsecureRequests]: boolean };
}

async function discover(): Promise<Provider> {
  const settings = await take(apiFor().GET("/v1/tenants/{name}/login", { params: { path: { name: tenant ?? "" } } }));
  const issuer = new URL(settings.issuer);
  // The API takes an issuer without TLS only on loopback.
  const options = { [oauth.allowInsecureRequests]: issuer.protocol === "http:" };
  const found = await oauth.discoveryRequest(issuer, options).catch(unreachable);
  const server = await oauth.processDiscoveryResponse(issuer, found);
  const tokenOrigin = new URL(server.token_endpoint ?? issuer).origin;
  if (!settings.origins.includes(tokenOrigin)) {
    throw new Error(`The issuer's tokens come from ${tokenOrigin}. Its operator must set that as \`token_origin\`.`);
  }
  return { settings, server, client: { client_id: settings.console_client_id }, options };
}

function unreachable(cause: unknown): never {
  throw new Error(`The identity provider cannot be reached, or does not allow calls from ${location.origin}.`, {
    cause,
  });
}

/** Leaves for the provider. */
export async function begin(returnTo: string): Promise<void> {
  const { settings, server, client, options } = await discover();
  const attempt: Attempt = {
    state: oauth.generateRandomState(),
    nonce: oauth.generateRandomNonce(),
    verifier: oauth.generateRandomCodeVerifier(),
    returnTo,
  };
  const url = new URL(server.authorization_endpoint ?? "");
  oauth.checkProtocol(url, !options[oauth.allowInsecureRequests]);
  const parameters = {
    ...settings.parameters,
    response_type: "code",
    client_id: client.client_id,
    redirect_uri: REDIRECT,
    scope: settings.scope,
    state: attempt.state,
    nonce: attempt.nonce,
    code_challenge: await oauth.calculatePKCECodeChallenge(attempt.verifier),
    code_challenge_method: "S256",
  };
  for (const [name, value] of Object.entries(parameters)) url.searchParams.set(name, value);
  keep("attempt", attempt);
  location.assign(url);
}

/** Takes the provider's answer, from the address that it sent the browser to. */
export async function finish(address: URL): Promise<{ login: Login; returnTo: string }> {
  const attempt = recall<Attempt>("attempt");
  keep("attempt", undefined);
  if (!attempt) throw new Error("That sign-in did not begin in this tab. Try again.");
  const { settings, server, client, options } = await discover();
  try {
    const answer = oauth.validateAuthResponse(server, client, address, attempt.state);
    const response = await oauth
      .authorizationCodeGrantRequest(server, client, oauth.None(), answer, REDIRECT, attempt.verifier, options)
      .catch(unreachable);
    const expectedNonce = settings.scope.split(" ").includes("openid") ? attempt.nonce : undefined;
    const tokens = await oauth.processAuthorizationCodeResponse(server, client, response, { expectedNonce });
    return { login: await choose(tokens), returnTo: attempt.returnTo };
  } catch (cause) {
    if (!(cause instanceof oauth.AuthorizationResponseError || cause instanceof oauth.ResponseBodyError)) throw cause;
    throw new Error(`The identity provider refused: ${cause.error_description ?? cause.error}`, { cause });
  }
}

export async function refresh(refreshToken: string): Promise<Login> {
  const { server, client, options } = await discover();
  const response = await oauth.refreshTokenGrantRequest(server, client, oauth.None(), refreshToken, options);
  return choose({
    refresh_token: refreshToken,
    ...(await oauth.processRefreshTokenResponse(server, client, response)),
  });
}

export async function revoke(refreshToken: string): Promise<void> {
  const { server, client, options } = await discover();
  if (server.revocation_endpoint) await oauth.revocationRequest(server, client, oauth.None(), refreshToken, options);
}

/** Whichever of the access token and the ID token the API takes. */
async function choose({ access_token, id_token, refresh_token }: oauth.TokenEndpointResponse): Promise<Login> {
  let refusal: unknown = new Error("The identity provider gave no JWT.");
  for (const token of [access_token, id_token]) {
    if (token?.split(".").length !== 3) continue;
    try {
      await apiFor(token).GET("/v1/me");
      return { token, refreshToken: refresh_token };
    } catch (error) {
      if (!isRefusal(error, 401)) throw error;
      refusal = error;
    }
  }
  throw refusal;
}
