import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { after, before, describe, test } from "node:test";

import { parseLines } from "./harness/acme.mjs";
import { Collector } from "./harness/collector.mjs";
import { Installation } from "./harness/installation.mjs";
import { MODEL_KEY, Office } from "./harness/office.mjs";
import { until } from "./harness/process.mjs";

const HOOK_KEY = "hook-signing-key-90c4";
const [REQUEST, SEND, AGENT] = ["POST /v1/sessions/{id}/runs", "send remit.work", "invoke_agent clerk"];
const [CHAT, APPEND] = ["chat scripted", "process remit.audit.records"];

/** As docs/telemetry.md draws it: each span's service, and its parent. */
const TREE = {
  [REQUEST]: ["remit-api", "the caller"],
  [SEND]: ["remit-api", REQUEST],
  [AGENT]: ["remit-worker", SEND],
  "process remit.work": ["remit-worker", AGENT],
  [CHAT]: ["remit-worker", AGENT],
  "execute_tool find_invoice": ["remit-worker", AGENT],
  "execute_tool pay_invoice": ["remit-worker", AGENT],
  "hook dlp": ["remit-worker", AGENT],
  [APPEND]: ["remit-audit", AGENT],
};

const named = (spans, name) => spans.filter((span) => span.name === name);
const hex = (bytes) => randomBytes(bytes).toString("hex");

function assertHas({ name, attributes }, wanted) {
  const found = Object.fromEntries(Object.keys(wanted).map((key) => [key, attributes[key]]));
  assert.deepEqual({ name, ...found }, { name, ...wanted });
}

/** One tree under the caller's span, with each call once. */
function assertConnected({ spans, caller }) {
  const names = new Map([[caller, "the caller"], ...spans.map(({ id, name }) => [id, name])]);
  assert.equal(names.size, spans.length + 1, "two spans have one id");
  for (const { name, service, parent, start, end } of spans) {
    assert.deepEqual([name, service, names.get(parent)], [name, ...(TREE[name] ?? [])]);
    assert.ok(0 < start && start <= end, `${name} ends before it starts`);
  }
  assert.deepEqual(new Set(spans.map(({ name }) => name)), new Set(Object.keys(TREE)));
  const once = [REQUEST, SEND, AGENT, "execute_tool find_invoice", "execute_tool pay_invoice"];
  for (const name of once) assert.equal(named(spans, name).length, 1, name);
  assert.equal(named(spans, CHAT).length, 3);
}

