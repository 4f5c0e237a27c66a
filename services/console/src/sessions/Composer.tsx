import { FileText, Paperclip, SendHorizontal, Square, X } from "lucide-react";
import { type KeyboardEvent, type ReactNode, useRef } from "react";

import { api, rawBody, type Schemas, take } from "../api/client";
import { useChange } from "../api/queries";
import { useDraft } from "../auth/drafts";
import { useMe } from "../auth/me";
import { Button, IconButton } from "../ui/Button";
import { Failure, Notice } from "../ui/states";
import type { Run } from "./transcript";

interface Attachment {
  id: string;
  name: string;
  isDocument: boolean;
}

interface Props {
  session: Schemas["Session"];
  active?: Run;
  onSent: () => void;
}

const TITLE_LENGTH = 60;

/** JSON, as a graph takes it, makes no title. */
function titleFrom(text: string): string | undefined {
  const letters = [...text.replaceAll(/[\s\p{Cc}]+/gu, " ").trim()];
  if (letters[0] === "{") return undefined;
  return letters.slice(0, TITLE_LENGTH).join("") + (letters.length > TITLE_LENGTH ? "…" : "");
}

async function upload(file: File, isDocument: boolean): Promise<Attachment> {
  const { name } = file;
  const { id } = isDocument
    ? await take(api.POST("/v1/documents", { params: { query: { title: name } }, ...rawBody(file) }))
    : await take(api.POST("/v1/files", { params: { query: { name } }, ...rawBody(file) }));
  return { id, name, isDocument };
}

export function Composer({ session, active, onSent }: Props): ReactNode {
  const [{ id, audience }, me] = [session, useMe()];
  const [text = "", setText] = useDraft(`message/${id}`);
  const [attached = [], setAttached] = useDraft<Attachment[]>(`attachments/${id}`);
  const [attempt, setAttempt] = useDraft<{ key: string; mode: Schemas["Mode"]; request: string }>(`attempt/${id}`);
  const others = audience.filter((party) => party !== me.name);

  const attach = useChange(async ({ files, isDocument }: { files: File[]; isDocument: boolean }) => {
    let all = attached;
    for (const file of files) setAttached((all = [...all, await upload(file, isDocument)]));
  });
  const send = useChange(async (mode: Schemas["Mode"]) => {
    for (const document of attached.filter((one) => one.isDocument)) {
      for (const principal of others)
        await api.PUT("/v1/documents/{id}/readers/{principal}", { params: { path: { id: document.id, principal } } });
    }
    // If its answer was lost, the same message goes again with the same key and mode, and starts no second run.
    const said = { input: text, attachments: attached.map((one) => one.id) };
    const request = JSON.stringify(said);
    const { key, mode: first } = attempt?.request === request ? attempt : { key: crypto.randomUUID(), mode };
    setAttempt({ key, mode: first, request });
    await api.POST("/v1/sessions/{id}/runs", {
      params: { path: { id }, header: { "Idempotency-Key": key } },
      body: { ...said, mode: first },
    });
    for (const set of [setText, setAttached, setAttempt]) set(undefined);
    onSent();
    const title = titleFrom(text);
    if (title && !session.title && session.creator === me.name) {
      await api.PATCH("/v1/sessions/{id}", { params: { path: { id } }, body: { title } }).catch(() => undefined);
    }
  });
  const cancel = useChange((id: string) => api.POST("/v1/runs/{id}/cancel", { params: { path: { id } } }));

  if (session.archived) return <Notice>This session is archived, and takes no input.</Notice>;
  if (session.spawned_by) return <Notice>This is a sub-agent&rsquo;s session. Speak in its parent&rsquo;s.</Notice>;
  const isBusy = send.isPending || attach.isPending;
  const submit = (mode: Schemas["Mode"] = active ? "steer" : "queue"): void => {
    if (text.trim() && !isBusy) send.mutate(mode);
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key !== "Enter" || event.shiftKey || event.nativeEvent.isComposing) return;
    event.preventDefault();
    submit();
  };
  return (
    <>
      <Failure error={send.error ?? attach.error ?? cancel.error} />
      <div className="composer">
        <textarea
          aria-label="Message"
          dir="auto"
          rows={2}
          value={text}
          readOnly={send.isPending}
          onKeyDown={onKeyDown}
          onChange={(event) => setText(event.target.value)}
          placeholder={active ? `Steer ${session.agent} while it works` : `Message ${session.agent}`}
        />
        {attached.length > 0 && (
          <ul className="row tight" aria-label="Attachments">
            {attached.map((one) => (
              <li key={one.id} className="source">
                <bdi className="clip">{one.name}</bdi>
                <IconButton
                  icon={X}
                  label={`Remove ${one.name}`}
                  onClick={() => setAttached(attached.filter((other) => other !== one))}
                />
              </li>
            ))}
            {others.length > 0 && (
              <li>
                <small>Sending shares these with the audience.</small>
              </li>
            )}
          </ul>
        )}
        <div className="row tight right">
          <Picker label="Attach a document to read" isDocument pick={attach.mutate} busy={attach.isPending} />
          <Picker
            label="Attach a picture, or a file for the workspace"
            isDocument={false}
            pick={attach.mutate}
            busy={attach.isPending}
          />
          <span className="gap" />
          {active && (
            <Button icon={Square} busy={cancel.isPending} onClick={() => cancel.mutate(active.id)}>
              Cancel run
            </Button>
          )}
          {active && (
            <Button title="Send it once this run has ended" onClick={() => submit("queue")}>
              Queue
            </Button>
          )}
          <Button icon={SendHorizontal} tone="primary" busy={isBusy} onClick={() => submit()}>
            {active ? "Steer" : "Send"}
          </Button>
        </div>
      </div>
    </>
  );
}

function Picker(props: {
  label: string;
  isDocument: boolean;
  busy: boolean;
  pick: (picked: { files: File[]; isDocument: boolean }) => void;
}): ReactNode {
  const [{ label, isDocument, busy, pick }, input] = [props, useRef<HTMLInputElement>(null)];
  return (
    <>
      <IconButton
        icon={isDocument ? FileText : Paperclip}
        label={label}
        busy={busy}
        onClick={() => input.current?.click()}
      />
      <input
        ref={input}
        type="file"
        multiple
        hidden
        onChange={({ target }) => {
          pick({ files: [...(target.files ?? [])], isDocument });
          target.value = "";
        }}
      />
    </>
  );
}
