import { useQuery, type UseQueryResult } from "@tanstack/react-query";

import { api, type Schemas } from "../api/client";
import { readAll } from "../api/queries";
import { useMe } from "../auth/me";

export function useManagedScopes(): UseQueryResult<Schemas["Scope"][]> {
  const { isAdmin, managed } = useMe();
  return useQuery({
    queryKey: ["scopes"],
    queryFn: () => readAll((cursor) => api.GET("/v1/scopes", { params: { query: { cursor } } })),
    select: (scopes) => scopes.filter((scope) => isAdmin || managed.includes(scope.name)),
  });
}
