import { EyeOff, Workflow } from "lucide-react";
import { memo, type ReactNode } from "react";

import type { Schemas } from "../api/client";
import { Button } from "../ui/Button";
import { Code } from "../ui/Code";
import { Time } from "../ui/format";
import { Avatar, shortName } from "../ui/Party";
import { Sources } from "../ui/Sources";
import { Notice, Prose } from "../ui/states";
import { AskPrivately } from "./AskPrivately";
import { CallView } from "./CallView";
import { Files } from "./Files";
import { Markdown } from "./Markdown";
import type { Item, Message, Note, Run } from "./transcript";

interface Props {
  item: Item;
  session: Schemas["Session"];
  run?: Run;
  showGraph: (run: string) => void;
}

export const ItemView = memo(function ItemView({ item, session, run, showGraph }: Props): ReactNode {
  switch (item.type) {
    case "message":
      return <MessageView message={item} session={session} />;
    case "call":
      return <CallView call={item} session={session.id} isOver={!!run?.ended} />;
    case "note":
      return <NoteView note={item} session={session.id} />;
    case "graph":
      return (
        <div className="indented">
          <Button icon={Workflow} tone="quiet" onClick={() => showGraph(item.run)}>
            Show this run&rsquo;s graph
          </Button>
        </div>
      );
    case "withheld":
      return (
        <div className="indented held withheld">
          <EyeOff aria-hidden />
          <p>
            <strong>Withheld.</strong> This was made from a source that you may not read.
          </p>
          <AskPrivately session={session.id} question={run?.question} />
        </div>
      );
  }
});

function MessageView({ message, session }: { message: Message; session: Schemas["Session"] }): ReactNode {
  const { author, aside, text, attached, files, erased } = message;
  const name = author ? shortName(author) : session.agent;
  return (
    <article className="message" aria-label={`From ${name}`}>
      <Avatar name={author ?? `agent:${session.agent}`} />
      <div>
        <div className="byline">
          <strong>
            <bdi>{name}</bdi>
          </strong>
          <small>
            {aside && `${aside} · `}
            <Time at={message.time} />
          </small>
          <Sources sources={message.sources} untrusted={message.untrusted} own={session.id} />
        </div>
        {erased ? (
          <p className="muted">
            <em>This has been erased.</em>
          </p>
        ) : author ? (
          <p className="as-written" dir="auto">
            {text}
          </p>
        ) : (
          <Markdown text={text} />
        )}
        <Files files={files} />
        {attached && (
          <details>
            <summary>Attached, as the agent reads it</summary>
            <Code text={attached} />
          </details>
        )}
      </div>
    </article>
  );
}

function NoteView({ note, session }: { note: Note; session: string }): ReactNode {
  const { title, text, files, label, isFault } = note;
  if (isFault) {
    return (
      <div className="indented">
        <Notice tone="warn">
          <p className="as-written">
            <strong>{title}.</strong> <Prose text={text ?? ""} />
          </p>
        </Notice>
      </div>
    );
  }
  if (!text)
    return (
      <div className="indented note">
        <p>{title}</p>
        <Files files={files} />
      </div>
    );
  return (
    <details className="indented note">
      <summary>{title}</summary>
      <Markdown text={text} />
      {label && <Sources {...label} own={session} />}
    </details>
  );
}
