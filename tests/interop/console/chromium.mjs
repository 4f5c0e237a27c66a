import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";

import { chromium } from "@playwright/test";

export const WIDE = { width: 1360, height: 850 };
export const NARROW = { width: 390, height: 800 };

/** Starts the browser that `CHROMIUM` names, or the one on the `PATH`. It can reach loopback only. */
export function launch() {
  const places = process.env.PATH.split(delimiter);
  const candidates = ["chromium", "chromium-browser"].flatMap((name) => places.map((place) => join(place, name)));
  return chromium.launch({
    executablePath:
      process.env.CHROMIUM || candidates.find(existsSync) || assert.fail("put chromium on the PATH, or set CHROMIUM"),
    args: [
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-quic",
      "--disable-sync",
      "--no-proxy-server",
      "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost",
    ],
  });
}

/** Has the page begin as the holder of that token, as if they had signed in. */
export function holdToken(page, tenant, token) {
  const keep = ([key, login]) => location.protocol.startsWith("http") && sessionStorage.setItem(key, login);
  return page.addInitScript(keep, [`remit/${tenant}/login`, JSON.stringify({ token })]);
}
