import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { before, describe, test } from "node:test";

import { Caller, obey } from "./harness/caller.mjs";
import { Loopback } from "./harness/loopback.mjs";
import { start } from "./harness/process.mjs";
import { root, Stack } from "./harness/stack.mjs";

// Every client scenario of each revision, but for these:
// - auth/*: they need MCP's OAuth discovery. In Remit, an admin defines a server's credential.
// - sep-2640-*: they are about skills, which Remit does not take from MCP servers.
// Each has the number of checks that must pass, as the suite skips those that a client gives it no cause for: here,
// those of roots, sampling, resources and prompts, and of the handshake that 2026-07-28 lacks.
const SCENARIOS = {
  "2025-11-25": {
    initialize: 1,
    tools_call: 2,
    "elicitation-sep1034-client-defaults": 5,
    "sse-retry": 3,
    "json-schema-2020-12-preservation": 9,
  },
  "2026-07-28": {
    tools_call: 2,
    "request-metadata": 6,
    "sep-2322-client-request-state": 5,
    "http-standard-headers": 3,
    "http-custom-headers": 18,
    "http-invalid-tool-headers": 12,
    "json-schema-ref-no-deref": 1,
    "json-schema-2020-12-preservation": 9,
  },
};
const LEFT_OUT = /^(auth\/|sep-2640-)/;

// The suite needs Node 22, which `install.sh` puts there if this one is older.
const node = [join(root, "target/interop/node@22/bin/node")].find(existsSync) ?? process.execPath;
const here = (path) => join(import.meta.dirname, path);

function conformance(args, env) {
  const suite = here("node_modules/@modelcontextprotocol/conformance/dist/index.js");
  const preloads = ["only-loopback", "hang-up"].flatMap((name) => ["--import", here(`harness/${name}.mjs`)]);
  return start(node, [...preloads, suite, ...args], { env }).ended;
}

describe("the MCP conformance suite, with Remit as the client", () => {
  const stack = new Stack();
  const model = new Loopback(obey);
  let modelUrl;
  before(async () => (modelUrl = await model.listen()));

  test("no scenario is overlooked", async () => {
    const { stdout, stderr } = await conformance(["list", "--client"]);
    const all = [...stdout.matchAll(/- (\S+) \[(.*)\]/g)].filter(([, name]) => !LEFT_OUT.test(name));
    for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
      const listed = all.filter(([, , revisions]) => revisions.includes(revision)).map(([, name]) => name);
      assert.deepEqual(listed, Object.keys(scenarios), stderr || undefined);
    }
  });

  for (const [revision, scenarios] of Object.entries(SCENARIOS)) {
    for (const [index, [scenario, checks]] of Object.entries(scenarios).entries()) {
      test(`${revision}: ${scenario}`, async () => {
        const tenant = `t${revision}-${index}`;
        const ada = await Caller.found(stack, tenant, modelUrl);
        const { status, stdout, stderr } = await conformance(
          [
            ...["client", "--scenario", scenario, "--spec-version", revision],
            ...["--timeout", "90000", "--command", `"${node}" "${here("clients/mcp_conformance.mjs")}"`],
          ],
          { REMIT_URL: ada.url, REMIT_TOKEN: ada.token },
        );
        assert.equal(status, 0, stdout + stderr);
        assert.ok(stderr.includes(`Passed: ${checks}/${checks}, 0 failed, 0 warnings`), stdout + stderr);
      });
    }
  }
});
