import assert from "node:assert/strict";
import { createHmac } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { Installation } from "./harness/installation.mjs";
import { MODEL_KEY, Office } from "./harness/office.mjs";
import { until } from "./harness/process.mjs";
import { root } from "./harness/stack.mjs";

const fixtures = join(root, "tests/fixtures");
const folders = readdirSync(fixtures, { withFileTypes: true }).filter((entry) => entry.isDirectory());
assert.notEqual(folders.length, 0, "there is no fixture");

/** `now`, without the fields that `then` lacks: a later version may add some. */
function knownPart(now, then) {
  if (!(now instanceof Object && then instanceof Object)) return now;
  if (Array.isArray(now)) return now.map((item, at) => knownPart(item, then[at]));
  return Object.fromEntries(Object.keys(then).map((key) => [key, knownPart(now[key], then[key])]));
}

for (const { name } of folders) {
  describe(`the database of ${name}, after \`remit migrate\``, () => {
    const path = (file) => join(fixtures, name, file);
    const fixture = JSON.parse(readFileSync(path("fixture.json"), "utf8"));
    const [site, office] = [new Installation(fixture.keys), new Office()];
    // To change a tool's address through the API would make a new version, for which the approval is asked again.
    const read = (file) => readFileSync(path(file), "utf8").replaceAll(fixture.office, office.url);
    const run = (which) => ({ id: fixture.runs[which] });
    const outputOf = async (which) => (await site.reach("completed", run(which))).output;
    const callsOf = (tool) => office.seen(`/tools/${tool}`).map(({ body }) => body);
    const verify = (args) => site.must(`remit audit verify ${args} --key "${path("audit.key")}"`);

    before(async () => {
      await Promise.all([site.open(), office.open()]);
      await site.createDatabase();
      await site.sql(read("database.sql"), { role: "remit_owner" });
      await site.migrate();
      await site.serve("audit", "api");
    });
    after(() => (office.close(), site.close()));

    test("each reader gets the answers that they got before", async () => {
      for (const [user, answers] of Object.entries(JSON.parse(read("answers.json")))) {
        for (const [route, then] of Object.entries(answers)) {
          const now = knownPart(await site.ask(user, route), then);
          assert.deepEqual({ user, route, answer: now }, { user, route, answer: then });
        }
      }
    });

    describe("with a worker", () => {
      before(() => site.serve("worker"));

      test("the input in the inbox is run, with the sealed credential", async () => {
        assert.match(await outputOf("unclaimed"), /INV-1043.*Globex Freight/);
        assert.equal(office.seen("/v1/chat/completions")[0].headers.authorization, `Bearer ${MODEL_KEY}`);
      });

      test("the payment waits for its approval, and is then made", async () => {
        assert.deepEqual(callsOf("pay_invoice"), []);
        await site.approve(run("approval"));
        assert.match(await outputOf("approval"), /"paid":"INV-1042"/);
      });

      test("the question takes its answer, and the run behind it follows", async () => {
        const { items } = await site.ask("alice", "/v1/questions");
        await site.as("alice", `remit questions answer ${items[0].id} Friday`);
        assert.match(await outputOf("question"), /Friday/);
        assert.equal(await outputOf("behind"), "[scripted model] Noted.");
      });

      test("the app's call takes its result", async () => {
        const calls = `/v1/runs/${fixture.runs.errand}/calls`;
        const { items } = await site.ask("alice", calls);
        await site.ask("alice", `${calls}/${items[0].call}/result`, { result: "Oslo" });
        assert.equal(await outputOf("errand"), "[scripted model] Oslo");
      });

      test("each call was made once, and none from before was made again", () => {
        assert.deepEqual(callsOf("find_invoice"), [{ invoice: "INV-1043" }]);
        assert.deepEqual(callsOf("pay_invoice"), [{ invoice: "INV-1042", amount: 4800 }]);
        assert.deepEqual(callsOf("read_payroll"), []);
      });

      test("the webhook is told, under its old secret", async () => {
        const delivery = () => office.seen("/webhook").find(({ body }) => body.data.run === fixture.runs.approval);
        const { headers, raw } = await until("the delivery", delivery);
        const hmac = createHmac("sha256", Buffer.from(fixture.webhook_secret.replace("whsec_", ""), "base64"));
        hmac.update(`${headers["webhook-id"]}.${headers["webhook-timestamp"]}.${raw}`);
        assert.equal(headers["webhook-signature"], `v1,${hmac.digest("base64")}`);
      });

      test("the record in the outbox is logged, and the log agrees with the journals", async () => {
        await site.logged();
        assert.equal((await site.ask("aud", "/v1/audit/events?target=scope:legal")).items.length, 1);
        assert.match(await site.as("aud", "remit audit check"), /^Checked [1-9]\d* records against [1-9]/);
      });

      test("the old bundle verifies, and a new one shows that the log has only grown", async () => {
        const [, size] = (await verify(`"${path("audit.jsonl")}"`)).match(/^Verified (\d+) of the \1 records/);
        await site.as("aud", "remit audit export --out new.jsonl");
        const said = await verify(`new.jsonl --since "${path("audit.jsonl")}"`);
        assert.ok(Number(said.match(/^Verified (\d+)/)[1]) > size, said);
        assert.ok(said.includes(`only grown since it had ${size} records`), said);
      });
    });
  });
}
