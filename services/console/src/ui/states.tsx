/** What stands in for content: while it loads, when it fails, and when there is none. */

import { CircleAlert, CircleCheck, Inbox, Info, LoaderCircle, TriangleAlert } from "lucide-react";
import type { ReactNode } from "react";

import type { Pages } from "../api/queries";
import { Button } from "./Button";

const ICONS = { info: Info, good: CircleCheck, warn: TriangleAlert, bad: CircleAlert };

export function Notice({ tone = "info", children }: { tone?: keyof typeof ICONS; children: ReactNode }): ReactNode {
  const Icon = ICONS[tone];
  return (
    <div className={`notice ${tone}`} role={tone === "bad" ? "alert" : undefined}>
      <Icon aria-hidden />
      <div>{children}</div>
    </div>
  );
}

/** The API puts names between backticks. */
export function Prose({ text }: { text: string }): ReactNode {
  return text.split(/`([^`]*)`/).map((part, place) => (place % 2 ? <code key={place}>{part}</code> : part));
}

export function Failure({ error, retry }: { error: unknown; retry?: () => unknown }): ReactNode {
  if (!error) return null;
  return (
    <Notice tone="bad">
      <p className="as-written">
        <Prose text={error instanceof Error ? error.message : "Something went wrong."} />
      </p>
      {retry && <Button onClick={() => void retry()}>Try again</Button>}
    </Notice>
  );
}

export function Loading(): ReactNode {
  return (
    <p className="loading" role="status">
      <LoaderCircle className="spin" aria-hidden /> Loading
    </p>
  );
}

export function Empty({ title, children }: { title: string; children?: ReactNode }): ReactNode {
  return (
    <div className="empty">
      <Inbox aria-hidden />
      <strong>{title}</strong>
      {children && <p>{children}</p>}
    </div>
  );
}

interface Reading<T> {
  data: T | undefined;
  error: unknown;
  refetch: () => unknown;
}

/** What has been read stays in view when reading it again fails. */
export function Loaded<T>({ query, children }: { query: Reading<T>; children: (data: T) => ReactNode }): ReactNode {
  return (
    <>
      <Failure error={query.error} retry={query.refetch} />
      {query.data === undefined ? !query.error && <Loading /> : children(query.data)}
    </>
  );
}

export function Listed<T>({
  pages,
  empty,
  children,
}: {
  pages: Pages<T>;
  empty: ReactNode;
  children: (items: T[]) => ReactNode;
}): ReactNode {
  return (
    <>
      <Loaded<T[]> query={pages}>{(items) => (items.length || pages.hasNextPage ? children(items) : empty)}</Loaded>
      {pages.hasNextPage && (
        <div className="row center">
          <Button busy={pages.isFetchingNextPage} onClick={() => void pages.fetchNextPage()}>
            Show more
          </Button>
        </div>
      )}
    </>
  );
}
