import type { ReactNode } from "react";

import { Field } from "../ui/Field";

/** What someone has typed. A name with no kind is a scope's, and an id says its own. */
export function asSource(text: string): string {
  if (text.includes(":") || text === "tenant") return text;
  return `${text.startsWith("ses_") ? "session" : text.startsWith("doc_") ? "document" : "scope"}:${text}`;
}

export function SourceField({ value, hint }: { value?: string; hint?: string }): ReactNode {
  return (
    <Field
      key={value}
      label="Source"
      name="source"
      defaultValue={value}
      hint={hint}
      placeholder="scope:hr, session:ID or document:ID"
      required
      autoCapitalize="none"
    />
  );
}
