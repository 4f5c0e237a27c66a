import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { Prose } from "./states";

/** Spells out the characters that cannot be seen or that reorder others, with which text could pass for other text. */
function Visible({ text }: { text: string }): ReactNode {
  return text
    .split(/([^\P{C}\n\t]|[\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])/u)
    .map((part, place) => (place % 2 ? <mark key={place}>{`\\u{${part.codePointAt(0)?.toString(16)}}`}</mark> : part));
}

/** It takes the focus so that the keyboard can scroll it. */
export function Code({ text }: { text: string }): ReactNode {
  return (
    <pre className="code" tabIndex={0}>
      <Visible text={text.replaceAll("\r\n", "\n")} />
    </pre>
  );
}

/** A call's arguments, whole and exact. */
export function Arguments({ args }: { args: Record<string, unknown> | null | undefined }): ReactNode {
  const pairs = Object.entries(args ?? {});
  if (pairs.length === 0) return <p className="muted">No arguments.</p>;
  const spell = (value: unknown): string => (typeof value === "string" ? `"${value}"` : JSON.stringify(value, null, 2));
  return (
    <dl className="arguments">
      {pairs.map(([name, value]) => (
        <div key={name}>
          <dt>
            <Visible text={name} />
          </dt>
          <dd>
            <Visible text={spell(value)} />
          </dd>
        </div>
      ))}
    </dl>
  );
}

export function Rules({ rules }: { rules: Schemas["Rule"][] }): ReactNode {
  return (
    <ul className="rules">
      {rules.map(({ name, version, reason }) => (
        <li key={name}>
          <code>{name}</code>
          {version && <small> version {version}</small>} {reason && <Prose text={reason} />}
        </li>
      ))}
    </ul>
  );
}

/** A unified diff. */
export function Diff({ diff }: { diff: string }): ReactNode {
  if (!diff) return <p className="muted">There is no difference.</p>;
  return (
    <pre className="code diff" tabIndex={0}>
      {diff
        .trimEnd()
        .split("\n")
        .map((line, place) => (
          <span key={place} data-sign={line[0]}>
            {line}
          </span>
        ))}
    </pre>
  );
}
