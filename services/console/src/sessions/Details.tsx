import { Circle, CircleCheck, CircleDot, CircleSlash, type LucideIcon } from "lucide-react";
import { lazy, type ReactNode, Suspense } from "react";
import { Link } from "wouter";

import type { Schemas } from "../api/client";
import { Time } from "../ui/format";
import { Section } from "../ui/Page";
import { Party } from "../ui/Party";
import { Loading } from "../ui/states";
import { Facts } from "../ui/Table";
import { Files } from "./Files";
import type { Run, View } from "./transcript";

const GraphPicture = lazy(() => import("../graphs/GraphPicture"));

const MARKS: Record<string, LucideIcon> = { in_progress: CircleDot, done: CircleCheck, dropped: CircleSlash };

export function Details({
  session,
  view,
  graphRun,
}: {
  session: Schemas["Session"];
  view: View;
  graphRun?: Run;
}): ReactNode {
  const parent = session.forked_from ?? session.spawned_by;
  return (
    <aside className="details" aria-label="Details" tabIndex={0}>
      {graphRun?.graph && (
        <Section title="Graph">
          <Suspense fallback={<Loading />}>
            <GraphPicture
              agent={session.agent}
              version={graphRun.graph.version}
              states={graphRun.graph.nodes}
              isOver={graphRun.ended}
            />
          </Suspense>
        </Section>
      )}
      {view.todos.length > 0 && (
        <Section title="Todos">
          <ul className="todos">
            {view.todos.map(({ text, status }, place) => {
              const Mark = MARKS[status] ?? Circle;
              return (
                <li key={place} data-status={status}>
                  <Mark role="img" aria-label={status.replace("_", " ")} />
                  <span>{text}</span>
                </li>
              );
            })}
          </ul>
        </Section>
      )}
      {view.files.length > 0 && (
        <Section title="Files">
          <Files files={view.files} />
        </Section>
      )}
      <Section title="About">
        <Facts
          facts={[
            ["Agent", session.agent],
            ["Scope", session.scope],
            ["Model", session.model],
            ["Started by", <Party name={session.creator} />],
            ["Started", <Time at={session.created_at} />],
            ["Comes from", parent && <Link href={`/sessions/${parent}`}>another session</Link>],
            ["Id", <code>{session.id}</code>],
          ]}
        />
      </Section>
    </aside>
  );
}
