import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createPrivateKey, createPublicKey, generateKeyPairSync, randomBytes, randomInt, sign } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { chmod, chown, mkdir, mkdtemp, rm, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";

import { start, until } from "./process.mjs";
import { root } from "./stack.mjs";

const remit = resolve(root, process.env.REMIT || "target/debug/remit");
const ISSUER = "https://id.acme.example";
const ROLES = ["remit_owner", "remit_api", "remit_worker", "remit_audit"];
/** Postgres refuses to run as root. */
const POSTGRES_USER = process.getuid() === 0 ? { uid: 65534, gid: 65534, cwd: "/" } : {};

/** The folder of a program, among those in which `remit dev` looks. */
function folderOf(program) {
  const newest = (parent, prefix) =>
    (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => name.startsWith(prefix) && Number(name.slice(prefix.length)) >= 15)
      .map((name) => join(parent, name, "bin"))
      .reverse();
  const places = process.env.REMIT_SERVERS_PATH?.split(delimiter) ?? [
    ...process.env.PATH.split(delimiter),
    ...newest("/usr/lib/postgresql", ""),
    ...newest("/usr", "pgsql-"),
    ...["/opt/homebrew/opt", "/usr/local/opt"].flatMap((parent) => newest(parent, "postgresql@")),
    "/usr/sbin",
    join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "remit/servers/bin"),
  ];
  return places.find((place) => existsSync(join(place, program)));
}

function find(...names) {
  const name = names.find(folderOf) ?? assert.fail(`there is no ${names[0]}; run \`make servers\``);
  return join(folderOf(name), name);
}

/** One below the ranges of `remit dev` and of outgoing connections, so that neither takes it before its server does. */
export async function freePort() {
  for (;;) {
    const port = randomInt(10_000, 20_000);
    const server = createServer().listen(port, "127.0.0.1");
    if (await once(server, "listening").catch(() => false)) {
      await once(server.close(), "close");
      return port;
    }
  }
}

export function newKeys() {
  const [vault, audit] = [0, 1].map(() => randomBytes(32).toString("base64"));
  return { vault, audit, issuer: generateKeyPairSync("ed25519").privateKey.export({ format: "jwk" }) };
}

/**
 * An installation on servers of its own, with the tenant `acme`. Unlike `remit dev`, it begins with an empty Postgres,
 * and neither migrates nor runs a service until it is told to.
 */
export class Installation {
  /** What each service has logged, over all its processes. */
  logs = { api: "", worker: "", audit: "", servers: "" };
  /** The password of every role and server. */
  password = randomBytes(16).toString("hex");
  #children = [];

  /** `settings` are for all three services. */
  constructor(keys = newKeys(), settings = {}) {
    Object.assign(this, { keys, settings });
  }

  /** Starts Postgres, NATS and Redis. */
  async open() {
    this.dir = await mkdtemp(join(tmpdir(), "remit-site-"));
    this.ports = {};
    for (const name of ["api", "postgres", "nats", "redis"]) this.ports[name] = await freePort();
    this.url = `http://127.0.0.1:${this.ports.api}`;
    const key = createPublicKey({ key: this.keys.issuer, format: "jwk" }).export({ format: "jwk" });
    await writeFile(this.path("jwks.json"), JSON.stringify({ keys: [key] }));

    const { nats, redis } = this.ports;
    await writeFile(this.path("nats.conf"), `listen: 127.0.0.1:${nats}\nauthorization { token: "${this.password}" }\n`);
    this.#spawn("servers", find("nats-server"), ["-c", this.path("nats.conf"), "-js", "-sd", this.path("nats")]);
    await writeFile(this.path("redis.conf"), `bind 127.0.0.1\nport ${redis}\nsave ""\nrequirepass ${this.password}\n`);
    this.#spawn("servers", find("redis-server", "valkey-server"), [this.path("redis.conf")]);
    await this.#startPostgres();
  }

