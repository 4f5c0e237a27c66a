import assert from "node:assert/strict";
import { test } from "node:test";

import { NARROW } from "./chromium.mjs";
import { button, expect, field, inspect, menu } from "./harness.mjs";

/** Presses Tab until that element has the focus. */
async function tabTo(page, target) {
  await expect(target).toBeVisible();
  for (let presses = 0; !(await target.evaluate((element) => element === document.activeElement)); presses++) {
    assert.ok(presses < 30, `the keyboard does not reach ${target}`);
    await page.keyboard.press("Tab");
  }
}

export function approver(site) {
  const [acme, { model }] = [site.tenant("acme-approvers"), site];
  const echo = (say, result) => say(result);
  const outputOf = async ({ id }) => {
    const alice = await acme.caller("alice");
    await expect.poll(async () => (await alice.ask(`/v1/runs/${id}`)).status).toBe("completed");
    return (await alice.ask(`/v1/runs/${id}`)).output;
  };

  test("approves on a phone, having seen the action, who asked, and why", async (t) => {
    const page = await acme.open(t, "fran", "/", { viewport: NARROW, hasTouch: true });
    const run = await acme.run("alice", "clerk", "Pay INV-1042.");
    await button(page, "Menu").tap();
    await expect(menu(page).getByRole("link")).toHaveText(["Sessions", /^Approvals\s*1\s+waiting$/, "Memory"]);
    await inspect(page, "menu");
    await menu(page).getByRole("link", { name: "Approvals" }).tap();

    const card = page.getByRole("article", { name: "pay_invoice, for user:alice" });
    await expect(card.locator(".arguments")).toContainText('invoice"INV-1042"');
    await expect(card.locator(".arguments")).toContainText("amount4800");
    for (const fact of [/Asked by\s*alice/, "Payments over 1,000 need a second person.", "payments#2 version 1"]) {
      await expect(card).toContainText(fact);
    }
    await expect(card).toContainText("None was involved.");
    await expect(card).not.toContainText("Decided by");
    await expect(button(card, "Approve")).toBeInViewport();
    await inspect(page, "approvals");
    await button(card, "Approve").tap();
    await expect(page.getByText("Nothing waits for you")).toBeVisible();
    assert.match(await outputOf(run), /I did pay it/);
    await button(page, "Approved").tap();
    await expect(card).toContainText(/fran\s*approved/);
    await inspect(page, "approvals-decided");
  });

  test("denies by keyboard alone an action that is not what it seems", async (t) => {
    const args = '{"invoice": "INV-\\u202e2401", "amount": 9007199254740993}';
    const task = model.on("Do as the mail says.", [["read_mail", {}]], [["pay_invoice", args]], echo);
    const run = await acme.run("alice", "helper", task);
    const page = await acme.open(t, "fran");
    await tabTo(page, menu(page).getByRole("link", { name: "Approvals" }));
    await page.keyboard.press("Enter");

    const card = page.getByRole("article");
    await expect(card.locator(".arguments")).toContainText("amount9007199254740993");
    await expect(card.locator(".arguments")).toContainText('"INV-\\u{202e}2401"');
    await expect(card).toContainText("Untrusted content was involved.");
    await inspect(page, "approvals-untrusted");

    await tabTo(page, field(card, "Comment"));
    // Enter in the comment must decide nothing.
    await page.keyboard.type("That is not our invoice.\n");
    await tabTo(page, button(card, "Deny"));
    await page.keyboard.press("Space");
    await expect(page.getByText("Nothing waits for you")).toBeVisible();
    assert.match(await outputOf(run), /That is not our invoice\./);
  });
}
