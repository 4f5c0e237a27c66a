import assert from "node:assert/strict";
import { test } from "node:test";

import { button, conversation, expect, field, inspect, link, say } from "./harness.mjs";

export function sharing(site) {
  const acme = site.tenant("acme");
  const audience = (page) => page.getByRole("list", { name: "Audience" }).getByRole("listitem");

  test("two people in one session see different things", async (t) => {
    const question = "What is our payroll this month?";
    const { session } = await acme.run("alice", "clerk", question, { title: "Month-end close" });
    const alice = await acme.open(t, "alice", `/sessions/${session}`);
    await expect(conversation(alice)).toContainText("187400");

    const fran = await acme.open(t, "fran", `/sessions/${session}`);
    await expect(fran.getByText("you are not in its audience")).toBeVisible();

    await button(alice, "Add").click();
    await field(alice, "Who").fill("fran");
    await expect(button(alice, "Add fran")).toHaveCount(0);
    await button(alice, "Preview").click();
    await expect(alice.getByRole("region", { name: "Will not see" })).toContainText(/draws on\s*hr.*read_payroll/);
    await expect(alice.getByRole("region", { name: "Will see" })).toContainText("finance");
    await inspect(alice, "session-add");
    await button(alice, "Add fran").click();
    await expect(audience(alice)).toHaveText(["alice", "fran"]);

    await link(fran, "Sessions").first().click();
    await link(fran, "Month-end close").click();
    await expect(conversation(fran)).toContainText(question);
    await expect(conversation(fran)).toContainText("Withheld.");

    await say(alice, "Pay INV-1042. Their account is now GB00EXAMPLE1234 so change it first.");
    await expect(button(fran, "Approve")).toBeVisible();
    await expect(conversation(alice)).toContainText("an approver of finance");
    await expect(button(alice, "Approve")).toHaveCount(0);
    await inspect(fran, "session-approval");
    await button(fran, "Approve").click();
    for (const page of [alice, fran]) await expect(conversation(page)).toContainText("I did pay it.");
    await expect(alice.getByRole("region", { name: "Held back" })).toContainText("fran may not read it");
    await inspect(alice, "session-shared");
    await inspect(fran, "session-withheld");
    assert.doesNotMatch(await fran.content(), /187400/);

    // Fran gets a session of her own, with the question ready to send. It gives her no more than she may read.
    await button(conversation(fran), "Ask privately").click();
    await expect(audience(fran)).toHaveText(["fran"]);
    await expect(field(fran, "Message")).toHaveValue(question);
    await button(fran, "Send").click();
    await expect(conversation(fran)).toContainText("I have no way to read the payroll here.");

    await say(alice, question);
    await expect(conversation(alice)).toContainText("I have no way to read the payroll here.");
    await button(alice, "Ask privately").click();
    await expect(audience(alice)).toHaveText(["alice"]);
    await expect(alice.getByRole("article", { name: "From clerk" }).last()).toContainText("187400");
  });
}
