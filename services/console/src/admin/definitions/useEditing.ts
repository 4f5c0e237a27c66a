/** Editing one definition: its draft, the check of that as it is typed, and saving it. */

import { useQuery, type UseMutationResult } from "@tanstack/react-query";
import { useEffect, useState } from "react";

import { api, isRefusal, rawBody, take } from "../../api/client";
import { cache, useChange } from "../../api/queries";
import { useDraft } from "../../auth/drafts";
import { type Defined, ifStill, type Kind, route } from "./routes";

const PAUSE = 500;

export interface Editing<Value> {
  value: Value;
  set: (value: Value) => void;
  isChanged: boolean;
  discard: () => void;
  /** Of the value as it is now. */
  check: { isPending: boolean; error?: Error };
  /** The version that the draft began from, if that is no longer the present one. */
  overtaken?: number;
  /** Makes the draft one of the present version. */
  rebase: () => void;
  save: UseMutationResult<void, Error, void>;
}

/** Null if there is none of that name yet. */
export async function readDefined<K extends Kind>(kind: K, name: string): Promise<Defined<K> | null> {
  try {
    return (await take(api.GET(route(kind, "/{name}"), { params: { path: { name } } }))) as Defined<K>;
  } catch (error) {
    if (isRefusal(error, 404)) return null;
    throw error;
  }
}

/** `version` is 0 for one that is new. `spell` gives the body of a PUT. */
export function useEditing<Value>(
  kind: Kind,
  name: string,
  saved: { version: number; value: Value },
  spell: (value: Value) => string,
): Editing<Value> {
  const [draft, setDraft] = useDraft<{ version: number; value: Value }>(`${kind}/${name}`);
  const { version, value } = draft ?? saved;
  const [body, path] = [spell(value), { name }];
  const isChanged = saved.version === 0 || body !== spell(saved.value);

  const [settled, setSettled] = useState(body);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(body), PAUSE);
    return () => clearTimeout(timer);
  }, [body]);
  const check = useQuery({
    queryKey: ["check", kind, name, settled],
    queryFn: () =>
      api
        .PUT(route(kind, "/{name}"), { params: { path, query: { dry_run: true } }, ...rawBody(settled) })
        .then(() => true),
    enabled: isChanged && settled === body,
    gcTime: 0,
  });
  const save = useChange(async () => {
    await api.PUT(route(kind, "/{name}"), { params: { path, header: ifStill(version) }, ...rawBody(body) });
    await cache.refetchQueries({ queryKey: ["definition", kind, name] });
    setDraft(undefined);
  });
  const isPending = isChanged && (settled !== body || check.isPending);
  return {
    value,
    set: (value) => {
      // A save drops the draft when it ends, and would drop what was typed meanwhile with it.
      if (save.isPending) return;
      save.reset();
      setDraft({ version, value });
    },
    isChanged,
    discard: () => setDraft(undefined),
    check: { isPending, error: isChanged && !isPending ? (check.error ?? undefined) : undefined },
    overtaken: version !== saved.version && !save.isPending ? version : undefined,
    rebase: () => setDraft({ version: saved.version, value }),
    save,
  };
}
