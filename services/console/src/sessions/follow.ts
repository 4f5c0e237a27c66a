/** Follows a session's event stream, and takes it up again after its last entry whenever it breaks. */

import { createParser } from "eventsource-parser";
import { useEffect, useState } from "react";

import { api, isRefusal } from "../api/client";
import { parseExactly } from "../api/exact";
import { textOf } from "../api/streams";
import { type Entry, Transcript, type View } from "./transcript";

export type Connection = "opening" | "live" | "broken" | "lost";

/** A quiet stream has a comment every five seconds. */
const SILENCE = 15_000;
const LONGEST_PAUSE = 8000;
/** A long history comes in many pieces, and is rendered this often. */
const RENDER_EVERY = 40;

function apply(transcript: Transcript, event: string | undefined, data: unknown): void {
  const { run, model_call, text } = data as { run: string; model_call: number; text: string };
  if (event === "entry") transcript.add(data as Entry);
  else if (event === "delta") transcript.write(model_call, text);
  else if (event === "discard") transcript.dropWriting();
  else if (event === "ended") transcript.end(run);
}

async function listen(id: string, transcript: Transcript, stop: AbortSignal, heard: () => void): Promise<void> {
  const [silence, parser] = [
    new AbortController(),
    createParser({ onEvent: ({ event, data }) => apply(transcript, event, parseExactly(data)) }),
  ];
  const watch = (): number => window.setTimeout(() => silence.abort(), SILENCE);
  let timer = watch();
  try {
    const { response } = await api.GET("/v1/sessions/{id}/events", {
      // From one entry back: the break may have come between a run's last entry and its `ended`.
      params: { path: { id }, query: { after: Math.max(transcript.seq - 1, 0) } },
      parseAs: "stream",
      signal: AbortSignal.any([stop, silence.signal]),
    });
    for await (const text of textOf(response.body)) {
      clearTimeout(timer);
      timer = watch();
      parser.feed(text);
      heard();
    }
  } finally {
    clearTimeout(timer);
  }
}

async function follow(
  id: string,
  stop: AbortSignal,
  show: (view: View, connection: Connection) => void,
): Promise<void> {
  const transcript = new Transcript();
  let [pause, timer, connection]: [number, number | undefined, Connection] = [0, undefined, "opening"];
  const render = (): void => {
    timer = undefined;
    if (!stop.aborted) show((connection === "lost" ? new Transcript() : transcript).view(), connection);
  };
  const report = (state: Connection): void => {
    connection = state;
    timer ??= window.setTimeout(render, RENDER_EVERY);
  };
  while (!stop.aborted) {
    const heard = (): void => {
      pause = 0;
      report("live");
    };
    const error = await listen(id, transcript, stop, heard).catch((error: unknown) => error);
    if (isRefusal(error, 404)) return report("lost");
    transcript.dropWriting();
    report("broken");
    pause = Math.min(2 * pause || 250, LONGEST_PAUSE);
    await new Promise((resolve) => setTimeout(resolve, pause));
  }
}

interface Followed {
  view: View;
  connection: Connection;
}

export function useTranscript(id: string): Followed {
  const [state, setState] = useState<Followed>(() => ({ view: new Transcript().view(), connection: "opening" }));
  useEffect(() => {
    const stop = new AbortController();
    void follow(id, stop.signal, (view, connection) => setState({ view, connection }));
    return () => stop.abort();
  }, [id]);
  return state;
}
