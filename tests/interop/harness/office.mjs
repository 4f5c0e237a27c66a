import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";

import { root } from "./stack.mjs";

/** The model's credential. */
export const MODEL_KEY = "scripted-model-key-5b1e";

const settle = (invoice, amount) => [
  ["find_invoice", { invoice }],
  ["pay_invoice", { invoice, amount }],
];

/** The calls that the scripted model makes for each task. The kept fixtures have runs half way through these. */
const SCRIPTS = {
  "Pay INV-1041.": settle("INV-1041", 320),
  "Pay INV-1042.": settle("INV-1042", 4800),
  "What is INV-1043 for?": [["find_invoice", { invoice: "INV-1043" }]],
  "What is the payroll?": [["read_payroll", {}]],
  "Pay Globex at GB00TEST.": [["change_bank_account", { supplier: "Globex Freight", account: "GB00TEST" }]],
  "Book a room.": [["ask_user", { question: "On which day?", choices: ["Monday", "Friday"] }]],
  "Where am I?": [["locate", {}]],
};

const TOOLS = {
  find_invoice: ({ invoice }) => ({ invoice, supplier: "Globex Freight" }),
  pay_invoice: ({ invoice, amount }) => ({ paid: invoice, amount }),
  read_payroll: () => ({ people: 42, total: 187400 }),
};

/** Makes the next call of the latest task's script. When none is left, it repeats the last result. */
function reply({ messages }) {
  const [task, ...rest] = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  const results = rest.filter(({ role }) => role === "tool");
  const [, script = []] = Object.entries(SCRIPTS).find(([words]) => task.content.includes(words)) ?? [];
  const [name, args] = script[results.length] ?? [];
  const call = { id: `c${messages.length}`, type: "function", function: { name, arguments: JSON.stringify(args) } };
  const message = name
    ? { tool_calls: [call] }
    : { content: `[scripted model] ${results.at(-1)?.content ?? "Noted."}` };
  return {
    choices: [{ message, finish_reason: name ? "tool_calls" : "stop" }],
    usage: { prompt_tokens: 10, completion_tokens: 5 },
  };
}

/** The example company's tools, a scripted model, a hook and a webhook's receiver, which keep what they are sent. */
export class Office {
  #seen = [];
  #server = createServer(async (request, response) => {
    const { url: path, headers } = request;
    const raw = await text(request);
    const body = JSON.parse(raw);
    this.#seen.push({ path, headers, raw, body });
    const isModel = path === "/v1/chat/completions";
    const answer = isModel ? reply(body) : (TOOLS[path.replace("/tools/", "")]?.(body) ?? { decision: "allow" });
    const isRefused = isModel && headers.authorization !== `Bearer ${MODEL_KEY}`;
    response.writeHead(isRefused ? 401 : 200, { "content-type": "application/json" });
    response.end(JSON.stringify(isRefused ? { error: { message: "Wrong key." } } : answer));
  });

  async open() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.url = `http://127.0.0.1:${this.#server.address().port}`;
  }

  close() {
    this.#server.close().closeAllConnections();
  }

  /** The requests to a path. */
  seen(path) {
    return this.#seen.filter((request) => request.path === path);
  }

  /** Applies the example's manifest, and adds a credential, and an agent that asks people and apps. */
  async furnish(site) {
    const example = await readFile(join(root, "examples/acme/manifest.yaml"), "utf8");
    await site.as("ada", "remit apply -", example.replaceAll("http://127.0.0.1:9000", this.url));
    await site.as("ada", "remit credentials set model", MODEL_KEY);
    const more = {
      models: [{ name: "default", base_url: `${this.url}/v1`, model: "scripted", stream: false, credential: "model" }],
      tools: [{ name: "locate", description: "Says where the device is.", app: true, effect: "read" }],
      agents: [{ name: "concierge", instructions: "Help.", tools: ["ask_user", "locate"] }],
    };
    await site.as("ada", "remit apply -", JSON.stringify(more));
  }
}
