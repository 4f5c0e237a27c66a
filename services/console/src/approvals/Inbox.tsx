import type { ReactNode } from "react";
import { Link } from "wouter";

import type { Schemas } from "../api/client";
import { Page, Section, Switcher } from "../ui/Page";
import { Empty, Listed } from "../ui/states";
import { useSearch } from "../ui/useSearch";
import { Answer } from "./Answer";
import { ApprovalCard } from "./ApprovalCard";
import { useApprovals, usePendingQuestions } from "./queries";

const VIEWS = { pending: "Waiting", approved: "Approved", denied: "Denied", expired: "Expired" };

export function Inbox(): ReactNode {
  const [search, setSearch] = useSearch(["status"]);
  const status = (search.status ?? "pending") as keyof typeof VIEWS & Schemas["ApprovalStatus"];
  const [approvals, questions] = [useApprovals(status), usePendingQuestions()];
  const empty =
    status === "pending" ? (
      <Empty title="Nothing waits for you">When an agent needs your approval for an action, it appears here.</Empty>
    ) : (
      <Empty title={`No call of yours to decide was ${status}`} />
    );
  return (
    <Page title="Approvals" about="An approval is for exactly the action that it shows." shape="column">
      <Switcher label="Status" value={status} options={VIEWS} onChange={(status) => setSearch({ status })} />
      <h2 className="unseen">{VIEWS[status]}</h2>
      <Listed pages={approvals} empty={empty}>
        {(items) => items.map((approval) => <ApprovalCard key={approval.id} approval={approval} />)}
      </Listed>
      {status === "pending" && (!!questions.data?.length || questions.isError) && (
        <Section title="Questions">
          <Listed pages={questions} empty={null}>
            {(items) =>
              items.map((question) => (
                <article key={question.id} className="card stack">
                  <Answer question={question} />
                  <Link href={`/sessions/${question.session}`}>Open its session</Link>
                </article>
              ))
            }
          </Listed>
        </Section>
      )}
    </Page>
  );
}
