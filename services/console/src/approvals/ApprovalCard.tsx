import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { Badge } from "../ui/Badge";
import { Arguments } from "../ui/Code";
import { Time } from "../ui/format";
import { grounds } from "../ui/grounds";
import { Party } from "../ui/Party";
import { Facts } from "../ui/Table";
import { Decision, UntrustedWarning } from "./Decision";

export function whoDecides(approver: string, quorum = 1): string {
  if (approver === "requester") return "the person who asked";
  if (!approver.startsWith("scope:")) return "the owner of a document that it draws on";
  return `${quorum > 1 ? `${quorum} approvers` : "an approver"} of ${approver.slice("scope:".length)}`;
}

export function Vote({ by, decision, comment }: Pick<Schemas["Vote"], "by" | "decision" | "comment">): ReactNode {
  return (
    <div className="row tight">
      <Party name={by} />
      <Badge word={decision === "approve" ? "approved" : "denied"} />
      {comment && <q className="as-written">{comment}</q>}
    </div>
  );
}

export function ApprovalCard({ approval }: { approval: Schemas["Approval"] }): ReactNode {
  const { id, status, tool, args, reason, rules, agent, requester, approver, untrusted, quorum, votes } = approval;
  const isPending = status === "pending";
  return (
    <article className="card stack" aria-label={`${tool ?? "A call"}, for ${requester}`}>
      <div className="heading">
        <h3>
          <span className="muted">{agent} asks to call</span> <code>{tool ?? "a tool"}</code>
        </h3>
        <Badge word={status} />
      </div>
      <Arguments args={args} />
      {untrusted && <UntrustedWarning />}
      <Facts
        facts={[
          [
            "Asked by",
            <span className="row tight">
              <Party name={requester} />
              <span className="muted">
                <Time at={approval.created_at} />
              </span>
            </span>,
          ],
          ...grounds(reason, rules),
          ["Who decides", whoDecides(approver, quorum)],
          ["Untrusted content", !untrusted && "None was involved."],
          ["Votes", votes.length > 0 && votes.map((vote) => <Vote key={vote.by} {...vote} />)],
          ["Expires", isPending && <Time at={approval.expires_at} />],
        ]}
      />
      {isPending && <Decision id={id} />}
    </article>
  );
}
