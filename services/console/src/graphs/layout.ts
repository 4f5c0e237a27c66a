/** Places a graph's picture on the page. A sub-graph is laid out first, and is then one large node. */

import { Graph, layout } from "@dagrejs/dagre";

import type { Schemas } from "../api/client";

export interface Point {
  x: number;
  y: number;
}

interface Size {
  width: number;
  height: number;
}

/** At its centre. The start and the end have no figure. */
export interface Box extends Point, Size {
  id: string;
  figure?: Schemas["Figure"];
  inner?: Placed;
}

export interface Line extends Partial<Point> {
  from: string;
  to: string;
  points: Point[];
  link: Schemas["Link"];
}

export interface Placed extends Size {
  boxes: Box[];
  lines: Line[];
}

/** No node's name has a space. */
export const [START, END] = [" Start", " End"];
/** Above a sub-graph, for its title. */
export const HEAD = 40;

export function place({ nodes, links }: Schemas["Picture"]): Placed {
  const graph = new Graph({ multigraph: true });
  graph.setGraph({ nodesep: 14, edgesep: 12, ranksep: 30, marginx: 8, marginy: 8 });
  const boxes: Box[] = [START, END].map((id) => ({ id, x: 0, y: 0, width: 56, height: 24 }));
  for (const figure of nodes) {
    const inner = figure.inner ? place(figure.inner) : undefined;
    const width = Math.min(Math.max(figure.title.length * 7.4, 150), 210);
    const size = inner ? { width: Math.max(inner.width, width), height: inner.height + HEAD } : { width, height: 52 };
    boxes.push({ id: figure.name, x: 0, y: 0, ...size, figure, inner });
  }
  const lines = links.flatMap((link) =>
    (link.to.length > 0 ? link.to : [END]).map((to): Line & Size => {
      const width = Math.min(link.label?.length ?? 0, 26) * 5.6;
      return { from: link.from ?? START, to, points: [], link, width, height: width && 14 };
    }),
  );
  // It writes the places into these same objects.
  boxes.forEach((box) => graph.setNode(box.id, box));
  lines.forEach((line, number) =>
    graph.setEdge(line.from, line.to, Object.assign(line, { labelpos: "c" }), String(number)),
  );
  layout(graph);
  const { width, height } = graph.graph() as Size;
  return { width, height, boxes, lines };
}

/** A curve that bends near each point between the first and the last. */
export function curve(points: Point[]): string {
  const spell = ({ x, y }: Point): string => `${x},${y}`;
  return points
    .map((point, place) => {
      const next = points[place + 1];
      if (place === 0 || !next) return `${place === 0 ? "M" : "L"}${spell(point)}`;
      return `Q${spell(point)} ${spell({ x: (point.x + next.x) / 2, y: (point.y + next.y) / 2 })}`;
    })
    .join(" ");
}
