import { useMutation, useQuery } from "@tanstack/react-query";
import { ShieldCheck } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, type Schemas, take } from "../api/client";
import { usePages } from "../api/queries";
import { linesOf } from "../api/streams";
import { Badge } from "../ui/Badge";
import { Meter } from "../ui/BarChart";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { counted, number, Time } from "../ui/format";
import { Page, Section } from "../ui/Page";
import { shortName } from "../ui/Party";
import { Failure, Listed, Loaded, Notice, Prose } from "../ui/states";
import { Table } from "../ui/Table";

export function Verification(): ReactNode {
  const [progress, setProgress] = useState({ done: 0, total: 1 });
  const check = useMutation({
    mutationFn: async () => {
      const [{ response }, found] = [
        await api.POST("/v1/audit/check", { parseAs: "stream" }),
        [] as Schemas["LogFault"][],
      ];
      for await (const lines of linesOf<Schemas["CheckLine"]>(response.body)) {
        for (const line of lines) {
          if (line.type === "done") return { ...line, found };
          if (line.type === "progress") setProgress(line);
          else found.push(line);
        }
      }
      throw new Error("The check broke off before its end.");
    },
  });
  const result = check.data;
  const start = (
    <Button icon={ShieldCheck} tone="primary" busy={check.isPending} onClick={() => check.mutate()}>
      Check now
    </Button>
  );
  return (
    <Page
      title="Verification"
      about="The log is checked each day: against its hashes and signature, the journals, and any witnesses."
      actions={start}
      shape="column"
    >
      {check.isPending && <Meter label="Records checked" value={progress.done} most={progress.total} />}
      <Failure error={check.error} />
      <div role="status">
        {!result ? (
          <LastCheck />
        ) : (
          <Notice tone={result.faults > 0 ? "bad" : "good"}>
            <p>
              <strong>
                {result.faults > 0 ? `The check found ${counted(result.faults, "fault")}.` : "The log is whole."}
              </strong>{" "}
              It covered {counted(result.records, "record")} and {counted(result.entries, "entry", "entries")}, just
              now.
            </p>
            {result.found.map((fault, place) => (
              <p key={place}>
                <code>{fault.code}</code> <Prose text={fault.detail} />
              </p>
            ))}
          </Notice>
        )}
      </div>
      <Checkpoint />
      <Sinks />
    </Page>
  );
}

function LastCheck(): ReactNode {
  const checks = useQuery({
    queryKey: ["last-check"],
    queryFn: () =>
      take(api.GET("/v1/audit/events", { params: { query: { action: "audit.check", newest_first: true, limit: 1 } } })),
  });
  return (
    <Loaded query={checks}>
      {({ items: [last] }) =>
        !last ? (
          <Notice>This log has not been checked yet.</Notice>
        ) : (
          <Notice tone={last.outcome === "ok" ? "good" : "bad"}>
            <strong>
              The last check found {last.outcome === "ok" ? "no fault" : counted(last.count ?? 0, "fault")}.
            </strong>{" "}
            It was run by {last.actor ? shortName(last.actor) : "the daily job"}, <Time at={last.time} />.
          </Notice>
        )
      }
    </Loaded>
  );
}

function Checkpoint(): ReactNode {
  const checkpoint = useQuery({ queryKey: ["checkpoint"], queryFn: () => take(api.GET("/v1/audit/checkpoint")) });
  return (
    <Loaded query={checkpoint}>
      {({ checkpoint, size, keys }) => (
        <>
          <Section
            title="Signed checkpoint"
            about={`It covers ${counted(size, "record")}. Keep it elsewhere, and the log cannot be rewritten unnoticed, even with its key.`}
          >
            <Code text={checkpoint.trimEnd()} />
          </Section>
          <Section
            title="Verify it without Remit"
            about="Export a bundle from the log. This needs only that file and the public key."
          >
            <Code
              text={`remit audit verify audit-bundle.jsonl ${keys.map((key) => `\\\n  --key '${key}'`).join(" ")}`}
            />
          </Section>
        </>
      )}
    </Loaded>
  );
}

function Sinks(): ReactNode {
  const sinks = usePages(["sinks"], () => api.GET("/v1/audit/sinks"));
  return (
    <Section title="Witnesses and sinks">
      <Listed
        pages={sinks}
        empty={
          <p className="muted">
            There is none. An admin adds one with <code>remit audit sinks set</code>.
          </p>
        }
      >
        {(rows) => (
          <Table
            label="Witnesses and sinks"
            rows={rows}
            keyOf={(row) => row.name}
            columns={[
              ["Name", (row) => row.name],
              ["Takes", (row) => (row.format === "witness" ? "checkpoints" : row.format)],
              ["Has records", (row) => number(row.cursor)],
              ["Last delivery", (row) => row.delivered_at && <Time at={row.delivered_at} />],
              [
                "State",
                (row) => (
                  <>
                    <Badge word={row.error ? "error" : "ok"} /> {row.error}
                  </>
                ),
              ],
            ]}
          />
        )}
      </Listed>
    </Section>
  );
}
