import { Gavel } from "lucide-react";
import type { ReactNode } from "react";

import { api } from "../api/client";
import { usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { Check, TextField } from "../ui/Field";
import { Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Party } from "../ui/Party";
import { Empty, Listed } from "../ui/states";
import { Table } from "../ui/Table";
import { useSearch } from "../ui/useSearch";
import { asSource, SourceField } from "./SourceField";

export function Holds(): ReactNode {
  const [{ isAuditor }, [search, setSearch]] = [useMe(), useSearch(["released"])];
  const released = !!search.released;
  const holds = usePages(["holds", released], (cursor) =>
    api.GET("/v1/holds", { params: { query: { released, cursor } } }),
  );
  const place = (
    <Action
      label="Place a hold"
      title="Place a legal hold"
      verb="Place"
      icon={Gavel}
      tone="primary"
      run={(form) =>
        api.POST("/v1/holds", { body: { source: asSource(form.text("source")), reason: form.text("reason") } })
      }
    >
      <SourceField hint="Or user:NAME for a person, or tenant for everything." />
      <TextField label="Reason" name="reason" required hint="It is kept for ever, so put no personal data in it." />
    </Action>
  );
  return (
    <Page
      title="Legal holds"
      about="A hold keeps content from erasure and retention. Only an auditor releases one."
      actions={place}
    >
      <Check
        label="Show released holds too"
        checked={released}
        onChange={(event) => setSearch({ released: event.target.checked ? "true" : "" })}
      />
      <Listed pages={holds} empty={<Empty title="Nothing is held" />}>
        {(rows) => (
          <Table
            label="Legal holds"
            rows={rows}
            keyOf={(row) => row.id}
            columns={[
              ["On", (row) => <code>{row.source}</code>],
              ["Reason", (row) => row.reason],
              ["By", (row) => <Party name={row.placed_by} />],
              ["Since", (row) => <Time at={row.placed_at} />],
              ["Until", (row) => row.released_at && <Time at={row.released_at} />],
              [
                "Actions",
                ({ id, source, released_at }) =>
                  isAuditor &&
                  !released_at && (
                    <Action
                      label="Release"
                      title={`Release the hold on ${source}?`}
                      danger
                      run={() => api.DELETE("/v1/holds/{id}", { params: { path: { id } } })}
                    >
                      <p>Its content can then be erased, and retention will remove what is old.</p>
                    </Action>
                  ),
              ],
            ]}
          />
        )}
      </Listed>
    </Page>
  );
}
