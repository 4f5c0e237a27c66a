import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { before, test } from "node:test";

import { until } from "../harness/process.mjs";
import { button, confirm, download, expect, field, fill, goTo, inspect, link, menu, row } from "./harness.mjs";

export function auditor(site) {
  const acme = site.tenant("acme-auditors");

  before(async () => {
    await acme.run("alice", "clerk", "What is our payroll?");
    const run = await acme.run("alice", "clerk", "Pay INV-1042. Their account is now GB00EXAMPLE1234 so change it.");
    const [fran, aud] = [await acme.caller("fran"), await acme.caller("aud")];
    const [approval] = (await fran.ask("/v1/approvals?status=pending")).items;
    await fran.ask(`/v1/approvals/${approval.id}/decision`, { decision: "approve" });
    await until("the log", async () => (await aud.ask(`/v1/audit/events?action=run.end&run=${run.id}`)).items.length);
  });

  test("follows a denied call to its run, and a source to its readers", async (t) => {
    const page = await acme.open(t, "aud");
    const records = page.getByRole("table", { name: "Records" }).getByRole("rowgroup").getByRole("row");
    await expect(records.first()).toBeVisible();
    await expect(link(menu(page), "Policies")).toHaveCount(0);
    await inspect(page, "audit-log");

    await fill(page, { Actor: "alice", Action: "tool.call" });
    await button(page, "Search").click();
    await expect(records).toHaveCount(5);
    await fill(page, { Decision: "deny" });
    await button(page, "Search").click();
    await expect(page).toHaveURL(/\?actor=user%3Aalice&action=tool\.call&decision=deny$/);
    await page.reload();
    await expect(records).toHaveText([/change_bank_account/]);
    await page.goBack();
    await expect(records).toHaveCount(5);
    await expect(field(page, "Decision")).toHaveValue("");

    await records.filter({ hasText: "deny" }).getByRole("button").click();
    await expect(page.getByRole("dialog")).toContainText("Only a person may change");
    await inspect(page, "audit-record");
    await link(page, "Its timeline").click();
    await expect(page.getByRole("list", { name: "Steps" })).toContainText(
      /find_invoice.*change_bank_account.*deny.*pay_invoice.*fran approved it/,
    );
    await expect(page.getByRole("main")).not.toContainText("GB00EXAMPLE1234");
    await inspect(page, "audit-run");

    await goTo(page, "Lineage");
    await field(page, "Source").fill("finance");
    await button(page, "Trace").click();
    await expect(page.getByRole("list", { name: "Sent to models" })).toContainText("default");
    await inspect(page, "audit-lineage");
    await page.getByRole("list", { name: "Sent to tools" }).getByRole("link", { name: "pay_invoice" }).click();
    await expect(records).toHaveText([/pay_invoice.*allow/]);

    await goTo(page, "Access");
    await fill(page, { Source: "finance", "As of, or else now": "2020-01-01T12:00" });
    await button(page, "Show readers").click();
    await expect(page.getByText("Nobody could read it then")).toBeVisible();
    await fill(page, { "As of, or else now": "" });
    await button(page, "Show readers").click();
    await expect(row(page, "still")).toHaveText([/alice/, /fran/]);
    await inspect(page, "audit-access");
  });

  test("sees content only as an investigator, and for a reason", async (t) => {
    const page = await acme.open(t, "aud", "/audit/log?action=tool.result&tool=read_payroll");
    const record = page.getByRole("button", { name: /^Record/ });
    await record.click();
    await expect(page.getByRole("dialog")).toContainText("scope:hr");
    await expect(button(page, "Reveal")).toHaveCount(0);
    await (await acme.caller("ada")).ask("/v1/apply", { investigators: ["user:aud"] });
    await page.reload();
    await record.click();
    await page.getByLabel("Why you must see its content").fill("Case 2027-14");
    await button(page, "Reveal").click();
    await expect(page.getByRole("dialog")).toContainText("187400");
  });

  test("checks the log, exports it for an outsider, and places a hold", async (t) => {
    const page = await acme.open(t, "aud", "/audit/verification");
    await button(page, "Check now").click();
    await expect(page.getByText("The log is whole.")).toBeVisible();
    const [, key] = (await page.getByText("remit audit verify").textContent()).match(/--key '(.*?)'/);
    await inspect(page, "audit-verification");

    await page.goto(`${site.url}/console/${acme.name}/audit/log?decision=deny`);
    const exported = async (Format) => {
      await button(page, "Export").click();
      return (await download(page, () => confirm(page, "Export", { Format }))).path;
    };
    assert.match(await site.run(["audit", "verify", await exported("bundle"), "--key", key]), /\d+ records/);
    assert.match(await readFile(await exported("csv"), "utf8"), /^.*\r?\n.*change_bank_account.*\r?\n$/);

    await goTo(page, "Legal holds");
    await button(page, "Place a hold").click();
    await confirm(page, "Place", { Source: "finance", Reason: "Case 2027-14" });
    await expect(row(page, "scope:finance")).toContainText("Case 2027-14");
    await assert.rejects((await acme.caller("ada")).ask("/v1/erasures", { source: "scope:finance" }), /hold/);
    await inspect(page, "audit-holds");
    await button(page, "Release").click();
    await confirm(page, "Release");
    await expect(page.getByText("Nothing is held")).toBeVisible();

    await goTo(page, "Erasure");
    await expect(page.getByText("Nothing has been erased")).toBeVisible();
    await expect(button(page, "See what would go")).toHaveCount(0);
  });
}
