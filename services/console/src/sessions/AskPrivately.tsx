import { LockKeyhole } from "lucide-react";
import type { ReactNode } from "react";
import { useLocation } from "wouter";

import { api, take } from "../api/client";
import { useChange } from "../api/queries";
import { draftKey } from "../auth/drafts";
import { useMe } from "../auth/me";
import { keep } from "../auth/storage";
import { Button } from "../ui/Button";
import { Failure } from "../ui/states";
import type { Message } from "./transcript";

/** The private aside. Someone else's question is only put in the box of a fork, as nobody may speak for another. */
export function AskPrivately({ session, question }: { session: string; question?: Message }): ReactNode {
  const [me, [, go]] = [useMe(), useLocation()];
  const aside = useChange(async () => {
    if (question?.author === me.name) {
      const run = await take(api.POST("/v1/runs/{id}/aside", { params: { path: { id: question.run } } }));
      return go(`/sessions/${run.session}`);
    }
    const fork = await take(api.POST("/v1/sessions/{id}/fork", { params: { path: { id: session } }, body: {} }));
    keep(draftKey(me.id, `message/${fork.id}`), question?.text);
    go(`/sessions/${fork.id}`);
  });
  return (
    <>
      <Button icon={LockKeyhole} busy={aside.isPending} onClick={() => aside.mutate()}>
        Ask privately
      </Button>
      <Failure error={aside.error} />
    </>
  );
}