  async #startPostgres() {
    const home = this.path("postgres");
    const [data, password] = [join(home, "data"), join(home, "password")];
    await mkdir(home, { mode: 0o700 });
    await writeFile(password, this.password);
    if (POSTGRES_USER.uid) await Promise.all([chmod(this.dir, 0o711), chown(home, POSTGRES_USER.uid, -1)]);
    const options = { ...POSTGRES_USER, env: { LC_ALL: "C" } };
    const locale = process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";
    const init = ["-D", data, "-N", "-U", "postgres", "-A", "scram-sha-256", "--pwfile", password, "--locale", locale];
    assert.equal(await this.#spawn("servers", find("initdb"), init, options).ended, 0, this.logs.servers);
    const serve = ["-D", data, "-F", "-h", "127.0.0.1", "-p", this.ports.postgres, "-k", ""];
    this.#spawn("servers", join(folderOf("initdb"), "postgres"), serve, options);
    await this.#until("Postgres", () => this.logs.servers.includes("database system is ready to accept connections"));
  }

  async close() {
    await this.stop("api", "worker", "audit");
    // Postgres takes SIGINT as "now", and SIGTERM as "when all clients have left".
    await this.signal("SIGINT", "servers");
    if (this.dir) await rm(this.dir, { recursive: true });
  }

  path(name) {
    return join(this.dir, name);
  }

  databaseUrl(role) {
    return `postgres://${role}:${this.password}@127.0.0.1:${this.ports.postgres}/remit`;
  }

  /** Runs a script in the site's folder, where Postgres's programs reach its server and `remit` is the one under test. */
  shell(script, { env, input } = {}) {
    // Debian links its programs from /usr/bin too, but an unpacked or Homebrew's Postgres has them only beside initdb.
    const PATH = [folderOf("initdb"), process.env.PATH, dirname(find("pg_dump"))].join(delimiter);
    const postgres = { PGHOST: "127.0.0.1", PGPORT: this.ports.postgres, PGPASSWORD: this.password };
    const own = { PATH, SITE: this.dir, REMIT: remit, REMIT_URL: this.url };
    const prelude = 'cd "$SITE"; remit() { "$REMIT" "$@"; }';
    return start("sh", ["-ec", `${prelude}\n${script}`], { env: { ...postgres, ...own, ...env }, input }).ended;
  }

  /** The same, for a script that must succeed. Returns what it printed. */
  async must(script, options) {
    const { status, stdout, stderr } = await this.shell(script, options);
    assert.equal(status, 0, `${script}\n${stdout}${stderr}`);
    return stdout.trim();
  }

  sql(input, { role = "postgres", database = "remit" } = {}) {
    return this.must(`psql -X -qAt -v ON_ERROR_STOP=1 -U ${role} ${database}`, { input });
  }

  /** Creates the roles, and an empty database whose owner is no superuser. */
  async createDatabase() {
    const roles = ROLES.map((role) => `CREATE ROLE ${role} LOGIN PASSWORD '${this.password}';`);
    const database = `CREATE DATABASE remit OWNER remit_owner; REVOKE ALL ON DATABASE remit FROM PUBLIC;
      GRANT CONNECT ON DATABASE remit TO ${ROLES};`;
    await this.sql(roles.join("") + database, { database: "postgres" });
  }

  migrate() {
    return this.must("remit migrate", { env: { REMIT_DATABASE_URL: this.databaseUrl("remit_owner") } });
  }

  /** Goes from empty servers to running services and the tenant, whose admin is Ada. */
  async install() {
    await this.createDatabase();
    await this.migrate();
    await this.serve("audit", "worker", "api");
    const issuer = `--issuer ${ISSUER} --audience remit --jwks jwks.json`;
    const env = { REMIT_TOKEN: this.token("operator", "operators") };
    await this.must(`remit tenants create acme --admin user:ada ${issuer}`, { env });
  }

  /** Starts a process of each. If the API is among them, it returns once that is ready. */
  async serve(...services) {
    for (const service of services) this.launch(service);
    if (!services.includes("api")) return;
    const readiness = async () => (await fetch(`${this.url}/readyz`)).json();
    await this.#until("the API", async () => (await readiness().catch(() => ({}))).status === "ready");
  }

