import assert from "node:assert/strict";
import { chmod, cp, mkdtemp, readdir, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { MCP_TINY_IMAGE } from "@modelcontextprotocol/server-everything/dist/tools/get-tiny-image.js";

import { Caller, obey } from "./harness/caller.mjs";
import { Loopback } from "./harness/loopback.mjs";
import { start, until } from "./harness/process.mjs";
import { Stack } from "./harness/stack.mjs";

/** The folders of these servers, and of the packages that they need. */
async function foldersOf(...servers) {
  const { packages } = JSON.parse(await readFile(join(import.meta.dirname, "package-lock.json"), "utf8"));
  const folders = new Set(servers.map((name) => `node_modules/@modelcontextprotocol/server-${name}`));
  for (const folder of folders) {
    const within = Object.keys(packages).filter((path) => `${path}/`.startsWith(`${folder}/`));
    for (const name of within.flatMap((path) => Object.keys(packages[path].dependencies ?? {}))) {
      if (packages[`node_modules/${name}`]) folders.add(`node_modules/${name}`);
    }
  }
  return [...folders];
}

describe("the MCP reference servers, as tools", () => {
  let mount, node, modelUrl, http;
  const program = (name) => join(mount, `node_modules/@modelcontextprotocol/server-${name}/dist/index.js`);

  /** Copies the servers to where the sandbox's user can reach them, and Node too unless it is the system's. */
  async function prepare() {
    mount = await mkdtemp(join(tmpdir(), "remit-mcp-"));
    await chmod(mount, 0o755);
    const filter = (path) => !/\.(map|[cm]?ts|md)$/.test(path);
    const copy = (path) => cp(join(import.meta.dirname, path), join(mount, path), { recursive: true, filter });
    await Promise.all((await foldersOf("everything", "filesystem")).map(copy));
    node = process.execPath;
    if (!node.startsWith("/usr/")) {
      const lib = join(node, "../../lib");
      for (const name of (await readdir(lib)).filter((name) => name.includes(".so"))) {
        await cp(join(lib, name), join(mount, "lib", name), { verbatimSymlinks: true });
      }
      await cp(process.execPath, (node = join(mount, "bin/node")));
    }
    return { REMIT_SANDBOX_MOUNTS: mount };
  }

  const stack = new Stack(prepare);
  const model = new Loopback(obey);
  before(async () => (modelUrl = await model.listen()));
  after(async () => {
    await http?.stop();
    await rm(mount, { recursive: true });
  });

  const TRANSPORTS = {
    "streamable HTTP": async () => {
      const preload = join(import.meta.dirname, "harness/only-loopback.mjs");
      const args = ["--import", preload, program("everything"), "streamableHttp"];
      http = start(node, args, { env: { PORT: "0" }, seconds: 600 });
      const [url] = await until("server-everything", () => {
        assert.equal(http.status, undefined, http.stderr);
        return http.stderr.match(/http:\/\/127\.0\.0\.1:\d+(?=\n)/);
      });
      return { url: `${url}/mcp` };
    },
    stdio: () => ({ command: [node, program("everything"), "stdio"] }),
  };

  for (const [transport, serve] of Object.entries(TRANSPORTS)) {
    describe(`server-everything over ${transport}`, () => {
      let ada, tools, session;
      before(async () => {
        ada = await Caller.found(stack, transport.split(" ")[0], modelUrl);
        tools = await ada.connect({ name: "demo", ...(await serve()) });
        session = await ada.session();
      });

      test("all its tools are accepted", () => {
        assert.deepEqual(
          tools.map(({ status }) => status),
          Array(14).fill("accepted"),
          JSON.stringify(tools.map(({ name, status, fault }) => [name, status, fault])),
        );
      });

      test("text reaches the model", async () => {
        const { output } = await ada.run([["demo__echo", { message: "Grüß Gott" }]], { session });
        assert.match(output, /Echo: Grüß Gott/);
      });

      test("a structured result comes once", async () => {
        const { text } = await ada.call("demo__get-structured-content", { location: "Chicago" }, { session });
        assert.deepEqual(JSON.parse(text), { temperature: 36, conditions: "Light rain / drizzle", humidity: 82 });
      });

      test("an image is kept as a file", async () => {
        const { text, files } = await ada.call("demo__get-tiny-image", {}, { session });
        assert.match(text, /MCP logo/);
        assert.deepEqual(
          files.map(({ media_type }) => media_type),
          ["image/png"],
        );
        const kept = await (await ada.fetch(`/v1/files/${files[0].id}`)).arrayBuffer();
        assert.equal(Buffer.from(kept).toString("base64"), MCP_TINY_IMAGE);
      });

      test("an elicitation is a question, and the server gets its answer", async () => {
        const asked = [];
        const answer = (question) => (asked.push(question.tool), JSON.stringify({ name: "Ada Lovelace", integer: 7 }));
        const { text } = await ada.call("demo__trigger-elicitation-request", {}, { session, answer });
        assert.deepEqual(asked, ["demo.trigger-elicitation-request"]);
        assert.match(text, /Name: Ada Lovelace/);
        assert.match(text, /Favorite Integer: 7/);
      });
    });
  }

  test("a file that server-filesystem writes is there for `read` in a later run", async () => {
    const ada = await Caller.found(stack, "files", modelUrl);
    const command = [node, program("filesystem"), "/workspace"];
    await ada.connect({ name: "files", command, tools: { write_file: { effect: "write" } } }, ["read"]);
    const cedar = 'permit (principal, action == Action::"tool:files.write_file", resource);';
    await ada.ask("/v1/apply", { policies: [{ name: "notes", cedar }] });
    const session = await ada.session();
    await ada.call("files__write_file", { path: "/workspace/note.txt", content: "Rope costs 12." }, { session });
    assert.match((await ada.call("read", { path: "note.txt" }, { session })).text, /Rope costs 12\./);
  });
});
