import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after, before, describe, test } from "node:test";

import { chart, parseAll, pick, render, succeed } from "./harness/tools.mjs";

const file = join(chart, "files/alerts.yaml");
const [{ rules }] = parseAll(readFileSync(file, "utf8"))[0].groups;

// A series has a sample each minute, and the alerts are looked at in the twentieth.
const steady = (value) => `${value}x20`;
const rising = (step) => `0+${step}x20`;
const once = "0x15 1x5";
const spike = "0x17 900x3";
const requests = (counts) =>
  Object.fromEntries(
    Object.entries(counts).map(([status, count]) => [
      `remit_http_request_duration_seconds_count{status="${status}"}`,
      rising(count),
    ]),
  );
const steps = (kind, errors) => ({
  [`remit_step_duration_seconds_count{kind="${kind}",outcome="ok"}`]: rising(100 - errors),
  [`remit_step_duration_seconds_count{kind="${kind}",outcome="error"}`]: rising(errors),
});
const commits = (quick) => ({
  'remit_commit_duration_seconds_bucket{le="0.1"}': rising(quick),
  'remit_commit_duration_seconds_bucket{le="1"}': rising(quick),
  'remit_commit_duration_seconds_bucket{le="3"}': rising(1000),
  'remit_commit_duration_seconds_bucket{le="+Inf"}': rising(1000),
});
const replicas = (service, values) => ({ [`remit_build_info{service="${service}"}`]: values });
const gone = "1x5 stale";
const restarted = "1x17 stale _ _ 1";

/** For each alert: series that make it fire, with the labels and the summary that it then has, and series that do not. */
const CASES = {
  RemitServerDown: {
    fires: Object.entries({ postgres: "critical", redis: "warning" }).map(([server, severity]) => [
      {
        [`remit_server_up{server="${server}",pod="a"}`]: steady(0),
        [`remit_server_up{server="${server}",pod="b"}`]: steady(1),
      },
      { severity, server },
      `A Remit process gets no answer from ${server}.`,
    ]),
    quiet: [{ 'remit_server_up{server="nats"}': "1x19 0" }],
  },
  RemitNoWorkers: {
    fires: [
      [
        { ...replicas("api", steady(1)), ...replicas("worker", gone) },
        { severity: "critical", service: "worker" },
        "No worker answers a scrape. Without one, no run goes on.",
      ],
    ],
    quiet: [replicas("worker", steady(1)), replicas("worker", "1x19 stale")],
  },
  RemitNoAuditService: {
    fires: [
      [
        { ...replicas("worker", steady(1)), ...replicas("audit", gone) },
        { severity: "critical", service: "audit" },
        "No audit service answers a scrape. Without one, records wait, and in the end so do runs.",
      ],
    ],
    quiet: [replicas("audit", steady(1)), replicas("audit", restarted)],
  },
  RemitQueueOld: {
    fires: [
      [{ remit_queue_age_seconds: steady(90) }, { severity: "warning" }, "A session has waited 1m 30s for a worker."],
    ],
    quiet: [
      { 'remit_queue_age_seconds{pod="a"}': steady(50), 'remit_queue_age_seconds{pod="b"}': steady(50) },
      { remit_queue_age_seconds: spike },
    ],
  },
  RemitAuditLag: {
    fires: [
      [
        { remit_audit_lag_seconds: steady(61) },
        { severity: "warning" },
        "A record has waited 1m 1s to enter the audit log.",
      ],
    ],
    quiet: [{ remit_audit_lag_seconds: steady(60) }, { remit_audit_lag_seconds: spike }],
  },
  RemitAuditFault: {
    fires: [
      [
        { 'remit_audit_faults_total{kind="check"}': once },
        { severity: "critical", kind: "check" },
        'An audit log had a fault of the kind "check" in the last hour.',
      ],
    ],
    quiet: [{ 'remit_audit_faults_total{kind="check"}': steady(3) }],
  },
  RemitErrorRate: {
    fires: [[requests({ 200: 98, 500: 2 }), { severity: "critical" }, "The API fails 2% of requests."]],
    quiet: [requests({ 200: 999, 500: 1 }), requests({ 200: 10, 404: 50, 503: 50 }), requests({ 200: 0, 500: 0 })],
  },
  RemitShedding: {
    fires: [[requests({ 200: 92, 429: 4, 503: 4 }), { severity: "warning" }, "The API turns away 8% of requests."]],
    quiet: [requests({ 200: 46, 429: 4, 500: 50 })],
  },
  RemitUnknownOutcomes: {
    fires: [
      [
        { 'remit_tool_results_total{outcome="unknown"}': once },
        { severity: "warning" },
        "A tool call may or may not have taken effect, and Remit will not repeat it.",
      ],
    ],
    quiet: [
      {
        'remit_tool_results_total{outcome="unknown"}': "0 1x20",
        'remit_tool_results_total{outcome="error"}': rising(5),
      },
    ],
  },
  RemitModelErrors: {
    fires: [[{ ...steps("model", 15), ...steps("tool", 0) }, { severity: "warning" }, "Models fail 15% of attempts."]],
    quiet: [{ ...steps("model", 5), ...steps("tool", 90) }],
  },
  RemitSlowCommits: {
    fires: [[commits(980), { severity: "warning" }, "One commit in a hundred takes 2s or more."]],
    quiet: [commits(995)],
  },
};

