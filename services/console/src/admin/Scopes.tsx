import { Pencil, Plus, UserPlus, X } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation, useRoute } from "wouter";

import { api, type Schemas } from "../api/client";
import { parseObject } from "../api/exact";
import { usePages } from "../api/queries";
import { Action } from "../ui/Action";
import { Badges } from "../ui/Badge";
import { Check, type Entered, Field, Select, TextField } from "../ui/Field";
import { forTimeField, Time } from "../ui/format";
import { Page, Section } from "../ui/Page";
import { asParty, Party, shortName } from "../ui/Party";
import { Empty, Listed, Loaded } from "../ui/states";
import { Facts, Table } from "../ui/Table";
import { useManagedScopes } from "./managedScopes";

type Scope = Schemas["Scope"];

const ROLES: Record<Schemas["Role"], string> = {
  viewer: "reads its content",
  member: "also starts sessions in it",
  approver: "decides its approvals, and releases its content",
  admin: "manages it, with no right to read",
};

/** Parents before their children, each with its depth. */
function inTree(scopes: Scope[], parent?: string, depth = 0): [Scope, number][] {
  const isRoot = (scope: Scope): boolean => !scopes.some((other) => other.name === scope.parent);
  const level = scopes.filter((scope) => (parent ? scope.parent === parent : isRoot(scope)));
  return level.flatMap((scope): [Scope, number][] => [[scope, depth], ...inTree(scopes, scope.name, depth + 1)]);
}

export function Scopes(): ReactNode {
  const [scopes, [, open], [, go]] = [useManagedScopes(), useRoute("/admin/scopes/:name"), useLocation()];
  const create = async (form: Entered): Promise<void> => {
    const name = form.text("name");
    if (scopes.data?.some((scope) => scope.name === name)) throw new Error(`There is a scope \`${name}\` already.`);
    await api.PUT("/v1/scopes/{name}", { params: { path: { name } }, body: { parent: form.text("parent") } });
    go(`/admin/scopes/${name}`);
  };
  const add = (
    <Action label="New scope" title="New scope" verb="Create" icon={Plus} tone="primary" run={create}>
      <Field
        label="Name"
        name="name"
        required
        autoCapitalize="none"
        hint="A scope is never deleted, as labels name it."
      />
      <Select label="Below" name="parent" options={inTree(scopes.data ?? []).map(([scope]) => scope.name)} />
    </Action>
  );
  return (
    <Page
      title="Scopes"
      about="Settings flow down the tree, and can only narrow. Membership does not flow."
      actions={add}
    >
      <Loaded query={scopes}>
        {(all) => {
          const tree = inTree(all);
          const chosen = open ? all.find((scope) => scope.name === open.name) : tree[0]?.[0];
          return (
            <div className="split">
              <nav aria-label="Scopes">
                <ul className="tree">
                  {tree.map(([{ name }, depth]) => (
                    <li key={name}>
                      <Link
                        href={`/admin/scopes/${name}`}
                        aria-current={name === chosen?.name || undefined}
                        style={{ paddingLeft: 10 + 14 * depth }}
                      >
                        {name}
                      </Link>
                    </li>
                  ))}
                </ul>
              </nav>
              {chosen ? (
                <div key={chosen.name} className="stack loose">
                  <Members name={chosen.name} />
                  <Settings scope={chosen} />
                </div>
              ) : (
                <Empty title="There is no such scope that you manage" />
              )}
            </div>
          );
        }}
      </Loaded>
    </Page>
  );
}

