/** Answers that come as a stream or as a file. */

import { parseExactly } from "./exact";

export async function* textOf(body: ReadableStream<Uint8Array> | null): AsyncGenerator<string> {
  const [reader, decoder] = [body?.getReader(), new TextDecoder()];
  for (let part = await reader?.read(); part && !part.done; part = await reader?.read()) {
    yield decoder.decode(part.value, { stream: true });
  }
}

/** JSON Lines, as many at a time as have arrived. */
export async function* linesOf<Line>(body: ReadableStream<Uint8Array> | null): AsyncGenerator<Line[]> {
  let rest = "";
  for await (const text of textOf(body)) {
    const lines = (rest + text).split("\n");
    rest = lines.pop() ?? "";
    yield lines.filter(Boolean).map((line) => parseExactly(line) as Line);
  }
}

/** Its type is dropped: a blob has the console's origin, and an agent may have written it. */
export function saveFile(name: string, content: Blob): void {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(content.slice(0, content.size, "application/octet-stream"));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}
