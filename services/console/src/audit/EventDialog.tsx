import { useMutation } from "@tanstack/react-query";
import { Eye } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { api, type Schemas, take } from "../api/client";
import { useMe } from "../auth/me";
import { Badge, Untrusted } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Code, Rules } from "../ui/Code";
import { Dialog } from "../ui/Dialog";
import { Field, submitted } from "../ui/Field";
import { number, Time } from "../ui/format";
import { Failure } from "../ui/states";
import { Facts } from "../ui/Table";
import { logLink } from "./Filters";

export function EventDialog({ event, onClose }: { event: Schemas["AuditEvent"]; onClose: () => void }): ReactNode {
  const link = (href: string, text: string): ReactNode => (
    <Link key={href} href={href} onClick={onClose}>
      {text}
    </Link>
  );
  const versioned = (name?: string | null, version?: number | null): string | undefined =>
    name ? `${name}${version ? `, version ${version}` : ""}` : undefined;
  const { actor, session, run, trace, usage, sources, rules } = event;
  const mayReveal = useMe().tenant_roles.includes("investigator") && event.payload_hash && event.seq;
  return (
    <Dialog title={`Record ${number(event.index)}: ${event.action}`} wide onClose={onClose}>
      <Facts
        facts={[
          ["Time", <Time at={event.time} seconds />],
          ["Actor", actor && link(logLink({ actor }), actor)],
          ["Through", event.via],
          ["Decision", event.decision && <Badge word={event.decision} />],
          ["Outcome", event.outcome && <Badge word={event.outcome} />],
          ["Cause", event.cause],
          ["Tool", versioned(event.tool, event.tool_version)],
          ["Model", event.model],
          ["Agent", versioned(event.agent, event.agent_version)],
          ["Rules", rules.length > 0 && <Rules rules={rules} />],
          ["Put to", event.approvers.join(", ")],
          ["Approved by", event.approved_by.join(", ")],
          ["Target", event.target],
          ["Reason", event.reason],
          ["Count", event.count],
          [
            "Sources",
            sources.length > 0 && (
              <span className="row">
                {sources.map((source) => link(`/audit/lineage?source=${encodeURIComponent(source)}`, source))}
                {event.untrusted && <Untrusted />}
              </span>
            ),
          ],
          ["Audience", event.audience.join(", ")],
          ["Scope", event.scope],
          ["Session", session && link(logLink({ session }), session)],
          ["Run", run && link(`/audit/log/runs/${run}`, "Its timeline")],
          ["Tokens", usage && `${number(usage.input_tokens)} in, ${number(usage.output_tokens)} out`],
          ["Assurance", event.assurance],
          ["Trace", trace && link(logLink({ trace }), trace)],
          ["Content hash", event.payload_hash && <code>{event.payload_hash}</code>],
        ]}
      />
      {!!mayReveal && <Reveal index={event.index} />}
    </Dialog>
  );
}

function Reveal({ index }: { index: number }): ReactNode {
  const reveal = useMutation({
    mutationFn: (reason: string) => take(api.POST("/v1/audit/reveals", { body: { index, reason } })),
    gcTime: 0,
  });
  if (reveal.data)
    return (
      <Code
        text={[reveal.data.text, ...reveal.data.calls.map((call) => `${call.tool} ${call.arguments}`)]
          .join("\n")
          .trim()}
      />
    );
  return (
    <>
      <form className="row end" onSubmit={submitted((form) => reveal.mutate(form.text("reason")))}>
        <Field label="Why you must see its content; this is recorded" name="reason" required />
        <Button type="submit" icon={Eye} busy={reveal.isPending}>
          Reveal
        </Button>
      </form>
      <Failure error={reveal.error} />
    </>
  );
}
