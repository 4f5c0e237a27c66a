import { Pause, Play } from "lucide-react";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { api, type Schemas } from "../api/client";
import { useChange, usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Party } from "../ui/Party";
import { Empty, Failure, Listed } from "../ui/states";
import { Table } from "../ui/Table";

function When({ trigger }: { trigger: Schemas["Trigger"] }): ReactNode {
  if (trigger.kind === "cron")
    return (
      <>
        <code>{trigger.cron}</code> <small>{trigger.time_zone}</small>
      </>
    );
  return trigger.kind === "once" ? (
    "Once"
  ) : (
    <>
      At an event of <code>{trigger.source}</code> {trigger.topic}
    </>
  );
}

export function Schedules(): ReactNode {
  const [me, schedules] = [
    useMe(),
    usePages(["schedules"], (cursor) => api.GET("/v1/schedules", { params: { query: { cursor } } })),
  ];
  const toggle = useChange(({ id, paused }: Schemas["Schedule"]) =>
    api.PATCH("/v1/schedules/{id}", { params: { path: { id } }, body: { paused: !paused } }),
  );
  return (
    <Page
      title="Schedules"
      about="Runs that start by the clock or at an event. You can pause any; only its owner resumes it."
    >
      <Failure error={toggle.error} />
      <Listed
        pages={schedules}
        empty={<Empty title="Nothing is scheduled">People and agents set schedules in their sessions.</Empty>}
      >
        {(rows) => (
          <Table
            label="Schedules"
            rows={rows}
            keyOf={(row) => row.id}
            columns={[
              ["Owner", (row) => <Party name={row.owner} />],
              ["When", (row) => <When trigger={row.trigger} />],
              [
                "Message",
                ({ message, session }) =>
                  message ? (
                    <Link href={`/sessions/${session}`}>{message}</Link>
                  ) : (
                    <span className="muted">For its session&rsquo;s audience</span>
                  ),
              ],
              ["Next", (row) => row.next_at && <Time at={row.next_at} />],
              [
                "State",
                ({ paused }) => (
                  <>
                    <Badge word={paused ? "paused" : "active"} /> <small>{paused?.replace("_", " ")}</small>
                  </>
                ),
              ],
              [
                "Actions",
                (row) =>
                  (!row.paused || row.owner === me.name) && (
                    <Button
                      icon={row.paused ? Play : Pause}
                      tone="quiet"
                      busy={toggle.isPending && toggle.variables === row}
                      onClick={() => toggle.mutate(row)}
                    >
                      {row.paused ? "Resume" : "Pause"}
                    </Button>
                  ),
              ],
            ]}
          />
        )}
      </Listed>
    </Page>
  );
}
