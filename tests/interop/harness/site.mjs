import assert from "node:assert/strict";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { chmod, chown, copyFile, mkdir, mkdtemp, readFile, rm, symlink, writeFile } from "node:fs/promises";
import { createServer } from "node:net";
import { homedir, tmpdir } from "node:os";
import { delimiter, dirname, join, resolve } from "node:path";
import { after, before } from "node:test";

import { until } from "./process.mjs";
import { root } from "./stack.mjs";
import { launch, PATH, succeed } from "./tools.mjs";

// Postgres refuses to run as root.
const NOBODY = process.getuid() === 0 ? { uid: 65534, gid: 65534 } : {};

/** Looks where `remit dev` does. */
function server(...names) {
  const versions = (parent, prefix) =>
    (existsSync(parent) ? readdirSync(parent) : [])
      .filter((name) => name.startsWith(prefix) && Number(name.slice(prefix.length)) >= 15)
      .map((name) => join(parent, name, "bin"))
      .reverse();
  const places = process.env.REMIT_SERVERS_PATH?.split(delimiter) ?? [
    ...process.env.PATH.split(delimiter),
    ...versions("/usr/lib/postgresql", ""),
    ...versions("/usr", "pgsql-"),
    ...["/opt/homebrew/opt", "/usr/local/opt"].flatMap((parent) => versions(parent, "postgresql@")),
    "/usr/sbin",
    join(process.env.XDG_CACHE_HOME ?? join(homedir(), ".cache"), "remit/servers/bin"),
  ];
  const found = names.flatMap((name) => places.map((place) => join(place, name))).find(existsSync);
  return found ?? assert.fail(`there is no ${names[0]}; run \`make servers\``);
}

const given = new Set();

/** A free port, from below those that the system hands out, so that it stays free until it is used. */
export async function freePort() {
  for (;;) {
    const port = randomInt(20_000, 32_000);
    if (given.has(port)) continue;
    given.add(port);
    const probe = createServer();
    try {
      await once(probe.listen(port, "127.0.0.1"), "listening");
    } catch (error) {
      if (error.code === "EADDRINUSE") continue;
      throw error;
    }
    await once(probe.close(), "close");
    return port;
  }
}

/** Asks until the answer is truthy, and fails at once if the program ends first. */
export function whileRunning(run, what, ask) {
  return until(what, () => {
    assert.equal(run.status, undefined, `it ended before ${what}: ${run.output}`);
    return ask();
  }).catch((error) => assert.fail(`${error.message}\n${run.output}`));
}

/** The answer to a GET, or nothing while the port is closed. */
export const get = (url, options) => fetch(url, options).catch(() => undefined);

/**
 * A folder and a set of processes on loopback, for the enclosing suite: Postgres, NATS and Redis, set up by the test,
 * and whatever it starts beside them. The binary under test is `remit` on the `PATH` of each.
 */
export class Site {
  ports = {};
  #running = [];