function Members({ name }: { name: string }): ReactNode {
  const members = usePages(["members", name], (cursor) =>
    api.GET("/v1/scopes/{name}/members", { params: { path: { name }, query: { cursor } } }),
  );
  const route = "/v1/scopes/{name}/members/{principal}";
  const set = (principal: string, form: Entered): Promise<unknown> =>
    api.PUT(route, {
      params: { path: { name, principal } },
      body: { roles: form.texts("roles") as Schemas["Role"][], expires: form.time("expires") },
    });
  const add = (
    <Action
      label="Add a member"
      title={`Add a member to ${name}`}
      verb="Add"
      icon={UserPlus}
      run={(form) => set(asParty(form.text("who")), form)}
    >
      <Field
        label="Who"
        name="who"
        placeholder="alice, app:helpdesk or group:controllers"
        required
        autoCapitalize="none"
      />
      <Terms roles={["member"]} />
    </Action>
  );
  const empty = (
    <Empty title="No member is listed">
      {name === "org" && "Every user and app is a member of org without being listed."}
    </Empty>
  );
  return (
    <Section title={`Members of ${name}`} actions={add}>
      <Listed pages={members} empty={empty}>
        {(rows) => (
          <Table
            label="Members"
            rows={rows}
            keyOf={(row) => row.who}
            columns={[
              ["Who", (row) => <Party name={row.who} />],
              ["Roles", (row) => <Badges words={row.roles} />],
              ["Since", (row) => <Time at={row.since} />],
              ["Until", (row) => row.expires && <Time at={row.expires} />],
              [
                "Actions",
                ({ who, roles, expires }) => (
                  <>
                    <Action
                      label={`Change ${shortName(who)}`}
                      title={`${shortName(who)} in ${name}`}
                      verb="Save"
                      icon={Pencil}
                      tone="icon"
                      run={(form) => set(who, form)}
                    >
                      <Terms roles={roles} expires={expires} />
                    </Action>
                    <Action
                      label={`Remove ${shortName(who)}`}
                      title={`Remove ${shortName(who)} from ${name}?`}
                      verb="Remove"
                      icon={X}
                      tone="icon"
                      danger
                      run={() => api.DELETE(route, { params: { path: { name, principal: who } } })}
                    >
                      <p>At once, they lose all that was made from this scope, in every session.</p>
                    </Action>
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

function Terms({ roles, expires }: { roles: string[]; expires?: string | null }): ReactNode {
  return (
    <>
      <fieldset>
        <legend>Roles</legend>
        {Object.entries(ROLES).map(([role, does]) => (
          <Check
            key={role}
            name="roles"
            value={role}
            defaultChecked={roles.includes(role)}
            label={
              <>
                {role} <small>{does}</small>
              </>
            }
          />
        ))}
      </fieldset>
      <Field
        label="Until"
        name="expires"
        type="datetime-local"
        defaultValue={forTimeField(expires)}
        hint="Leave it empty for no end."
      />
    </>
  );
}

function Settings({ scope: { name, parent, settings, effective } }: { scope: Scope }): ReactNode {
  const own = Object.fromEntries(Object.entries(settings).filter(([, value]) => value !== null && value !== ""));
  const save = (form: Entered): Promise<unknown> =>
    api.PUT("/v1/scopes/{name}", {
      params: { path: { name } },
      body: { parent, settings: parseObject("Settings", form.text("settings")) },
    });
  const edit = (
    <Action label="Change settings" title={`Settings of ${name}`} verb="Save" icon={Pencil} run={save}>
      <TextField
        label="Settings"
        name="settings"
        className="mono"
        rows={8}
        spellCheck={false}
        defaultValue={JSON.stringify(own, null, 2)}
        hint="JSON, with any of instructions, engines, engine, guest, models, max_steps, timeout_seconds and hosts."
      />
    </Action>
  );
  return (
    <Section title="Settings" about="As they hold here, with those from above." actions={edit}>
      <div className="card">
        <Facts
          facts={[
            ["Instructions", effective.instructions && <p className="as-written">{effective.instructions}</p>],
            ["Engines", effective.engines ? effective.engines.join(", ") || "None" : "Any"],
            ["Models", effective.models ? effective.models.join(", ") || "None" : "Any"],
            ["Steps in a run", effective.max_steps ?? "As each agent has it"],
            ["Seconds for a run", effective.timeout_seconds ?? "As each agent has it"],
            ["Hosts", effective.hosts?.join(", ") || "None"],
          ]}
        />
      </div>
    </Section>
  );
}
