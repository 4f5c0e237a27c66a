/** Times, numbers and ids, as people read them. */

import type { ReactNode } from "react";

const MINUTE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });
const SECOND = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });
const NUMBER = new Intl.NumberFormat(undefined, { maximumFractionDigits: 4 });

/** In the reader's time zone. */
export function Time({ at, seconds }: { at: string | null | undefined; seconds?: boolean }): ReactNode {
  return (
    at && (
      <time dateTime={at} title={at}>
        {(seconds ? SECOND : MINUTE).format(new Date(at))}
      </time>
    )
  );
}

export function number(value: number): string {
  return NUMBER.format(value);
}

export function counted(count: number, one: string, many = `${one}s`): string {
  return `${number(count)} ${count === 1 ? one : many}`;
}

export function bytes(size: number): string {
  const power = Math.min(Math.floor(Math.log10(size || 1) / 3), 3);
  return `${number(Number((size / 1000 ** power).toFixed(1)))} ${["bytes", "KB", "MB", "GB"][power]}`;
}

/** Ids begin with their time, so it is their end that tells them apart. */
export function shortId(id: string): string {
  return id.replace(/\b([a-z]{3}_)[0-9a-z]{14,}([0-9a-z]{6})\b/g, "$1…$2");
}

/** In UTC, as the API counts days. */
export function daysAgo(days: number): string {
  return new Date(Date.now() - days * 86_400_000).toISOString().slice(0, 10);
}

/** As a `datetime-local` field takes it. */
export function forTimeField(time: string | null | undefined): string | undefined {
  const date = new Date(time ?? NaN);
  return isNaN(date.getTime())
    ? undefined
    : new Date(date.getTime() - date.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}
