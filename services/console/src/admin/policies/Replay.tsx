import { useMutation } from "@tanstack/react-query";
import { ArrowRight, Play } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, type Schemas } from "../../api/client";
import { linesOf } from "../../api/streams";
import { Badge } from "../../ui/Badge";
import { Meter } from "../../ui/BarChart";
import { Button } from "../../ui/Button";
import { Field, submitted } from "../../ui/Field";
import { counted, daysAgo, number, Time } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Party } from "../../ui/Party";
import { Failure, Notice } from "../../ui/states";

const MOST_SHOWN = 200;

export function Replay({ policy }: { policy: Schemas["PolicySpec"] }): ReactNode {
  const [progress, setProgress] = useState({ done: 0, total: 1 });
  const replay = useMutation({
    mutationFn: async (since: string) => {
      const { response } = await api.POST("/v1/replay", {
        body: { draft: { policies: [policy] }, since },
        parseAs: "stream",
      });
      const changes: Schemas["ChangedVerdict"][] = [];
      for await (const lines of linesOf<Schemas["ReplayLine"]>(response.body)) {
        for (const line of lines) {
          if (line.type === "progress") setProgress(line);
          else if (line.type === "failed") throw new Error(line.detail);
          else if (line.type === "done") return { ...line, changes, policy };
          else if (changes.length < MOST_SHOWN) changes.push(line);
        }
      }
      throw new Error("The replay broke off before its end.");
    },
  });
  const result = replay.data;
  return (
    <Section title="Replay past calls" about="Which recorded calls would your draft have judged otherwise?">
      <form className="row end" onSubmit={submitted((form) => replay.mutate(form.text("since")))}>
        <Field label="Since" name="since" type="date" defaultValue={daysAgo(7)} required />
        <Button type="submit" icon={Play} busy={replay.isPending}>
          Replay calls
        </Button>
      </form>
      {replay.isPending && <Meter label="Calls judged" value={progress.done} most={progress.total} />}
      <Failure error={replay.error} />
      <div role="status">
        {result && (
          <Notice tone={result.changed > 0 ? "warn" : "good"}>
            {number(result.changed)} of {counted(result.judged, "call")} would change.
            {result.skipped > 0 && ` ${number(result.skipped)} more never reached policy, or are no longer valid.`}
            {result.changed > MOST_SHOWN && ` These are the first ${MOST_SHOWN}.`}
            {result.policy !== policy && " Your draft has changed since."}
          </Notice>
        )}
      </div>
      {!!result?.changes.length && (
        <ul className="versions" aria-label="Changed verdicts">
          {result.changes.map(({ session, call, time, requester, tool, args, before, after }) => (
            <li key={session + call}>
              <div className="row">
                <Party name={requester} />
                <code>{tool}</code>
                <small className="gap">
                  <Time at={time} />
                </small>
                <span className="row tight">
                  <Badge word={before.decision} /> <ArrowRight role="img" aria-label="becomes" />
                  <Badge word={after.decision} />
                </span>
              </div>
              <small>{args ? <code>{JSON.stringify(args)}</code> : "You may not read its arguments."}</small>
            </li>
          ))}
        </ul>
      )}
    </Section>
  );
}
