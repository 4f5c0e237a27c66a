/** The API's client. Its routes and their types are generated from the OpenAPI document, by `npm run generate`. */

import createClient from "openapi-fetch";

import { currentToken, tokenAfterRefusal } from "../auth/login";
import { mayBeRounded, parseExactly } from "./exact";
import type { components, paths } from "./schema";

export type Schemas = components["schemas"];

/** An answer that is no success. Its message is the problem's `detail`, which names the cause. */
export class Refusal extends Error {
  constructor(
    readonly status: number,
    readonly problem?: Schemas["Problem"],
  ) {
    super(problem?.detail ?? `The server answered with status ${status}.`);
  }
}

export function isRefusal(error: unknown, ...statuses: number[]): error is Refusal {
  return error instanceof Refusal && statuses.includes(error.status);
}

const exactBodies = new WeakMap<Response, unknown>();

async function send(request: Request, token?: string): Promise<Response> {
  if (token) request.headers.set("Authorization", `Bearer ${token}`);
  const response = await fetch(request).catch((cause: unknown) => {
    throw request.signal.aborted ? cause : new Error("The server cannot be reached.", { cause });
  });
  if (!response.ok) {
    const problem = (await response.json().catch(() => undefined)) as Schemas["Problem"] | undefined;
    throw new Refusal(response.status, problem?.detail ? problem : undefined);
  }
  if (response.headers.get("Content-Type") === "application/json") {
    const text = await response.clone().text();
    if (mayBeRounded(text)) exactBodies.set(response, parseExactly(text));
  }
  return response;
}

async function sendSignedIn(request: Request): Promise<Response> {
  const token = await currentToken();
  try {
    return await send(request.clone(), token);
  } catch (error) {
    const renewed = isRefusal(error, 401) && (await tokenAfterRefusal(token, error.message));
    if (!renewed) throw error;
    return send(request, renewed);
  }
}

/** For whoever is signed in. A refusal is thrown. */
export const api = createClient<paths>({ fetch: sendSignedIn });

/** For someone else, or with no token, for nobody. */
export function apiFor(token?: string): typeof api {
  return createClient<paths>({ fetch: (request) => send(request, token) });
}

/** The body of a call's answer. */
export async function take<T>(call: Promise<{ data?: T; response: Response }>): Promise<T> {
  const { data, response } = await call;
  return (exactBodies.get(response) ?? data) as T;
}

/** Options that send a body as it is, for the routes that take a file or YAML. */
export function rawBody(content: Blob | string): { body: never; bodySerializer: () => Blob | string } {
  return { body: content as never, bodySerializer: () => content };
}
