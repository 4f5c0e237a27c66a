/** The token of whoever is signed in, and its renewal. */

import { useSyncExternalStore } from "react";

import { keep, recall } from "./storage";

export interface Login {
  token: string;
  refreshToken?: string;
}

interface State {
  login?: Login;
  /** Why the API no longer takes the token, once it cannot be renewed. */
  lapsed?: string;
}

let state: State = { login: recall("login") };
let renewal: Promise<string | undefined> | undefined;
const listeners = new Set<() => void>();

function update(next: State): void {
  state = next;
  listeners.forEach((listener) => listener());
}

function subscribe(listener: () => void): () => void {
  listeners.add(listener);
  return () => listeners.delete(listener);
}

export function useLogin(): State {
  return useSyncExternalStore(subscribe, () => state);
}

export function setLogin(login: Login | undefined): void {
  keep("login", login);
  update({ login });
}

export async function currentToken(): Promise<string | undefined> {
  await renewal;
  // Each request with a revoked token would be audited.
  if (state.lapsed) throw new Error("Your sign-in has ended.");
  return state.login?.token;
}

/** A new token in place of one that was refused. Requests share one renewal, as a refresh token may work only once. */
export async function tokenAfterRefusal(refused: string | undefined, why: string): Promise<string | undefined> {
  if (state.lapsed) return undefined;
  if (state.login?.token !== refused) return state.login?.token;
  renewal ??= renew(why).finally(() => (renewal = undefined));
  return renewal;
}

async function renew(why: string): Promise<string | undefined> {
  const refreshToken = state.login?.refreshToken;
  const login =
    refreshToken && (await import("./oidc").then((oidc) => oidc.refresh(refreshToken)).catch(() => undefined));
  // They have signed out meanwhile.
  if (!state.login) return undefined;
  if (login) setLogin(login);
  else update({ ...state, lapsed: why });
  return login ? login.token : undefined;
}
