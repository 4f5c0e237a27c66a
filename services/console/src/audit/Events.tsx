import { useVirtualizer } from "@tanstack/react-virtual";
import { memo, type ReactNode, useEffect, useRef } from "react";

import type { Schemas } from "../api/client";
import type { Pages } from "../api/queries";
import { Badge } from "../ui/Badge";
import { number, shortId, Time } from "../ui/format";
import { Party } from "../ui/Party";

type Event = Schemas["AuditEvent"];

const HEADINGS = ["Record", "Time", "Actor", "Action", "About", "Result"];
/** The next page is asked for this many rows before the end. */
const AHEAD = 150;

interface Props {
  events: Pages<Event>;
  total?: number;
  onOpen: (event: Event) => void;
}

/** Only the rows near the view are in the page, and records are read as the view nears them. */
export function Events({ events, total, onOpen }: Props): ReactNode {
  const [{ data: rows = [], hasNextPage, isFetching, isError, fetchNextPage }, scroller] = [
    events,
    useRef<HTMLDivElement>(null),
  ];
  const list = useVirtualizer({
    count: rows.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 38,
    overscan: 10,
    useFlushSync: false,
  });
  const shown = list.getVirtualItems();
  const needsMore = hasNextPage && !isFetching && !isError && (shown.at(-1)?.index ?? 0) > rows.length - AHEAD;
  useEffect(() => {
    if (needsMore) void fetchNextPage();
  }, [needsMore, fetchNextPage]);
  return (
    <div
      ref={scroller}
      className="events"
      role="table"
      aria-label="Records"
      aria-rowcount={total === undefined ? -1 : Math.max(total, rows.length) + 1}
      tabIndex={0}
    >
      <div role="row" aria-rowindex={1}>
        {HEADINGS.map((heading) => (
          <span key={heading} role="columnheader">
            {heading}
          </span>
        ))}
      </div>
      <div role="rowgroup" style={{ height: list.getTotalSize() }}>
        {shown.map(
          ({ index, start }) =>
            rows[index] && (
              <div
                key={index}
                ref={list.measureElement}
                data-index={index}
                role="row"
                aria-rowindex={index + 2}
                style={{ transform: `translateY(${start}px)` }}
              >
                <Cells event={rows[index]} onOpen={onOpen} />
              </div>
            ),
        )}
      </div>
    </div>
  );
}

const Cells = memo(function Cells({ event, onOpen }: { event: Event; onOpen: Props["onOpen"] }): ReactNode {
  const about = event.tool ?? event.model ?? (event.target || event.agent) ?? event.cause ?? "";
  return (
    <>
      <span role="cell">
        <button
          type="button"
          className="as-link"
          aria-label={`Record ${number(event.index)}`}
          onClick={() => onOpen(event)}
        >
          {number(event.index)}
        </button>
      </span>
      <span role="cell" className="muted">
        <Time at={event.time} seconds />
      </span>
      <span role="cell">
        <Party name={event.actor} />
      </span>
      <span role="cell">
        <code>{event.action}</code>
      </span>
      <span role="cell">{shortId(about)}</span>
      <span role="cell">
        <Badge word={event.decision ?? event.outcome} />
      </span>
    </>
  );
});
