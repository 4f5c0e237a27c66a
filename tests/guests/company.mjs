import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join, resolve } from "node:path";
import { after, before } from "node:test";

import { parseLines } from "../interop/harness/acme.mjs";
import { Caller } from "../interop/harness/caller.mjs";
import { Loopback } from "../interop/harness/loopback.mjs";
import { Office } from "../interop/harness/office.mjs";
import { until } from "../interop/harness/process.mjs";
import { root, Stack } from "../interop/harness/stack.mjs";
import { Model } from "./model.mjs";

const installed = resolve(root, process.env.GUESTS || "target/guests");
const frameworks = join(root, "examples/frameworks");
// The Node that runs the tests runs Claude Code's adapter too. A sandbox has the system's already.
const node = process.execPath.startsWith("/usr/") ? [] : [join(process.execPath, "../..")];
const SETTINGS = { REMIT_SANDBOX_MOUNTS: [installed, frameworks, ...node].join(",") };

/** A stack for the example company, with the agents of examples/frameworks, and an agent for each preset. */
export class Company extends Stack {
  office = new Office();
  model = new Model();

  constructor(presets) {
    super(() => SETTINGS);
    const server = new Loopback((request, response) => this.model.answer(request, response));
    before(async () => this.#found(presets, await server.listen()));
    after(() => this.office.close());
  }

  async #found(presets, base_url) {
    await this.office.open();
    await this.createTenant("acme");
    for (const user of ["ada", "alice", "fran", "aud"]) {
      this[user] = new Caller(this.url, await this.token("--tenant", "acme", `user:${user}`));
    }
    const apply = (input) => this.run(["apply", "-"], { token: this.ada.token, input });
    const example = (name) => readFile(join(root, "examples", name, "manifest.yaml"), "utf8");
    await apply((await example("acme")).replaceAll("http://127.0.0.1:9000", this.office.url));
    await apply(
      (await example("frameworks")).replaceAll(/\/opt\/(guests|frameworks)/g, (_, folder) =>
        folder === "guests" ? installed : frameworks,
      ),
    );
    const tools = ["find_invoice", "change_bank_account", "pay_invoice"];
    await this.ada.ask("/v1/apply", {
      models: [{ name: "default", base_url, model: "scripted", stream: false }],
      agents: presets.map((preset) => ({ name: preset, engine: "acp", guest: { preset }, tools })),
    });
  }

  async session(agent) {
    return (await this.alice.ask("/v1/sessions", { agent })).id;
  }

  /**
   * Alice has the model make these calls, in one run that must complete. `decide` is given each approval that is put to
   * `approver`. Returns the run, with the `results` that the model was told, its `entries`, and its audit `events`.
   */
  async perform(session, calls, { approver = this.alice, decide } = {}) {
    const script = this.model.script(calls);
    let run = await this.alice.ask(`/v1/sessions/${session}/runs`, { input: script.task });
    const entries = async () =>
      (await this.alice.ask(`/v1/sessions/${session}/entries`)).items.filter((it) => it.run === run.id);
    const story = async () => JSON.stringify({ run, results: script.results, entries: await entries() }, null, 1);
    const progress = async () => {
      run = await this.alice.ask(`/v1/runs/${run.id}`);
      if (!["queued", "running", "waiting"].includes(run.status)) return {};
      const approval = (await approver.ask("/v1/approvals?status=pending")).items.find((it) => it.run === run.id);
      return approval && { approval };
    };
    for (;;) {
      const { approval } = await until("the run", progress).catch(async (error) =>
        assert.fail(`${error.message}: ${await story()}`),
      );
      if (!approval) break;
      if (!decide) assert.fail(`it asks: ${JSON.stringify(approval)}`);
      await approver.ask(`/v1/approvals/${approval.id}/decision`, { decision: await decide(approval) });
    }
    assert.deepEqual([run.status, run.output], ["completed", script.answer], await story());
    return { ...run, results: script.results, entries: await entries(), events: await this.#events(run) };
  }

  #events({ id }) {
    return until("the run's end in the audit log", async () => {
      const events = parseLines(await this.run(["audit", "events", "--run", id, "--json"], { token: this.aud.token }));
      return events.some(({ action }) => action === "run.end") && events;
    });
  }

  /** The text of each of a run's artifacts, by its name. */
  async artifacts({ artifacts = [] }) {
    const download = async ({ id, name }) => [name, await (await this.alice.fetch(`/v1/files/${id}`)).text()];
    return Object.fromEntries(await Promise.all(artifacts.map(download)));
  }

  /** The arguments of each call that the tool's server has got. */
  received(tool) {
    return this.office.seen(`/tools/${tool}`).map(({ body }) => body);
  }
}
