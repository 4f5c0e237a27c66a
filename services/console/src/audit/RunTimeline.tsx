import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { api, type Schemas, take } from "../api/client";
import { Badges, toneOf } from "../ui/Badge";
import { Rules } from "../ui/Code";
import { counted, number, shortId, Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Party, shortName } from "../ui/Party";
import { Loaded } from "../ui/states";
import { logLink } from "./Filters";

export function RunTimeline({ id }: { id: string }): ReactNode {
  const timeline = useQuery({
    queryKey: ["timeline", id],
    queryFn: () => take(api.GET("/v1/audit/runs/{id}", { params: { path: { id } } })),
  });
  const { agent, agent_version, engine, steps } = timeline.data ?? {};
  const about = agent && (
    <>
      <code>{shortId(id)}</code>, by {agent}
      {agent_version ? `, version ${agent_version}, on ${engine}` : ""}. It began <Time at={steps?.[0]?.time} seconds />
      .
    </>
  );
  return (
    <Page
      title="A run’s timeline"
      about={about}
      back={["/audit/log", "Audit log"]}
      shape="column"
      actions={
        <Link className="button" href={logLink({ run: id })}>
          Its records
        </Link>
      }
    >
      <Loaded query={timeline}>
        {({ steps }) => (
          <ol className="steps card" aria-label="Steps">
            {steps.map((step, place) => (
              <Step key={place} step={step} start={steps[0]?.time} before={steps[place - 1]} />
            ))}
          </ol>
        )}
      </Loaded>
    </Page>
  );
}

interface StepProps {
  step: Schemas["TimelineStep"];
  before?: Schemas["TimelineStep"];
  start?: string | null;
}

function Step({ step, before, start }: StepProps): ReactNode {
  const { time, action, name, actor, verdicts, outcome, rules, approvals, cause, usage, sources } = step;
  const words = [...verdicts, ...(outcome ? [outcome] : [])];
  const scopes = sources.filter((source) => !source.startsWith("session:"));
  const notes = [
    cause,
    usage && counted(usage.input_tokens + usage.output_tokens, "token"),
    scopes.length > 0 && `drew on ${scopes.map(shortId).join(", ")}`,
  ];
  return (
    <li data-tone={toneOf(words.at(-1))}>
      <small title={time ?? undefined}>
        {time && start && `+${number(Math.max(Date.parse(time) - Date.parse(start), 0) / 1000)} s`}
      </small>
      <div>
        <div className="row">
          <code>{action}</code>
          {name && <strong>{name}</strong>}
          <Badges words={words} />
          <span className="gap" />
          {actor !== before?.actor && <Party name={actor} />}
        </div>
        {approvals.map(({ by, decision, approver }, place) => (
          <p key={place}>
            {shortName(by ?? "Someone")} {decision === "approve" ? "approved" : "denied"} it, as {approver}.
          </p>
        ))}
        {rules.length > 0 && <Rules rules={rules} />}
        <small>{notes.filter(Boolean).join(" · ")}</small>
      </div>
    </li>
  );
}
