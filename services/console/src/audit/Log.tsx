import { useQuery } from "@tanstack/react-query";
import { Download, RefreshCw } from "lucide-react";
import { type ReactNode, useState } from "react";
import { useRoute } from "wouter";

import { api, type Schemas, take } from "../api/client";
import { cache, usePages } from "../api/queries";
import { saveFile } from "../api/streams";
import { Action } from "../ui/Action";
import { Button } from "../ui/Button";
import { Select } from "../ui/Field";
import { counted } from "../ui/format";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useSearch } from "../ui/useSearch";
import { EventDialog } from "./EventDialog";
import { Events } from "./Events";
import { asQuery, type Filter, FILTERS, Filters } from "./Filters";
import { RunTimeline } from "./RunTimeline";

const FORMATS = [
  ["csv", "CSV, for a spreadsheet"],
  ["json", "JSON Lines"],
  ["ocsf", "OCSF, for a SIEM"],
  ["bundle", "A signed bundle, for verifying"],
] as const;

export function Log(): ReactNode {
  const [, open] = useRoute("/audit/log/runs/:id");
  return open ? <RunTimeline key={open.id} id={open.id} /> : <Search />;
}

function Search(): ReactNode {
  const [[filter, setFilter], [open, setOpen]] = [useSearch(FILTERS), useState<Schemas["AuditEvent"]>()];
  const query = asQuery(filter);
  const events = usePages(
    ["log", filter],
    (cursor) =>
      api.GET("/v1/audit/events", { params: { query: { ...query, cursor, limit: 200, newest_first: true } } }),
    { gcTime: 0, staleTime: "static" },
  );
  const total = useQuery({
    queryKey: ["pages", "log", filter, "count"],
    queryFn: async () => (await take(api.GET("/v1/audit/counts", { params: { query } }))).items[0]?.count ?? 0,
    gcTime: 0,
    staleTime: "static",
  });
  const reload = (): void => void cache.resetQueries({ queryKey: ["pages", "log"] });
  const search = (next: Filter): void => {
    const isSame = FILTERS.every((name) => (next[name] ?? "") === (filter[name] ?? ""));
    return isSame ? reload() : setFilter(next);
  };
  const actions = (
    <>
      <Button icon={RefreshCw} tone="quiet" onClick={reload}>
        Refresh
      </Button>
      <Action
        label="Export"
        title="Export the log"
        icon={Download}
        run={(form) => download(form.text("format") as Schemas["ExportFormat"], filter)}
      >
        <Select
          label="Format"
          name="format"
          options={FORMATS}
          hint="It has the records that match your filters. A bundle leaves nothing out, so only the period applies to it."
        />
      </Action>
    </>
  );
  return (
    <Page
      title="Audit log"
      actions={actions}
      shape="fill"
      about={total.data === undefined ? "Newest first." : `${counted(total.data, "record")}, newest first.`}
    >
      <Filters filter={filter} onChange={search} />
      <Loaded query={events}>
        {(rows) =>
          rows.length === 0 ? (
            <Empty title="No record matches">A record reaches the log a moment after its action.</Empty>
          ) : (
            <Events key={JSON.stringify(filter)} events={events} total={total.data} onOpen={setOpen} />
          )
        }
      </Loaded>
      {open && <EventDialog event={open} onClose={() => setOpen(undefined)} />}
    </Page>
  );
}

async function download(format: Schemas["ExportFormat"], filter: Filter): Promise<void> {
  const query = format === "bundle" ? { since: filter.since, until: filter.until } : asQuery(filter);
  const { response } = await api.GET("/v1/audit/export", {
    params: { query: { ...query, format } },
    parseAs: "stream",
  });
  saveFile(format === "csv" ? "audit.csv" : `audit-${format}.jsonl`, await response.blob());
}
