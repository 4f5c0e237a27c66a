import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, before } from "node:test";

import { start, until } from "./process.mjs";

export const root = resolve(import.meta.dirname, "../../..");
const remit = resolve(root, process.env.REMIT || "target/debug/remit");

/** A `remit dev` on a free port, which runs for as long as the tests of the enclosing suite. */
export class Stack {
  #dev;

  /** `prepare` runs first, and returns settings for the services. */
  constructor(prepare = () => ({})) {
    before(async () => this.#start(await prepare()));
    after(async () => {
      await this.#dev.stop();
      await rm(this.dir, { recursive: true });
    });
  }

  async #start(env) {
    this.dir = await mkdtemp(join(tmpdir(), "remit-interop-"));
    this.#dev = start(remit, ["dev", "--dir", this.dir, "--port", "0", "--workers", "1"], { env, seconds: 600 });
    const ready = join(this.dir, "dev.json");
    await until("`remit dev`", () => {
      assert.equal(this.#dev.status, undefined, `\`remit dev\` has ended: ${this.#dev.stderr}`);
      return existsSync(ready);
    });
    this.url = JSON.parse(await readFile(ready, "utf8")).url;
    assert.ok(this.url, "dev.json has no URL");
  }

  /** What `remit dev` has printed. */
  get printed() {
    return this.#dev.stdout + this.#dev.stderr;
  }

  /** Starts a client command. It sees this stack only, and the logins in `config` only. */
  start(args, { token, input, config = this.dir, seconds } = {}) {
    const env = { REMIT_URL: this.url, REMIT_TOKEN: token, XDG_CONFIG_HOME: config };
    return start(remit, args, { input, env, seconds });
  }

  /** Runs a client command that must succeed, and returns what it printed. */
  async run(args, options) {
    const { status, stdout, stderr } = await this.start(args, options).ended;
    assert.equal(status, 0, `remit ${args.join(" ")}: ${stderr}`);
    return stdout.trim();
  }

  token(...whose) {
    return this.run(["token", "--dir", this.dir, ...whose]);
  }

  /** Its admin is `user:ada`. */
  async createTenant(name, ...options) {
    const token = await this.token("--operator");
    await this.run(["tenants", "create", name, "--admin", "user:ada", ...options], { token });
  }

  /** The status of `GET /v1/me`, and the fields of its answer. */
  async me(token) {
    const response = await fetch(`${this.url}/v1/me`, { headers: { authorization: `Bearer ${token}` } });
    return { ...(await response.json()), status: response.status };
  }
}
