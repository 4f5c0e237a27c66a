// The conformance suite's client command. It speaks no MCP: it gives Remit the scenario's server, and starts a run.
import assert from "node:assert/strict";

import { Caller } from "../harness/caller.mjs";

const { REMIT_URL, REMIT_TOKEN, MCP_CONFORMANCE_SCENARIO, MCP_CONFORMANCE_CONTEXT = "{}" } = process.env;
const ada = new Caller(REMIT_URL, REMIT_TOKEN);
const tools = await ada.connect({ name: "suite", url: process.argv.at(-1) });

const CALLS = {
  initialize: () => [],
  tools_call: () => [["add_numbers", { a: 1, b: 2 }]],
  "http-custom-headers": () => JSON.parse(MCP_CONFORMANCE_CONTEXT).toolCalls.map((it) => [it.name, it.arguments]),
  "http-invalid-tool-headers": () => tools.map(({ name }) => [name, { region: "north" }]),
  // Remit has read its one tool's schema by now, and holds the tool as unusable for its remote `$ref`.
  "json-schema-ref-no-deref": () => [],
  "json-schema-2020-12-preservation": () => [
    ["json_schema_echo", { schema: tools.find(({ name }) => name !== "json_schema_echo").listed.input }],
  ],
};
const calls = CALLS[MCP_CONFORMANCE_SCENARIO]?.() ?? tools.map(({ name }) => [name, {}]);

// An empty form leaves each field to its default.
const options = { session: await ada.session(), answer: ({ choices }) => choices?.[0] ?? "{}" };
for (const [name, args] of calls) {
  const given = Object.entries(args).filter(([, value]) => value !== null);
  // `http-custom-headers` asks for a null where its tool's schema wants a boolean. Remit sends no call that does not
  // fit the schema, so the suite sees only the second try, which lacks that argument.
  if (given.length < Object.keys(args).length) {
    const { results } = await ada.run([[`suite__${name}`, args]], options);
    assert.match(results[0].text, /The arguments were refused/);
  }
  await ada.call(`suite__${name}`, Object.fromEntries(given), options);
}
