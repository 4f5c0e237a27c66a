import { Plus, RefreshCw, Trash2 } from "lucide-react";
import type { ReactNode } from "react";

import { api, type Schemas } from "../api/client";
import { usePages } from "../api/queries";
import { Action } from "../ui/Action";
import { type Entered, Field, Select } from "../ui/Field";
import { Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Empty, Listed } from "../ui/states";
import { Table } from "../ui/Table";

const WHOSE = [
  ["tenant", "The tenant’s"],
  ["scope", "Each scope’s own"],
  ["user", "Each user’s own"],
] as const;

function put(name: string, body: Schemas["SetCredential"]): Promise<unknown> {
  return api.PUT("/v1/credentials/{name}", { params: { path: { name } }, body });
}

export function Credentials(): ReactNode {
  const credentials = usePages(["credentials"], () => api.GET("/v1/credentials"));
  const create = async (form: Entered): Promise<unknown> => {
    const [name, per] = [form.text("name"), form.text("per") as Schemas["HeldBy"]];
    const { data: present } = await credentials.refetch({ throwOnError: true });
    if (present?.some((one) => one.name === name)) throw new Error(`There is a credential \`${name}\` already.`);
    return put(name, {
      secret: form.optional("secret"),
      header: form.optional("header"),
      hosts: form.words("hosts"),
      per,
    });
  };
  const add = (
    <Action label="New credential" title="New credential" verb="Store" icon={Plus} tone="primary" run={create}>
      <Field label="Name" name="name" required autoCapitalize="none" />
      <Field
        label="Secret"
        name="secret"
        type="password"
        autoComplete="new-password"
        hint="It is encrypted, and never shown again."
      />
      <Field
        label="Hosts"
        name="hosts"
        placeholder="api.example.com"
        autoCapitalize="none"
        hint="It is sent to no other. Without any, it goes wherever a definition names it."
      />
      <div className="fields">
        <Field label="Header" name="header" placeholder="Authorization: Bearer" autoCapitalize="none" />
        <Select label="Whose secret" name="per" options={WHOSE} />
      </div>
    </Action>
  );
  return (
    <Page title="Credentials" about="Secrets for models, tools and hooks. Only workers can read them." actions={add}>
      <Listed
        pages={credentials}
        empty={<Empty title="No credential is stored">Store a secret here, and name it in a model or a tool.</Empty>}
      >
        {(rows) => (
          <Table
            label="Credentials"
            rows={rows}
            keyOf={(row) => row.name}
            columns={[
              ["Name", (row) => <strong>{row.name}</strong>],
              [
                "Sent as",
                (row) => (
                  <code>
                    {row.header}: {row.prefix}…
                  </code>
                ),
              ],
              ["Sent to", (row) => row.hosts?.join(", ") || "any host"],
              ["Whose", (row) => `${row.per}${row.oauth ? ", by OAuth" : ""}`],
              ["Changed", (row) => <Time at={row.updated_at} />],
              [
                "Actions",
                ({ name, header, prefix, hosts, per, oauth }) => (
                  <>
                    <Action
                      label={`Replace the secret of ${name}`}
                      title={`A new secret for ${name}`}
                      verb="Store"
                      icon={RefreshCw}
                      tone="icon"
                      run={(form) => put(name, { secret: form.text("secret"), header, prefix, hosts, per, oauth })}
                    >
                      <Field label="Secret" name="secret" type="password" autoComplete="new-password" required />
                    </Action>
                    <Action
                      label={`Delete ${name}`}
                      title={`Delete ${name}?`}
                      verb="Delete"
                      icon={Trash2}
                      tone="icon"
                      danger
                      run={() => api.DELETE("/v1/credentials/{name}", { params: { path: { name } } })}
                    >
                      <p>Its secret cannot be brought back. It is refused if a definition names it.</p>
                    </Action>
                  </>
                ),
              ],
            ]}
          />
        )}
      </Listed>
    </Page>
  );
}
