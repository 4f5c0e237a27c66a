import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { copyFile, readFile } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { Installation } from "./harness/installation.mjs";
import { Office } from "./harness/office.mjs";
import { until } from "./harness/process.mjs";
import { root } from "./harness/stack.mjs";

const page = readFileSync(join(root, "docs/operating.md"), "utf8");
const [section] = page.match(/^## Backup and restore$.*?^## /ms);
const blocks = [...section.matchAll(/^```sh\n(.*?)^```$/gms)].map(([, code]) => code);
assert.equal(blocks.length, 8, "the page has other commands than this test runs");
const [MAKE_BACKUP_ROLE, BACK_UP, KEEP_CHECKPOINT, MAKE_DATABASE, RESTORE, RECOVER, COMPARE, LIFT] = blocks;

const passwords = ({ password }) =>
  Object.fromEntries(["BACKUP", "OWNER", "API", "WORKER", "AUDIT"].map((role) => [`${role}_PASSWORD`, password]));
const sizeOf = (checkpoint) => Number(checkpoint.split("\n")[1]);

describe("backup and restore, by the commands of docs/operating.md", () => {
  const [lost, office] = [new Installation(), new Office()];
  const pay = (site, invoice) => site.ask("alice", "/v1/runs", { agent: "clerk", input: `Pay ${invoice}.` });
  const payments = (invoice) => office.seen("/tools/pay_invoice").filter(({ body }) => body.invoice === invoice).length;
  let finished, waiting, approved, queued, later, keptSize;

  /** Restores the backup on new servers, and starts no service. */
  async function restoreTo(site) {
    await site.open();
    for (const file of ["remit.dump", "acme.key", "kept.checkpoint"]) await copyFile(lost.path(file), site.path(file));
    await site.must(MAKE_DATABASE + RESTORE, { env: passwords(site) });
  }

  // At the backup, one payment waits for its approval, one has just got it, and one is queued. All are made after it.
  before(async () => {
    await Promise.all([lost.open(), office.open()]);
    await lost.install();
    await office.furnish(lost);
    const question = await lost.ask("alice", "/v1/runs", { agent: "clerk", input: "What is the payroll?" });
    finished = await lost.reach("completed", question);
    waiting = await lost.reach("waiting", await pay(lost, "INV-1042"));
    approved = await lost.reach("waiting", await pay(lost, "INV-1042"));
    await lost.logged();
    await lost.stop("worker");
    await lost.approve(approved);
    queued = await pay(lost, "INV-1041");
    await lost.must(MAKE_BACKUP_ROLE + BACK_UP, { env: passwords(lost) });

    await lost.serve("worker");
    await lost.approve(waiting);
    for (const run of [waiting, approved, queued]) await lost.reach("completed", run);
    for (let count = 0; count < 3; count++) {
      later = await lost.ask("alice", "/v1/runs?wait=60", { agent: "clerk", input: "What is INV-1043 for?" });
    }
    await lost.logged();
    await lost.as("aud", KEEP_CHECKPOINT);
    keptSize = sizeOf(await readFile(lost.path("kept.checkpoint"), "utf8"));
    await lost.stop("api", "worker", "audit");
    assert.deepEqual([payments("INV-1041"), payments("INV-1042")], [1, 2]);
  });
  after(() => (office.close(), lost.close()));

  test("the owner's dump fails, and with row security on it lacks the content", async () => {
    const { status, stderr } = await lost.shell("pg_dump -U remit_owner remit");
    assert.equal(status, 1);
    assert.match(stderr, /row-level security/);
    const dump = await lost.must("pg_dump -U remit_owner --enable-row-security remit");
    assert.match(dump, /^COPY public\.payloads .*\n\\\.$/m);
  });

  describe("with `remit recover`", () => {
    const site = new Installation(lost.keys);
    const compare = () => site.shell(COMPARE, { env: { REMIT_TOKEN: site.token("aud") } });
    const size = async () => sizeOf(await site.as("aud", "remit audit checkpoint"));
    let said;

    before(async () => {
      await restoreTo(site);
      said = await site.must(RECOVER, { env: { REMIT_DATABASE_URL: site.databaseUrl("remit_owner") } });
      await site.serve("audit", "worker", "api");
    });
    after(() => site.close());

    test("the unfinished runs are cancelled, and the pending approval is void", async () => {
      assert.equal(said.split("\n").filter((line) => line.includes("acme")).length, 1, said);
      for (const run of [waiting, approved, queued]) await site.reach("cancelled", run);
      const { items } = await site.ask("fran", "/v1/approvals");
      assert.equal(items.find(({ run }) => run === waiting.id).status, "void");
    });

    test("a payment that was open at the backup has an unknown outcome", async () => {
      await site.logged();
      for (const run of [waiting, approved]) {
        const { items } = await site.ask("aud", `/v1/audit/events?run=${run.id}&action=tool.result&tool=pay_invoice`);
        assert.deepEqual(
          items.map(({ outcome }) => outcome),
          ["unknown"],
        );
      }
    });

    test("what had ended before the backup is there, and what began after it is not", async () => {
      assert.deepEqual(await site.ask("alice", `/v1/runs/${finished.id}`), finished);
      await assert.rejects(site.ask("alice", `/v1/runs/${later.id}`), /: 404 /);
    });

    test("the kept checkpoint shows how much the log has lost", async () => {
      await site.logged();
      const least = await size();
      const { status, stderr } = await compare();
      assert.equal(status, 1);
      const numbers = stderr.match(/\b\d+\b/g)?.map(Number) ?? [];
      assert.ok(numbers.includes(keptSize), `${stderr} does not say ${keptSize}`);
      assert.ok(
        numbers.some((number) => least <= number && number < keptSize),
        `${stderr} does not say the log's size`,
      );
    });

    test("the log records the restore, and agrees with the journals", async () => {
      const { items } = await site.ask("aud", "/v1/audit/events?action=database.restore");
      assert.equal(items.length, 1);
      assert.match(await site.as("aud", "remit audit check"), /^Checked [1-9]/);
    });

    test("the tenant is stopped until its admin lifts that", async () => {
      const ask = () => site.ask("alice", "/v1/runs?wait=60", { agent: "clerk", input: "What is INV-1043 for?" });
      assert.equal((await ask()).error?.code, "stopped");
      await site.as("ada", LIFT);
      assert.equal((await ask()).status, "completed");
    });

    test("once the log has grown past the kept checkpoint, it shows as rewritten", async () => {
      await until("the log to grow", async () => {
        await site.ask("alice", "/v1/runs?wait=60", { agent: "clerk", input: "What is INV-1043 for?" });
        return (await size()) > keptSize;
      });
      const { status, stderr } = await compare();
      assert.equal(status, 1);
      assert.match(stderr, /rewritten/);
    });

    test("no payment was made again", () => {
      assert.deepEqual([payments("INV-1041"), payments("INV-1042")], [1, 2]);
    });
  });

  describe("without it", () => {
    const site = new Installation(lost.keys);
    after(() => site.close());

    test("the approved and the queued payment are made a second time", async () => {
      await restoreTo(site);
      await site.serve("audit", "worker", "api");
      for (const run of [approved, queued]) await site.reach("completed", run);
      assert.deepEqual([payments("INV-1041"), payments("INV-1042")], [2, 3]);
    });
  });
});
