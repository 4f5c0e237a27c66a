import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { until } from "../interop/harness/process.mjs";
import { Company } from "./company.mjs";
import { processes, sandboxed } from "./processes.mjs";

const NOTE = "/workspace/outputs/note.txt";
/** MCP clients give up after 5, 30 or 60 seconds, unless they are told otherwise. */
const WAIT_SECONDS = Number(process.env.GUESTS_WAIT_SECONDS || 65);

const escalated = (cmd) => ["exec_command", { cmd, sandbox_permissions: "require_escalated", justification: "Run it" }];
const patch = (hunk) => escalated(`apply_patch <<'EOF'\n*** Begin Patch\n*** ${hunk}*** End Patch\nEOF`);

/** How each guest's own tools are called, and a word of the command line of its process. */
const HARNESSES = {
  opencode: {
    program: "opencode",
    write: (content) => [["write", { filePath: NOTE, content }]],
    edit: (oldString, newString) => [
      ["read", { filePath: NOTE }],
      ["edit", { filePath: NOTE, oldString, newString }],
    ],
    shell: (command) => ["bash", { command, description: "Run it" }],
  },
  "claude-code": {
    program: "claude-agent-acp",
    write: (content) => [["Write", { file_path: NOTE, content }]],
    edit: (old_string, new_string) => [
      ["Read", { file_path: NOTE }],
      ["Edit", { file_path: NOTE, old_string, new_string }],
    ],
    shell: (command) => ["Bash", { command }],
  },
  codex: {
    program: "codex-acp",
    write: (content) => [patch(`Add File: ${NOTE}\n${content.replace(/^(?=.)/gm, "+")}`)],
    edit: (old, text) => [patch(`Update File: ${NOTE}\n@@\n-INV-1041 is ${old}.\n+INV-1041 is ${text}.\n`)],
    shell: escalated,
    editing: ["edit"],
  },
  "gemini-cli": {
    program: "gemini",
    write: (content) => [["write_file", { file_path: NOTE, content }]],
    edit: (old_string, new_string) => [
      ["read_file", { file_path: NOTE }],
      ["replace", { file_path: NOTE, instruction: "Mark it", old_string, new_string }],
    ],
    shell: (command) => ["run_shell_command", { command }],
  },
};
const framework = (program) => ({
  program,
  write: (text) => [["write_file", { path: NOTE, text }]],
  edit: (old, text) => [["edit_file", { path: NOTE, old, new: text }]],
});
const GUESTS = {
  ...HARNESSES,
  langgraph: framework("with_langgraph.py"),
  crewai: framework("with_crewai.py"),
  "openai-agents": framework("with_openai_agents.py"),
};

/** The audit log's verdicts on a tool's calls. */
const verdicts = ({ events }, tool) =>
  events.filter((it) => it.action === "tool.call" && it.tool === tool).map((it) => `${it.decision} ${it.assurance}`);
/** What the audit log has of a harness's own account. */
const reports = ({ events }) =>
  events.filter((it) => it.action === "guest.report").map((it) => `${it.cause} ${it.outcome} ${it.assurance}`);

/** The processes in sandboxes. That of `program` must be among them. */
function running(program) {
  const found = sandboxed();
  assert.ok(
    found.some(({ command }) => command.some((word) => word.endsWith(program))),
    `${program} is not among ${JSON.stringify(found)}`,
  );
  return found;
}

/** An orphan would no longer descend from the test, so it is looked for by its id. */
async function assertGone(seen) {
  const left = () => [...sandboxed(), ...processes().filter(({ pid }) => seen.some((it) => it.pid === pid))];
  await until("the sandbox's end", () => left().length === 0).catch(() => assert.deepEqual(left(), []));
}

