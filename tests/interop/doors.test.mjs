import assert from "node:assert/strict";
import { before, describe, test } from "node:test";

import { PythonClient } from "./harness/python.mjs";
import { booked, DESCRIPTION, QUESTION, Travel, VAGUE } from "./harness/travel.mjs";

const USAGE = { prompt_tokens: 10, completion_tokens: 5, total_tokens: 15 };

describe("agents as models and as tools", () => {
  const travel = new Travel();
  before(() => travel.found());

  describe("openai", () => {
    const client = new PythonClient();
    before(() => client.start("openai_chat.py", { env: travel.env }));

    test("the models are the agents that the caller may use", async () => {
      const models = await client.call("models");
      assert.deepEqual(
        models.map(({ id }) => id),
        ["assistant", "desk", "planner"],
      );
      assert.deepEqual(await client.call("retrieve", { model: "planner" }), models[2]);
    });

    test("a completion is the run's answer", async () => {
      const { model, choices, usage } = await client.call("complete", { model: "planner", text: "Zürich" });
      const message = { role: "assistant", content: booked("Zürich") };
      assert.deepEqual(choices, [{ index: 0, message, finish_reason: "stop" }]);
      assert.deepEqual([model, usage], ["planner", USAGE]);
    });

    test("a streamed completion is that answer in pieces, and then the usage", async () => {
      const chunks = await client.call("stream", { model: "planner", text: "Zürich" });
      const choices = chunks.flatMap(({ choices }) => choices);
      const pieces = choices.map(({ delta }) => delta.content).filter(Boolean);
      assert.equal(pieces.join(""), booked("Zürich"));
      assert.ok(pieces.length > 1, "the answer came in one piece");
      assert.deepEqual([choices[0].delta.role, choices.at(-1).finish_reason], ["assistant", "stop"]);
      assert.deepEqual(chunks.at(-1).usage, USAGE);
      assert.equal(new Set(chunks.map(({ id }) => id)).size, 1);
    });

    test("an unknown model is not found", async () => {
      const notFound = { name: "NotFoundError", status: 404, code: "model_not_found" };
      for (const model of ["nobody", "gpt-4.1"]) {
        await assert.rejects(client.call("complete", { model, text: "Lisbon" }), notFound);
        await assert.rejects(client.call("stream", { model, text: "Lisbon" }), notFound);
      }
      await assert.rejects(client.call("retrieve", { model: "nobody" }), notFound);
    });
  });

  describe("mcp", () => {
    const client = new PythonClient();
    const call = (args, tool = "planner") => client.call("call", { tool, arguments: args });
    before(() => client.start("mcp_tools.py", { env: travel.env }));

    test("the tools are the agents that the caller may use", async () => {
      const tools = await client.call("tools");
      assert.deepEqual(
        tools.map(({ name }) => name),
        ["assistant", "desk", "planner"],
      );
      assert.equal(tools[2].description, DESCRIPTION);
      assert.equal(tools[2].inputSchema.properties.input.type, "string");
    });

    test("a call's result is the run's answer", async () => {
      const { isError, content, structuredContent } = await call({ input: "Zürich" });
      assert.deepEqual([isError, content[0].text], [false, booked("Zürich")]);
      assert.deepEqual([structuredContent.status, structuredContent.text], ["completed", booked("Zürich")]);
    });

    test("a second call answers the first one's question", async () => {
      const { status, text, run } = (await call({ input: VAGUE })).structuredContent;
      assert.deepEqual([status, text], ["waiting", QUESTION.question]);
      const answered = (await call({ input: "Lisbon", run })).structuredContent;
      assert.deepEqual([answered.run, answered.status, answered.text], [run, "completed", booked("Lisbon")]);
    });

    test("wrong arguments are the tool's error, and an unknown tool is the protocol's", async () => {
      const { isError, content } = await call({ place: "Lisbon" });
      assert.equal(isError, true);
      assert.match(content[0].text, /place/);
      await assert.rejects(call({ input: "Lisbon" }, "nobody"), { code: -32602 });
    });
  });
});
