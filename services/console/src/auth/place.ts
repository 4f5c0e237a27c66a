/** Whose console this is. Each tenant's has its own address, and its own content security policy. */

export const tenant = /^\/console\/([^/]+)/.exec(location.pathname)?.[1];

export function baseOf(name: string | undefined): string {
  return `/console/${encodeURIComponent(name ?? "")}`;
}

export const base = `/console/${tenant ?? ""}`;
