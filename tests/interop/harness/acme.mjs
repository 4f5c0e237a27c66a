import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { after } from "node:test";

import { until } from "./process.mjs";
import { root, Stack } from "./stack.mjs";

/** A stack for the example company, whose tools and scripted model `remit example` serves. */
export class Acme extends Stack {
  #example;

  constructor() {
    super();
    after(() => this.#example?.stop());
  }

  /** Creates the tenant `acme`, and applies the example's manifest. */
  async found() {
    await this.createTenant("acme");
    await this.as("ada", ["apply", "-"], await this.manifest("acme/manifest.yaml"));
  }

  /** The text of a manifest in `examples/`, with the address that its tools and model have here. */
  async manifest(path) {
    this.#example ??= this.start(["example", "--port", "0"], { seconds: 600 });
    const [url] = await until("`remit example`", () => {
      assert.equal(this.#example.status, undefined, `\`remit example\` has ended: ${this.#example.stderr}`);
      return this.#example.stderr.match(/http:\/\/127\.0\.0\.1:\d+(?=\. )/);
    });
    return (await readFile(join(root, "examples", path), "utf8")).replaceAll("http://127.0.0.1:9000", url);
  }

  tokenOf(user, ...options) {
    return this.token("--tenant", "acme", `user:${user}`, ...options);
  }

  /** Runs a user's command that must succeed, and returns what it printed. */
  async as(user, args, input) {
    return this.run(args, { token: await this.tokenOf(user), input });
  }
}

export function parseLines(text) {
  return text
    .split("\n")
    .filter(Boolean)
    .map((line) => JSON.parse(line));
}
