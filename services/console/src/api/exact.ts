/** JSON that keeps its large integers. JavaScript rounds those past 2^53, and an approver must see the real number. */

declare global {
  interface JSON {
    rawJSON?: (source: string) => unknown;
  }
}

export function mayBeRounded(text: string): boolean {
  return /\d{16}/.test(text);
}

/** Such an integer becomes a value that `JSON.stringify` writes back as it was. */
export function parseExactly(text: string): unknown {
  if (!mayBeRounded(text)) return JSON.parse(text);
  return JSON.parse(text, (_, value: unknown, context?: { source?: string }) => {
    if (!Number.isInteger(value) || Number.isSafeInteger(value)) return value;
    return JSON.rawJSON?.(context?.source ?? "") ?? `about ${String(value)}; this browser cannot show it exactly`;
  });
}

/** For what someone has typed into the field with that label. */
export function parseObject(label: string, text: string): Record<string, unknown> {
  let value;
  try {
    value = parseExactly(text.trim() || "{}");
  } catch (cause) {
    throw new Error(`${label}: this is not JSON. ${(cause as Error).message}`, { cause });
  }
  if (typeof value !== "object" || !value || Array.isArray(value)) throw new Error(`${label}: expected a JSON object.`);
  return value as Record<string, unknown>;
}
