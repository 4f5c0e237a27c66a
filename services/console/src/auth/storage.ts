/** What is kept for this tab and this tenant. It outlives a visit to the identity provider, and ends with the tab. */

import { tenant } from "./place";

const PREFIX = `remit/${tenant}/`;

export function recall<T>(key: string): T | undefined {
  const text = sessionStorage.getItem(PREFIX + key);
  return text === null ? undefined : (JSON.parse(text) as T);
}

export function keep(key: string, value: unknown): void {
  sessionStorage.removeItem(PREFIX + key);
  try {
    if (value !== undefined) sessionStorage.setItem(PREFIX + key, JSON.stringify(value));
  } catch {
    // The storage is full. The page still has the value.
  }
}

export function forgetAll(): void {
  for (const key of Object.keys(sessionStorage)) if (key.startsWith(PREFIX)) sessionStorage.removeItem(key);
}