for (const [name, guest] of Object.entries(GUESTS)) {
  describe(name, () => {
    const acme = new Company(Object.keys(HARNESSES));
    const isHarness = name in HARNESSES;

    test("edits, with a tool of its own, the file that it wrote in an earlier run", async () => {
      const session = await acme.session(name);
      const first = await acme.perform(session, guest.write("Grüße.\nINV-1041 is open.\n"));
      assert.deepEqual(await acme.artifacts(first), { "note.txt": "Grüße.\nINV-1041 is open.\n" });
      const run = await acme.perform(session, guest.edit("open", "paid"));
      assert.deepEqual(await acme.artifacts(run), { "note.txt": "Grüße.\nINV-1041 is paid.\n" });

      // Remit has only a harness's word for what it does by itself, and a command gives none.
      assert.deepEqual(verdicts(run, "run_guest"), ["allow enforced"]);
      assert.deepEqual(verdicts(run, "guest_action"), isHarness ? ["allow reported"] : []);
      const actions = isHarness ? (guest.editing ?? ["read", "edit"]) : [];
      assert.deepEqual(
        reports(run),
        actions.map((action) => `${action} ok reported`),
      );
      assert.deepEqual(
        run.entries.filter(({ kind }) => kind === "reported").map(({ content }) => content.action),
        actions,
      );
    });

    test("calls a tool through the gateway, and is refused one that policy forbids", async () => {
      const run = await acme.perform(await acme.session(name), [
        ["change_bank_account", { supplier: "Globex Freight", account: "GB00TEST" }],
        ["find_invoice", { invoice: "INV-1041" }],
      ]);
      assert.match(run.results[0], /Only a person may change a supplier's bank account/);
      assert.deepEqual(acme.received("change_bank_account"), []);
      assert.deepEqual(verdicts(run, "change_bank_account"), ["deny enforced"]);

      assert.match(run.results[1], /Globex Freight/);
      assert.deepEqual(acme.received("find_invoice"), [{ invoice: "INV-1041" }]);
      assert.deepEqual(verdicts(run, "find_invoice"), ["allow enforced"]);

      // The gateway's verdict is the only one that a call of its tools needs.
      assert.deepEqual(verdicts(run, "guest_action"), []);
      const modelCalls = run.events.filter(({ action }) => action === "model.call");
      assert.deepEqual([...new Set(modelCalls.map(({ assurance }) => assurance))], ["enforced"]);
    });

    if (!isHarness) return;

    test("a shell command becomes an approval, and runs only if that is given", async () => {
      const commands = ["refused", "approved"].map((word) => `mkdir -p outputs && echo ${word} > outputs/${word}.txt`);
      const asked = [];
      const decide = ({ tool, args }) => {
        const { command, title } = JSON.parse(args.input);
        asked.push([tool, args.kind, command ?? title]);
        return asked.length === 1 ? "deny" : "approve";
      };
      const run = await acme.perform(await acme.session(name), commands.map(guest.shell), { decide });
      assert.deepEqual(
        asked,
        commands.map((command) => ["guest_action", "execute", command]),
      );
      assert.deepEqual(await acme.artifacts(run), { "approved.txt": "approved\n" });
      assert.deepEqual(
        verdicts(run, "guest_action").filter((verdict) => !verdict.startsWith("deny")),
        ["ask reported", "ask reported", "allow reported"],
      );
      assert.deepEqual(reports(run), ["execute error reported", "execute ok reported"]);
    });

    test("no process is left, not even one that a command has detached", async () => {
      const commands = ["setsid sleep 987 </dev/null >/dev/null 2>&1 & echo started", "touch done"];
      const seen = [];
      const decide = () => (seen.push(running(guest.program)), "approve");
      await acme.perform(await acme.session(name), commands.map(guest.shell), { decide });
      assert.ok(
        seen.at(-1).some(({ command }) => command[1] === "987"),
        `nothing was detached: ${JSON.stringify(seen)}`,
      );
      await assertGone(seen.flat());
    });
  });
}

describe(`an approval that takes ${WAIT_SECONDS} seconds`, () => {
  const acme = new Company(Object.keys(HARNESSES));
  const seen = [];

  describe("is waited for", { concurrency: true }, () => {
    // They start one after another, and wait together.
    let turn = Promise.resolve();
    for (const [name, { program }] of Object.entries(GUESTS)) {
      test(`by ${name}, whose call is then made once`, async () => {
        const [earlier, { promise, resolve: next }] = [turn, Promise.withResolvers()];
        turn = promise;
        await earlier;
        const payment = { invoice: `INV-${name}`, amount: 4800 };
        const paid = () => acme.received("pay_invoice").filter(({ invoice }) => invoice === payment.invoice);
        const decide = async () => {
          next();
          seen.push(...running(program));
          await sleep(WAIT_SECONDS * 1000);
          assert.deepEqual(paid(), []);
          return "approve";
        };
        const run = await acme
          .session(name)
          .then((session) => acme.perform(session, [["pay_invoice", payment]], { approver: acme.fran, decide }))
          .finally(next);
        assert.deepEqual(paid(), [payment]);
        assert.match(run.results[0], /paid.*4800|4800.*paid/s);
        assert.deepEqual(verdicts(run, "pay_invoice"), ["ask enforced", "allow enforced"]);
      });
    }
  });

  test("and no process is left afterwards", async () => {
    assert.notDeepEqual(seen, []);
    await assertGone(seen);
  });
});
