import { useQuery } from "@tanstack/react-query";
import { X } from "lucide-react";
import { type ReactNode, useState } from "react";

import { Refusal, type Schemas } from "../../api/client";
import { useMe } from "../../auth/me";
import { Badge } from "../../ui/Badge";
import { IconButton } from "../../ui/Button";
import { Select } from "../../ui/Field";
import { Page, Section, Switcher } from "../../ui/Page";
import { shortName } from "../../ui/Party";
import { Loaded } from "../../ui/states";
import { CEDAR, CodeEditor } from "../CodeEditor";
import { type Catalog, Definitions } from "../definitions/Definitions";
import { CheckResult, EditorPage } from "../definitions/EditorPage";
import { History } from "../definitions/History";
import type { Defined } from "../definitions/routes";
import { readDefined, useEditing } from "../definitions/useEditing";
import { useManagedScopes } from "../managedScopes";
import { Replay } from "./Replay";
import { Simulation } from "./Simulation";

const CATALOG: Catalog<"policies"> = {
  kind: "policies",
  path: "/admin/policies",
  title: "Policies",
  one: "policy",
  about: "Reads are allowed and writes ask, until a rule here says otherwise.",
};

const TEMPLATE = `@reason("Say here why.")
forbid (principal, action in Action::"tools:write", resource)
unless { context.approved };
`;

export function Policies(): ReactNode {
  return (
    <Definitions
      catalog={CATALOG}
      editor={(name) => <PolicyPage key={name} name={name} />}
      columns={[
        ["Holds for", ({ spec }) => spec.scope ?? "the whole tenant"],
        ["Examples", ({ spec }) => spec.examples?.length ?? 0],
        ["Shadow", ({ spec }) => typeof spec.shadow === "string" && <Badge word="on trial" tone="info" />],
      ]}
    />
  );
}

function PolicyPage({ name }: { name: string }): ReactNode {
  const saved = useQuery({ queryKey: ["definition", "policies", name], queryFn: () => readDefined("policies", name) });
  if (saved.data !== undefined) return <PolicyEditor name={name} defined={saved.data} />;
  return (
    <Page title={name} back={[CATALOG.path, CATALOG.title]}>
      <Loaded query={saved}>{() => null}</Loaded>
    </Page>
  );
}

/** A refusal of a policy's text says where in that text. */
function faultyLine(error: Error | undefined, key: string): number | undefined {
  if (!(error instanceof Refusal) || error.problem?.key !== key) return undefined;
  return Number(/line (\d+), column/.exec(error.message)?.[1]) || undefined;
}

function PolicyEditor({ name, defined }: { name: string; defined: Defined<"policies"> | null }): ReactNode {
  const [me, scopes, version] = [useMe(), useManagedScopes(), defined?.version ?? 0];
  const fresh: Schemas["PolicySpec"] = { name, cedar: TEMPLATE, scope: me.isAdmin ? null : me.managed[0] };
  const editing = useEditing("policies", name, { version, value: defined?.spec ?? fresh }, (spec) =>
    JSON.stringify(spec),
  );
  const [policy, [view, setView]] = [editing.value, useState<"simulate" | "replay" | "history">("simulate")];
  const [change, examples] = [
    (part: Partial<typeof policy>): void => editing.set({ ...policy, ...part }),
    policy.examples ?? [],
  ];
  const history = <History kind="policies" name={name} present={version} />;
  const tools = (
    <>
      <Switcher
        label="Tools"
        value={view}
        onChange={setView}
        options={{ simulate: "Simulate", replay: "Replay", history: "History" }}
      />
      <div hidden={view !== "simulate"}>
        <Simulation policy={policy} onKeep={(example) => change({ examples: [...examples, example] })} />
      </div>
      <div hidden={view !== "replay"}>
        <Replay policy={policy} />
      </div>
      {view === "history" && history}
    </>
  );
  return (
    <EditorPage catalog={CATALOG} name={name} version={version} editing={editing} beside={me.isAdmin ? tools : history}>
      <CodeEditor
        label="Rules, in Cedar"
        language={CEDAR}
        text={policy.cedar}
        onChange={(cedar) => change({ cedar })}
        faultyLine={faultyLine(editing.check.error, "cedar")}
      />
      <CheckResult editing={editing} />
      <Select
        label="Holds for"
        value={policy.scope ?? ""}
        onChange={(event) => change({ scope: event.target.value || null })}
        options={[
          ...(me.isAdmin ? [["", "The whole tenant"] as const] : []),
          ...(scopes.data ?? []).map((scope) => scope.name),
        ]}
        hint="A scope’s policy may only forbid."
      />
      <details open={typeof policy.shadow === "string"}>
        <summary>Shadow: rules that are judged on live calls, and not enforced</summary>
        <CodeEditor
          label="Shadow rules, in Cedar"
          language={CEDAR}
          text={policy.shadow ?? ""}
          onChange={(shadow) => change({ shadow: shadow || null })}
          faultyLine={faultyLine(editing.check.error, "shadow")}
        />
      </details>
      {examples.length > 0 && (
        <Section title="Examples" about="A change that gives one of these another verdict is refused.">
          <ul className="versions">
            {examples.map(({ name, request, expect }, place) => (
              <li key={place} className="row">
                <span className="gap">
                  {name ?? (
                    <>
                      {shortName(request.principal)} calls{" "}
                      <code>
                        {request.tool} {JSON.stringify(request.args ?? {})}
                      </code>
                    </>
                  )}
                </span>
                <Badge word={expect} />
                <IconButton
                  icon={X}
                  label={`Remove example ${place + 1}`}
                  onClick={() => change({ examples: examples.toSpliced(place, 1) })}
                />
              </li>
            ))}
          </ul>
        </Section>
      )}
    </EditorPage>
  );
}
