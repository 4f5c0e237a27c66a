import assert from "node:assert/strict";
import { test } from "node:test";

import { until } from "../harness/process.mjs";
import { button, conversation, expect } from "./harness.mjs";

/** However many there are, no more rows than this may be in the page. */
const MOST_ROWS = 60;

export function size(site) {
  const [acme, { model }] = [site.tenant("acme-size"), site];

  test("the first load, up to an open session, is under 300 KB", async (t) => {
    const { session } = await acme.run("alice", "clerk", "What is INV-1041 for?");
    const page = await acme.open(t, "alice", `/sessions/${session}`);
    await expect(conversation(page)).toContainText("Northwind Paper.");
    const loaded = await page.evaluate(() =>
      ["navigation", "resource"].flatMap((type) => performance.getEntriesByType(type).map((one) => one.toJSON())),
    );
    assert.deepEqual([...new Set(loaded.map(({ name }) => new URL(name).origin))], [site.url]);
    const bytes = loaded.reduce((sum, { transferSize }) => sum + transferSize, 0);
    t.diagnostic(`${bytes} bytes in ${loaded.length} requests`);
    assert.ok(bytes > 50_000 && bytes < 300_000, `${bytes} bytes`);
  });

  test("a long session and a long log keep few rows, and scroll to both ends", async (t) => {
    const batch = (from) => Array.from({ length: 15 }, (_, n) => ["log_decision", { text: `Step ${from + n}` }]);
    const task = model.on("Take many steps.", ...Array.from({ length: 14 }, (_, n) => batch(15 * n)), "That was all.");
    const run = await acme.run("alice", "helper", task);
    assert.equal(run.status, "completed");
    const page = await acme.open(t, "alice", `/sessions/${run.session}`);
    const [first, last] = [conversation(page).getByText(task), conversation(page).getByText("That was all.")];
    const hasFewRows = async (page) => assert.ok((await page.locator("[data-index]").count()) < MOST_ROWS);
    await expect(last).toBeInViewport();
    await hasFewRows(page);
    await conversation(page).press("Home");
    await expect(first).toBeInViewport();
    await expect(last).toHaveCount(0);
    await hasFewRows(page);
    await button(page, "Latest").click();
    await expect(last).toBeInViewport();

    const aud = await acme.caller("aud");
    await until("the log", async () => (await aud.ask(`/v1/audit/events?action=run.end&run=${run.id}`)).items.length);
    const log = await acme.open(t, "aud", "/audit/log");
    const [records, oldest] = [log.getByRole("table"), button(log, "Record 0")];
    await expect.poll(async () => Number(await records.getAttribute("aria-rowcount"))).toBeGreaterThan(400);
    const newest = button(log, await records.getByRole("button").first().getAttribute("aria-label"));
    await until("the oldest record", async () => (await records.press("End"), oldest.isVisible()));
    await expect(oldest).toBeInViewport();
    await hasFewRows(log);
    await records.press("Home");
    await expect(newest).toBeInViewport();
  });
}