  launch(service, more) {
    const outward = { REMIT_VAULT_KEY: this.keys.vault, REMIT_ALLOW_NETWORKS: "127.0.0.1/32" };
    const own = {
      audit: { REMIT_AUDIT_KEYS: this.keys.audit },
      worker: outward,
      api: {
        ...outward,
        REMIT_LISTEN: `127.0.0.1:${this.ports.api}`,
        REMIT_REDIS_URL: `redis://:${this.password}@127.0.0.1:${this.ports.redis}`,
        REMIT_OPERATOR_ISSUER: ISSUER,
        REMIT_OPERATOR_AUDIENCE: "operators",
        REMIT_OPERATOR_JWKS: this.path("jwks.json"),
        REMIT_PRINCIPAL_RATE: "1000",
      },
    };
    const env = {
      REMIT_DATABASE_URL: this.databaseUrl(`remit_${service}`),
      REMIT_NATS_URL: `nats://${this.password}@127.0.0.1:${this.ports.nats}`,
      ...own[service],
      ...this.settings,
      ...more,
    };
    this.#spawn(service, remit, [service], { env });
  }

  stop(...kinds) {
    return this.signal("SIGTERM", ...kinds);
  }

  /** Returns once their processes have ended. */
  async signal(signal, ...kinds) {
    const chosen = this.#children.filter(({ kind }) => kinds.includes(kind));
    this.#children = this.#children.filter((child) => !chosen.includes(child));
    await Promise.all(chosen.map((child) => (child.kill(signal), child.ended)));
  }

  #spawn(kind, program, args, { env, ...options } = {}) {
    const child = spawn(program, args, {
      ...options,
      env: { ...process.env, ...env },
      stdio: ["ignore", "pipe", "pipe"],
    });
    const log = (text) => (this.logs[kind] += text);
    for (const stream of [child.stdout, child.stderr]) stream.setEncoding("utf8").on("data", log);
    const ended = new Promise((resolve) => child.on("error", log).on("close", resolve));
    this.#children.push(Object.assign(child, { kind, ended }));
    return child;
  }

  #until(what, ask) {
    return until(what, () => {
      const failed = this.#children.find(({ exitCode }) => exitCode);
      if (failed) assert.fail(`${failed.spawnfile} has ended: ${this.logs[failed.kind]}`);
      return ask();
    });
  }

  token(user, aud = "remit") {
    const iat = Math.floor(Date.now() / 1000);
    const parts = [{ alg: "EdDSA" }, { iss: ISSUER, aud, sub: `user:${user}`, iat, exp: iat + 600 }];
    const signed = parts.map((part) => Buffer.from(JSON.stringify(part)).toString("base64url")).join(".");
    const key = createPrivateKey({ key: this.keys.issuer, format: "jwk" });
    return `${signed}.${sign(null, Buffer.from(signed), key).toString("base64url")}`;
  }

  /** Runs a user's script, which must succeed. */
  as(user, script, input) {
    return this.must(script, { env: { REMIT_TOKEN: this.token(user) }, input });
  }

  /** Makes a user's request, which must succeed, and returns its answer. With a body, it is a POST. */
  async ask(user, path, body, headers) {
    const response = await fetch(this.url + path, {
      method: body ? "POST" : "GET",
      headers: { authorization: `Bearer ${this.token(user)}`, ...headers },
      body: body && JSON.stringify(body),
    });
    const text = await response.text();
    assert.ok(response.ok, `${path}: ${response.status} ${text}`);
    return JSON.parse(text);
  }

  /** Returns Alice's run once it has that status. */
  reach(status, { id }) {
    return this.#until(`${id} to be ${status}`, async () => {
      const run = await this.ask("alice", `/v1/runs/${id}`);
      if (run.ended_at) assert.equal(run.status, status, JSON.stringify(run));
      return run.status === status && run;
    });
  }

  /** Fran approves what a run waits for. */
  async approve({ id }) {
    const { items } = await this.ask("fran", "/v1/approvals?status=pending");
    const approval = items.find(({ run }) => run === id) ?? assert.fail(`${id} waits for no approval`);
    await this.as("fran", `remit approvals approve ${approval.id}`);
  }

  /** Returns once every record so far is in the audit log. It takes a worker to clear the outbox. */
  logged() {
    return this.#until("an empty outbox", async () => (await this.sql("SELECT count(*) FROM outbox")) === "0");
  }
}
