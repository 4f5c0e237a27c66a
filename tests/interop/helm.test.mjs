import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { before, describe, test } from "node:test";

import { python } from "./harness/python.mjs";
import { root } from "./harness/stack.mjs";
import {
  block,
  chart,
  guideValues,
  helm,
  merge,
  parseAll,
  pick,
  podOf,
  render,
  SERVICES,
  succeed,
} from "./harness/tools.mjs";

const COMPONENTS = [...SERVICES, "migrate"];
const read = (...path) => readFileSync(join(...path), "utf8");
const peers = (name) => [{ namespaceSelector: { matchLabels: { name } } }];
const outbound = (name) => [{ to: peers(name), ports: [{ port: 8000 }] }];
const pod = {
  labels: { team: "platform", "app.kubernetes.io/component": "other" },
  annotations: { note: "a: b" },
  nodeSelector: { pool: "agents" },
  tolerations: [{ key: "agents", operator: "Exists" }],
  affinity: { nodeAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [] } },
  priorityClassName: "high",
  serviceAccountName: "agents",
};
const service = (name) => ({
  databaseCertSecret: `${name}-postgres`,
  natsCertSecret: `${name}-nats`,
  natsCredsSecret: `${name}-creds`,
  autoscaling: { enabled: true },
  maxUnavailable: "25%",
  pod,
});
const sessions = {
  type: "Pods",
  pods: { metric: { name: "remit_sessions_active" }, target: { type: "AverageValue", averageValue: "1000" } },
};
const EVERYTHING = merge(
  { api: service("api"), worker: service("worker"), audit: service("audit") },
  {
    image: { digest: `sha256:${"0".repeat(64)}`, pullSecrets: ["pull"] },
    authorities: { postgresSecret: "pg-ca", natsSecret: "nats-ca", redisSecret: "redis-ca", outboundSecret: "out-ca" },
    allowNetworks: ["10.8.0.0/16", "fd00::/8"],
    tracing: { endpoint: "http://collector:4318", ratio: 0.25, headersSecret: "otlp" },
    migrate: { databaseCertSecret: "migrate-postgres", deadlineSeconds: 900, pod },
    api: { operator: { jwksSecret: "jwks" }, preStopSeconds: 20, settings: { OTEL_RESOURCE_ATTRIBUTES: "a=b" } },
    worker: { drainSeconds: 120, settings: { REMIT_AUDIT_BACKLOG: 2_000_000 }, autoscaling: { metrics: [sessions] } },
    audit: { settings: { REMIT_NATS_REPLICAS: 3 } },
    listenOn: "[::]",
    service: { annotations: { note: "c" } },
    ingress: { className: "nginx" },
    networkPolicy: {
      monitorFrom: peers("prometheus"),
      collector: { to: peers("collector") },
      outbound: { api: outbound("issuers"), worker: outbound("models") },
    },
    monitoring: {
      podMonitor: { enabled: true, labels: { release: "prometheus" } },
      rules: { enabled: true, labels: { release: "prometheus" } },
      dashboard: { enabled: true },
    },
  },
);
const POOL = parseAll(block("Sandboxes", "yaml"))[0];
const pool = (sandbox) => merge(POOL, { sandbox });
const EVERYTHING_AND_POOL = merge(EVERYTHING, {
  worker: { settings: { REMIT_WORKER_RUNS: 900 } },
  sandbox: {
    enabled: true,
    image: { repository: "images.example.com/tools", digest: `sha256:${"1".repeat(64)}` },
    settings: {
      REMIT_SANDBOXES: 10,
      REMIT_SANDBOX_MEMORY_MB: 512,
      REMIT_SANDBOX_DISK_MB: 100,
      REMIT_SANDBOX_PROCESSES: 64,
      REMIT_SANDBOX_MOUNTS: "/opt/node",
      REMIT_WORKER_RUNS: 50,
    },
    volumes: [
      { path: "/opt/tools", persistentVolumeClaim: { claimName: "tools" } },
      { path: "/var/lib/notes", configMap: { name: "notes" } },
      { path: "/opt/go", image: { reference: "images.example.com/go:1" } },
    ],
    seccompProfile: { type: "Localhost", localhostProfile: "bwrap.json" },
    appArmorProfile: { type: "Localhost", localhostProfile: "bwrap" },
    seLinuxType: "container_engine_t",
    runtimeClassName: "crun",
    replicas: 3,
    autoscaling: { maxReplicas: 9 },
    maxUnavailable: 2,
    pod: { ...pod, nodeSelector: { pool: "sandbox" } },
  },
  networkPolicy: { outbound: { sandbox: outbound("packages") } },
});
const fixed = { autoscaling: { enabled: false } };
const LEAST = {
  authorities: { postgresSecret: "", natsSecret: "", redisSecret: "" },
  api: { ...fixed, preStopSeconds: 0 },
  worker: { ...fixed, replicas: 0 },
  userId: null,
  ingress: { enabled: false },
  networkPolicy: { enabled: false, apiFrom: [] },
};

