import type { ReactNode } from "react";
import { useRoute } from "wouter";

import { SessionList } from "./SessionList";
import { SessionPage } from "./SessionPage";

export function Sessions(): ReactNode {
  const [, open] = useRoute("/sessions/:id");
  return open ? <SessionPage key={open.id} id={open.id} /> : <SessionList />;
}
