/** A scripted model, for a `Loopback`. Guests wrap a task in words of their own, so a task is only a script's name. */
export class Model {
  #scripts = [];

  /**
   * Adds a script: calls to make one after another, each as `[tool, arguments]`. Its `task` is what to ask for, and its
   * `results` become what the guest has told the model of each call.
   */
  script(calls) {
    const script = { calls, task: `Follow script ${this.#scripts.length}.`, answer: "All is done ✓", results: [] };
    this.#scripts.push(script);
    return script;
  }

  answer({ body }, response) {
    const message = this.#reply(JSON.parse(body));
    const choices = [{ message, finish_reason: message.tool_calls ? "tool_calls" : "stop" }];
    response.writeHead(200, { "content-type": "application/json" });
    response.end(JSON.stringify({ choices, usage: { prompt_tokens: 10, completion_tokens: 5 } }));
  }

  #reply({ messages, tools = [] }) {
    const contents = (role) => messages.filter((it) => it.role === role).map((it) => it.content);
    const named = [...JSON.stringify(contents("user")).matchAll(/Follow script (\d+)\./g)];
    const script = this.#scripts[named.at(-1)?.[1]];
    // A harness also asks for titles and the like.
    if (!script || tools.length === 0) return { content: "Noted." };
    script.results = contents("tool");
    const [wanted, args] = script.calls[script.results.length] ?? [];
    if (!wanted) return { content: script.answer };
    // Most guests put a prefix before the gateway's tools.
    const offered = tools.map((tool) => tool.function.name);
    const name = offered.find((it) => it === wanted) ?? offered.find((it) => it.endsWith(`_${wanted}`));
    if (!name) return { content: `There is no ${wanted} among ${offered.join(", ")}.` };
    return { tool_calls: [{ id: "call", type: "function", function: { name, arguments: JSON.stringify(args) } }] };
  }
}
