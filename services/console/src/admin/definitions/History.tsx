import { useQuery } from "@tanstack/react-query";
import { Undo2 } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, isRefusal, take } from "../../api/client";
import { usePages } from "../../api/queries";
import { Action } from "../../ui/Action";
import { Badge } from "../../ui/Badge";
import { Diff } from "../../ui/Code";
import { Time } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Party } from "../../ui/Party";
import { Listed, Loaded } from "../../ui/states";
import { ifStill, type Kind, route } from "./routes";

interface Which {
  kind: Kind;
  name: string;
}

/** `present` is 0 if there is none in force. */
export function History({ kind, name, present }: Which & { present: number }): ReactNode {
  const [open, setOpen] = useState<number>();
  const versions = usePages(["versions", kind, name], (cursor) =>
    api.GET(route(kind, "/{name}/versions"), { params: { path: { name }, query: { cursor, limit: 10 } } }),
  );
  const restore = (version: number): Promise<unknown> =>
    api.POST(route(kind, "/{name}/rollback"), {
      params: { path: { name }, header: ifStill(present) },
      body: { version },
    });
  return (
    <Section title="History">
      {isRefusal(versions.error, 404) ? (
        <p className="muted">Each save will be listed here.</p>
      ) : (
        <Listed pages={versions} empty={null}>
          {(items) => (
            <ol className="versions">
              {items.map(({ version, current, created_by, created_at }) => (
                <li key={version}>
                  <div className="row">
                    <button
                      type="button"
                      className="as-link"
                      aria-expanded={open === version}
                      onClick={() => setOpen(open === version ? undefined : version)}
                    >
                      Version {version}
                    </button>
                    <Party name={created_by} />
                    <small className="gap">
                      <Time at={created_at} />
                    </small>
                    {current ? (
                      <Badge word="current" />
                    ) : (
                      <Action
                        label="Roll back"
                        title={`Roll back to version ${version}?`}
                        icon={Undo2}
                        tone="quiet"
                        run={() => restore(version)}
                      >
                        <p>It is checked, and saved as a new version. This is what changes:</p>
                        <Change kind={kind} name={name} from={present} to={version} />
                      </Action>
                    )}
                  </div>
                  {open === version && <Change kind={kind} name={name} from={version - 1} to={version} />}
                </li>
              ))}
            </ol>
          )}
        </Listed>
      )}
    </Section>
  );
}

function Change({ kind, name, from, to }: Which & { from: number; to: number }): ReactNode {
  const difference = useQuery({
    queryKey: ["diff", kind, name, from, to],
    queryFn: () => take(api.GET(route(kind, "/{name}/diff"), { params: { path: { name }, query: { from, to } } })),
    staleTime: "static",
  });
  return <Loaded query={difference}>{({ diff }) => <Diff diff={diff} />}</Loaded>;
}
