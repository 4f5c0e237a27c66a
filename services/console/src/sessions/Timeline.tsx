import { elementScroll, useVirtualizer } from "@tanstack/react-virtual";
import { ArrowDown, LoaderCircle } from "lucide-react";
import { type ReactNode, useCallback, useLayoutEffect, useRef, useState } from "react";

import type { Schemas } from "../api/client";
import { Button } from "../ui/Button";
import { Empty, Loading } from "../ui/states";
import { ItemView } from "./ItemView";
import type { View } from "./transcript";

interface Props {
  session: Schemas["Session"];
  view: View;
  isLoading: boolean;
  showGraph: (run: string) => void;
}

/** This close to the end, in pixels, the view follows what is added. */
const NEAR = 40;

/** Only the items near the view are in the page, however long the session is. */
export function Timeline({ session, view, isLoading, showGraph }: Props): ReactNode {
  const items = view.writing ? [...view.items, view.writing] : view.items;
  const scroller = useRef<HTMLDivElement>(null);
  const lastTop = useRef(0);
  const [isFollowing, setFollowing] = useState(true);
  // After each move that is not the reader's, so that it is not taken for one.
  const keepPlace = useCallback(() => {
    const element = scroller.current;
    if (isFollowing) element?.scrollTo({ top: element.scrollHeight });
    lastTop.current = element?.scrollTop ?? 0;
  }, [isFollowing]);
  const list = useVirtualizer({
    count: items.length,
    getScrollElement: () => scroller.current,
    estimateSize: () => 84,
    overscan: 8,
    useFlushSync: false,
    scrollToFn: (...move) => {
      elementScroll(...move);
      keepPlace();
    },
  });
  const [height, isWorking] = [list.getTotalSize(), !!view.active && !view.writing];
  useLayoutEffect(keepPlace, [keepPlace, height, isWorking, list.scrollRect?.height]);
  const onScroll = ({
    currentTarget: { scrollTop, scrollHeight, clientHeight },
  }: {
    currentTarget: HTMLElement;
  }): void => {
    // Growth alone moves the end away too, so it takes a move up to stop following.
    if (scrollHeight - scrollTop - clientHeight < NEAR) setFollowing(true);
    else if (scrollTop < lastTop.current) setFollowing(false);
    lastTop.current = scrollTop;
  };
  const isWaiting = view.items.some(
    (item) =>
      item.type === "call" &&
      item.run === view.active?.id &&
      !item.result &&
      (item.isAsking || item.verdicts.at(-1)?.decision === "ask"),
  );
  return (
    <div className="timeline-frame">
      <div ref={scroller} className="timeline" role="region" aria-label="Conversation" tabIndex={0} onScroll={onScroll}>
        {items.length === 0 &&
          (isLoading ? (
            <Loading />
          ) : (
            <Empty title={`Give ${session.agent} a task`}>
              Each of its actions appears here, with the verdict that it got.
            </Empty>
          ))}
        <div className="items" style={{ height }}>
          {list.getVirtualItems().map(({ index, start }) => {
            const item = items[index];
            return (
              item && (
                <div
                  key={index}
                  ref={list.measureElement}
                  data-index={index}
                  style={{ transform: `translateY(${start}px)` }}
                >
                  <ItemView item={item} session={session} run={view.runs.get(item.run)} showGraph={showGraph} />
                </div>
              )
            );
          })}
        </div>
        <p className="working" role="status">
          {isWorking && (
            <>
              <LoaderCircle className="spin" aria-hidden />{" "}
              {isWaiting ? "Waiting for a person" : `${session.agent} is working`}
            </>
          )}
          {!view.active && items.length > 0 && <span className="unseen">{session.agent} has finished.</span>}
        </p>
      </div>
      {!isFollowing && (
        <Button icon={ArrowDown} data-latest onClick={() => setFollowing(true)}>
          Latest
        </Button>
      )}
    </div>
  );
}