  constructor() {
    before(async () => {
      this.dir = await mkdtemp(join(tmpdir(), "remit-site-"));
      await chmod(this.dir, 0o711);
      await mkdir(this.path("bin"));
      await symlink(resolve(root, process.env.REMIT || "target/debug/remit"), this.path("bin/remit"));
      for (const name of ["postgres", "nats", "redis"]) this.ports[name] = await freePort();
    });
    after(async () => {
      for (const run of this.#running.reverse()) await run.stop("SIGINT");
      await rm(this.dir, { recursive: true });
    });
  }

  path(name) {
    return join(this.dir, name);
  }

  /** Returns the file's path. */
  async write(name, text) {
    await mkdir(dirname(this.path(name)), { recursive: true });
    await writeFile(this.path(name), text);
    return this.path(name);
  }

  start(program, args, { env, ...options } = {}) {
    const own = { PATH: this.path("bin") + delimiter + PATH, XDG_CONFIG_HOME: this.path("config") };
    const run = launch(program, args, { cwd: this.dir, env: { ...own, ...env }, ...options });
    this.#running.push(run);
    return run;
  }

  /** Runs a program that must succeed, and returns its standard output. */
  async run(program, args, options) {
    const { status, stdout, output } = await this.start(program, args, options).ended;
    assert.equal(status, 0, `${program} ${args.join(" ")}: ${output}`);
    return stdout;
  }

  /** Makes `NAME.crt` and `NAME.key`: an authority or, with `issuer`, a certificate for loopback. */
  async certify(name, issuer) {
    const key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-noenc", "-keyout", `${name}.key`];
    const extensions = issuer
      ? ["basicConstraints=CA:FALSE", "subjectAltName=IP:127.0.0.1", "extendedKeyUsage=serverAuth,clientAuth"]
      : ["basicConstraints=critical,CA:TRUE"];
    await this.run("openssl", [
      ...["req", "-x509", "-config", "/dev/null", "-days", "1", "-subj", `/CN=${name}`, "-out", `${name}.crt`, ...key],
      ...(issuer ? ["-CA", `${issuer}.crt`, "-CAkey", `${issuer}.key`] : []),
      ...extensions.flatMap((extension) => ["-addext", extension]),
    ]);
  }

  /** A new cluster, after `sql`, which has a statement a line. With `tls`, it asks for a client certificate too. */
  async postgres(sql, { tls = false } = {}) {
    const [initdb, data] = [server("initdb"), this.path("postgres")];
    const postgres = join(dirname(initdb), "postgres");
    const options = { ...NOBODY, cwd: "/", env: { LC_ALL: "C" } };
    const own = (path) => chown(path, NOBODY.uid ?? -1, NOBODY.gid ?? -1);
    await mkdir(data);
    await own(data);
    const locale = process.platform === "darwin" ? "en_US.UTF-8" : "C.UTF-8";
    await succeed(
      initdb,
      ["-D", data, "--no-sync", "--username=postgres", "--auth=reject", "--locale", locale],
      options,
    );
    await succeed(postgres, ["--single", "-F", "-c", "exit_on_error=on", "-D", data, "postgres"], {
      ...options,
      input: sql,
    });

    const rule = tls
      ? "hostssl all all 127.0.0.1/32 scram-sha-256 clientcert=verify-ca"
      : "host all all 127.0.0.1/32 scram-sha-256";
    await writeFile(join(data, "pg_hba.conf"), `${rule}\n`);
    for (const file of tls ? ["server.crt", "server.key", "ca.crt"] : []) {
      await copyFile(this.path(file), join(data, file));
      await own(join(data, file));
    }
    const args = ["-D", data, "-h", "127.0.0.1", "-p", `${this.ports.postgres}`, "-k", "", "-N", "200"];
    await this.#serve(postgres, [...args, ...(tls ? ["-l", "-c", "ssl_ca_file=ca.crt"] : [])], options);
  }

  /** The configuration has the repository's `permissions.conf` beside it. */
  async nats(configuration, ...args) {
    await this.write("nats/permissions.conf", await readFile(join(root, "deploy/nats/permissions.conf")));
    const file = await this.write("nats/nats.conf", configuration);
    await this.#serve(server("nats-server"), [
      "--config",
      file,
      "--addr",
      "127.0.0.1",
      "--port",
      `${this.ports.nats}`,
      ...args,
    ]);
  }

  async redis(configuration, ...args) {
    const file = await this.write("redis.conf", configuration);
    await this.#serve(server("redis-server", "valkey-server"), [file, "--bind", "127.0.0.1", ...args]);
  }

  /** Starts `remit example`, and returns its URL. */
  async example() {
    const run = this.start("remit", ["example", "--port", "0"]);
    return whileRunning(run, "its address", () => run.stderr.match(/http:\/\/127\.0\.0\.1:\d+(?=\. )/)?.[0]);
  }

  /**
   * A container's `remit`, as a process. `files` has the text at each path that is mounted in it. Those move to a folder
   * of its own, and each address that it listens on moves to a free port on loopback; `url` takes the first port.
   */
  async container({ args, env, files }) {
    const home = await mkdtemp(this.path(`${args[0]}-`));
    const move = (text) => Object.keys(files).reduce((moved, path) => moved.replaceAll(path, home + path), text);
    for (const [path, text] of Object.entries(files)) {
      await mkdir(dirname(home + path), { recursive: true });
      await writeFile(home + path, move(text), { mode: 0o440 });
    }
    const [settings, ports] = [{}, {}];
    for (const [name, value] of Object.entries(env)) {
      const [, port] = value.match(/^0\.0\.0\.0:(\d+)$/) ?? [];
      settings[name] = port ? `127.0.0.1:${(ports[port] = await freePort())}` : move(value);
    }
    return {
      url: (port) => `http://127.0.0.1:${ports[port] ?? assert.fail(`nothing listens on ${port}`)}`,
      start: (command = args, options = {}) => this.start("remit", command, { ...options, env: settings, cwd: home }),
    };
  }

  #serve(program, args, options) {
    const run = this.start(program, args, options);
    return whileRunning(run, `${program} was ready`, () => /ready to accept|Server is ready/i.test(run.output));
  }
}