describe("an OpenTelemetry collector", () => {
  const [collector, office, site] = [new Collector(), new Office(), new Installation()];
  let plain, interrupted;

  const spansOf = async ({ trace }) => (await collector.spans()).filter((span) => span.trace === trace);

  async function begin(input) {
    const [trace, caller] = [hex(16), hex(8)];
    const session = await site.ask("alice", "/v1/sessions", { agent: "clerk", title: "Quarterly suppliers" });
    const headers = { traceparent: `00-${trace}-${caller}-01` };
    return { trace, caller, run: await site.ask("alice", `/v1/sessions/${session.id}/runs`, { input }, headers) };
  }

  before(async () => {
    site.settings = {
      OTEL_EXPORTER_OTLP_ENDPOINT: await collector.listen(),
      OTEL_BSP_SCHEDULE_DELAY: "200",
      REMIT_LOG_FORMAT: "json",
      REMIT_LOG: "warn,remit=debug",
    };
    await Promise.all([site.open(), office.open()]);
    await site.install();
    await office.furnish(site);
    await site.as("ada", "remit credentials set dlp", HOOK_KEY);
    const hook = { name: "dlp", on: ["before_tool"], url: `${office.url}/hook`, credential: "dlp" };
    await site.as("ada", "remit apply -", JSON.stringify({ hooks: [hook] }));

    plain = await begin("Pay INV-1041. It is for the walnut desks.");
    await site.reach("completed", plain.run);

    interrupted = await begin("Pay INV-1042. It is for the walnut desks.");
    await site.reach("waiting", interrupted.run);
    // A killed process takes its unsent spans with it. The second hook's is the last before the wait.
    await until("the spans before the wait", async () => named(await spansOf(interrupted), "hook dlp").length === 2);
    await site.signal("SIGKILL", "worker");
    await site.approve(interrupted.run);
    await site.serve("worker");
    await site.reach("completed", interrupted.run);
    await site.logged();

    for (const each of [plain, interrupted]) {
      each.records = (await site.ask("aud", `/v1/audit/events?run=${each.run.id}`)).items;
      each.spans = await until("the run's last spans", async () => {
        const spans = await spansOf(each);
        const answered = Math.max(...named(spans, CHAT).map(({ end }) => end));
        const isLogged = named(spans, APPEND).some(({ end }) => end > answered);
        return isLogged && [REQUEST, AGENT].every((name) => named(spans, name).length) && spans;
      });
    }
  });
  after(() => (office.close(), site.close()));

  test("gets one connected trace of a run, across the three services", () => assertConnected(plain));

  test("and of one whose worker was killed while it waited for an approval", () => {
    assertConnected(interrupted);
    const [agent] = named(interrupted.spans, AGENT);
    for (const { start, end } of named(interrupted.spans, CHAT))
      assert.ok(agent.start <= start && end <= agent.end + 1);
  });

  test("the spans have the attributes of the GenAI, HTTP and messaging conventions", () => {
    for (const { spans, run } of [plain, interrupted]) {
      const [agent] = named(spans, AGENT);
      assertHas(agent, {
        "gen_ai.operation.name": "invoke_agent",
        "gen_ai.agent.name": "clerk",
        "gen_ai.agent.version": "1",
        "gen_ai.conversation.id": run.session,
        "gen_ai.usage.input_tokens": 30,
        "gen_ai.usage.output_tokens": 15,
        "remit.run.id": run.id,
        "remit.run.status": "completed",
      });
      assert.match(agent.attributes["remit.tenant.id"], /^ten_/);
      assert.ok(agent.attributes["gen_ai.provider.name"]);
      for (const chat of named(spans, CHAT)) {
        assertHas(chat, {
          "gen_ai.operation.name": "chat",
          "gen_ai.request.model": "scripted",
          "gen_ai.conversation.id": run.session,
          "gen_ai.usage.input_tokens": 10,
          "gen_ai.usage.output_tokens": 5,
          "server.address": "127.0.0.1",
        });
        assert.ok(chat.attributes["gen_ai.provider.name"]);
        assert.equal(chat.attributes["gen_ai.response.finish_reasons"].length, 1);
      }
      const [payment] = named(spans, "execute_tool pay_invoice");
      assertHas(payment, { "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": "pay_invoice" });
      assert.match(payment.attributes["gen_ai.tool.call.id"], /call_\d+_0$/);
      assertHas(named(spans, REQUEST)[0], {
        "http.request.method": "POST",
        "http.route": "/v1/sessions/{id}/runs",
        "http.response.status_code": 201,
      });
      for (const span of spans.filter(({ name }) => /^(send|process) /.test(name))) {
        const [type, destination] = span.name.split(" ");
        assertHas(span, {
          "messaging.system": "nats",
          "messaging.operation.type": type,
          "messaging.destination.name": destination,
        });
      }
      for (const { attributes } of named(spans, APPEND)) assert.ok(attributes["messaging.batch.message_count"] > 0);
    }
  });

  test("each call of a model, a tool or a hook has a `traceparent` that names its span", () => {
    const spans = [...plain.spans, ...interrupted.spans];
    const paths = {
      [CHAT]: "/v1/chat/completions",
      "execute_tool find_invoice": "/tools/find_invoice",
      "execute_tool pay_invoice": "/tools/pay_invoice",
      "hook dlp": "/hook",
    };
    for (const [name, path] of Object.entries(paths)) {
      const sent = office.seen(path).map(({ headers }) => headers.traceparent);
      const wanted = named(spans, name).map(({ trace, id }) => `00-${trace}-${id}-01`);
      assert.deepEqual(sent.sort(), wanted.sort(), name);
    }
  });

  test("the run's audit records have the trace's id", () => {
    assert.deepEqual(new Set(plain.records.map(({ trace }) => trace)), new Set([plain.trace]));
  });

  test("logs are JSON, and have the trace's id inside a request or a run", () => {
    for (const service of ["api", "worker", "audit"]) {
      const lines = parseLines(site.logs[service]);
      for (const line of lines) assert.ok(line.time && line.level && line.target && line.message, JSON.stringify(line));
      if (service === "audit") continue;
      const own = lines.filter(({ trace_id }) => trace_id === plain.trace);
      assert.notEqual(own.length, 0, `the ${service} has logged nothing in the trace`);
      const ids = plain.spans.map(({ id }) => id);
      for (const line of own) assert.ok(ids.includes(line.span_id), JSON.stringify(line));
    }
  });

  test("no prompt, argument, result or secret is in any export or log", () => {
    const content = ["walnut", "INV-104", "Globex", "You settle invoices", "[scripted model]", "Quarterly"];
    const [tokenHeader] = site.token("alice").split(".");
    const secrets = [MODEL_KEY, HOOK_KEY, tokenHeader, site.password, site.keys.vault, site.keys.audit];
    const exported = Buffer.concat(collector.exports);
    assert.ok(exported.includes("pay_invoice"), "the exports are not plain protobuf");
    for (const text of [...content, ...secrets]) {
      assert.ok(!exported.includes(text), `an export has ${text}`);
      for (const service of ["api", "worker", "audit"]) {
        assert.ok(!site.logs[service].includes(text), `the ${service} has logged ${text}`);
      }
    }
  });
});
