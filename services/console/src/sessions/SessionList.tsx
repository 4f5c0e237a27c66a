import { useQuery } from "@tanstack/react-query";
import { Plus } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link, useLocation } from "wouter";

import { api, take } from "../api/client";
import { readAll, usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { Field, Select, submitted } from "../ui/Field";
import { Time } from "../ui/format";
import { Page, Switcher } from "../ui/Page";
import { Empty, Listed, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { useSearch } from "../ui/useSearch";
import { AudienceList } from "./Audience";

export function SessionList(): ReactNode {
  const [{ q, view = "open" }, setSearch] = useSearch(["q", "view"]);
  const sessions = usePages(["sessions", q, view], (cursor) =>
    api.GET("/v1/sessions", { params: { query: { q, archived: view === "archived", cursor } } }),
  );
  const empty =
    q || view === "archived" ? (
      <Empty title="No session matches" />
    ) : (
      <Empty title="No sessions yet">
        Start one to give an agent a task. Those that others share with you appear here too.
      </Empty>
    );
  return (
    <Page title="Sessions" about="An agent reads only what everyone in its session may read." actions={<NewSession />}>
      <div className="row end spread">
        <Switcher
          label="Which"
          value={view}
          options={{ open: "Open", archived: "Archived" }}
          onChange={(view) => setSearch({ q, view })}
        />
        <form className="search" role="search" onSubmit={submitted((form) => setSearch({ view, q: form.text("q") }))}>
          <Field key={q} label="Search sessions" name="q" type="search" placeholder="Search" defaultValue={q} />
        </form>
      </div>
      <Listed pages={sessions} empty={empty}>
        {(rows) => (
          <Table
            label="Sessions"
            rows={rows}
            keyOf={(one) => one.id}
            columns={[
              ["Title", (one) => <Link href={`/sessions/${one.id}`}>{one.title ?? `With ${one.agent}`}</Link>],
              ["Agent", (one) => one.agent],
              ["Audience", (one) => <AudienceList audience={one.audience} />],
              ["Started", (one) => <Time at={one.created_at} />],
            ]}
          />
        )}
      </Listed>
    </Page>
  );
}

function NewSession(): ReactNode {
  const [, go] = useLocation();
  return (
    <Action
      label="New session"
      title="New session"
      verb="Start"
      icon={Plus}
      tone="primary"
      run={async (form) => {
        const body = { agent: form.text("agent"), title: form.optional("title"), scope: form.optional("scope") };
        go(`/sessions/${(await take(api.POST("/v1/sessions", { body }))).id}`);
      }}
    >
      <Field label="Title" name="title" placeholder="By default, your first message" />
      <AgentChoice />
    </Action>
  );
}

/** Only `/v1/models` has the built-in assistant, and leaves out the agents that an admin may see and not use. */
async function usableAgents(): Promise<{ name: string; description?: string }[]> {
  const [usable, defined] = await Promise.all([
    take(api.GET("/v1/models")),
    readAll((cursor) => api.GET("/v1/agents", { params: { query: { cursor } } })),
  ]);
  const agents = (usable.data as { id: string }[]).map(
    ({ id }) => defined.find((one) => one.name === id)?.spec ?? { name: id },
  );
  return agents.sort((one, other) => Number(one.name === "assistant") - Number(other.name === "assistant"));
}

function AgentChoice(): ReactNode {
  const [{ scopes }, [chosen, setChosen]] = [useMe(), useState<string>()];
  const agents = useQuery({ queryKey: ["usable-agents"], queryFn: usableAgents });
  const homes = Object.keys(scopes).filter((scope) => scopes[scope]?.includes("member"));
  return (
    <Loaded query={agents}>
      {(all) =>
        all.length === 0 ? (
          <Empty title="There is no agent that you may use">Ask an admin to add one.</Empty>
        ) : (
          <>
            <Select
              label="Agent"
              name="agent"
              options={all.map((one) => one.name)}
              onChange={(event) => setChosen(event.target.value)}
              hint={(all.find((one) => one.name === chosen) ?? all[0])?.description}
            />
            <Select
              label="Scope"
              name="scope"
              options={[["", "The agent’s own"], ...homes]}
              hint="Its policies and settings apply."
            />
          </>
        )
      }
    </Loaded>
  );
}
