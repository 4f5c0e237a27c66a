// Makes tests/fixtures/schema-N with the binary that REMIT names. See tests/fixtures/README.md.

import assert from "node:assert/strict";
import { mkdir, writeFile } from "node:fs/promises";
import { join } from "node:path";

import { Installation } from "./installation.mjs";
import { Office } from "./office.mjs";
import { until } from "./process.mjs";
import { root } from "./stack.mjs";

const [site, office] = [new Installation(), new Office()];
const alice = (path, body) => site.ask("alice", path, body);
const begin = (agent, input, more) => alice("/v1/runs", { agent, input, ...more });
const finish = async (...task) => site.reach("completed", await begin(...task));
const park = async (...task) => site.reach("waiting", await begin(...task));

/** Runs that have ended, and what they draw on. */
async function makeHistory() {
  await site.as("alice", "echo 'Trains before planes. Zürich ✈' >travel.md; remit documents upload travel.md");
  const [document] = (await alice("/v1/documents")).items;
  const paid = await finish("clerk", "Pay INV-1041.", { title: "March", metadata: { ticket: "7" } });
  const denied = await finish("clerk", "Pay Globex at GB00TEST.");
  const attached = await finish("clerk", "File this.", { attachments: [document.id] });
  const approved = await park("clerk", "Pay INV-1042.");
  await site.approve(approved);
  await site.reach("completed", approved);

  const shared = await finish("clerk", "What is the payroll?");
  await site.as("alice", `remit sessions share ${shared.session} user:fran`);
  const erased = await finish("clerk", "Forget this.");
  await site.as("ada", `remit erasures create session:${erased.session} --reason "A request"`);
  return { document, runs: { paid, denied, attached, approved, shared, erased } };
}

/**
 * A wait ends at a time that the worker writes in the journal, which nothing may change afterwards. So these runs get a
 * worker whose clock is a century ahead. Postgres, the API and the audit log keep the true time.
 */
async function makeWaits() {
  await site.stop("worker");
  const LD_PRELOAD = await site.must("faketime -m -f +0 printenv LD_PRELOAD");
  site.launch("worker", { LD_PRELOAD, FAKETIME: "+100y", FAKETIME_DONT_FAKE_MONOTONIC: "1" });
  const approval = await park("clerk", "Pay INV-1042.");
  const question = await park("concierge", "Book a room.");
  const errand = await park("concierge", "Where am I?");
  const behind = await alice(`/v1/sessions/${question.session}/runs`, { input: "Thank you." });
  const entries = () => alice(`/v1/sessions/${behind.session}/entries`);
  await until("the queued input's entry", async () => (await entries()).items.some(({ run }) => run === behind.id));
  return { approval, question, errand, behind };
}

async function readAnswers(runs, document) {
  const sessions = [...new Set(Object.values(runs).map(({ session }) => session))];
  const paths = {
    alice: [
      ...Object.values(runs).map(({ id }) => `/v1/runs/${id}`),
      ...sessions.map((id) => `/v1/sessions/${id}/entries`),
      `/v1/runs/${runs.errand.id}/calls`,
      `/v1/documents/${document.id}`,
      "/v1/documents?q=trains",
      "/v1/sessions",
      "/v1/sessions?q=payroll",
      "/v1/questions",
      "/v1/webhooks",
    ],
    fran: [`/v1/runs/${runs.shared.id}`, `/v1/sessions/${runs.shared.session}/entries`, "/v1/approvals"],
    ada: ["/v1/credentials", "/v1/erasures", "/v1/agents", "/v1/tools", "/v1/policies"],
    aud: [`/v1/audit/events?run=${runs.approved.id}`],
  };
  const answers = {};
  for (const [user, own] of Object.entries(paths)) {
    answers[user] = {};
    for (const path of own) answers[user][path] = await site.ask(user, path);
  }
  return answers;
}

try {
  await Promise.all([site.open(), office.open()]);
  await site.install();
  await office.furnish(site);
  const { secret } = await alice("/v1/webhooks", { url: `${office.url}/webhook`, events: ["run.ended"] });
  const { document, runs } = await makeHistory();
  await until("the deliveries", () => office.seen("/webhook").length === Object.keys(runs).length);
  Object.assign(runs, await makeWaits());
  await site.logged();
  const [bundle, key] = [await site.as("aud", "remit audit export"), await site.as("aud", "remit audit key")];

  // With no worker, this input stays in the inbox. With no audit service, the record of the next stays in the outbox.
  await site.stop("worker");
  runs.unclaimed = await begin("clerk", "What is INV-1043 for?");
  const answers = await readAnswers(runs, document);
  await site.stop("audit");
  await site.as("ada", "remit scopes set legal");
  await site.stop("api");

  const dump = await site.must("pg_dump -U postgres remit");
  const version = await site.sql("SELECT max(version) FROM _sqlx_migrations");
  const ids = Object.fromEntries(Object.entries(runs).map(([name, { id }]) => [name, id]));
  const json = (value) => JSON.stringify(value, null, 1);
  const files = {
    // Older versions of psql do not know `\restrict`.
    "database.sql": dump.replace(/^\\(un)?restrict .*\n?/gm, "").trim(),
    "fixture.json": json({ office: office.url, keys: site.keys, webhook_secret: secret, runs: ids }),
    "answers.json": json(answers),
    "audit.jsonl": bundle,
    "audit.key": key,
  };
  assert.match(files["answers.json"], /"withheld": true/);
  assert.match(files["answers.json"], /"erased": true/);

  const folder = join(root, `tests/fixtures/schema-${version}`);
  // This fails if the folder is there: a fixture is never made again.
  await mkdir(folder);
  for (const [name, text] of Object.entries(files)) await writeFile(join(folder, name), `${text}\n`);
  console.log(folder);
} finally {
  office.close();
  await site.close();
}