const settingsOf = (resources, component) =>
  Object.fromEntries(podOf(resources, component).spec.containers[0].env.map(({ name, value }) => [name, value]));
const isOfPool = ({ metadata }) => metadata.labels["app.kubernetes.io/component"] === "sandbox";
const selects = ({ matchLabels }, { metadata }) =>
  Object.entries(matchLabels).every(([key, value]) => metadata.labels[key] === value);

describe("the Helm chart", () => {
  let usual, everything, least, pooled, everythingPooled;
  before(async () => {
    usual = await render();
    const longest = "a-release-with-the-longest-name-that-helm-will-accept";
    everything = await render(EVERYTHING, longest);
    pooled = await render(POOL);
    everythingPooled = await render(EVERYTHING_AND_POOL, longest);
    least = await render(LEAST, "1234");
  });

  test("passes helm lint", async () => {
    for (const values of [{}, EVERYTHING, LEAST, POOL, EVERYTHING_AND_POOL]) {
      const { status, output } = await helm(["lint", "--strict", chart], merge(guideValues, values));
      assert.equal(status, 0, output);
    }
  });

  test("has the version of the binary", () => {
    const [, version] = read(root, "Cargo.toml").match(/^version = "(.*)"$/m);
    assert.equal(podOf(usual, "api").spec.containers[0].image, `${guideValues.image.repository}:${version}`);
    assert.match(podOf(everything, "api").spec.containers[0].image, /\/remit@sha256:0{64}$/);
  });

  test("fits the strict schemas of the oldest and the newest Kubernetes", async () => {
    const program = join(dirname(python("venv-deploy")), "kubernetes-validate");
    const validate = (version, resources) =>
      succeed(program, ["--strict", "-k", version, "-"], {
        input: resources.map((it) => JSON.stringify(it)).join("\n---\n"),
      });
    const builtIn = (resources) => resources.filter((it) => !it.apiVersion.startsWith("monitoring.coreos.com/"));
    for (const [version, resources] of [
      ["1.30", builtIn([...usual, ...everything, ...least])],
      ["1.33", [...pooled, ...everythingPooled].filter(isOfPool)],
      ["1.37", builtIn([...everything, ...everythingPooled.filter(isOfPool)])],
    ]) {
      // A kind that it has no schema for is only a warning, so the passes are counted.
      const report = await validate(version, resources);
      assert.equal(report.match(/ passed for resource /g).length, resources.length, report);
    }
    await assert.rejects(
      validate("1.30", [merge(pick(usual, "Job", "migrate"), { spec: { backofLimit: 1 } })]),
      /backofLimit/,
    );
    for (const { metadata } of everythingPooled) assert.ok(metadata.name.length <= 63, metadata.name);
  });

  test("with no values, names each one that is required", async () => {
    const { status, stderr } = await helm(["template", chart], {});
    assert.equal(status, 1);
    const required = [
      ...[...COMPONENTS, "vault"].map((owner) => `${owner}/secret`),
      ...["postgres", "nats", "redis"].map((server) => `networkPolicy/${server}/to`),
      ...["image/repository", "api/operator/issuer", "api/operator/audience", "networkPolicy/apiFrom"],
    ];
    for (const path of required) assert.ok(stderr.includes(`at '/${path}'`), `${path}: ${stderr}`);
  });

  for (const [what, values, error] of [
    ["an unknown key", { ingres: {} }, /'ingres' not allowed/],
    ["an unknown key of a service", { worker: { replica: 3 } }, /'\/worker'.*'replica' not allowed/],
    ["a misspelt setting", { api: { settings: { REMIT_TENANT_RAET: 1 } } }, /'REMIT_TENANT_RAET' not allowed/],
    ["a key as a setting", { api: { settings: { REMIT_AUDIT_KEYS: "a" } } }, /'REMIT_AUDIT_KEYS' not allowed/],
    ["a pod's own security context", { api: { pod: { securityContext: {} } } }, /'securityContext' not allowed/],
    ["a missing Secret", { audit: { secret: "" } }, /'\/audit\/secret': minLength: got 0, want 1/],
    ["one Secret for two roles", { worker: { secret: "remit-migrate" } }, /must be four Secrets/],
    ["root", { userId: 0 }, /'\/userId'/],
    ["more replicas than the most", { api: { replicas: 9 } }, /api\.replicas must be from 1 to/],
    ["a ratio over 1", { tracing: { ratio: 2 } }, /'\/tracing\/ratio'/],
    ["a range that is none", { allowNetworks: ["models"] }, /'\/allowNetworks\/0'/],
    ["an Ingress with no host", { ingress: { host: "" } }, /'\/ingress\/host'/],
    [
      "a collector that is out of reach",
      { tracing: { endpoint: "http://c:4318" } },
      /'\/networkPolicy\/collector\/to'/,
    ],
    ["a scraper that is kept out", { monitoring: { podMonitor: { enabled: true } } }, /'\/networkPolicy\/monitorFrom'/],
    [
      "a rule with no peers",
      { networkPolicy: { outbound: { api: [{ to: [], ports: [{ port: 1 }] }] } } },
      /api\/0\/to'/,
    ],
    [
      "workers that wait for no pool",
      { worker: { settings: { REMIT_SANDBOXES: 0 } } },
      /'REMIT_SANDBOXES' not allowed/,
    ],
    ["a pool with no sandboxes", pool({ settings: { REMIT_SANDBOXES: 0 } }), /'\/sandbox\/settings\/REMIT_SANDBOXES'/],
    ["a pool with no pods", pool({ ...fixed, replicas: 0 }), /'\/sandbox\/replicas'/],
    ["a pool that is not pinned as the rest is", { ...POOL, image: EVERYTHING.image }, /set sandbox\.image\.digest/],
    ["a profile that stops bubblewrap", pool({ seccompProfile: { type: "RuntimeDefault" } }), /seccompProfile\/type'/],
    ["a profile with no name", pool({ appArmorProfile: { type: "Localhost" } }), /'localhostProfile'/],
    ["a Secret for sandboxes", pool({ volumes: [{ path: "/opt/a", secret: {} }] }), /'secret' not allowed/],
    ["a node's folder for sandboxes", pool({ volumes: [{ path: "/opt/a", hostPath: {} }] }), /'hostPath' not allowed/],
    ["a volume with no source", pool({ volumes: [{ path: "/opt/a" }] }), /'\/sandbox\/volumes\/0'/],
    [
      "a volume among the credentials",
      pool({ volumes: [{ path: "/etc/remit", configMap: {} }] }),
      /cannot be a sandbox's mount/,
    ],
    ...["/", "/etc/remit", "/opt/../etc/", "//run/secrets", "/var", "/var/run", "/proc/1/root", "opt"].map((path) => [
      `${path} as a sandbox's mount`,
      pool({ settings: { REMIT_SANDBOX_MOUNTS: `/opt/a,${path}` } }),
      /cannot be a sandbox's mount/,
    ]),
  ]) {
    test(`refuses ${what}`, async () => {
      const { status, stderr } = await helm(["template", chart], merge(guideValues, values));
      assert.equal(status, 1);
      assert.match(stderr, error);
    });
  }

  test("gives each workload its own Secrets, and no other's", () => {
    const own = (name) => [`remit-${name}`, `${name}-postgres`, "pg-ca"];
    const served = (name) => [...own(name), `${name}-nats`, `${name}-creds`, "nats-ca", "otlp"];
    const expected = {
      migrate: own("migrate"),
      audit: served("audit"),
      worker: [...served("worker"), "remit-vault", "out-ca"],
      api: [...served("api"), "remit-vault", "out-ca", "redis-ca", "jwks"],
    };
    for (const component of COMPONENTS) {
      const { spec } = podOf(everything, component);
      const named = JSON.stringify(spec).matchAll(/"secret(?:Name|Ref|KeyRef)?":(?:\{[^}]*?"name":)?"([^"]+)"/g);
      assert.deepEqual(new Set([...named].map(([, name]) => name)), new Set(expected[component]), component);

      const files = spec.volumes[0].projected.sources.map(({ secret }) => `/etc/remit/${secret.items[0].path}`);
      assert.equal(new Set(files).size, files.length);
      for (const [name, value] of Object.entries(settingsOf(everything, component))) {
        if (/_(FILE|JWKS)$/.test(name)) assert.ok(files.includes(value), `${name} of ${component}`);
        assert.doesNotMatch(name, /_(URL|KEYS?)$/, "a secret is not in a file");
      }
    }
  });

  test("can give each setting of docs/configuration.md, and gives no other", () => {
    const cells = read(root, "docs/configuration.md").matchAll(/^\| (`[A-Z].*?) \|.*\| (\*Secret)?.*\|$/gm);
    const documented = [...cells].flatMap(([, names, secret]) =>
      names.match(/\w+/g).map((name) => (secret ? `${name}_FILE` : name)),
    );
    const { properties } = JSON.parse(read(chart, "values.schema.json"));
    const given = [...SERVICES, "sandbox"].flatMap((name) =>
      Object.keys({ ...settingsOf(everythingPooled, name), ...properties[name].properties.settings.properties }),
    );
    const ours = (names) => new Set(names.filter((name) => name.startsWith("REMIT_")));
    assert.deepEqual(ours(given), ours(documented));
    assert.equal(settingsOf(everything, "worker").REMIT_AUDIT_BACKLOG, "2000000");
    assert.equal(settingsOf(everything, "audit").REMIT_TRACE_RATIO, "0.25");
  });

  test("runs every pod outside the pool as the restricted standard asks, with a read-only root and no token", () => {
    for (const resources of [usual, everything, least, pooled, everythingPooled]) {
      for (const component of COMPONENTS) {
        const { spec } = podOf(resources, component);
        const ids = resources === least ? {} : { runAsUser: 65532, runAsGroup: 65532, fsGroup: 65532 };
        assert.deepEqual(spec.securityContext, {
          runAsNonRoot: true,
          seccompProfile: { type: "RuntimeDefault" },
          ...ids,
        });
        assert.deepEqual(
          spec.containers.map((it) => it.securityContext),
          [{ allowPrivilegeEscalation: false, readOnlyRootFilesystem: true, capabilities: { drop: ["ALL"] } }],
        );
        assert.deepEqual([spec.automountServiceAccountToken, spec.enableServiceLinks], [false, false]);
        assert.doesNotMatch(JSON.stringify(spec), /"(host[A-Z]\w*|initContainers|serviceAccountToken)"/);
      }
    }
  });

  test("points each selector at its own pods alone", () => {
    const chosen = (selector) => COMPONENTS.filter((name) => selects(selector, podOf(everything, name)));
    for (const name of SERVICES) {
      const deployment = pick(everything, "Deployment", name);
      assert.deepEqual(chosen(deployment.spec.selector), [name]);
      assert.deepEqual(chosen(pick(everything, "PodDisruptionBudget", name).spec.selector), [name]);
      assert.deepEqual(chosen(pick(everything, "NetworkPolicy", name).spec.podSelector), [name]);
      assert.equal(
        pick(everything, "HorizontalPodAutoscaler", name).spec.scaleTargetRef.name,
        deployment.metadata.name,
      );
      assert.equal(deployment.spec.replicas, undefined, "an upgrade would undo the autoscaler's work");
    }
    assert.equal(pick(least, "Deployment", "worker").spec.replicas, 0);
    const { metadata, spec } = pick(everything, "Service", "api");
    assert.deepEqual(chosen({ matchLabels: spec.selector }), ["api"]);
    const [{ backend }] = pick(everything, "Ingress", "api").spec.rules[0].http.paths;
    assert.deepEqual(backend.service, { name: metadata.name, port: { name: spec.ports[0].name } });
    assert.deepEqual(chosen(pick(everything, "NetworkPolicy").spec.podSelector), COMPONENTS);
    assert.deepEqual(chosen(pick(everything, "PodMonitor").spec.selector), COMPONENTS);
    assert.ok(!selects(pick(usual, "NetworkPolicy").spec.podSelector, podOf(everything, "api")));
  });

  test("lets through only the traffic that each workload needs", () => {
    const denial = pick(everything, "NetworkPolicy").spec;
    assert.deepEqual(denial, { podSelector: denial.podSelector, policyTypes: ["Ingress", "Egress"] });

    const [defaults] = parseAll(read(chart, "values.yaml"));
    const policy = merge(merge(defaults, guideValues), EVERYTHING).networkPolicy;
    const { dns, postgres, nats, redis, collector } = policy;
    const callers = { from: policy.apiFrom, ports: [{ port: 8080 }] };
    const scraper = { from: peers("prometheus"), ports: [{ port: 9090 }] };
    const rules = (resources, name) => {
      const { ingress, egress } = pick(resources, "NetworkPolicy", name).spec;
      return [ingress, egress];
    };
    assert.deepEqual(rules(everything, "migrate"), [[], [dns, postgres]]);
    assert.deepEqual(rules(everything, "audit"), [[scraper], [dns, postgres, nats, collector]]);
    assert.deepEqual(rules(everything, "worker"), [[scraper], [dns, postgres, nats, collector, ...outbound("models")]]);
    assert.deepEqual(rules(everything, "api"), [
      [callers, scraper],
      [dns, postgres, nats, redis, collector, ...outbound("issuers")],
    ]);
    // An empty list of peers would stand for everyone.
    assert.deepEqual(rules(usual, "audit"), [[], [dns, postgres, nats]]);
    assert.deepEqual(rules(usual, "api")[0], [callers]);
  });

  test("migrates first, within a deadline, and with its way to Postgres open", () => {
    const [job, policy] = ["Job", "NetworkPolicy"].map((kind) => pick(everything, kind, "migrate"));
    for (const { metadata } of [job, policy])
      assert.equal(metadata.annotations["helm.sh/hook"], "pre-install,pre-upgrade");
    const weight = ({ metadata }) => Number(metadata.annotations["helm.sh/hook-weight"]);
    assert.ok(weight(policy) < weight(job));
    assert.equal(job.spec.activeDeadlineSeconds, 900);
  });

  test("allows for the pause, the drain and the longest wait", () => {
    const [api, worker] = ["api", "worker"].map((name) => podOf(everything, name).spec);
    assert.deepEqual(api.containers[0].lifecycle, { preStop: { sleep: { seconds: 20 } } });
    assert.equal(settingsOf(everything, "worker").REMIT_DRAIN_SECONDS, "120");
    assert.deepEqual([api.terminationGracePeriodSeconds, worker.terminationGracePeriodSeconds], [35, 135]);

    const [, longestWait] = read(root, "docs/limits.md").match(/`WAIT_SECONDS` \| (\d+)/);
    const { annotations } = pick(usual, "Ingress", "api").metadata;
    assert.ok(Number(annotations["nginx.ingress.kubernetes.io/proxy-read-timeout"]) > Number(longestWait));
    const [, largestFile] = read(root, "docs/limits.md").match(/`FILE_BYTES` \| ([\d,]+)/);
    const megabytes = parseInt(annotations["nginx.ingress.kubernetes.io/proxy-body-size"]);
    assert.ok(megabytes * 2 ** 20 >= Number(largestFile.replaceAll(",", "")));
  });

  test("carries the dashboard as it is, and the rules for its own namespace", () => {
    assert.equal(pick(everything, "ConfigMap").data["remit.json"], read(chart, "files/dashboard.json"));
    const { metadata, spec } = pick(everything, "PrometheusRule");
    assert.equal(metadata.labels.release, "prometheus");
    assert.doesNotMatch(JSON.stringify(spec), /remit_\w+\b(?!\{namespace=)/);
    const widened = JSON.stringify(spec).replaceAll('namespace=\\"agents\\",', "").replaceAll("{}", "");
    assert.deepEqual(JSON.parse(widened), parseAll(read(chart, "files/alerts.yaml"))[0]);
  });

  test("counts in its notes the connections that the guide does", async () => {
    const { status, stdout, output } = await helm(["install", "remit", chart, "--dry-run=client"], guideValues);
    assert.equal(status, 0, output);
    const [, connections] = stdout.match(/takes (\d+) connections to Postgres/);
    assert.ok(read(root, "docs/deploy.md").includes(`${connections} at their largest`), connections);

    const notes = (await helm(["install", "remit", chart, "--dry-run=client"], merge(guideValues, POOL))).stdout;
    const more = notes.match(/takes (\d+) connections to Postgres/)[1] - connections;
    assert.ok(read(root, "docs/deploy.md").includes(`${more} at its largest`), `${more}`);
    assert.match(notes, /deployment\/remit-sandbox -- remit doctor worker$/m);
  });

  describe("the sandbox pool", () => {
    const containerOf = (resources) => podOf(resources, "sandbox").spec.containers[0];

    test("is off by default, and then no worker leaves its work to it", () => {
      for (const resources of [usual, everything, least])
        assert.doesNotMatch(JSON.stringify(resources), /REMIT_SANDBOX/);
      assert.deepEqual([...usual, ...everything, ...least].filter(isOfPool), []);
    });

    test("changes nothing else but that the other workers have no sandboxes", () => {
      const others = structuredClone(pooled.filter((it) => !isOfPool(it)));
      assert.equal(settingsOf(others, "worker").REMIT_SANDBOXES, "0");
      const [worker] = podOf(others, "worker").spec.containers;
      worker.env = worker.env.filter(({ name }) => name !== "REMIT_SANDBOXES");
      assert.deepEqual(others, usual);
    });

    test("needs a Kubernetes that keeps hostUsers and procMount", async () => {
      const on = (version, values) => helm(["template", chart, "--kube-version", version], merge(guideValues, values));
      assert.match((await on("1.32.9", POOL)).stderr, /needs Kubernetes 1\.33/);
      assert.equal((await on("1.33.0-eks-1", POOL)).status, 0);
      assert.equal((await on("1.30.0", {})).status, 0);
    });

    test("is a worker, with the worker's credentials and its own settings over the worker's", () => {
      const [own, worker] = ["sandbox", "worker"].map((name) => podOf(everythingPooled, name).spec);
      assert.deepEqual(own.volumes[0], worker.volumes[0]);
      assert.equal(own.terminationGracePeriodSeconds, worker.terminationGracePeriodSeconds);
      for (const key of ["args", "ports", "startupProbe", "livenessProbe", "readinessProbe"])
        assert.deepEqual(own.containers[0][key], worker.containers[0][key], key);
      assert.equal(settingsOf(everythingPooled, "worker").REMIT_WORKER_RUNS, "900");
      assert.deepEqual(settingsOf(everythingPooled, "sandbox"), {
        ...settingsOf(everythingPooled, "worker"),
        REMIT_SANDBOXES: "10",
        REMIT_SANDBOX_MEMORY_MB: "512",
        REMIT_SANDBOX_DISK_MB: "100",
        REMIT_SANDBOX_PROCESSES: "64",
        REMIT_SANDBOX_MOUNTS: "/opt/node,/opt/tools,/var/lib/notes,/opt/go",
        REMIT_WORKER_RUNS: "50",
      });
    });

    test("differs from a restricted pod only in what bubblewrap needs", async () => {
      const [own, worker] = ["sandbox", "worker"].map((name) => podOf(pooled, name).spec);
      const unconfined = { type: "Unconfined" };
      assert.deepEqual(own.securityContext, {
        ...worker.securityContext,
        seccompProfile: unconfined,
        appArmorProfile: unconfined,
      });
      assert.deepEqual(
        own.containers.map((it) => it.securityContext),
        [{ ...worker.containers[0].securityContext, procMount: "Unmasked" }],
      );
      assert.deepEqual(JSON.stringify(own).match(/"host[A-Z]\w*":\w*/g), ['"hostUsers":false']);
      assert.deepEqual([own.automountServiceAccountToken, own.enableServiceLinks], [false, false]);

      const { seccompProfile, appArmorProfile } = EVERYTHING_AND_POOL.sandbox;
      assert.deepEqual(podOf(everythingPooled, "sandbox").spec.securityContext, {
        ...worker.securityContext,
        seccompProfile,
        appArmorProfile,
        seLinuxOptions: { type: "container_engine_t" },
      });
      const { securityContext } = podOf(await render(pool({ appArmorProfile: null })), "sandbox").spec;
      assert.ok(!("appArmorProfile" in securityContext));
    });

    test("mounts its volumes read-only, and its credentials where no command looks", () => {
      const { volumes, containers } = podOf(everythingPooled, "sandbox").spec;
      const [credentials, ...mounted] = containers[0].volumeMounts.map(({ name, mountPath, readOnly }) => {
        assert.equal(readOnly, true);
        const [kind, source] = Object.entries(volumes.find((it) => it.name === name)).find(([key]) => key !== "name");
        return { path: mountPath, [kind]: source };
      });
      assert.deepEqual(mounted, EVERYTHING_AND_POOL.sandbox.volumes);
      assert.equal(credentials.path, "/etc/remit");
      assert.equal(settingsOf(pooled, "sandbox").REMIT_SANDBOX_MOUNTS, undefined);
    });

    test("has memory for every sandbox, unless it is given an amount", async () => {
      assert.deepEqual(containerOf(pooled).resources, {
        requests: { cpu: 2, memory: "6400Mi" },
        limits: { cpu: 4, memory: "8192Mi" },
      });
      const memory = (resources) => ["requests", "limits"].map((key) => containerOf(resources).resources[key].memory);
      assert.deepEqual(memory(everythingPooled), ["7376Mi", "9168Mi"]);
      const given = async (resources) => memory(await render(pool({ resources })));
      assert.deepEqual(await given({ requests: { memory: "1Gi" } }), ["1Gi", "8192Mi"]);
      assert.deepEqual(await given({ limits: { memory: "3Gi" } }), [undefined, "3Gi"]);
    });

    test("has the image that the guide builds, or the one that it is given", async () => {
      assert.ok(block("Sandboxes", "sh").includes(`--target sandbox --tag ${containerOf(pooled).image} `));
      assert.match(containerOf(await render({ ...POOL, image: { tag: "2" } })).image, /\/remit:2-sandbox$/);
      assert.match(containerOf(await render(pool({ image: { tag: "mine" } }))).image, /\/remit:mine$/);
      assert.match(containerOf(everythingPooled).image, /\/tools@sha256:1{64}$/);
    });

    test("is placed, scaled, scraped and let out by itself", () => {
      const own = podOf(everythingPooled, "sandbox");
      assert.deepEqual(
        [own.spec.nodeSelector, own.spec.tolerations, own.spec.runtimeClassName],
        [{ pool: "sandbox" }, pod.tolerations, "crun"],
      );
      const [deployment, budget, scaler, policy] = [
        "Deployment",
        "PodDisruptionBudget",
        "HorizontalPodAutoscaler",
        "NetworkPolicy",
      ].map((kind) => pick(everythingPooled, kind, "sandbox"));
      const chosen = (selector) =>
        [...COMPONENTS, "sandbox"].filter((name) => selects(selector, podOf(everythingPooled, name)));
      for (const selector of [deployment.spec.selector, budget.spec.selector, policy.spec.podSelector])
        assert.deepEqual(chosen(selector), ["sandbox"]);
      const { scaleTargetRef, minReplicas, maxReplicas } = scaler.spec;
      assert.deepEqual(
        [scaleTargetRef.name, minReplicas, maxReplicas, budget.spec.maxUnavailable],
        [deployment.metadata.name, 3, 9, 2],
      );
      assert.ok(selects(pick(everythingPooled, "PodMonitor").spec.selector, own));

      const worker = pick(everythingPooled, "NetworkPolicy", "worker").spec;
      assert.deepEqual(worker, pick(everything, "NetworkPolicy", "worker").spec);
      assert.deepEqual(
        [policy.spec.ingress, policy.spec.egress],
        [worker.ingress, [...worker.egress, ...outbound("packages")]],
      );
    });
  });
});

test("only the image for sandboxes has bubblewrap, and it is not the default", () => {
  const stages = read(root, "Dockerfile").split(/^FROM /m);
  const [sandbox, ...others] = stages.filter((stage) => stage.includes("bubblewrap"));
  assert.deepEqual(others, []);
  assert.match(sandbox, /^service AS sandbox\n/);
  assert.equal(sandbox.match(/^USER .*/gm).at(-1), "USER 65532:65532");
  assert.equal(stages.at(-1), "service\n");
});

test("the image's build is given each file that the sources embed, and no secret", async () => {
  const [all, ...lines] = read(root, ".dockerignore").match(/^[^#\n].*/gm);
  assert.equal(all, "*");
  const covers = (path, line) => `${path}/`.startsWith(`${line.replace("!", "")}/`);
  const isGiven = (path) => lines.findLast((line) => covers(path, line))?.startsWith("!") ?? false;

  const pattern = String.raw`"(\.\./)+[^"]+"`;
  const found = await succeed(
    "grep",
    ["-roE", "--include=*.rs", "--include=Cargo.toml", String.raw`(!\(|= )${pattern}`, "libs", "services"],
    { cwd: root },
  );
  const embedded = [...found.matchAll(/^(.*?):.*"(.*)"$/gm)].map(([, file, path]) =>
    // `include_str!` starts from the file's folder, and `migrate!` from the crate's.
    join(path.endsWith("/migrations") ? file.split("/src/")[0].replace(/\/build\.rs$/, "") : dirname(file), path),
  );
  assert.ok(embedded.includes("migrations") && embedded.includes("proto"), found);
  assert.deepEqual(
    embedded.filter((path) => !isGiven(path)),
    [],
  );
  assert.deepEqual(["deploy/compose/secrets", "secrets", ".remit", "target"].filter(isGiven), []);
});
