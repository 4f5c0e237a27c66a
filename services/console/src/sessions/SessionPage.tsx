import { useQuery } from "@tanstack/react-query";
import { Archive, ArchiveRestore, ChevronLeft, PanelRight, Pencil } from "lucide-react";
import { type ReactNode, useState } from "react";
import { Link } from "wouter";

import { api, isRefusal, type Schemas, take } from "../api/client";
import { useChange } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { IconButton } from "../ui/Button";
import { Field } from "../ui/Field";
import { Page } from "../ui/Page";
import { Empty, Failure, Loaded, Notice } from "../ui/states";
import { Audience } from "./Audience";
import { Composer } from "./Composer";
import { Details } from "./Details";
import { useTranscript } from "./follow";
import { HeldBack } from "./HeldBack";
import { Timeline } from "./Timeline";

export function SessionPage({ id }: { id: string }): ReactNode {
  // The stream does not tell of a change of audience.
  const session = useQuery({
    queryKey: ["session", id],
    queryFn: () => take(api.GET("/v1/sessions/{id}", { params: { path: { id } } })),
    refetchInterval: (query) => (isRefusal(query.state.error, 404) ? false : 3000),
    gcTime: 0,
  });
  const { view, connection } = useTranscript(id);
  const [showsDetails, setShowsDetails] = useState(false);
  const [picked, setPicked] = useState<string>();
  if (connection === "lost" || isRefusal(session.error, 404)) {
    return (
      <Page title="Not found" back={["/sessions", "Sessions"]}>
        <Empty title="There is no such session, or you are not in its audience" />
      </Page>
    );
  }
  if (!session.data)
    return (
      <Page title="Session">
        <Loaded query={session}>{() => null}</Loaded>
      </Page>
    );
  const showGraph = (run: string): void => {
    setPicked(run);
    setShowsDetails(true);
  };
  const graphRun = view.runs.get(picked ?? "") ?? [...view.runs.values()].findLast((run) => run.graph);
  return (
    <div className="session" data-details={showsDetails} data-graph={!!graphRun}>
      <Heading session={session.data}>
        <IconButton
          icon={PanelRight}
          label="Details"
          data-toggle
          aria-expanded={showsDetails}
          onClick={() => setShowsDetails(!showsDetails)}
        />
      </Heading>
      <div className="talk">
        <Timeline session={session.data} view={view} isLoading={connection === "opening"} showGraph={showGraph} />
        <div className="below stack">
          <div role="status">
            {connection === "broken" && (
              <Notice tone="warn">The connection has dropped. Reconnecting; nothing will be missed.</Notice>
            )}
          </div>
          <HeldBack session={session.data} view={view} />
          <Composer session={session.data} active={view.active} onSent={() => setPicked(undefined)} />
        </div>
      </div>
      <Details session={session.data} view={view} graphRun={graphRun} />
    </div>
  );
}

function Heading({ session, children }: { session: Schemas["Session"]; children: ReactNode }): ReactNode {
  const { id, title, archived, creator } = session;
  const update = (body: Schemas["UpdateSession"]): Promise<unknown> =>
    api.PATCH("/v1/sessions/{id}", { params: { path: { id } }, body });
  const [isCreator, archive] = [useMe().name === creator, useChange(() => update({ archived: !archived }))];
  return (
    <header>
      <title>Session · Remit</title>
      <div className="row tight">
        <Link className="button quiet square" href="/sessions" aria-label="All sessions">
          <ChevronLeft aria-hidden />
        </Link>
        <h1 className="clip">{title ?? `With ${session.agent}`}</h1>
        {isCreator && (
          <>
            <Action
              label="Rename"
              title="Rename the session"
              subject={id}
              icon={Pencil}
              tone="icon"
              run={(form) => update({ title: form.text("title") })}
            >
              <Field label="Title" name="title" defaultValue={title ?? ""} required />
            </Action>
            <IconButton
              icon={archived ? ArchiveRestore : Archive}
              label={archived ? "Reopen" : "Archive"}
              busy={archive.isPending}
              onClick={() => archive.mutate()}
            />
          </>
        )}
        {children}
      </div>
      <Audience session={session} />
      <Failure error={archive.error} />
    </header>
  );
}
