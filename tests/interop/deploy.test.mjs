import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { readFileSync } from "node:fs";
import { copyFile, cp, readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { browse } from "./harness/browser.mjs";
import { Loopback } from "./harness/loopback.mjs";
import { until } from "./harness/process.mjs";
import { AUDIENCE, Provider } from "./harness/provider.mjs";
import { freePort, get, Site, whileRunning } from "./harness/site.mjs";
import { root } from "./harness/stack.mjs";
import { block, chart, parseAll, podOf, render, SERVICES } from "./harness/tools.mjs";

const read = (...path) => readFileSync(join(...path), "utf8");
const ANSWER = /^\[scripted model\] I only know invoices/m;

/** The operators' provider, the tenant's, and the model. */
async function outside(site, suite) {
  const [operators, people] = [await Provider.start(suite), await Provider.start(suite)];
  return { operators, people, model: await site.example() };
}

/** Something to give `Provider.start`, so that it stops with the enclosing suite. */
function enclosingSuite() {
  const endings = [];
  after(() => Promise.all(endings.map((end) => end())));
  return { after: (end) => endings.push(end) };
}

/** Replaces each key by its value. No host from the guide may be left. */
function fill(text, replacements) {
  const filled = Object.entries(replacements).reduce((it, [from, to]) => it.replaceAll(from, to), text);
  assert.doesNotMatch(filled, /example\.com|_PASSWORD/);
  return filled;
}

/** Waits until a service reaches all of its servers. */
function untilReady(run, url) {
  return whileRunning(run, `${url} was ready`, async () => {
    const response = await get(url);
    return response?.ok && !(await response.text()).includes("degraded");
  });
}

/** Runs the guide's last block, as the operator and then as Ada at her browser. */
async function firstTenantAndRun(site, api, { operators, people, model }) {
  const script = fill(block("The first tenant and run", "sh"), {
    "https://remit.example.com": api,
    "https://id.example.com": people.issuer,
    "https://models.example.com": model,
  });
  const env = { OPERATOR_TOKEN: await operators.signIn("olga"), MODEL: "scripted", MODEL_KEY: "a-key" };
  const run = site.start("sh", ["-ec", script], { env, seconds: 120 });
  const [, page, code] = await whileRunning(run, "a page and a code", () =>
    run.stderr.match(/Open (\S+)\s+and confirm the code (\S+)\n/),
  );
  await browse(page, { user_code: code, login: "ada", password: "any" });
  assert.equal((await run.ended).status, 0, run.output);
  assert.match(run.stdout, ANSWER);
  assert.match(run.output, /Verified (\d+) of the \1 records/);
  assert.match(read(site.path("audit.jsonl")), /"action":"model\.call"/);
}

async function assertHealthy(container, service) {
  const { status, output } = await container.start(["doctor", service]).ended;
  assert.equal(status, 0, output);
  assert.doesNotMatch(output, /FAIL/);
  assert.match(output, /^ok\b/m);
  return output;
}

describe("docs/deploy.md, with the chart's workloads as processes", () => {
  const site = new Site();
  const suite = enclosingSuite();
  const exported = [];
  const collector = new Loopback((request, response) => (exported.push(request), response.end()));
  const passwords = {};
  const pods = {};
  let world, resources, replacements, prometheus;

  /** What the kubelet would make of a rendered pod. `spoil` may change a file. */
  function containerOf(component, spoil = {}) {
    const { volumes, containers } = podOf(resources, component).spec;
    const [{ args, env, volumeMounts }] = containers;
    const secret = (name, key) => read(site.dir, "secrets", name, key);
    const files = volumeMounts.flatMap(({ name, mountPath }) =>
      volumes
        .find((volume) => volume.name === name)
        .projected.sources.flatMap(({ secret: { name, items } }) =>
          items.map(({ key, path }) => [`${mountPath}/${path}`, (spoil[path] ?? String)(secret(name, key))]),
        ),
    );
    const settings = env.map(({ name, value, valueFrom }) => [
      name,
      value ?? secret(valueFrom.secretKeyRef.name, valueFrom.secretKeyRef.key),
    ]);
    return site.container({ args, env: Object.fromEntries(settings), files: Object.fromEntries(files) });
  }

  async function startPod(service) {
    const container = await containerOf(service);
    const [spec] = podOf(resources, service).spec.containers;
    const url = (name) => container.url(spec.ports.find((port) => port.name === name).containerPort);
    const probe = (kind) => url(spec[kind].httpGet.port) + spec[kind].httpGet.path;
    pods[service] = { container, url, probe, run: container.start() };
  }

  async function query(expr) {
    const { status, data, error } = await (
      await fetch(`${prometheus}/api/v1/query?${new URLSearchParams({ query: expr })}`)
    ).json();
    assert.equal(status, "success", `${expr}: ${error}`);
    return data.result;
  }

  const client = (args, env, input) =>
    site.run("remit", args, { env: { REMIT_URL: pods.api.url("http"), ...env }, input });

  before(async () => {
    world = await outside(site, suite);
    for (const [name, issuer] of [["ca"], ["stranger"], ["server", "ca"], ["client", "ca"]])
      await site.certify(name, issuer);
    for (const [name] of block("Secrets", "sh").matchAll(/\w+_PASSWORD/g))
      passwords[name] = randomBytes(24).toString("hex");
    replacements = {
      ...passwords,
      "postgres.example.com:5432": `127.0.0.1:${site.ports.postgres}`,
      "nats.example.com:4222": `127.0.0.1:${site.ports.nats}`,
      "redis.example.com:6379": `127.0.0.1:${site.ports.redis}`,
      "tls-port 6379": `tls-port ${site.ports.redis}`,
      "https://operators.example.com": world.operators.issuer,
      "remit-operators": AUDIENCE,
      "/etc/tls": site.dir,
      "/var/lib/nats": site.path("nats"),
      // Beyond the guide, Postgres and NATS ask for client certificates.
      "sslmode=verify-full": "sslmode=verify-full&sslcert=/etc/remit/postgres.crt&sslkey=/etc/remit/postgres.key",
      "tls {": `tls { verify: true, ca_file: "${site.path("ca.crt")}",`,
    };
    const text = (heading, language) => fill(block(heading, language), replacements);

    // As on a managed server, whoever sets it up is no superuser.
    const admin = "CREATE ROLE admin CREATEROLE CREATEDB\nSET SESSION AUTHORIZATION admin\n";
    await site.postgres(admin + text("Postgres", "sql"), { tls: true });
    await site.nats(text("NATS", "conf"));
    await site.redis(text("Redis", "conf"));
    await site.run("sh", ["-ec", text("Secrets", "sh")]);
    for (const part of ["crt", "key"])
      await site.write(`secrets/client/tls.${part}`, read(site.path(`client.${part}`)));
    await site.write("secrets/otlp/headers", "x-collector-key=letmein");

    const certificates = { databaseCertSecret: "client", natsCertSecret: "client" };
    resources = await render({
      migrate: { databaseCertSecret: "client" },
      api: {
        ...certificates,
        operator: { issuer: world.operators.issuer, audience: AUDIENCE },
        settings: { REMIT_PRINCIPAL_RATE: 20 },
      },
      worker: certificates,
      audit: certificates,
      allowNetworks: ["127.0.0.1/32"],
      tracing: { endpoint: await collector.listen(), headersSecret: "otlp" },
      networkPolicy: { enabled: false },
    });
  });

  test("before the migration, each service is alive and not ready", async () => {
    for (const service of SERVICES) await startPod(service);
    for (const { run, probe } of Object.values(pods)) {
      await whileRunning(run, "its startup probe passed", async () => (await get(probe("startupProbe")))?.ok);
      assert.equal((await fetch(probe("livenessProbe"))).status, 200);
      assert.equal((await fetch(probe("readinessProbe"))).status, 503);
    }
  });

  test("the Job migrates, and then each service is ready", async () => {
    const { status, output } = await (await containerOf("migrate")).start().ended;
    assert.equal(status, 0, output);
    for (const { run, probe } of Object.values(pods)) await untilReady(run, probe("readinessProbe"));
    assert.equal((await fetch(`${pods.api.url("http")}/metrics`)).ok, false, "the Ingress would serve the metrics");
  });

  test("an empty database gets a tenant, a run and a verified log", async () => {
    await firstTenantAndRun(site, pods.api.url("http"), world);
  });

  test("a tenant's person is no operator", async () => {
    const env = { REMIT_URL: pods.api.url("http"), REMIT_TOKEN: await world.people.signIn("ada") };
    const args = [
      "tenants",
      "create",
      "globex",
      "--admin",
      "user:ada",
      "--issuer",
      world.people.issuer,
      "--audience",
      "globex",
    ];
    const { status, output } = await site.start("remit", args, { env }).ended;
    assert.equal(status, 1, output);
    assert.match(output, /operator|token/i);
  });

  test("the doctor finds nothing to fix", async () => {
    for (const service of SERVICES)
      assert.doesNotMatch(await assertHealthy(pods[service].container, service), /^warn/m);
  });

  // Without these rights the limits would be off, and all else would work.
  test("Redis's user has the rights that rate limits need", async () => {
    const headers = { authorization: `Bearer ${await world.people.signIn("hasty")}` };
    const ask = async () => (await fetch(`${pods.api.url("http")}/v1/me`, { headers })).status;
    await until("a 429", async () => (await Promise.all(Array.from({ length: 40 }, ask))).includes(429));
  });

  test("Prometheus scrapes the services, and has data for every panel and alert", async () => {
    const targets = SERVICES.map((service) => new URL(pods[service].url("monitor")).host);
    const configuration = {
      global: { scrape_interval: "500ms" },
      scrape_configs: [{ job_name: "remit", static_configs: [{ targets, labels: { namespace: "agents" } }] }],
    };
    const file = await site.write("prometheus.yaml", JSON.stringify(configuration));
    const address = `127.0.0.1:${await freePort()}`;
    prometheus = `http://${address}`;
    const run = site.start("prometheus", [
      `--config.file=${file}`,
      `--web.listen-address=${address}`,
      "--storage.tsdb.path=series",
    ]);

    const manifest = read(root, "examples/acme/manifest.yaml").replaceAll("http://127.0.0.1:9000", world.model);
    await client(["apply", "-"], {}, manifest.replace("user:aud", "user:ada"));
    const answer = await client(["run", "clerk", "Pay INV-1041."], { REMIT_TOKEN: await world.people.signIn("alice") });
    assert.match(answer, /I did pay it/);
    const broken = {
      models: [{ name: "gone", base_url: `${world.model}/nowhere`, model: "scripted" }],
      agents: [{ name: "stuck", scope: "org", engine: "react", model: "gone", instructions: "Answer." }],
    };
    await client(["apply", "-"], {}, JSON.stringify(broken));
    await assert.rejects(client(["run", "stuck", "Hello."]), /404/);

    await whileRunning(run, "Prometheus was ready", async () => (await get(`${prometheus}/-/ready`))?.ok);
    for (const series of [
      ...SERVICES.map((name) => `remit_build_info{service="${name}"}`),
      '(remit_runs_total{status="failed"} > 0)',
    ]) {
      await until(`scrapes of ${series}`, async () => (await query(`count_over_time(${series}[1m:1s]) > 2`)).length);
    }

    const { panels } = JSON.parse(read(chart, "files/dashboard.json"));
    const shown = panels.flatMap((panel) => panel.targets ?? []);
    assert.ok(shown.length > 15);
    for (const { expr, legendFormat } of shown) {
      const series = await query(expr.replaceAll("$namespace", "agents").replaceAll("$__rate_interval", "1m"));
      assert.ok(series.length > 0, `no data for ${expr}`);
      for (const [, label] of legendFormat.matchAll(/\{\{(\w+)\}\}/g))
        assert.ok(series[0].metric[label], `no ${label} in ${expr}`);
    }

    for (const { alert, expr } of parseAll(read(chart, "files/alerts.yaml"))[0].groups[0].rules) {
      const grouped = [...expr.matchAll(/by \((.*?)\)/g)].flatMap(([, labels]) => labels.split(", "));
      for (const [selector] of expr.matchAll(/remit_\w+(\{.*?\})?/g)) {
        // No request has failed, so a series with a 4xx stands in for one with a 5xx.
        const series = await query(selector.replace('"5.."', '"4.."'));
        assert.ok(series.length > 0, `${alert} has no series for ${selector}`);
        for (const label of grouped) assert.ok(series[0].metric[label], `${selector} has no ${label}`);
      }
      // The test's own burst is shed, one of its models fails, and a busy machine commits slowly.
      if (!/Shedding|ModelErrors|SlowCommits/.test(alert)) assert.deepEqual(await query(expr), [], alert);
    }
    const bounds = (await query("remit_commit_duration_seconds_bucket")).map(({ metric }) => Number(metric.le));
    assert.ok(
      bounds.some((bound) => bound > 0.5),
      "no quantile can pass the threshold of RemitSlowCommits",
    );
    // `increase` would miss the first fault of a kind that had no series before it.
    assert.deepEqual(
      new Set((await query("remit_audit_faults_total == 0")).map(({ metric }) => metric.kind)),
      new Set(["damaged", "malformed", "check"]),
    );
    await run.stop();
  });

  const wrongAuthority = () => read(site.path("stranger.crt"));
  const wrongPassword = (url) => url.replace("@", "x@");
  for (const [server, file, setting, components] of [
    ["postgres", "database-url", "REMIT_DATABASE", [...SERVICES, "migrate"]],
    ["nats", "nats-url", "REMIT_NATS", SERVICES],
    ["redis", "redis-url", "REMIT_REDIS", ["api"]],
  ]) {
    for (const [what, spoil, named] of [
      ["authority", { [`${server}-ca.crt`]: wrongAuthority }, `${setting}_CA_FILE`],
      ["password", { [file]: wrongPassword }, `${setting}_URL`],
    ]) {
      test(`a wrong ${what} for ${server} stops start-up, and ${named} is named`, async () => {
        for (const component of components) {
          const { status, output } = await (await containerOf(component, spoil)).start(undefined, { seconds: 20 })
            .ended;
          assert.equal(status, 1, `${component}: ${output}`);
          assert.ok(output.includes(named), `${component}: ${output}`);
          for (const password of Object.values(passwords)) assert.ok(!output.includes(password), output);
        }
      });
    }
  }

  test("SIGTERM ends each service cleanly, and it has sent spans and logged only JSON", async () => {
    for (const service of SERVICES) {
      const { status, stderr, output } = await pods[service].run.stop();
      assert.equal(status, 0, output);
      for (const line of stderr.trim().split("\n")) assert.ok(line.startsWith("{") && JSON.parse(line).level, line);
      for (const password of Object.values(passwords)) assert.ok(!output.includes(password), output);
      const sent = exported.find(({ body }) => body.includes(`remit-${service}`));
      assert.equal(sent?.headers["x-collector-key"], "letmein", service);
    }
  });

  test("the plain processes take over the same database", async () => {
    for (const component of [...SERVICES, "migrate"]) {
      const file = `secrets/remit-${component}/database-url`;
      await site.write(file, read(site.path(file)).replaceAll("/etc/remit/postgres", site.path("client")));
    }
    const address = `127.0.0.1:${await freePort()}`;
    const env = {
      REMIT_LISTEN: address,
      REMIT_ALLOW_NETWORKS: "127.0.0.1/32",
      REMIT_NATS_CERT_FILE: "client.crt",
      REMIT_NATS_KEY_FILE: "client.key",
    };
    const script = `trap 'kill $(jobs -p); wait' INT TERM\n${fill(block("Plain processes", "sh"), replacements)}wait`;
    await untilReady(site.start("bash", ["-ec", script], { env }), `http://${address}/readyz`);

    const ada = { REMIT_URL: `http://${address}`, REMIT_TOKEN: await world.people.signIn("ada") };
    assert.match(await client(["run", "helper", "Hello again."], ada), ANSWER);
    await client(["audit", "export", "--out", "later.jsonl"], ada);
    await client(["audit", "verify", "later.jsonl", "--key", "acme.key", "--since", "audit.jsonl"], ada);
  });
});

describe("compose.yaml, with its services as processes", () => {
  const site = new Site();
  const suite = enclosingSuite();
  const compose = ["--file", "compose.yaml", "config", "--format", "json"];
  let world, env, project;

  /** The text at each path that is mounted in a service, with the servers' addresses moved to loopback. */
  function filesOf(name) {
    const { secrets = [], configs = [] } = project.services[name];
    const mounted =
      (kind) =>
      ({ source, target }) => [
        target?.startsWith("/") ? target : `/run/secrets/${target ?? source}`,
        read(project[kind][source].file).replace(
          /@(postgres|nats|redis):\d+/,
          (_, host) => `@127.0.0.1:${site.ports[host]}`,
        ),
      ];
    return Object.fromEntries([...secrets.map(mounted("secrets")), ...configs.map(mounted("configs"))]);
  }

  function containerOf(name) {
    const { command, environment } = project.services[name];
    const env = Object.fromEntries(Object.entries(environment).filter(([, value]) => value !== null));
    return site.container({ args: command, env, files: filesOf(name) });
  }

  before(async () => {
    world = await outside(site, suite);
    await copyFile(join(root, "compose.yaml"), site.path("compose.yaml"));
    await cp(join(root, "deploy"), site.path("deploy"), {
      recursive: true,
      filter: (path) => !path.endsWith("/secrets"),
    });
    await site.run("deploy/compose/init.sh", []);
    env = {
      REMIT_OPERATOR_ISSUER: world.operators.issuer,
      REMIT_OPERATOR_AUDIENCE: AUDIENCE,
      REMIT_ALLOW_NETWORKS: "127.0.0.1/32",
    };
    project = JSON.parse(await site.run("docker-compose", compose, { env }));
  });

  test("needs the operators' issuer", async () => {
    const { status, output } = await site.start("docker-compose", compose, {
      env: { REMIT_OPERATOR_AUDIENCE: AUDIENCE },
    }).ended;
    assert.notEqual(status, 0);
    assert.match(output, /REMIT_OPERATOR_ISSUER/);
  });

  test("the guide's override for sandboxes changes only the worker, and gives it no privilege", async () => {
    const override = await site.write("sandbox.yaml", block("Sandboxes with Compose", "yaml"));
    const { services } = JSON.parse(
      await site.run("docker-compose", compose.toSpliced(2, 0, "--file", override), { env }),
    );
    assert.deepEqual({ ...services, worker: project.services.worker }, project.services);
    const { build, security_opt, cap_drop, cap_add, read_only, privileged } = services.worker;
    assert.deepEqual(build, { ...project.services.worker.build, target: "sandbox" });
    assert.ok(security_opt.includes("no-new-privileges:true") && security_opt.includes("systempaths=unconfined"));
    assert.deepEqual([cap_drop, cap_add, read_only, privileged], [["ALL"], undefined, true, undefined]);
  });

  test("init.sh makes each secret, in a private folder, once", async () => {
    const folder = site.path("deploy/compose/secrets");
    assert.deepEqual((await readdir(folder)).sort(), Object.keys(project.secrets).sort());
    assert.equal((await stat(folder)).mode & 0o777, 0o700);
    const key = read(folder, "audit-keys");
    await site.run("deploy/compose/init.sh", []);
    assert.equal(read(folder, "audit-keys"), key);
  });

  test("shares only the vault key, and opens only the API", () => {
    const holders = (has) => Object.keys(project.services).filter((name) => has(project.services[name]));
    for (const secret of Object.keys(project.secrets)) {
      const found = holders(({ secrets }) => secrets.some(({ source }) => source === secret));
      assert.equal(found.length, secret === "vault-key" ? 2 : 1, `${secret}: ${found}`);
    }
    assert.deepEqual(
      holders(({ ports }) => ports),
      ["api"],
    );
    assert.equal(project.services.api.ports[0].host_ip, "127.0.0.1");
    assert.deepEqual(
      holders(({ networks }) => Object.keys(networks).some((name) => !project.networks[name].internal)),
      ["api", "worker"],
    );
  });

  test("comes up, and gets a tenant, a run and a verified log", async () => {
    await site.postgres(filesOf("postgres")["/docker-entrypoint-initdb.d/roles.sql"]);
    assert.equal(filesOf("nats")["/etc/nats/permissions.conf"], read(root, "deploy/nats/permissions.conf"));
    await site.nats(filesOf("nats")[project.services.nats.command[1]], "--store_dir", site.path("nats"));
    await site.redis(filesOf("redis")[project.services.redis.command[1]], "--port", `${site.ports.redis}`);
    const { status, output } = await (await containerOf("migrate")).start().ended;
    assert.equal(status, 0, output);

    const started = {};
    for (const service of SERVICES) {
      const container = await containerOf(service);
      started[service] = { container, run: container.start() };
    }
    for (const { container, run } of Object.values(started)) await untilReady(run, `${container.url(9090)}/readyz`);
    const { ports, healthcheck } = project.services.api;
    const api = started.api.container.url(ports[0].target);
    await site.run(healthcheck.test[1], healthcheck.test.slice(2), { env: { REMIT_URL: api } });

    await firstTenantAndRun(site, api, world);
    for (const service of SERVICES) await assertHealthy(started[service].container, service);
  });
});
