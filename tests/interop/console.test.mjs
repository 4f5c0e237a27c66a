import { describe } from "node:test";

import { admin } from "./console/admin.mjs";
import { approver } from "./console/approver.mjs";
import { auditor } from "./console/auditor.mjs";
import { badInput } from "./console/bad-input.mjs";
import { Console } from "./console/harness.mjs";
import { member } from "./console/member.mjs";
import { sharing } from "./console/sharing.mjs";
import { signIn } from "./console/sign-in.mjs";
import { size } from "./console/size.mjs";

// One stack and one browser serve them all. Each suite has a tenant of its own.
describe("the console, in Chromium", { concurrency: 2 }, () => {
  const site = new Console();
  const suites = { admin, member, auditor, approver, sharing, "sign-in": signIn, "bad input": badInput, size };
  for (const [name, suite] of Object.entries(suites)) describe(name, { concurrency: 1 }, () => suite(site));
});
