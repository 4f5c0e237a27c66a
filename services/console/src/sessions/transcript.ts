/** Folds a session's entries into what the page shows. It has no I/O. */

import type { Schemas } from "../api/client";

export type Entry = Schemas["Entry"];
type Shown = Extract<Entry, { content: unknown }>;
type Having<Key extends string> = Extract<Schemas["EntryContent"], Record<Key, unknown>>;

/** An entry's `kind` says which content it has, which the document's schema cannot. */
interface Contents {
  input: Having<"author">;
  steer: Having<"author">;
  run_started: Having<"engine">;
  model_reply: Having<"stop">;
  model_failure: Having<"fault">;
  tool_call: Schemas["CallVerdict"];
  approval: Having<"approver">;
  tool_pending: Having<"call"> & { task?: string | null };
  tool_question: Having<"call">;
  tool_answer: Having<"call"> & { text: string; answered_by: string };
  connection: Having<"to">;
  tool_result: Having<"outcome" | "text">;
  hook_result: Having<"changed">;
  run_ended: Schemas["RunEnd"];
}

type Typed = {
  [Kind in Entry["kind"]]: { kind: Kind; content: Kind extends keyof Contents ? Contents[Kind] : Schemas["Note"] };
}[Entry["kind"]];

export interface Label {
  sources: string[];
  untrusted: boolean;
}

interface Placed {
  seq: number;
  run: string;
  time: string;
}

export interface Message extends Placed, Label {
  type: "message";
  /** None for the agent. */
  author?: string;
  /** How it came, if it was not just typed. */
  aside?: string;
  text: string;
  /** What the agent was given after the text, about attachments. */
  attached?: string;
  files: Schemas["File"][];
  erased?: boolean;
}

export interface Call extends Placed, Label {
  type: "call";
  verdicts: Contents["tool_call"][];
  votes: Contents["approval"][];
  connections: Contents["connection"][];
  pending?: Contents["tool_pending"];
  isAsking?: boolean;
  result?: Contents["tool_result"];
}

export interface Note extends Placed {
  type: "note";
  title: string;
  text?: string;
  isFault?: boolean;
  files?: Schemas["File"][];
  label?: Label;
}

export type Item = Message | Call | Note | (Placed & { type: "withheld" }) | (Placed & { type: "graph" });

export interface Run {
  id: string;
  question?: Message;
  /** For a graph: its agent's version, and each node's state by its path. */
  graph?: { version: number; nodes: Record<string, "running" | "ran"> };
  ended?: boolean;
}

export interface View {
  items: Item[];
  runs: ReadonlyMap<string, Run>;
  /** The first run that has not ended. */
  active?: Run;
  todos: Schemas["Todo"][];
  files: Schemas["File"][];
  /** What the model has written of its present reply. */
  writing?: Message;
}

