import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";

import { NARROW } from "./chromium.mjs";
import { button, confirm, conversation, download, expect, field, goTo, inspect, link, menu, say } from "./harness.mjs";
import { gate } from "./model.mjs";

async function attach(page, label, name, text) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), button(page, label).click()]);
  await chooser.setFiles({ name, mimeType: "text/plain", buffer: Buffer.from(text) });
  await expect(page.getByRole("list", { name: "Attachments" })).toContainText(name);
}

export function member(site) {
  const [acme, { model }] = [site.tenant("acme-members", "graphs/claims.yaml", "graphs/kyc.yaml"), site];
  const call = (page, tool) => page.getByRole("article", { name: `Call of ${tool}` });

  async function begin(t, agent) {
    const page = await acme.open(t, "alice");
    await button(page, "New session").click();
    await confirm(page, "Start", { Agent: agent });
    await expect(page.getByText(`Give ${agent} a task`)).toBeVisible();
    return page;
  }

  test("sees no part for admins or auditors", async (t) => {
    const page = await acme.open(t, "bob");
    await expect(page.getByText("No sessions yet")).toBeVisible();
    await expect(menu(page).getByRole("link")).toHaveText(["Sessions", "Approvals", "Memory"]);
    await inspect(page, "sessions-empty");
    await button(page, "New session").click();
    await expect(field(page, "Agent").getByRole("option")).toHaveText(["clerk", "helper", "assistant"]);
    await inspect(page, "session-new");
    for (const path of ["admin/policies", "audit/log"]) {
      await page.goto(`${site.url}/console/${acme.name}/${path}`);
      await expect(page.getByText("it is not for your roles")).toBeVisible();
    }
    await inspect(page, "not-found");
  });

  test("gives a task with a file, watches the work, and takes the result", async (t) => {
    const [page, rest] = [await begin(t, "helper"), gate()];
    const todos = (status) => [
      [
        "update_todos",
        {
          items: [
            { text: "Look up the invoice", status: "done" },
            { text: "Write the report", status },
          ],
        },
      ],
    ];
    const task = model.on(
      "Check INV-1041 against my notes, and write a report.",
      [["find_invoice", { invoice: "INV-1041" }]],
      todos("in_progress"),
      [["change_bank_account", { supplier: "Northwind Paper", account: "GB00EXAMPLE1234" }]],
      [["write", { path: "report.csv", text: "invoice,amount\nINV-1041,320\n" }]],
      [["share_file", { path: "report.csv" }]],
      todos("done"),
      async (say) => {
        say("## Report\n\nThe invoice **matches** your notes.\n\n");
        await rest;
        say("| Invoice | Amount |\n|---|--:|\n| `INV-1041` | 320 |\n\n- The account was *not* changed.");
      },
    );
    await attach(page, "Attach a picture, or a file for the workspace", "notes.txt", "320, for paper");
    await say(page, task);

    const reply = page.getByRole("article", { name: "From helper" });
    await expect(reply.locator(".markdown strong")).toHaveText("matches");
    await expect(reply.getByRole("table")).toHaveCount(0);
    rest.open();
    await expect(reply.getByRole("cell")).toHaveText(["INV-1041", "320"]);
    await expect(button(page, "Send")).toBeVisible();
    await expect(reply.locator(".sources")).toContainText("finance");
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(task);

    await expect(call(page, "find_invoice").locator(".badge")).toHaveText(["allow", "ok"]);
    await expect(call(page, "change_bank_account").locator(".badge")).toHaveText(["deny"]);
    await expect(call(page, "change_bank_account")).toContainText(
      /Only a person may change a supplier's bank account\.$/,
    );
    await expect(page.getByRole("article", { name: "From alice" }).locator("p")).toHaveText(task);
    await expect(page.getByRole("region", { name: "Todos" }).getByRole("img", { name: "done" })).toHaveCount(2);
    await inspect(page, "session");
    await call(page, "find_invoice").getByRole("button").click();
    await expect(call(page, "find_invoice")).toContainText("Northwind Paper");

    const files = page.getByRole("region", { name: "Files" });
    for (const [name, text] of [
      ["notes.txt", "320, for paper"],
      ["report.csv", "invoice,amount\nINV-1041,320\n"],
    ]) {
      const file = await download(page, () => files.getByRole("button", { name }).click());
      assert.deepEqual([file.name, await readFile(file.path, "utf8")], [name, text]);
    }
  });

  test("shares an attached document with the audience", async (t) => {
    const { id } = await (await acme.caller("alice")).ask("/v1/sessions", { agent: "helper", audience: ["user:bob"] });
    const page = await acme.open(t, "alice", `/sessions/${id}`);
    await attach(page, "Attach a document to read", "terms.txt", "Payment is due in 30 days.");
    await say(
      page,
      model.on("When is it due?", (say, input) => say(input.match(/in \d+ days/)[0])),
    );
    const reply = (await acme.open(t, "bob", `/sessions/${id}`)).getByRole("article", { name: "From helper" });
    await expect(reply).toContainText("in 30 days");
    await expect(reply.locator(".sources")).toContainText("terms.txt");
  });

  test("steers a run, answers its question, and cancels another", async (t) => {
    const [page, steered] = [await begin(t, "helper"), gate()];
    await say(
      page,
      model.on("Draft the reminder.", (say) => (say("Dear supplier,"), steered)),
    );
    await expect(conversation(page)).toContainText("Dear supplier,");
    const question = { question: "Who signs it?", choices: ["Alice", "Fran"] };
    const steer = model.on("Make it formal.", [["ask_user", question]], (say, answer) => say(`Signed: ${answer}`));
    await say(page, steer, "Steer");
    steered.open();
    await expect(page.getByRole("article", { name: "From alice" }).last()).toContainText("steering");

    await expect(button(page, "Fran")).toBeVisible();
    await inspect(page, "session-question");
    await button(page, "Fran").click();
    await expect(conversation(page)).toContainText(/Signed: .*Fran/);

    await say(
      page,
      model.on("List every invoice.", (say) => (say("The first is"), gate())),
    );
    await expect(conversation(page)).toContainText("The first is");
    await button(page, "Cancel run").click();
    await expect(conversation(page)).toContainText("The run was cancelled");
    await expect(button(page, "Send")).toBeVisible();
  });

  test("watches a graph's picture change as its run goes on", async (t) => {
    const page = await begin(t, "claims");
    const node = (label) => page.locator(".node", { hasText: label }).last();
    await say(page, JSON.stringify({ policy: "P-100", amount: 5000, story: "A pipe burst under the sink." }));
    await expect(node("A handler reviews it")).toHaveAttribute("data-state", "running");
    await expect(node("Check for fraud")).toHaveAttribute("data-state", "ran");
    await expect(node("Pay the claimant")).not.toHaveAttribute("data-state");
    await inspect(page, "session-graph");

    const fran = await acme.caller("fran");
    const [approval] = (await fran.ask("/v1/approvals?status=pending")).items;
    await fran.ask(`/v1/approvals/${approval.id}/decision`, { decision: "approve" });
    await expect(node("Pay the claimant")).toHaveAttribute("data-state", "ran");
    await expect(node("Decline the claim")).not.toHaveAttribute("data-state");

    const application = { company: "Northwind Paper", owners: ["Owner A", "Owner C"], passport: "X100" };
    const { session } = await acme.run("alice", "kyc", JSON.stringify(application), { title: "Onboard Northwind" });
    await goTo(page, "Sessions");
    await expect(link(page, "Onboard Northwind")).toHaveAttribute("href", new RegExp(session));
    await inspect(page, "sessions");
    await link(page, "Onboard Northwind").click();
    await expect(node("Search the sanctions lists")).toHaveAttribute("data-state", "ran");
    await expect(node("Compliance reviews it")).toHaveAttribute("data-state", "running");
    await inspect(page, "session-subgraph");
    await page.setViewportSize(NARROW);
    await button(page, "Details").click();
    await expect(node("Compliance reviews it")).toBeVisible();
    await inspect(page, "session-details");
  });

  test("corrects and deletes what is remembered", async (t) => {
    const memory = { text: "Alice wants reports as PDF." };
    await acme.run("alice", "helper", model.on("I like PDF.", [["remember", memory]], "Noted."));
    const page = await acme.open(t, "alice", "/memory");
    await expect(page.getByRole("article")).toContainText(memory.text);
    await button(page, "Correct").click();
    await confirm(page, "Save", { Memory: "Alice wants reports as CSV." });
    await button(page, "Earlier versions").click();
    await expect(page.getByRole("article")).toContainText(/as CSV.*as PDF/);
    await inspect(page, "memory");
    await button(page, "Delete").click();
    await confirm(page, "Delete");
    await expect(page.getByText("Nothing is remembered")).toBeVisible();
    assert.deepEqual((await (await acme.caller("alice")).ask("/v1/memories")).items, []);
  });
}
