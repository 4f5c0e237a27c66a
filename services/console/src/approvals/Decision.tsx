import { Check, X } from "lucide-react";
import type { MouseEvent, ReactNode } from "react";

import { api, type Schemas } from "../api/client";
import { useChange } from "../api/queries";
import { useDraft } from "../auth/drafts";
import { Button } from "../ui/Button";
import { Field } from "../ui/Field";
import { Failure, Notice } from "../ui/states";

export function UntrustedWarning(): ReactNode {
  return (
    <Notice tone="warn">
      <p>
        <strong>Untrusted content was involved.</strong> The agent had read something that an outsider could have
        written, which may be why it asks this.
      </p>
    </Notice>
  );
}

/** One person's vote. It is no form, so that Enter in the comment approves nothing. */
export function Decision({ id }: { id: string }): ReactNode {
  const [comment, setComment] = useDraft(`comment/${id}`);
  const vote = useChange(async (decision: Schemas["Consent"]) => {
    await api.POST("/v1/approvals/{id}/decision", {
      params: { path: { id } },
      body: { decision, comment: comment?.trim() || undefined },
    });
    setComment(undefined);
  });
  // The second half of a double click could land on the next card, which moves up as this one goes.
  const cast = (decision: Schemas["Consent"]) => (click: MouseEvent) => click.detail < 2 && vote.mutate(decision);
  if (vote.isSuccess)
    return <p role="status">{vote.variables === "approve" ? "You have approved." : "You have denied."}</p>;
  return (
    <>
      <div className="decision">
        <Field
          label="Comment"
          placeholder="If you deny, the agent reads this"
          value={comment ?? ""}
          onChange={(event) => setComment(event.target.value)}
        />
        <Button icon={X} busy={vote.isPending} onClick={cast("deny")}>
          Deny
        </Button>
        <Button icon={Check} tone="primary" busy={vote.isPending} onClick={cast("approve")}>
          Approve
        </Button>
      </div>
      <Failure error={vote.error} />
    </>
  );
}
