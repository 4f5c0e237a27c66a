import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useId } from "react";

import { api, isRefusal, take } from "../api/client";
import { Loaded } from "../ui/states";
import { type Box, curve, HEAD, place, type Placed } from "./layout";

type States = Record<string, "running" | "ran">;

interface Props {
  agent: string;
  version: number;
  /** By each node's path, such as `screen/news`. */
  states?: States;
  isOver?: boolean;
}

export default function GraphPicture({ agent, version, states = {}, isOver }: Props): ReactNode {
  const arrow = useId();
  const picture = useQuery({
    queryKey: ["picture", agent, version],
    queryFn: async () =>
      place(
        await take(api.GET("/v1/agents/{name}/picture", { params: { path: { name: agent }, query: { version } } })),
      ),
    staleTime: "static",
  });
  if (isRefusal(picture.error, 404)) return <p className="muted">Its picture is for those who may use this agent.</p>;
  return (
    <Loaded query={picture}>
      {(placed) => (
        <div className="graph-frame" tabIndex={0}>
          <svg
            className="graph"
            viewBox={`0 0 ${placed.width} ${placed.height}`}
            style={{ minWidth: 0.7 * placed.width, maxWidth: placed.width }}
            role="group"
            aria-label={`The graph of ${agent}`}
          >
            <marker id={arrow} viewBox="0 0 8 8" refX="7" refY="4" markerWidth="6" markerHeight="6" orient="auto">
              <path d="M0 0 8 4 0 8z" />
            </marker>
            <Level placed={placed} path="" states={states} isOver={!!isOver} arrow={arrow} />
          </svg>
        </div>
      )}
    </Loaded>
  );
}

function Level({
  placed,
  ...rest
}: {
  placed: Placed;
  path: string;
  states: States;
  isOver: boolean;
  arrow: string;
}): ReactNode {
  const { path, states, isOver, arrow } = rest;
  const stateOf = ({ id }: Box): string | undefined => {
    const state =
      states[path + id] ??
      (Object.keys(states).some((other) => other.startsWith(`${path}${id}/`)) ? "running" : undefined);
    return state === "running" && isOver ? "stopped" : state;
  };
  return (
    <>
      {placed.lines.map(({ points, link, x, y }, number) => (
        <g key={number} className="link" data-exceptional={link.exceptional} aria-hidden>
          <path d={curve(points)} markerEnd={`url(#${arrow})`} />
          {link.label && (
            <text x={x} y={y}>
              <title>{link.label}</title>
              {link.label.replace(/^(.{25}).{2,}$/su, "$1…")}
            </text>
          )}
        </g>
      ))}
      {placed.boxes.map((box) => {
        const [{ id, x, y, width, height, figure, inner }, state] = [box, stateOf(box)];
        return (
          <g
            key={id}
            className="node"
            data-shape={inner ? "graph" : (figure?.shape ?? "end")}
            data-state={state}
            transform={`translate(${x - width / 2} ${y - height / 2})`}
          >
            <rect width={width} height={height} rx={figure?.shape === "step" ? 6 : 12} />
            <foreignObject width={width} height={inner ? HEAD : height}>
              <div title={figure && `${figure.title}: ${figure.notes}`}>
                <strong>{figure?.title ?? id}</strong>
                {figure && <small>{figure.notes}</small>}
                {state && <span className="unseen">({state})</span>}
              </div>
            </foreignObject>
            {inner && (
              <g transform={`translate(${(width - inner.width) / 2} ${HEAD})`}>
                <Level {...rest} placed={inner} path={`${path}${id}/`} />
              </g>
            )}
          </g>
        );
      })}
    </>
  );
}
