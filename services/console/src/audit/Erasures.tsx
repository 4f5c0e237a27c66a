import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, type Schemas, take } from "../api/client";
import { usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { FormDialog } from "../ui/Action";
import { Button } from "../ui/Button";
import { type Entered, Field, submitted, TextField } from "../ui/Field";
import { counted, Time } from "../ui/format";
import { Page, Section } from "../ui/Page";
import { Party } from "../ui/Party";
import { Empty, Failure, Listed, Notice } from "../ui/states";
import { Table } from "../ui/Table";
import { asSource, SourceField } from "./SourceField";

function extent({ entries, sessions, documents, runs_cancelled }: Schemas["ErasureReceipt"]): string {
  const parts = [
    `${counted(entries, "entry", "entries")} in ${counted(sessions, "session")}`,
    counted(documents, "document"),
  ];
  return parts.join(", and ") + (runs_cancelled > 0 ? `, with ${counted(runs_cancelled, "unfinished run")}` : "");
}

export function Erasures(): ReactNode {
  const receipts = usePages(["erasures"], (cursor) => api.GET("/v1/erasures", { params: { query: { cursor } } }));
  return (
    <Page
      title="Erasure"
      about="An admin can remove a source, a session or a person, with all that was made from it. The log still verifies."
    >
      {useMe().isAdmin && <Erase />}
      <Section title="Receipts">
        <Listed pages={receipts} empty={<Empty title="Nothing has been erased" />}>
          {(rows) => (
            <Table
              label="Receipts"
              rows={rows}
              keyOf={(row) => row.id ?? row.erased_at}
              columns={[
                ["Source", (row) => <code>{row.source}</code>],
                ["Removed", extent],
                ["By", (row) => <Party name={row.erased_by} />],
                ["When", (row) => <Time at={row.erased_at} />],
              ]}
            />
          )}
        </Listed>
      </Section>
    </Page>
  );
}

/** It counts first, and then wants the name typed again. */
function Erase(): ReactNode {
  const count = useMutation({
    mutationFn: (source: string) => take(api.POST("/v1/erasures", { body: { source, dry_run: true } })),
  });
  const source = count.variables ?? "";
  const erase = async (form: Entered): Promise<unknown> => {
    if (form.text("again") !== source) throw new Error(`That is not \`${source}\`, so nothing was erased.`);
    return api.POST("/v1/erasures", { body: { source, reason: form.optional("reason") } });
  };
  return (
    <div className="card stack">
      <form className="row end" onSubmit={submitted((form) => count.mutate(asSource(form.text("source"))))}>
        <SourceField />
        <Button type="submit" busy={count.isPending}>
          See what would go
        </Button>
      </form>
      <small>For a person, give user:NAME. Deactivate them at the identity provider first.</small>
      <Failure error={count.error} />
      {count.data && (
        <FormDialog title={`Erase ${source}?`} verb="Erase for good" danger run={erase} onClose={() => count.reset()}>
          <Notice tone="warn">This removes {extent(count.data)}. It cannot be undone.</Notice>
          <TextField label="Reason" name="reason" rows={2} hint="It is kept for ever, so put no personal data in it." />
          <Field label={`Type ${source} to confirm`} name="again" type="text" required autoCapitalize="none" />
        </FormDialog>
      )}
    </div>
  );
}
