import { Wrench } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { Answer } from "../approvals/Answer";
import { Vote, whoDecides } from "../approvals/ApprovalCard";
import { Decision, UntrustedWarning } from "../approvals/Decision";
import { usePendingApprovals, usePendingQuestions } from "../approvals/queries";
import { Badges } from "../ui/Badge";
import { Arguments, Code } from "../ui/Code";
import { grounds, Reason } from "../ui/grounds";
import { Sources } from "../ui/Sources";
import { Facts } from "../ui/Table";
import { Files } from "./Files";
import type { Call } from "./transcript";

/** One tool call: its verdicts, who decided, and what came of it. It is open while it waits for someone. */
export function CallView({ call, session, isOver }: { call: Call; session: string; isOver: boolean }): ReactNode {
  const [{ verdicts, votes, result, pending, connections }, [isOpened, setOpened]] = [call, useState(false)];
  const latest = verdicts.at(-1);
  if (!latest) return null;
  const isOn = !isOver && !result;
  const [needsApproval, needsAnswer] = [isOn && latest.decision === "ask", isOn && !!call.isAsking];
  const isOpen = isOpened || needsApproval;
  const outcome = result && result.outcome !== "not_run" ? [result.outcome] : [];
  const refusal = latest.decision === "deny" && (
    <p className="why">
      <Reason text={latest.reason} />
    </p>
  );
  return (
    <article className="indented call" aria-label={`Call of ${latest.tool}`}>
      <button type="button" aria-expanded={isOpen} onClick={() => setOpened(!isOpened)}>
        <Wrench aria-hidden />
        <code>{latest.tool}</code>
        <span className="muted clip">{JSON.stringify(latest.args ?? {})}</span>
        <Badges words={[...verdicts.map((verdict) => verdict.decision), ...outcome]} />
      </button>
      {!isOpen && refusal}
      {needsAnswer && <OwnQuestions session={session} call={latest.call} />}
      {isOpen && (
        <div className="stack">
          <Arguments args={latest.args} />
          <Facts
            facts={[
              ...grounds(latest.reason, latest.rules),
              ["Waits for", needsApproval && latest.approvers.map((one) => whoDecides(one)).join(" and ")],
              ["Votes", votes.length > 0 && votes.map((vote, place) => <Vote key={place} {...vote} />)],
              ["Hosts", connections.map(({ to, decision }) => `${to} (${decision})`).join(", ")],
              ["Handed to", pending && <Handed task={pending.task} />],
              ["Made from", <Sources sources={call.sources} untrusted={call.untrusted} own={session} />],
            ]}
          />
          {result?.text && <Code text={result.text} />}
          <Files files={result?.files} />
          {needsApproval && <OwnApprovals run={call.run} call={latest.call} />}
        </div>
      )}
    </article>
  );
}

function Handed({ task }: { task?: string | null }): ReactNode {
  if (task?.startsWith("ses_")) return <Link href={`/sessions/${encodeURIComponent(task)}`}>a sub-agent</Link>;
  return task === "callback"
    ? "the tool, which will call back"
    : task
      ? "a remote agent"
      : "the app that started the run";
}

function OwnApprovals({ run, call }: { run: string; call: string }): ReactNode {
  const own = usePendingApprovals().data?.filter((one) => one.run === run && one.call === call);
  return own?.map(({ id, untrusted }) => (
    <div key={id} className="stack">
      {untrusted && <UntrustedWarning />}
      <Decision id={id} />
    </div>
  ));
}

function OwnQuestions({ session, call }: { session: string; call: string }): ReactNode {
  const own = usePendingQuestions(session).data?.filter((one) => one.call === call);
  return own?.map((question) => (
    <div key={question.id} className="stack">
      <Answer question={question} />
    </div>
  ));
}
