import { Search as SearchIcon, X } from "lucide-react";
import { type ReactNode, useState } from "react";

import type { Schemas } from "../api/client";
import { Button, IconButton } from "../ui/Button";
import { Field, Select, submitted } from "../ui/Field";
import { shortId } from "../ui/format";
import { asParty } from "../ui/Party";
import type { Search } from "../ui/useSearch";

const FURTHER = ["tool", "agent", "model", "scope", "source", "session", "run", "outcome", "target", "trace"] as const;
export const FILTERS = ["since", "until", "actor", "action", "decision", ...FURTHER] as const;

export type Filter = Search<(typeof FILTERS)[number]>;

/** Any other can be typed. */
const USUAL: Schemas["Action"][] = [
  "tool.call",
  "tool.result",
  "approval.decide",
  "source.release",
  "model.call",
  "run.create",
  "run.end",
  "content.read",
  "content.reveal",
  "content.erase",
  "config.change",
  "member.set",
  "member.remove",
  "audience.add",
  "credential.set",
  "secret.create",
  "stop.set",
  "request.refuse",
];

export function asQuery(filter: Filter): Omit<Filter, "action"> & { action?: Schemas["Action"] } {
  return { ...filter, action: filter.action as Schemas["Action"] };
}

export function logLink(filter: Filter): string {
  return `/audit/log?${new URLSearchParams(Object.entries(filter).filter(([, value]) => value)).toString()}`;
}

export function Filters({ filter, onChange }: { filter: Filter; onChange: (filter: Filter) => void }): ReactNode {
  const [showsAll, setShowsAll] = useState(false);
  const search = submitted((form) => {
    const typed: Filter = Object.fromEntries(FILTERS.map((name) => [name, form.text(name)]));
    onChange({ ...typed, actor: typed.actor && !typed.actor.startsWith("prn_") ? asParty(typed.actor) : typed.actor });
    setShowsAll(false);
  });
  const period = (name: "since" | "until", label: string): ReactNode => (
    <Field label={label} name={name} type={filter[name]?.includes("T") ? "text" : "date"} defaultValue={filter[name]} />
  );
  const set = FILTERS.filter((name) => filter[name]);
  return (
    <form key={JSON.stringify(filter)} className="filters stack" role="search" data-all={showsAll} onSubmit={search}>
      <div className="fields">
        <Field label="Actor" name="actor" defaultValue={filter.actor} autoCapitalize="none" />
        <Field label="Action" name="action" defaultValue={filter.action} suggest={USUAL} autoCapitalize="none" />
        <Select
          label="Decision"
          name="decision"
          defaultValue={filter.decision}
          options={[["", "Any"], "allow", "ask", "deny", "approve", "changed"]}
        />
        {period("since", "From (UTC)")}
        {period("until", "Before (UTC)")}
      </div>
      <div className="fields" hidden={!showsAll}>
        {FURTHER.map((name) => (
          <Field
            key={name}
            label={name.replace(/^./, (first) => first.toUpperCase())}
            name={name}
            defaultValue={filter[name]}
            autoCapitalize="none"
          />
        ))}
      </div>
      <div className="row tight">
        <Button type="submit" icon={SearchIcon} tone="primary">
          Search
        </Button>
        <Button tone="quiet" aria-expanded={showsAll} onClick={() => setShowsAll(!showsAll)}>
          More filters
        </Button>
        {set.map((name) => (
          <span key={name} className="source">
            <span className="clip">
              {name}: {shortId(filter[name] ?? "")}
            </span>
            <IconButton
              icon={X}
              label={`Remove the filter on ${name}`}
              onClick={() => onChange({ ...filter, [name]: undefined })}
            />
          </span>
        ))}
      </div>
    </form>
  );
}