/** One test in promtool's format. The series are in `namespace`, if there is one. */
function unitTest(alertname, series, alerts, namespace) {
  const place = (name) => {
    if (!namespace) return name;
    return name.includes("{") ? name.replace("{", `{namespace="${namespace}",`) : `${name}{namespace="${namespace}"}`;
  };
  return {
    interval: "1m",
    input_series: Object.entries(series).map(([name, values]) => ({ series: place(name), values })),
    alert_rule_test: [{ eval_time: "20m", alertname, exp_alerts: alerts }],
  };
}

const expected = (labels, summary, namespace) => [
  { exp_labels: { ...labels, namespace }, exp_annotations: { summary } },
];

describe("the alert rules", () => {
  let dir, rendered;
  before(async () => {
    dir = await mkdtemp(join(tmpdir(), "remit-alerts-"));
    rendered = join(dir, "rendered.json");
    const resources = await render({ monitoring: { rules: { enabled: true } } });
    await writeFile(rendered, JSON.stringify(pick(resources, "PrometheusRule").spec));
  });
  after(() => rm(dir, { recursive: true }));

  async function promtool(ruleFile, tests) {
    await writeFile(join(dir, "tests.json"), JSON.stringify({ rule_files: [ruleFile], tests }));
    assert.match(await succeed("promtool", ["test", "rules", join(dir, "tests.json")]), /SUCCESS/);
  }

  test("pass promtool's check, as a file and from the chart, and each has its cases", async () => {
    const report = await succeed("promtool", ["check", "rules", "--lint-fatal", file, rendered]);
    assert.equal(report.split(`SUCCESS: ${rules.length} rules found`).length, 3, report);
    assert.deepEqual(
      rules.map((rule) => rule.alert),
      Object.keys(CASES),
    );
  });

  for (const [alert, { fires, quiet }] of Object.entries(CASES)) {
    test(`${alert} fires, and stays quiet`, async () => {
      const tests = (namespace) => [
        ...fires.map(([series, labels, summary]) =>
          unitTest(alert, series, expected(labels, summary, namespace), namespace),
        ),
        ...quiet.map((series) => unitTest(alert, series, [], namespace)),
      ];
      await promtool(file, tests());
      await promtool(rendered, tests("agents"));
    });
  }

  test("from the chart, take no notice of another namespace", async () => {
    const [[, labels, summary]] = CASES.RemitNoWorkers.fires;
    await promtool(rendered, [
      unitTest("RemitNoWorkers", replicas("worker", steady(1)), expected(labels, summary, "agents"), "other"),
      unitTest("RemitQueueOld", CASES.RemitQueueOld.fires[0][0], [], "other"),
    ]);
  });
});
