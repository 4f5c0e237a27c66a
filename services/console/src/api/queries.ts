/** Reading and changing things through the API, with caching. */

import {
  type InfiniteData,
  QueryClient,
  useInfiniteQuery,
  type UseInfiniteQueryResult,
  useMutation,
  type UseMutationResult,
} from "@tanstack/react-query";

import { Refusal, take } from "./client";

export const cache = new QueryClient({
  defaultOptions: {
    queries: {
      retry: (failures, error) => failures < 2 && !(error instanceof Refusal && error.status < 500),
      // Every read of the audit log adds to it, so nothing is read again unasked.
      refetchOnWindowFocus: false,
      refetchOnReconnect: false,
      networkMode: "always",
    },
    // An action must fail while there is no network, and not be sent later by itself.
    mutations: { networkMode: "always" },
  },
});

interface Page<T> {
  items: T[];
  next?: string | null;
}

type ReadPage<T> = (cursor: string | undefined) => Promise<{ data?: Page<T>; response: Response }>;

export type Pages<T> = UseInfiniteQueryResult<T[]>;

function flatten<T>(data: InfiniteData<Page<T>>): T[] {
  return data.pages.flatMap((page) => page.items);
}

/** A list that grows a page at a time. */
export function usePages<T>(
  queryKey: unknown[],
  read: ReadPage<T>,
  options: { refetchInterval?: number; gcTime?: number; staleTime?: "static"; enabled?: boolean } = {},
): Pages<T> {
  return useInfiniteQuery({
    queryKey: ["pages", ...queryKey],
    queryFn: ({ pageParam }) => take(read(pageParam)),
    initialPageParam: undefined as string | undefined,
    getNextPageParam: (page) => page.next ?? undefined,
    select: flatten<T>,
    ...options,
  });
}

export async function readAll<T>(read: ReadPage<T>): Promise<T[]> {
  const items: T[] = [];
  let cursor: string | undefined;
  do {
    const page = await take(read(cursor));
    items.push(...page.items);
    cursor = page.next ?? undefined;
  } while (cursor);
  return items;
}

/** A change. Once it is made, all that is on the page is read again. */
export function useChange<Result, Input = void>(
  mutationFn: (input: Input) => Promise<Result>,
): UseMutationResult<Result, Error, Input> {
  return useMutation({ mutationFn, onSuccess: () => void cache.invalidateQueries() });
}
