import type { ReactNode } from "react";

import { api, type Schemas } from "../api/client";
import { useChange } from "../api/queries";
import { useDraft } from "../auth/drafts";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { Field, submitted } from "../ui/Field";
import { Failure } from "../ui/states";
import { UntrustedWarning } from "./Decision";

/** A question from an agent or its tool, and the means to answer it. */
export function Answer({ question }: { question: Schemas["Question"] }): ReactNode {
  const { id, choices, schema, untrusted } = question;
  const [text, setText] = useDraft(`answer/${id}`);
  const reply = useChange(async (answer: string) => {
    await api.POST("/v1/questions/{id}/answer", { params: { path: { id } }, body: { answer } });
    setText(undefined);
  });
  return (
    <>
      <p className="as-written">
        <strong>{question.question}</strong>
      </p>
      {untrusted && <UntrustedWarning />}
      {schema && <Code text={JSON.stringify(schema, null, 2)} />}
      {!!choices?.length && (
        <div className="row">
          {choices.map((choice) => (
            <Button key={choice} busy={reply.isPending} onClick={() => reply.mutate(choice)}>
              {choice}
            </Button>
          ))}
        </div>
      )}
      <form className="row end" onSubmit={submitted(() => reply.mutate(text ?? ""))}>
        <Field label="Your answer" required value={text ?? ""} onChange={(event) => setText(event.target.value)} />
        <Button type="submit" tone="primary" busy={reply.isPending}>
          Answer
        </Button>
      </form>
      <Failure error={reply.error} />
    </>
  );
}
