import { api, type Schemas } from "../api/client";
import { type Pages, usePages } from "../api/queries";

const EVERY = 4000;

export function useApprovals(status: Schemas["ApprovalStatus"]): Pages<Schemas["Approval"]> {
  return usePages(
    ["approvals", status],
    (cursor) => api.GET("/v1/approvals", { params: { query: { status, cursor } } }),
    {
      refetchInterval: status === "pending" ? EVERY : undefined,
    },
  );
}

export function usePendingApprovals(): Pages<Schemas["Approval"]> {
  return useApprovals("pending");
}

export function usePendingQuestions(session?: string): Pages<Schemas["Question"]> {
  return usePages(
    ["questions", session],
    (cursor) => api.GET("/v1/questions", { params: { query: { status: "pending", session, cursor } } }),
    {
      refetchInterval: EVERY,
    },
  );
}
