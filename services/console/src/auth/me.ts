/** Who is signed in, and which parts of the console their roles open. The API decides; this only hides dead ends. */

import { createContext, use } from "react";

import type { Schemas } from "../api/client";

export interface Me extends Readonly<Schemas["Me"]> {
  isAdmin: boolean;
  isAuditor: boolean;
  /** The shared scopes of which they are an admin. */
  managed: string[];
}

export function withRoles(me: Schemas["Me"]): Me {
  const isManaged = (scope: string): boolean => !scope.startsWith("personal:") && !!me.scopes[scope]?.includes("admin");
  return {
    ...me,
    isAdmin: me.tenant_roles.includes("admin"),
    isAuditor: me.tenant_roles.includes("auditor"),
    managed: Object.keys(me.scopes).filter(isManaged),
  };
}

export const MeContext = createContext<Me | undefined>(undefined);

export function useMe(): Me {
  const me = use(MeContext);
  if (!me) throw new Error("Nobody is signed in.");
  return me;
}
