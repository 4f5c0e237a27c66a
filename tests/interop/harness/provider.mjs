import { generateKeyPairSync, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";

import OidcProvider from "oidc-provider";
import * as client from "openid-client";

import { browse } from "./browser.mjs";

export const AUDIENCE = "remit";
export const CLIENT_ID = "remit-cli";
export const CONSOLE_CLIENT_ID = "remit-console";
/** A client with a secret, for which people connect their accounts. */
export const CONNECTOR = { client_id: "remit-connector", client_secret: "a secret: with+odd/signs%" };

const KEY_TYPES = {
  RS256: ["rsa", { modulusLength: 2048 }],
  PS256: ["rsa", { modulusLength: 2048 }],
  ES256: ["ec", { namedCurve: "P-256" }],
  EdDSA: ["ed25519"],
};
export const ALGORITHMS = Object.keys(KEY_TYPES);

/** `oidc-provider` on loopback, with its own sign-in pages, which take any name and password. */
export class Provider {
  /** Everyone's groups, and the life of a token in seconds. A change shows in the next token. */
  groups = ["controllers"];
  lifetime = 3600;
  /** When its keys were asked for, in milliseconds. */
  keyFetches = [];
  #options;
  #server;

  /**
   * It stops when the test ends. With `opaque`, its access tokens are not JWTs, as is its default. `consoleCallback` is
   * the redirect URI of a console's client.
   */
  static async start(test, { alg = "RS256", opaque = false, consoleCallback } = {}) {
    const provider = new Provider();
    provider.#options = { alg, opaque, consoleCallback };
    await provider.#listen(0);
    test.after(() => provider.#close());
    return provider;
  }

  async restartWithNewKey() {
    const { port } = this.#server.address();
    await this.#close();
    await this.#listen(port);
  }

  /** A person's access token, by the authorization code flow. */
  async signIn(login) {
    const config = await this.client();
    const pkceCodeVerifier = client.randomPKCECodeVerifier();
    const address = client.buildAuthorizationUrl(config, {
      scope: "openid",
      redirect_uri: this.#callback,
      code_challenge: await client.calculatePKCECodeChallenge(pkceCodeVerifier),
      code_challenge_method: "S256",
    });
    const back = await browse(address, { login, password: "any" }, this.#callback);
    return (await client.authorizationCodeGrant(config, back, { pkceCodeVerifier })).access_token;
  }

  /** Its public client, as `openid-client` needs it. */
  client() {
    const options = { execute: [client.allowInsecureRequests] };
    return client.discovery(new URL(this.issuer), CLIENT_ID, undefined, client.None(), options);
  }

  get #callback() {
    return `${this.issuer}/callback`;
  }

  async #listen(port) {
    this.#server = createServer().listen(port, "127.0.0.1");
    await once(this.#server, "listening");
    this.issuer = `http://127.0.0.1:${this.#server.address().port}`;
    this.oidc = new OidcProvider(this.issuer, this.#configuration());
    const serve = this.oidc.callback();
    this.#server.on("request", (request, response) => {
      if (request.url === "/jwks") this.keyFetches.push(performance.now());
      // A connection that a client kept would break at a restart.
      response.setHeader("connection", "close");
      serve(request, response);
    });
  }

  #close() {
    return new Promise((resolve) => this.#server.close(resolve).closeAllConnections());
  }

  #configuration() {
    const { alg, opaque, consoleCallback } = this.#options;
    const key = generateKeyPairSync(...KEY_TYPES[alg]).privateKey.export({ format: "jwk" });
    const lifetime = () => this.lifetime;
    return {
      jwks: { keys: [{ ...key, alg, use: "sig" }] },
      cookies: { keys: [randomUUID()] },
      clients: [
        {
          client_id: CLIENT_ID,
          token_endpoint_auth_method: "none",
          id_token_signed_response_alg: alg,
          grant_types: ["authorization_code", "refresh_token", "urn:ietf:params:oauth:grant-type:device_code"],
          redirect_uris: [this.#callback],
        },
        {
          client_id: CONSOLE_CLIENT_ID,
          token_endpoint_auth_method: "none",
          id_token_signed_response_alg: alg,
          grant_types: ["authorization_code", "refresh_token"],
          redirect_uris: [consoleCallback ?? this.#callback],
        },
        {
          ...CONNECTOR,
          // Such a client may be called back at any port of loopback.
          application_type: "native",
          id_token_signed_response_alg: alg,
          grant_types: ["authorization_code", "refresh_token"],
          redirect_uris: ["http://127.0.0.1/callback"],
        },
      ],
      rotateRefreshToken: true,
      claims: { openid: ["sub", "groups"] },
      findAccount: (_, sub) => ({ accountId: sub, claims: () => ({ sub, groups: this.groups }) }),
      extraTokenClaims: () => ({ groups: this.groups }),
      conformIdTokenClaims: false,
      ttl: {
        AccessToken: lifetime,
        IdToken: lifetime,
        ...Object.fromEntries(
          ["DeviceCode", "Grant", "Interaction", "RefreshToken", "Session"].map((of) => [of, 3600]),
        ),
      },
      features: {
        deviceFlow: { enabled: true },
        revocation: { enabled: true },
        resourceIndicators: {
          enabled: !opaque,
          defaultResource: () => "urn:example:remit",
          useGrantedResource: () => true,
          getResourceServerInfo: () => ({
            scope: "",
            audience: AUDIENCE,
            accessTokenFormat: "jwt",
            jwt: { sign: { alg } },
          }),
        },
      },
    };
  }
}
