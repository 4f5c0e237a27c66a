import { Plus } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation, useRoute } from "wouter";

import { Action } from "../../ui/Action";
import { Field } from "../../ui/Field";
import { Time } from "../../ui/format";
import { Page } from "../../ui/Page";
import { Empty, Listed } from "../../ui/states";
import { type Column, Table } from "../../ui/Table";
import { type Defined, type Kind, useDefinitions } from "./routes";

/** What sets one kind's pages apart. */
export interface Catalog<K extends Kind = Kind> {
  kind: K;
  /** Where its list is, in the console. */
  path: string;
  title: string;
  one: string;
  about: string;
}

interface Props<K extends Kind> {
  catalog: Catalog<K>;
  columns: Column<Defined<K>>[];
  editor: (name: string) => ReactNode;
  /** Before the list. */
  children?: ReactNode;
}

/** The list, or the editor of the one that the path names. */
export function Definitions<K extends Kind>({ editor, ...list }: Props<K>): ReactNode {
  const [, open] = useRoute<{ name: string }>(`${list.catalog.path}/:name`);
  return open ? editor(open.name) : <DefinitionList {...list} />;
}

function DefinitionList<K extends Kind>({ catalog, columns, children }: Omit<Props<K>, "editor">): ReactNode {
  const [{ kind, path, title, one, about }, [, go]] = [catalog, useLocation()];
  const definitions = useDefinitions(kind);
  const at = (name: string): string => `${path}/${encodeURIComponent(name)}`;
  const add = (
    <Action
      label={`New ${one}`}
      title={`New ${one}`}
      verb="Continue"
      icon={Plus}
      tone="primary"
      run={(form) => Promise.resolve(go(at(form.text("name"))))}
    >
      <Field
        label="Name"
        name="name"
        required
        autoCapitalize="none"
        pattern="[A-Za-z0-9_.\-]+"
        hint="Letters, digits, hyphens and underscores."
      />
    </Action>
  );
  return (
    <Page title={title} about={about} actions={add}>
      {children}
      <Listed
        pages={definitions}
        empty={
          <Empty title={`There is no ${one} yet`}>
            Add one here, or with <code>remit apply</code>.
          </Empty>
        }
      >
        {(rows) => (
          <Table
            label={title}
            rows={rows}
            keyOf={(row) => row.name}
            columns={[
              ["Name", (row) => <Link href={at(row.name)}>{row.name}</Link>],
              ...columns,
              ["Version", (row) => row.version],
              ["Changed", (row) => <Time at={row.created_at} />],
            ]}
          />
        )}
      </Listed>
    </Page>
  );
}
