import { useQuery } from "@tanstack/react-query";
import { FileText, Lock, MessagesSquare } from "lucide-react";
import type { ReactNode } from "react";

import { api, take } from "../api/client";
import { Untrusted } from "./Badge";
import { shortId } from "./format";

/** `own` is the session that is being shown. */
export function Source({ source, own }: { source: string; own?: string }): ReactNode {
  const [, kind, name = source] = /^(\w+):(.*)$/.exec(source) ?? [];
  const Icon = kind === "document" ? FileText : kind === "session" ? MessagesSquare : Lock;
  return (
    <span className="source" title={source}>
      <Icon aria-hidden />
      <bdi className="clip">
        {kind === "document" ? <DocumentTitle id={name} /> : name === own ? "this session" : shortId(name)}
      </bdi>
    </span>
  );
}

function DocumentTitle({ id }: { id: string }): ReactNode {
  const title = useQuery({
    queryKey: ["document-title", id],
    queryFn: async () => (await take(api.GET("/v1/documents/{id}", { params: { path: { id } } }))).title,
    staleTime: "static",
    retryOnMount: false,
  });
  return title.data ?? shortId(id);
}

/** A label: what content was made from. */
export function Sources({
  sources,
  untrusted,
  own,
}: {
  sources: string[];
  untrusted?: boolean;
  own?: string;
}): ReactNode {
  return (
    <span className="sources row tight">
      <span className="unseen">Made from:</span>
      {sources.map((source) => (
        <Source key={source} source={source} own={own} />
      ))}
      {untrusted && <Untrusted />}
    </span>
  );
}
