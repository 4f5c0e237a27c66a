// Measures how smoothly a long list scrolls, and prints the figures as one line of JSON.
//
//     node scroll.mjs URL TOKEN TENANT PATH SELECTOR
//
// SELECTOR is `.timeline` for a session, or `.events` for the audit log.
import assert from "node:assert/strict";

import { holdToken, launch, WIDE } from "./chromium.mjs";

const [url, token, tenant, path, selector] = process.argv.slice(2);
assert.ok(selector, "usage: node scroll.mjs URL TOKEN TENANT PATH SELECTOR");

/** In the page. The time from the navigation to the last change of the list's height, once a second has brought none. */
async function settle(list) {
  let [height, changed] = [];
  do {
    await new Promise(requestAnimationFrame);
    if (list.scrollHeight !== height) [height, changed] = [list.scrollHeight, performance.now()];
  } while (performance.now() - changed < 1000);
  return changed;
}

/** In the page. A session opens at its end, and so goes upwards first. */
async function scroll(list) {
  const frames = [];
  let [step, rows, last] = [list.scrollTop > 0 ? -100 : 100, 0, await new Promise(requestAnimationFrame)];
  while (frames.length < 300) {
    const room = step < 0 ? list.scrollTop : list.scrollHeight - list.clientHeight - list.scrollTop;
    if (room < 1) step = -step;
    list.scrollTop += step;
    const now = await new Promise(requestAnimationFrame);
    frames.push(now - last);
    [last, rows] = [now, Math.max(rows, list.querySelectorAll("[data-index]").length)];
  }
  return { frames, rows };
}

const browser = await launch();
try {
  const page = await browser.newPage({ viewport: WIDE });
  await holdToken(page, tenant, token);
  await page.goto(new URL(`/console/${tenant}${path}`, url).href);
  const list = page.locator(selector);
  await list.locator("[data-index]").first().waitFor({ timeout: 120_000 });
  const ready = await list.evaluate(settle);
  const { frames, rows } = await list.evaluate(scroll);
  const percentile = (share) => Number(frames.toSorted((a, b) => a - b)[Math.floor(share * frames.length)].toFixed(1));
  const [frame_p50_ms, frame_p95_ms] = [0.5, 0.95].map(percentile);
  console.log(JSON.stringify({ ready_ms: Math.round(ready), frame_p50_ms, frame_p95_ms, most_rows: rows }));
} finally {
  await browser.close();
}