/** In an input, this ends what its author typed. */
const ATTACHED = /(?=\n\n\[Attached: )/;

const NOTES: Partial<Record<Entry["kind"], string>> = {
  decision: "Logged a decision",
  plan: "The plan was approved",
  notification: "Sent a notification",
  guidance: "Read the workspace’s guidance",
  summary: "Summarized the earlier history",
  reported: "Reported an action of its own",
};

/** Items are replaced and never changed, so that only those that differ are rendered again. */
export class Transcript {
  /** The latest entry that it has. */
  seq = 0;
  #items: Item[] = [];
  #runs = new Map<string, Run>();
  #calls = new Map<string, number>();
  #todos: Schemas["Todo"][] = [];
  #files: Schemas["File"][] = [];
  #writing?: Message;

  view(): View {
    const [runs, writing] = [new Map(this.#runs), this.#writing?.text ? this.#writing : undefined];
    const active = [...runs.values()].find((run) => !run.ended);
    return { items: [...this.#items], runs, active, todos: this.#todos, files: this.#files, writing };
  }

  add(entry: Entry): void {
    if (entry.seq <= this.seq) return;
    this.seq = entry.seq;
    this.#change(entry.run, {});
    if ("content" in entry) this.#read(entry);
    else this.#items.push({ type: "withheld", seq: entry.seq, run: entry.run, time: entry.time });
  }

  write(modelCall: number, text: string): void {
    if (this.#writing?.seq === modelCall) this.#writing = { ...this.#writing, text: this.#writing.text + text };
  }

  /** Deltas are not sent again, so after a break the reply waits to come whole. */
  dropWriting(): void {
    this.#writing = undefined;
  }

  end(run: string): void {
    this.#change(run, { ended: true });
    if (this.#writing?.run === run) this.dropWriting();
  }

  #change(id: string, change: Partial<Run>): void {
    this.#runs.set(id, { id, ...this.#runs.get(id), ...change });
  }

  #read(entry: Shown): void {
    const { seq, run, time, sources, untrusted, erased } = entry;
    const [place, label, typed] = [{ seq, run, time }, { sources, untrusted }, entry as Typed];
    const message = (text: string): Message => ({ type: "message", ...place, ...label, text, files: [], erased });
    const note = (note: Omit<Note, "type" | keyof Placed>): unknown =>
      this.#items.push({ type: "note", ...place, label, ...note });
    const { kind, content } = typed;
    if ("files" in content) this.#files = [...this.#files, ...(content.files ?? []).filter(isForPeople)];
    switch (kind) {
      case "input":
      case "steer": {
        const { text, author, via, cause, files = [] } = content;
        const aside = kind === "steer" ? "steering" : cause ? `by ${cause}` : via ? `through ${via}` : undefined;
        const [typed = "", ...attached] = text.split(ATTACHED);
        const said = { ...message(typed), attached: attached.join("").trim(), author, aside, files };
        if (kind === "input") this.#change(run, { question: said });
        return void this.#items.push(said);
      }
      case "run_started":
        if (content.engine !== "graph") return;
        this.#change(run, { graph: { version: content.agent_version, nodes: {} } });
        return void this.#items.push({ type: "graph", ...place });
      case "model_call":
        this.#writing = message("");
        return;
      case "model_reply":
      case "output":
        this.dropWriting();
        return void ((content.text || erased) && this.#items.push(message(content.text)));
      case "model_failure":
        this.dropWriting();
        return void note({ title: "A call of the model failed", text: content.message });
      case "tool_call":
        if (!this.#calls.has(content.call)) {
          this.#calls.set(content.call, this.#items.length);
          this.#items.push({ type: "call", ...place, ...label, verdicts: [], votes: [], connections: [] });
        }
        return this.#amend(content.call, (call) => ({
          verdicts: [...call.verdicts, content],
          isAsking: !!content.expires_at && content.decision !== "ask",
        }));
      case "approval":
        return this.#amend(content.call, (call) => ({ votes: [...call.votes, content] }));
      case "connection":
        return this.#amend(content.call, (call) => ({ connections: [...call.connections, content] }));
      case "tool_pending":
        return this.#amend(content.call ?? "", () => ({ pending: content }));
      case "tool_question":
      case "tool_answer":
        return this.#amend(content.call ?? "", () => ({ isAsking: kind === "tool_question" }));
      case "tool_result":
        return this.#amend(content.call, () => ({ result: content, isAsking: false, ...label }));
      case "hook_result":
        if (content.outcome === "allow" && !content.changed) return;
        return void note({
          title: `The hook ${content.hook}: ${content.changed ? "changed" : content.outcome}`,
          text: content.reason ?? undefined,
        });
      case "todos":
        this.#todos = content.items ?? [];
        return;
      case "step":
      case "call":
        return this.#mark(run, content.nodes ?? [], kind === "step" ? "ran" : "running");
      case "run_ended": {
        const { status, error, artifacts } = content;
        if (artifacts?.length) note({ title: "Shared files", files: artifacts });
        if (status !== "completed")
          note({
            title: `The run ${status === "failed" ? "failed" : "was cancelled"}`,
            text: error?.message,
            isFault: !!error,
          });
        return;
      }
      default:
        if (NOTES[kind]) note({ title: NOTES[kind], text: content.text });
    }
  }

  #amend(id: string, change: (call: Call) => Partial<Call>): void {
    const place = this.#calls.get(id) ?? -1;
    const call = this.#items[place];
    if (call?.type === "call") this.#items[place] = { ...call, ...change(call) };
  }

  #mark(run: string, nodes: string[], state: "running" | "ran"): void {
    const graph = this.#runs.get(run)?.graph;
    // A fan-out's items share one figure.
    const marks = Object.fromEntries(nodes.map((node) => [node.replaceAll(/\[\d+\]/g, ""), state]));
    if (graph) this.#change(run, { graph: { ...graph, nodes: { ...graph.nodes, ...marks } } });
  }
}

function isForPeople(file: Schemas["File"]): boolean {
  return file.role === "attachment" || file.role === "artifact";
}
