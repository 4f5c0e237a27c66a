import { keepPreviousData, useQuery } from "@tanstack/react-query";
import { EyeOff } from "lucide-react";
import type { ReactNode } from "react";

import { api, type Schemas, take } from "../api/client";
import { useMe } from "../auth/me";
import { shortName } from "../ui/Party";
import { Source } from "../ui/Sources";
import { AskPrivately } from "./AskPrivately";
import type { View } from "./transcript";

/** What the reader may read and the agent cannot use, and who lacks it. */
export function HeldBack({ session, view }: { session: Schemas["Session"]; view: View }): ReactNode {
  const [{ id, audience }, me] = [session, useMe()];
  const held = useQuery({
    queryKey: ["held-back", id, audience, view.active?.id],
    queryFn: () => take(api.GET("/v1/sessions/{id}/held-back", { params: { path: { id } } })),
    placeholderData: keepPreviousData,
  });
  if (!held.data?.items.length) return null;
  const latest = [...view.runs.values()].at(-1)?.question;
  return (
    <section className="held" aria-label="Held back">
      <EyeOff aria-hidden />
      <ul>
        {held.data.items.map(({ source, lacked_by, lacked_by_count }) => (
          <li key={source}>
            The agent cannot use <Source source={source} /> here: {lacked_by.map(shortName).join(", ")}
            {lacked_by_count > lacked_by.length && " and others"} may not read it.
          </li>
        ))}
      </ul>
      <AskPrivately session={id} question={latest?.author === me.name ? latest : undefined} />
    </section>
  );
}
