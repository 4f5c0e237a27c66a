import { useMutation } from "@tanstack/react-query";
import type { ReactNode } from "react";

import manifest from "../../../../examples/acme/manifest.yaml?raw";
import { apiFor, Refusal, rawBody } from "../api/client";
import { Button } from "../ui/Button";
import { Field, submitted } from "../ui/Field";
import { asParty, Avatar } from "../ui/Party";
import { Failure, Notice } from "../ui/states";
import { operatorToken, tokenOf } from "./devTokens";
import { setLogin } from "./login";
import { tenant } from "./place";

const PEOPLE = [
  ["Alice", "A member of finance, who may read hr"],
  ["Bob", "A colleague who may read neither"],
  ["Fran", "An approver for finance"],
  ["Ada", "The admin"],
  ["Aud", "The auditor"],
] as const;

async function signIn(principal: string): Promise<void> {
  const token = await tokenOf(tenant ?? "", asParty(principal));
  await apiFor(token).GET("/v1/me");
  setLogin({ token });
}

async function createExample(): Promise<void> {
  const name = tenant ?? "";
  await apiFor(await operatorToken()).POST("/v1/tenants", { body: { name, admins: ["user:ada"] } });
  await apiFor(await tokenOf(name, "user:ada")).POST("/v1/apply", rawBody(manifest));
}

/** On a development stack, anyone with its link can be anyone. */
export default function DevSignIn(): ReactNode {
  const entry = useMutation({ mutationFn: signIn });
  const creation = useMutation({ mutationFn: createExample, onSuccess: () => entry.mutate(entry.variables ?? "ada") });
  const isMissing = entry.error instanceof Refusal && entry.error.problem?.code === "token_untrusted";
  return (
    <>
      <p className="muted">This is a development stack. Be any of the example&rsquo;s people:</p>
      <ul className="people">
        {PEOPLE.map(([name, role]) => (
          <li key={name}>
            <button type="button" onClick={() => entry.mutate(name.toLowerCase())}>
              <Avatar name={`user:${name.toLowerCase()}`} />
              <span>
                <strong>{name}</strong> <small>{role}</small>
              </span>
            </button>
          </li>
        ))}
      </ul>
      <form className="row end" onSubmit={submitted((form) => entry.mutate(form.text("name")))}>
        <Field label="Or someone else" name="name" placeholder="user:carol" required />
        <Button type="submit">Continue</Button>
      </form>
      {isMissing ? (
        <Notice tone="warn">
          <p>
            There is no tenant <strong>{tenant}</strong> yet. The example&rsquo;s tools and its scripted model also need{" "}
            <code>remit example</code> running.
          </p>
          <Button busy={creation.isPending} onClick={() => creation.mutate()}>
            Create it from the example
          </Button>
        </Notice>
      ) : (
        <Failure error={entry.error} />
      )}
      <Failure error={creation.error} />
    </>
  );
}
