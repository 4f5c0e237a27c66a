import { apiFor } from "../api/client";
import { type Login, setLogin } from "./login";
import { base } from "./place";
import { forgetAll, keep } from "./storage";

/** Revokes both tokens, as far as the servers can be reached, and forgets them and the drafts. */
export async function signOut({ token, refreshToken }: Login): Promise<void> {
  forgetAll();
  setLogin(undefined);
  await Promise.allSettled([
    apiFor(token).POST("/v1/revocations", { body: { token } }),
    refreshToken && import("./oidc").then((oidc) => oidc.revoke(refreshToken)),
  ]);
  location.assign(`${base}/`);
}

/** Shows the sign-in page at this address, and keeps the drafts. Loading anew leaves nothing of theirs in memory. */
export function signInAgain(): void {
  keep("login", undefined);
  location.reload();
}
