import { Loopback } from "../harness/loopback.mjs";

/** A scripted model that streams. A test tells it how to reply to each task. */
export class Model {
  #scripts = new Map();
  #calls = 0;
  #server = new Loopback(({ body }, response) => this.#reply(JSON.parse(body), response));

  listen() {
    return this.#server.listen();
  }

  /**
   * Returns the task. Each reply is a text, a list of calls, or a function that is given `say` and the latest message.
   * A call is a tool's name and its arguments, which may be JSON already. The last reply repeats.
   */
  on(task, ...replies) {
    this.#scripts.set(task, replies);
    return task;
  }

  async #reply({ messages }, response) {
    const send = (chunk) => response.write(`data: ${JSON.stringify(chunk)}\n\n`);
    const write = (delta, finish_reason) => send({ choices: [{ index: 0, delta, finish_reason }] });
    const taskOf = ({ role, content }) =>
      role === "user" && [...this.#scripts.keys()].findLast((task) => String(content).includes(task));
    const since = messages.slice(messages.findLastIndex(taskOf));
    const replies = this.#scripts.get(taskOf(since[0])) ?? ["I have no script for that."];
    const reply = replies[since.filter(({ role }) => role === "assistant").length] ?? replies.at(-1);

    response.writeHead(200, { "content-type": "text/event-stream" });
    if (Array.isArray(reply)) {
      const tool_calls = reply.map(([name, args], index) => {
        const call = { name, arguments: typeof args === "string" ? args : JSON.stringify(args) };
        return { index, id: `call_${this.#calls++}`, type: "function", function: call };
      });
      write({ tool_calls }, "tool_calls");
    } else {
      if (typeof reply === "string") write({ content: reply });
      else await reply((content) => write({ content }), messages.at(-1).content);
      write({}, "stop");
    }
    send({ choices: [], usage: { prompt_tokens: 400, completion_tokens: 50, total_tokens: 450 } });
    response.end("data: [DONE]\n\n");
  }
}

/** A promise that a test settles with `open()`, to hold a reply half-way. */
export function gate() {
  let open;
  return Object.assign(new Promise((resolve) => (open = resolve)), { open });
}
