import { OctagonX } from "lucide-react";
import type { ReactNode } from "react";

import { api } from "../api/client";
import { usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { Badge } from "../ui/Badge";
import { Select, TextField } from "../ui/Field";
import { Time } from "../ui/format";
import { Page } from "../ui/Page";
import { Party } from "../ui/Party";
import { Listed, Notice } from "../ui/states";
import { Table } from "../ui/Table";
import { useDefinitions, useNames } from "./definitions/routes";
import { useManagedScopes } from "./managedScopes";

export function Stops(): ReactNode {
  const stops = usePages(["stops"], () => api.GET("/v1/stops"));
  const add = (
    <Action
      label="Stop something"
      title="Stop something"
      verb="Stop it now"
      icon={OctagonX}
      tone="danger"
      danger
      run={(form) =>
        api.PUT("/v1/stops/{target}", {
          params: { path: { target: form.text("target") } },
          body: { reason: form.text("reason") },
        })
      }
    >
      <Targets />
      <TextField label="Reason" name="reason" hint="It is shown to the people and the models that this stops." />
    </Action>
  );
  return (
    <Page
      title="Stop switch"
      about="Once a stop is set, nothing more begins for its target. Calls in flight are heard out."
      actions={add}
    >
      <Listed pages={stops} empty={<Notice tone="good">Nothing is stopped.</Notice>}>
        {(rows) => (
          <Table
            label="Stops"
            rows={rows}
            keyOf={(row) => row.target}
            columns={[
              ["Stopped", (row) => <Badge word={row.target} tone="bad" />],
              ["Reason", (row) => row.reason],
              ["By", (row) => <Party name={row.set_by} />],
              ["Since", (row) => <Time at={row.set_at} />],
              [
                "Actions",
                ({ target }) => (
                  <Action
                    label="Lift"
                    title={`Lift the stop of ${target}?`}
                    run={() => api.DELETE("/v1/stops/{target}", { params: { path: { target } } })}
                  >
                    <p>New runs can start, and waiting ones go on. Those that it ended stay ended.</p>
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

function Targets(): ReactNode {
  const [{ isAdmin }, scopes] = [useMe(), useManagedScopes().data?.map((scope) => scope.name) ?? []];
  const agents = useDefinitions("agents").data?.filter(({ spec }) => scopes.includes(spec.scope ?? "org")) ?? [];
  const [tools, servers, models] = [useNames("tools"), useNames("mcp-servers"), useNames("model-definitions")];
  const targets = [
    ...agents.map((agent) => `agent:${agent.name}`),
    ...scopes.map((name) => `scope:${name}`),
    ...(isAdmin
      ? [
          ...tools.map((name) => `tool:${name}`),
          ...servers.map((name) => `tool:${name}.*`),
          ...models.map((name) => `model:${name}`),
        ]
      : []),
  ];
  return (
    <Select
      label="What"
      name="target"
      required
      options={[["", "Choose"], ...(isAdmin ? [["tenant", "Everything in the tenant"] as const] : []), ...targets]}
    />
  );
}
