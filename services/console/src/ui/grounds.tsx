import type { ReactNode } from "react";

import type { Schemas } from "../api/client";
import { Rules } from "./Code";
import { Prose } from "./states";

/** A reason ends with advice for the model, and with the rules' names. */
const ENDING = /( Do not repeat it; find another way[^.]*\.)?( ?Decided by (\S+ \(version \d+\)(, |\.$))+)?$/;

export function Reason({ text }: { text: string }): ReactNode {
  return <Prose text={text.replace(ENDING, "")} />;
}

/** Why a call got its verdict, as `Facts`. Nothing is said twice. */
export function grounds(reason: string | null | undefined, rules: Schemas["Rule"][]): [string, ReactNode][] {
  const unsaid = rules.map((rule) => ({ ...rule, reason: reason?.includes(rule.reason ?? "") ? null : rule.reason }));
  return [
    ["Why", reason?.replace(ENDING, "") && <Reason text={reason} />],
    ["Rules", rules.length > 0 && <Rules rules={unsaid} />],
  ];
}
