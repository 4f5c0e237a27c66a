import type { ReactNode } from "react";

import { number } from "./format";

export interface Bar {
  key: string;
  value: number;
}

const share = (value: number, most: number): string => `${Math.min(100, (100 * value) / (most || 1))}%`;

/** Amounts over time. A screen reader gets them as a list. */
export function BarChart({ label, bars }: { label: string; bars: Bar[] }): ReactNode {
  const most = Math.max(...bars.map((bar) => bar.value), 0);
  return (
    <figure className="bars">
      <div className="scale" aria-hidden>
        <span>{number(most)}</span>
        <span>0</span>
      </div>
      <ol aria-label={label}>
        {bars.map(({ key, value }) => (
          <li key={key} title={`${key}: ${number(value)}`}>
            <span className="bar" style={{ height: share(value, most) }} />
            <span className="unseen">{`${key}: ${number(value)}`}</span>
          </li>
        ))}
      </ol>
      <figcaption aria-hidden>
        <span>{bars[0]?.key}</span>
        <span>{bars.at(-1)?.key}</span>
      </figcaption>
    </figure>
  );
}

/** A part of a whole. With `isLimit`, it warns as it fills. */
export function Meter({
  label,
  value,
  most,
  isLimit,
}: {
  label: string;
  value: number;
  most: number;
  isLimit?: boolean;
}): ReactNode {
  const tone = !isLimit || value < 0.8 * most ? "" : value < most ? "warn" : "bad";
  return (
    <div
      className={`meter ${tone}`}
      role="meter"
      aria-label={label}
      aria-valuemin={0}
      aria-valuemax={most}
      aria-valuenow={Math.min(value, most)}
    >
      <span style={{ width: share(value, most) }} />
    </div>
  );
}
