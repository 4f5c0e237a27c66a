import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";
import { delimiter, join } from "node:path";

import { parseAllDocuments } from "yaml";

import { root } from "./stack.mjs";

export const chart = join(root, "helm/remit");
export const SERVICES = ["api", "worker", "audit"];

// `install.sh` may have put these there.
const installed = ["openssl", "helm", "docker-compose", "prometheus"];
export const PATH = [...installed.map((tool) => join(root, "target/interop", tool, "bin")), process.env.PATH].join(
  delimiter,
);

/**
 * Starts a program with no environment but `env` and a `PATH`, as a container would. Other options go to `spawn`.
 * `output` has both `stdout` and `stderr`, and `ended` resolves once `status` is set.
 */
export function launch(program, args, { env, input, seconds = 300, ...options } = {}) {
  const child = spawn(program, args, { env: { PATH, ...env }, ...options });
  setTimeout(() => child.kill("SIGKILL"), seconds * 1000).unref();
  const run = { stdout: "", stderr: "", output: "", pid: child.pid, status: undefined };
  for (const stream of ["stdout", "stderr"]) {
    child[stream].setEncoding("utf8").on("data", (text) => ((run[stream] += text), (run.output += text)));
  }
  child.on("error", (error) => (run.output += error.message));
  child.stdin.on("error", (error) => (run.output += error.message)).end(input);
  run.ended = new Promise((resolve) => {
    child.on("close", (code, signal) => resolve(Object.assign(run, { status: code ?? signal })));
  });
  run.stop = (signal) => (child.kill(signal), run.ended);
  return run;
}

/** Runs a program that must succeed, and returns its standard output. */
export async function succeed(program, args, options) {
  const { status, stdout, output } = await launch(program, args, options).ended;
  assert.equal(status, 0, `${program} ${args.join(" ")}: ${output}`);
  return stdout;
}

const guide = readFileSync(join(root, "docs/deploy.md"), "utf8");

/** The first block in a language under a heading of docs/deploy.md. */
export function block(heading, language) {
  const section = guide.split(/^## /m).find((text) => text.startsWith(`${heading}\n`)) ?? "";
  const found = section.match(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\`$`, "ms"));
  return found?.[1] ?? assert.fail(`"${heading}" has no ${language} block`);
}

/** Objects are merged, as Helm merges values. */
export function merge(base, more) {
  const isObject = (value) => value?.constructor === Object;
  if (!isObject(base) || !isObject(more)) return more;
  return { ...base, ...Object.fromEntries(Object.entries(more).map(([key, it]) => [key, merge(base[key], it)])) };
}

export const parseAll = (text) =>
  parseAllDocuments(text).map((document) => (assert.deepEqual(document.errors, []), document.toJS()));
export const guideValues = parseAll(block("Helm", "yaml"))[0];

/** Starts Helm with these values. It has no cluster to talk to. */
export function helm(args, values) {
  return launch("helm", [...args, "--values", "-"], { input: JSON.stringify(values), env: { KUBECONFIG: "/dev/null" } })
    .ended;
}

/** The resources of a release in the namespace `agents`, with the guide's values and then `values`. */
export async function render(values = {}, release = "remit") {
  const { status, stdout, output } = await helm(
    ["template", release, chart, "--namespace", "agents"],
    merge(guideValues, values),
  );
  assert.equal(status, 0, output);
  return parseAll(stdout).filter(Boolean);
}

/** The one resource of a kind that belongs to a component or, with none, to the whole release. */
export function pick(resources, kind, component) {
  const found = resources.filter(
    (it) => it.kind === kind && it.metadata.labels["app.kubernetes.io/component"] === component,
  );
  assert.equal(found.length, 1, `${kind} of ${component}`);
  return found[0];
}

export const podOf = (resources, component) =>
  pick(resources, component === "migrate" ? "Job" : "Deployment", component).spec.template;
