/** Tokens of the development issuer, as `remit token` makes them. Only `remit dev` trusts them. */

import { devKey } from "./devKey";

const HOURS = 8;

function encode(bytes: Uint8Array): string {
  return btoa(String.fromCharCode(...bytes))
    .replaceAll("+", "-")
    .replaceAll("/", "_")
    .replaceAll("=", "");
}

async function mint(aud: string, sub: string): Promise<string> {
  const plain = atob((devKey() ?? "").replaceAll("-", "+").replaceAll("_", "/"));
  const pkcs8 = Uint8Array.from(plain, (letter) => letter.charCodeAt(0));
  const key = await crypto.subtle.importKey("pkcs8", pkcs8, "Ed25519", false, ["sign"]).catch((cause: unknown) => {
    throw new Error("The link is not whole, or this browser cannot sign with Ed25519.", { cause });
  });
  const [text, iat] = [new TextEncoder(), Math.floor(Date.now() / 1000)];
  // Without an id, a token could be the very one that signing out has just revoked.
  const claims = { iss: "urn:remit:dev", aud, sub, iat, exp: iat + HOURS * 3600, jti: crypto.randomUUID() };
  const signed = [{ alg: "EdDSA" }, claims].map((part) => encode(text.encode(JSON.stringify(part)))).join(".");
  return `${signed}.${encode(new Uint8Array(await crypto.subtle.sign("Ed25519", key, text.encode(signed))))}`;
}

export function tokenOf(tenant: string, principal: string): Promise<string> {
  return mint(`urn:remit:tenant:${tenant}`, principal);
}

export function operatorToken(): Promise<string> {
  return mint("urn:remit:operator", "developer");
}
