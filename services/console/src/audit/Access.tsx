import type { ReactNode } from "react";

import { api } from "../api/client";
import { usePages } from "../api/queries";
import { Button } from "../ui/Button";
import { Field, submitted } from "../ui/Field";
import { forTimeField, shortId, Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Party } from "../ui/Party";
import { Empty, Listed } from "../ui/states";
import { Table } from "../ui/Table";
import { useSearch } from "../ui/useSearch";
import { asSource, SourceField } from "./SourceField";

export function Access(): ReactNode {
  const [{ source, at }, setSearch] = useSearch(["source", "at"]);
  const readers = usePages(
    ["access", source, at],
    (cursor) => api.GET("/v1/audit/access", { params: { query: { source: source ?? "", at, cursor } } }),
    { enabled: !!source },
  );
  return (
    <Page title="Access" about="Who could read a source at some moment, and through what.">
      <form
        className="row end"
        role="search"
        onSubmit={submitted((form) => setSearch({ source: asSource(form.text("source")), at: form.time("at") }))}
      >
        <SourceField value={source} />
        <Field key={at} label="As of, or else now" name="at" type="datetime-local" defaultValue={forTimeField(at)} />
        <Button type="submit" tone="primary">
          Show readers
        </Button>
      </form>
      {!source ? (
        <Empty title="Name a source">The answer comes from the directory&rsquo;s history, which no proof covers.</Empty>
      ) : (
        <Listed pages={readers} empty={<Empty title="Nobody could read it then" />}>
          {(all) => (
            <Table
              label="Readers"
              rows={all.flatMap(({ who, through }) => through.map((way) => ({ who, ...way })))}
              keyOf={(row) => [row.who, ...row.path].join()}
              columns={[
                ["Who", (row) => <Party name={row.who} />],
                ["Through", (row) => row.path.map(shortId).join(" › ")],
                ["Since", (row) => row.since && <Time at={row.since} />],
                ["Until", (row) => (row.until ? <Time at={row.until} /> : "still")],
              ]}
            />
          )}
        </Listed>
      )}
    </Page>
  );
}
