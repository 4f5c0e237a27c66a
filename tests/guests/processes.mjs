import { readdirSync, readFileSync } from "node:fs";

function read(pid) {
  try {
    const [status, command] = ["status", "cmdline"].map((file) => readFileSync(`/proc/${pid}/${file}`, "utf8"));
    const field = (name) => status.match(new RegExp(`^${name}:\t(.*)$`, "m"))[1];
    return [{ pid, parent: field("PPid"), depth: field("NSpid").split("\t").length, command: command.split("\0") }];
  } catch (error) {
    if (["ENOENT", "ESRCH"].includes(error.code)) return [];
    throw error;
  }
}

/** Every process of this machine. Its `depth` is how many namespaces it has an id in. */
export const processes = () =>
  readdirSync("/proc")
    .filter((name) => /^\d+$/.test(name))
    .flatMap(read);

/** Those that descend from this test, and are in a sandbox. */
export function sandboxed() {
  const all = processes();
  const under = ({ pid }) => all.filter(({ parent }) => parent === pid).flatMap((child) => [child, ...under(child)]);
  const [self] = read(String(process.pid));
  return under(self).filter(({ depth }) => depth > self.depth);
}
