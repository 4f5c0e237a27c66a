import { Pencil, Plus, Trash2 } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { api, type Schemas } from "../api/client";
import { usePages } from "../api/queries";
import { Action } from "../ui/Action";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Field, submitted, TextField } from "../ui/Field";
import { Time } from "../ui/format";
import { Page, Switcher } from "../ui/Page";
import { shortName } from "../ui/Party";
import { Sources } from "../ui/Sources";
import { Empty, Listed } from "../ui/states";
import { useSearch } from "../ui/useSearch";

export function Memories(): ReactNode {
  const [{ q, view = "mine" }, setSearch] = useSearch(["q", "view"]);
  const memories = usePages(["memories", q, view], (cursor) =>
    api.GET("/v1/memories", { params: { query: { q, about_me: view === "mine", cursor } } }),
  );
  const add = (
    <Action
      label="Add a memory"
      title="Add a memory"
      verb="Remember"
      icon={Plus}
      tone="primary"
      run={(form) => api.POST("/v1/memories", { body: { text: form.text("text") } })}
    >
      <TextField label="What agents should remember" name="text" hint="It is saved to your personal scope." required />
    </Action>
  );
  const empty = q ? (
    <Empty title="No memory has those words" />
  ) : (
    <Empty title="Nothing is remembered">What agents learn from you appears here, for you to correct or delete.</Empty>
  );
  return (
    <Page title="Memory" about="What agents remember from one session to the next." actions={add} shape="column">
      <div className="row end spread">
        <Switcher
          label="Whose"
          value={view}
          options={{ mine: "About me", all: "All that I may read" }}
          onChange={(view) => setSearch({ q, view })}
        />
        <form className="search" role="search" onSubmit={submitted((form) => setSearch({ view, q: form.text("q") }))}>
          <Field key={q} label="Search memories" name="q" type="search" placeholder="Search" defaultValue={q} />
        </form>
      </div>
      <Listed pages={memories} empty={empty}>
        {(items) => items.map((memory) => <MemoryCard key={memory.id} memory={memory} />)}
      </Listed>
    </Page>
  );
}

function MemoryCard({ memory }: { memory: Schemas["Memory"] }): ReactNode {
  const { id, text, version } = memory;
  const [params, [showsPast, setShowsPast]] = [{ path: { id } }, useState(false)];
  return (
    <article className="card stack">
      <p className="as-written">{text}</p>
      <div className="row tight">
        <Badge word={memory.kind} />
        <Sources sources={memory.sources} untrusted={memory.untrusted} />
      </div>
      <div className="row spread">
        <small>
          Saved for {shortName(memory.saved_by)}
          {memory.saved_in && (
            <>
              {" "}
              in <Link href={`/sessions/${memory.saved_in}`}>a session</Link>
            </>
          )}
          , <Time at={memory.saved_at} />
        </small>
        <div className="row tight">
          {version > 1 && (
            <Button tone="quiet" aria-expanded={showsPast} onClick={() => setShowsPast(!showsPast)}>
              Earlier versions
            </Button>
          )}
          <Action
            label="Correct"
            title="Correct a memory"
            subject={id}
            verb="Save"
            icon={Pencil}
            tone="quiet"
            run={(form) => api.PUT("/v1/memories/{id}", { params, body: { text: form.text("text") } })}
          >
            <TextField label="Memory" name="text" defaultValue={text} required />
          </Action>
          <Action
            label="Delete"
            title="Delete this memory?"
            icon={Trash2}
            tone="quiet"
            danger
            run={() => api.DELETE("/v1/memories/{id}", { params })}
          >
            <blockquote className="as-written">{text}</blockquote>
            <p>All its versions go, and no agent is given it again.</p>
          </Action>
        </div>
      </div>
      {showsPast && <Earlier id={id} than={version} />}
    </article>
  );
}

function Earlier({ id, than }: { id: string; than: number }): ReactNode {
  const versions = usePages(["memory", id], () => api.GET("/v1/memories/{id}/versions", { params: { path: { id } } }));
  return (
    <Listed pages={versions} empty={null}>
      {(items) =>
        items
          .filter((one) => one.version < than)
          .map((one) => (
            <blockquote key={one.version}>
              <p className="as-written">{one.text}</p>
              <small>
                <Time at={one.saved_at} />
              </small>
            </blockquote>
          ))
      }
    </Listed>
  );
}
