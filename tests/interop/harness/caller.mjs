import assert from "node:assert/strict";

/** A scripted model, for a `Loopback`. Its task is a JSON list of calls, which it makes one after another. */
export function obey({ body }, response) {
  const { messages } = JSON.parse(body);
  const [task, ...rest] = messages.slice(messages.findLastIndex(({ role }) => role === "user"));
  const results = rest.filter(({ role }) => role === "tool");
  const [name, args] = JSON.parse(task.content)[results.length] ?? [];
  const call = { id: `c${messages.length}`, type: "function", function: { name, arguments: JSON.stringify(args) } };
  const message = name ? { tool_calls: [call] } : { content: results.at(-1)?.content ?? "Done." };
  response.writeHead(200, { "content-type": "application/json" });
  response.end(JSON.stringify({ choices: [{ message, finish_reason: name ? "tool_calls" : "stop" }] }));
}

/** A person who has an agent call tools, through the API. */
export class Caller {
  constructor(url, token) {
    Object.assign(this, { url, token });
  }

  /** Creates a tenant whose model is `obey` at that URL, and returns its admin. */
  static async found(stack, tenant, base_url) {
    await stack.createTenant(tenant);
    const ada = new Caller(stack.url, await stack.token("--tenant", tenant, "user:ada"));
    await ada.ask("/v1/apply", { models: [{ name: "default", base_url, model: "scripted", stream: false }] });
    return ada;
  }

  /** Makes a request that must succeed. With a body, it is a POST. */
  async fetch(path, body) {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${this.token}`, "content-type": "application/json" },
      body: body && JSON.stringify(body),
    });
    if (!response.ok) assert.fail(`${path}: ${response.status} ${await response.text()}`);
    return response;
  }

  async ask(path, body) {
    return (await this.fetch(path, body)).json();
  }

  /** Gives the agent `clerk` all the tools of an MCP server, and `others`. Returns what the server listed. */
  async connect(server, others = []) {
    const { warnings } = await this.ask("/v1/apply", {
      mcp_servers: [{ effect: "read", source: "org", ...server }],
      agents: [{ name: "clerk", tools: [`${server.name}.*`, ...others] }],
    });
    const { items, pending, error } = await this.ask(`/v1/mcp-servers/${server.name}/tools`);
    assert.deepEqual({ pending, error }, { pending: false, error: null }, String(warnings));
    return items;
  }

  async session() {
    return (await this.ask("/v1/sessions", { agent: "clerk" })).id;
  }

  /** Makes the calls in one run, and returns their results and its output. `answer` is given each question. */
  async run(calls, { session, answer = ({ question }) => assert.fail(`it asks: ${question}`) } = {}) {
    session ??= await this.session();
    let run = await this.ask(`/v1/sessions/${session}/runs?wait=60`, { input: JSON.stringify(calls) });
    while (run.status === "waiting") {
      const { items } = await this.ask("/v1/questions?status=pending");
      const question = items.find((it) => it.run === run.id) ?? assert.fail(`no question: ${JSON.stringify(run)}`);
      await this.ask(`/v1/questions/${question.id}/answer`, { answer: answer(question) });
      run = await this.ask(`/v1/runs/${run.id}?wait=60`);
    }
    assert.equal(run.status, "completed", JSON.stringify(run));
    const { items } = await this.ask(`/v1/sessions/${session}/entries`);
    const results = items.filter((it) => it.run === run.id && it.kind === "tool_result").map((it) => it.content);
    assert.equal(results.length, calls.length, JSON.stringify(items));
    return { results, output: run.output };
  }

  /** The result of one call, which must succeed. */
  async call(name, args = {}, options) {
    const [result] = (await this.run([[name, args]], options)).results;
    assert.equal(result.outcome, "ok", JSON.stringify(result));
    return result;
  }
}
