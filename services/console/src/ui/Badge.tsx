import { ShieldAlert } from "lucide-react";
import type { ReactNode } from "react";

export type Tone = "good" | "warn" | "bad" | "info" | "plain";

const WORDS: Record<Exclude<Tone, "plain">, string[]> = {
  good: ["allow", "approve", "approved", "ok", "completed", "current", "accepted", "active"],
  warn: ["ask", "pending", "waiting", "unknown", "proposed", "paused", "held", "new", "changed", "write"],
  bad: ["deny", "denied", "error", "failed", "damaged", "altered", "unusable"],
  info: ["running", "queued"],
};

export function toneOf(word: string | null | undefined): Tone {
  return (Object.keys(WORDS) as (keyof typeof WORDS)[]).find((tone) => WORDS[tone].includes(word ?? "")) ?? "plain";
}

/** A verdict, an outcome or a status, in the API's own word and in one colour everywhere. */
export function Badge({ word, tone = toneOf(word) }: { word: string | null | undefined; tone?: Tone }): ReactNode {
  return word && <span className={`badge ${tone}`}>{word}</span>;
}

export function Badges({ words }: { words: readonly string[] }): ReactNode {
  return (
    <span className="row tight">
      {words.map((word, place) => (
        <Badge key={place} word={word} />
      ))}
    </span>
  );
}

export function Untrusted(): ReactNode {
  return (
    <span className="badge warn" title="An outsider could have written part of what this was made from.">
      <ShieldAlert aria-hidden /> untrusted
    </span>
  );
}
