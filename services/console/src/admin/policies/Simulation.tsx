import { useMutation } from "@tanstack/react-query";
import { Play } from "lucide-react";
import type { ReactNode } from "react";

import { api, type Schemas, take } from "../../api/client";
import { parseObject } from "../../api/exact";
import { whoDecides } from "../../approvals/ApprovalCard";
import { Badge } from "../../ui/Badge";
import { Button } from "../../ui/Button";
import { Check, type Entered, Field, submitted, TextField } from "../../ui/Field";
import { grounds } from "../../ui/grounds";
import { Section } from "../../ui/Page";
import { asParty } from "../../ui/Party";
import { Failure } from "../../ui/states";
import { Facts } from "../../ui/Table";
import { useNames } from "../definitions/routes";

interface Props {
  policy: Schemas["PolicySpec"];
  onKeep: (example: Schemas["Example"]) => void;
}

function trialOf(form: Entered): Schemas["Trial"] {
  const scopes = form.words("member_of");
  return {
    principal: asParty(form.text("principal")),
    tool: form.text("tool"),
    args: parseObject("Arguments", form.text("args")),
    agent: form.optional("agent"),
    member_of: scopes.length > 0 ? scopes : undefined,
    sources: form.words("sources"),
    untrusted: form.data.has("untrusted"),
  };
}

export function Simulation({ policy, onKeep }: Props): ReactNode {
  const [tools, agents] = [useNames("tools"), useNames("agents")];
  const trial = useMutation({
    mutationFn: async (form: Entered) => {
      const request = trialOf(form);
      const judge = (draft?: Schemas["Draft"]): Promise<Schemas["Simulated"]> =>
        take(api.POST("/v1/simulate", { body: { request, draft } }));
      return { request, policy, today: await judge(), drafted: await judge({ policies: [policy] }) };
    },
  });
  const result = trial.data;
  return (
    <Section title="Simulate a call" about="It is judged by today’s policies and by your draft. Nothing is called.">
      <form className="stack" onSubmit={submitted(trial.mutate)}>
        <div className="fields">
          <Field label="Who" name="principal" placeholder="alice" required autoCapitalize="none" />
          <Field label="Tool" name="tool" suggest={tools} required autoCapitalize="none" />
          <Field label="Agent" name="agent" suggest={agents} placeholder="Any with that tool" autoCapitalize="none" />
          <Field label="As a member of" name="member_of" placeholder="Their real scopes" autoCapitalize="none" />
        </div>
        <TextField
          label="Arguments"
          name="args"
          className="mono"
          rows={2}
          placeholder='{"amount": 5000}'
          spellCheck={false}
        />
        <Field label="Scopes that the model has read" name="sources" placeholder="None" autoCapitalize="none" />
        <div className="row spread">
          <Check label="It has read untrusted content" name="untrusted" />
          <Button type="submit" icon={Play} busy={trial.isPending}>
            Simulate call
          </Button>
        </div>
      </form>
      <Failure error={trial.error} />
      <div className="stack" aria-live="polite">
        {result && (
          <>
            <RulingCard title="Today" ruling={result.today} />
            <RulingCard
              title={result.policy === policy ? "With your draft" : "With your draft, as it was"}
              ruling={result.drafted}
            />
          </>
        )}
      </div>
      {result?.request.member_of && (
        <div>
          <Button onClick={() => onKeep({ request: result.request, expect: result.drafted.decision })}>
            Keep as an example
          </Button>
        </div>
      )}
    </Section>
  );
}

function RulingCard({ title, ruling }: { title: string; ruling: Schemas["Ruling"] }): ReactNode {
  return (
    <article className="card stack" aria-label={title}>
      <div className="heading">
        <h3>{title}</h3>
        <Badge word={ruling.decision} />
      </div>
      <Facts
        facts={[
          ...grounds(ruling.reason, ruling.rules),
          ["Who decides", ruling.needs.map((need) => whoDecides(need.approver, need.quorum)).join(" and ")],
        ]}
      />
    </article>
  );
}
