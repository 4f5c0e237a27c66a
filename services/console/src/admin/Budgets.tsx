import { useQuery, type UseQueryResult } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, type Schemas } from "../api/client";
import { readAll, usePages } from "../api/queries";
import { BarChart, Meter } from "../ui/BarChart";
import { Select } from "../ui/Field";
import { daysAgo, number } from "../ui/format";
import { Section, Switcher } from "../ui/Page";
import { Listed, Loaded } from "../ui/states";
import { useSearch } from "../ui/useSearch";
import { YamlDefinitions } from "./definitions/pages";

const MEASURES = { tokens: "Tokens", money: "Money", steps: "Steps" };
const [DAYS, TOP] = [30, 8];

type Measure = keyof typeof MEASURES;
type Budget = Schemas["BudgetSpec"];

function limitsOf(budget: Budget): [Measure, number][] {
  return (Object.keys(MEASURES) as Measure[]).flatMap((measure) =>
    typeof budget[measure] === "number" ? [[measure, budget[measure]] as [Measure, number]] : [],
  );
}

export function Budgets(): ReactNode {
  return (
    <YamlDefinitions
      kind="budgets"
      path="/admin/budgets"
      title="Budgets"
      one="budget"
      about="Hard limits on model calls. Each call is reserved before it is sent."
      template={["per: principal", "period: day", "tokens: 2000000"]}
      columns={[
        ["For", ({ spec }) => spec.only ?? (spec.per === "tenant" ? "the tenant" : `each ${spec.per}`)],
        ["Period", ({ spec }) => spec.period],
        ["Fullest", ({ spec }) => <Fullness budget={spec} most={1} />],
      ]}
      beside={({ spec }) => (
        <Section title="In this period">
          <Fullness budget={spec} most={50} />
        </Section>
      )}
    >
      <Usage />
    </YamlDefinitions>
  );
}

function Fullness({ budget, most }: { budget: Budget; most: number }): ReactNode {
  const [{ name, per }, limits] = [budget, limitsOf(budget)];
  const uses = usePages(
    ["budget-use", name],
    (cursor) => api.GET("/v1/budgets/{name}/usage", { params: { path: { name }, query: { cursor, limit: 500 } } }),
    { enabled: per !== "run" },
  );
  const stated = limits.map(([measure, limit]) => `${number(limit)} ${measure}`).join(", ");
  if (per === "run") return <span className="muted">{stated}</span>;
  const share = (use: Schemas["BudgetUse"]): number =>
    Math.max(...limits.map(([measure, limit]) => use[measure] / limit));
  return (
    <Listed pages={uses} empty={<span className="muted">None of {stated}</span>}>
      {(all) =>
        all
          .toSorted((one, other) => share(other) - share(one))
          .slice(0, most)
          .flatMap((use) =>
            limits.map(([measure, limit]) => (
              <div key={use.of + measure} className="share">
                <span className="clip">{use.of}</span>
                <small>
                  {number(use[measure])} of {number(limit)} {measure}
                </small>
                <Meter label={`${measure} of ${use.of}`} value={use[measure]} most={limit} isLimit />
              </div>
            )),
          )
      }
    </Listed>
  );
}

function useUsage(by: Schemas["Grouping"]): UseQueryResult<Schemas["UsageTotal"][]> {
  const since = daysAgo(DAYS - 1);
  return useQuery({
    queryKey: ["usage", by, since],
    queryFn: () => readAll((cursor) => api.GET("/v1/usage", { params: { query: { by, since, cursor, limit: 500 } } })),
  });
}

function Usage(): ReactNode {
  const [search, setSearch] = useSearch(["measure", "by"]);
  const [measure, by] = [
    (Object.keys(MEASURES).find((one) => one === search.measure) ?? "tokens") as Measure,
    (search.by ?? "agent") as Schemas["Grouping"],
  ];
  const [daily, grouped] = [useUsage("day"), useUsage(by)];
  const days = Array.from({ length: DAYS }, (_, place) => daysAgo(DAYS - 1 - place));
  return (
    <Section
      title={`Usage in ${DAYS} days`}
      actions={
        <Switcher
          label="Measure"
          value={measure}
          options={MEASURES}
          onChange={(measure) => setSearch({ by, measure })}
        />
      }
    >
      <div className="halves charts">
        <div className="card stack">
          <Loaded query={daily}>
            {(rows) => (
              <>
                <p>
                  <strong className="figure">{number(rows.reduce((sum, row) => sum + row[measure], 0))}</strong>{" "}
                  <span className="muted">{measure === "money" ? "in the prices’ currency" : measure}</span>
                </p>
                <BarChart
                  label={`${MEASURES[measure]} by day`}
                  bars={days.map((key) => ({ key, value: rows.find((row) => row.key === key)?.[measure] ?? 0 }))}
                />
              </>
            )}
          </Loaded>
        </div>
        <div className="card stack">
          <Select
            label="Largest, by"
            value={by}
            options={["agent", "principal", "scope", "model"]}
            onChange={(event) => setSearch({ measure, by: event.target.value })}
          />
          <Loaded query={grouped}>
            {(rows) => {
              const top = rows.toSorted((one, other) => other[measure] - one[measure]).slice(0, TOP);
              if (top.length === 0) return <p className="muted">No model has been called.</p>;
              return top.map((row) => (
                <div key={row.key} className="share">
                  <span className="clip">{row.key}</span>
                  <small>{number(row[measure])}</small>
                  <Meter label={row.key} value={row[measure]} most={top[0]?.[measure] ?? 0} />
                </div>
              ));
            }}
          </Loaded>
        </div>
      </div>
    </Section>
  );
}
