/** Unsent text. It is its author's alone, and survives a reload or a new sign-in in the same tab. */

import { useState } from "react";

import { useMe } from "./me";
import { keep, recall } from "./storage";

export function draftKey(author: string, name: string): string {
  return `draft/${author}/${name}`;
}

/** Undefined until there is a draft, and once it is dropped. A component must keep one `name` for life. */
export function useDraft<T = string>(name: string): [T | undefined, (value: T | undefined) => void] {
  const key = draftKey(useMe().id, name);
  const [value, setValue] = useState(() => recall<T>(key));
  const set = (next: T | undefined): void => {
    keep(key, next);
    setValue(next);
  };
  return [value, set];
}
