import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";
import { Link } from "wouter";

import { api, type Schemas, take } from "../api/client";
import { Button } from "../ui/Button";
import { Field, submitted } from "../ui/Field";
import { number, shortId } from "../ui/format";
import { Page } from "../ui/Page";
import { Empty, Loaded } from "../ui/states";
import { useSearch } from "../ui/useSearch";
import { type Filter, logLink } from "./Filters";
import { asSource, SourceField } from "./SourceField";

type Kind = Exclude<keyof Schemas["Lineage"], "source">;

/** Each branch's words, and the filter that finds the records behind one of its leaves. */
const BRANCHES: Record<Kind, [title: string, records: (key: string) => Filter]> = {
  sessions: ["Used in", (session) => ({ session })],
  models: ["Sent to models", (model) => ({ model, action: "model.call" })],
  embedded_by: ["Embedded by", (model) => ({ model, action: "memory.embed" })],
  tools: ["Sent to tools", (tool) => ({ tool, action: "tool.call", decision: "allow" })],
  hooks: ["Sent to hooks", (target) => ({ target, action: "hook.call" })],
  readers: ["Read by", (actor) => ({ actor, action: "content.read" })],
  released_by: ["Released by", (actor) => ({ actor, action: "source.release" })],
  revealed_to: ["Revealed to", (actor) => ({ actor, action: "content.reveal" })],
  exported_by: ["Exported by", (actor) => ({ actor, action: "tenant.export", source: "" })],
};

const FEW = 6;

export function Lineage(): ReactNode {
  const [{ source, since, until }, setSearch] = useSearch(["source", "since", "until"]);
  const lineage = useQuery({
    queryKey: ["lineage", source, since, until],
    queryFn: () => take(api.GET("/v1/audit/lineage", { params: { query: { source: source ?? "", since, until } } })),
    enabled: !!source,
  });
  const trace = submitted((form) =>
    setSearch({ source: asSource(form.text("source")), since: form.text("since"), until: form.text("until") }),
  );
  return (
    <Page title="Lineage" about="Everywhere that a source’s content went, with all that was made from it.">
      <form className="row end" role="search" onSubmit={trace}>
        <SourceField value={source} />
        <Field label="From (UTC)" name="since" type="date" defaultValue={since} />
        <Field label="Before (UTC)" name="until" type="date" defaultValue={until} />
        <Button type="submit" tone="primary">
          Trace
        </Button>
      </form>
      {source ? (
        <Loaded query={lineage}>
          {(found) => <Tree lineage={found} period={{ since: since ?? "", until: until ?? "" }} />}
        </Loaded>
      ) : (
        <Empty title="Name a source to trace">A scope includes its documents.</Empty>
      )}
    </Page>
  );
}

/** Nested lists, which the style sheet draws as a tree. So it reads aloud, and wraps on a phone. */
function Tree({ lineage, period }: { lineage: Schemas["Lineage"]; period: Filter }): ReactNode {
  const { source } = lineage;
  const kinds = (Object.keys(BRANCHES) as Kind[]).filter((kind) => lineage[kind].length > 0);
  if (kinds.length === 0) return <Empty title="Its content has gone nowhere" />;
  const branch = (kind: Kind): ReactNode => {
    const [[title, records], all] = [BRANCHES[kind], lineage[kind].toSorted((one, other) => other.count - one.count)];
    const leaf = ({ key, count }: Schemas["AuditCount"]): ReactNode => (
      <Link key={key} className="leaf" href={logLink({ source, ...period, ...records(key) })} title={key}>
        <span className="clip">{shortId(key)}</span>{" "}
        <small>
          {number(count)}
          <span className="unseen"> records</span>
        </small>
      </Link>
    );
    return (
      <li key={kind} data-kind={kind}>
        <span className="branch">
          {title} <small>{number(all.length)}</small>
        </span>
        <ul aria-label={title}>
          {all.slice(0, FEW).map((one) => (
            <li key={one.key}>{leaf(one)}</li>
          ))}
          {all.length > FEW && (
            <li>
              <details className="leaf">
                <summary>{number(all.length - FEW)} more</summary>
                <div className="scrolls">{all.slice(FEW, 1000).map(leaf)}</div>
              </details>
            </li>
          )}
        </ul>
      </li>
    );
  };
  return (
    <figure className="lineage card" aria-label={`The lineage of ${source}`}>
      <div className="root">
        <strong className="branch">{shortId(source)}</strong>
        <ul>{kinds.map(branch)}</ul>
      </div>
      <figcaption className="muted">Each leaf has its number of records, and leads to them.</figcaption>
    </figure>
  );
}
