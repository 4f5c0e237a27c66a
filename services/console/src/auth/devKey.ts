/** The key in the link that `remit dev` prints. It is kept for all tabs, so that each can be another person. */

const NAME = "remit/development-key";

export function takeDevKeyFromLink(): void {
  const key = /^#dev=([\w-]+)$/.exec(location.hash)?.[1];
  if (!key || !["127.0.0.1", "localhost"].includes(location.hostname)) return;
  localStorage.setItem(NAME, key);
  history.replaceState(null, "", location.pathname);
}

export function devKey(): string | null {
  return localStorage.getItem(NAME);
}
