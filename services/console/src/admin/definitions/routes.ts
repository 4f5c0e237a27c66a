/** Each kind of definition has the same routes, so those of one kind type them all. */

import { api, type Schemas } from "../../api/client";
import { type Pages, usePages } from "../../api/queries";

interface Specs {
  agents: Schemas["AgentSpec"];
  tools: Schemas["ToolSpec"];
  "mcp-servers": Schemas["McpServerSpec"];
  "model-definitions": Schemas["ModelSpec"];
  hooks: Schemas["HookSpec"];
  budgets: Schemas["BudgetSpec"];
  policies: Schemas["PolicySpec"];
}

export type Kind = keyof Specs;
export type Defined<K extends Kind> = Omit<Schemas["Defined_PolicySpec"], "spec"> & { spec: Specs[K] };

export function route<Rest extends string>(kind: Kind, rest: Rest): `/v1/policies${Rest}` {
  return `/v1/${kind}${rest}` as `/v1/policies${Rest}`;
}

export function useDefinitions<K extends Kind>(kind: K): Pages<Defined<K>> {
  const pages = usePages(["definitions", kind], (cursor) =>
    api.GET(route(kind, ""), { params: { query: { cursor, limit: 500 } } }),
  );
  return pages as unknown as Pages<Defined<K>>;
}

/** For suggestions. */
export function useNames(kind: Kind): string[] {
  return useDefinitions(kind).data?.map((one) => one.name) ?? [];
}

/** A change then fails if someone else has made one since that version, or for 0, has taken the name. */
export function ifStill(version: number): { "If-Match"?: string; "If-None-Match"?: string } {
  return version ? { "If-Match": `"${version}"` } : { "If-None-Match": "*" };
}
