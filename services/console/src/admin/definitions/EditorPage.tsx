import { Trash2 } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";

import { api } from "../../api/client";
import { Action } from "../../ui/Action";
import { Button } from "../../ui/Button";
import { Page } from "../../ui/Page";
import { Failure, Notice, Prose } from "../../ui/states";
import type { Catalog } from "./Definitions";
import { ifStill, route } from "./routes";
import type { Editing } from "./useEditing";

interface Props<Value> {
  catalog: Catalog;
  name: string;
  /** 0 for one that is new. */
  version: number;
  editing: Editing<Value>;
  beside: ReactNode;
  children: ReactNode;
}

/** The frame of every definition's editor. */
export function EditorPage<Value>({ catalog, name, version, editing, beside, children }: Props<Value>): ReactNode {
  const [{ kind, path, title, one }, { isChanged, save, overtaken }, [, go]] = [catalog, editing, useLocation()];
  const remove = async (): Promise<void> => {
    await api.DELETE(route(kind, "/{name}"), { params: { path: { name }, header: ifStill(version) } });
    editing.discard();
    go(path);
  };
  const actions = (
    <>
      {version > 0 && (
        <Action label="Delete" title={`Delete the ${one} ${name}?`} icon={Trash2} tone="quiet" danger run={remove}>
          <p>Its versions stay, so that it can be restored. It is refused if anything depends on it.</p>
        </Action>
      )}
      {isChanged && version > 0 && <Button onClick={editing.discard}>Discard draft</Button>}
      <Button tone="primary" disabled={!isChanged} busy={save.isPending} onClick={() => save.mutate()}>
        Save
      </Button>
    </>
  );
  return (
    <Page
      title={name}
      back={[path, title]}
      actions={actions}
      about={
        version
          ? `Version ${version}${isChanged ? ", with changes that are not saved" : ""}`
          : `A new ${one}, not saved yet`
      }
    >
      {overtaken !== undefined && (
        <Notice tone="warn">
          <p>This has been changed since you began your draft. Its history shows how.</p>
          <Button onClick={editing.rebase}>Keep my draft, in place of version {version}</Button>
        </Notice>
      )}
      <Failure error={save.error} />
      <div className="halves">
        <div className="stack">{children}</div>
        <div className="stack loose">{beside}</div>
      </div>
    </Page>
  );
}

/** Nobody has asked to save yet. A policy is sent as one line of JSON, and only the line in its rules means anything. */
const PREAMBLE = /^Nothing was applied: (line 1, `(cedar|shadow)`: (?=at line))?/;

export function CheckResult({
  editing: { isChanged, check, save },
}: {
  editing: Omit<Editing<never>, "value" | "set">;
}): ReactNode {
  return (
    <div role="status" className="check-result">
      {!isChanged ? (
        <Notice tone={save.isSuccess ? "good" : "info"}>
          {save.isSuccess ? "Saved. It is in force." : "This is the version in force."}
        </Notice>
      ) : check.isPending ? (
        <Notice>Checking</Notice>
      ) : check.error ? (
        <Notice tone="warn">
          <p className="as-written">
            <Prose text={check.error.message.replace(PREAMBLE, "").replace(/^./, (first) => first.toUpperCase())} />
          </p>
        </Notice>
      ) : (
        <Notice tone="good">This is valid, and can be saved.</Notice>
      )}
    </div>
  );
}
