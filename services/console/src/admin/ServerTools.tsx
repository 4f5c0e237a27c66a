import { useQuery } from "@tanstack/react-query";
import { RefreshCw } from "lucide-react";
import type { ReactNode } from "react";

import { api, take } from "../api/client";
import { useChange } from "../api/queries";
import { Action } from "../ui/Action";
import { Badge } from "../ui/Badge";
import { Button } from "../ui/Button";
import { Arguments } from "../ui/Code";
import { Section } from "../ui/Page";
import { Failure, Loaded, Notice } from "../ui/states";

/** What an MCP server lists, and the acceptance of what is held. */
export function ServerTools({ name }: { name: string }): ReactNode {
  const params = { path: { name } };
  const tools = useQuery({
    queryKey: ["server-tools", name],
    queryFn: () => take(api.GET("/v1/mcp-servers/{name}/tools", { params })),
    refetchInterval: (query) => query.state.data?.pending && 1000,
  });
  const refresh = useChange(() => api.POST("/v1/mcp-servers/{name}/refresh", { params }));
  return (
    <Section
      title="Its tools"
      actions={
        <Button icon={RefreshCw} busy={refresh.isPending} onClick={() => refresh.mutate()}>
          List again
        </Button>
      }
    >
      <Failure error={refresh.error} />
      <Loaded query={tools}>
        {({ items, error }) => (
          <>
            {error && <Notice tone="warn">{error}</Notice>}
            <ul className="versions">
              {items.map(({ name, status, digest, listed, fault }) => (
                <li key={name} className="row">
                  <code className="gap">{name}</code>
                  {fault && <small>{fault}</small>}
                  <Badge word={status} />
                  {digest && (status === "new" || status === "changed") && (
                    <Action
                      label="Review"
                      title={`Accept ${name}?`}
                      verb="Accept"
                      run={() =>
                        api.POST("/v1/mcp-servers/{name}/accept", { params, body: { tools: { [name]: digest } } })
                      }
                    >
                      <p>Models will be given this, as the server wrote it:</p>
                      <Arguments args={listed} />
                    </Action>
                  )}
                </li>
              ))}
            </ul>
          </>
        )}
      </Loaded>
    </Section>
  );
}
