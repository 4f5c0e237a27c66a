import { useMutation } from "@tanstack/react-query";
import { lazy, type ReactNode, Suspense } from "react";

import mark from "../mark.svg";
import { Button } from "../ui/Button";
import { Field, submitted } from "../ui/Field";
import { Failure, Loading } from "../ui/states";
import { devKey } from "./devKey";
import { baseOf, tenant } from "./place";

const DevSignIn = lazy(() => import("./DevSignIn"));
const LAST_TENANT = "remit/last-tenant";

export function Doorway({ title, children }: { title: string; children: ReactNode }): ReactNode {
  return (
    <main className="doorway">
      <title>{`${title} · Remit`}</title>
      <div className="card stack">
        <img src={mark} alt="" width={40} height={40} />
        <h1>{title}</h1>
        {children}
      </div>
    </main>
  );
}

export function ChooseTenant(): ReactNode {
  const go = submitted((form) => {
    const name = form.text("tenant").toLowerCase();
    localStorage.setItem(LAST_TENANT, name);
    location.assign(`${baseOf(name)}/`);
  });
  return (
    <Doorway title="Sign in to Remit">
      <form className="stack" onSubmit={go}>
        <Field
          label="Organization"
          name="tenant"
          hint="Its name in Remit, such as acme."
          required
          autoFocus
          autoCapitalize="none"
          defaultValue={localStorage.getItem(LAST_TENANT) ?? ""}
        />
        <Button type="submit" tone="primary">
          Continue
        </Button>
      </form>
    </Doorway>
  );
}

/** It comes back to the page that it was on. */
export function ProviderButton({ quiet = false }: { quiet?: boolean }): ReactNode {
  const departure = useMutation({
    mutationFn: async () => (await import("./oidc")).begin(location.pathname + location.search),
  });
  return (
    <>
      <Button tone={quiet ? "quiet" : "primary"} busy={departure.isPending} onClick={() => departure.mutate()}>
        Sign in with your identity provider
      </Button>
      <Failure error={departure.error} />
    </>
  );
}

export function SignIn({ error }: { error?: unknown }): ReactNode {
  const isDevelopment = devKey() !== null;
  return (
    <Doorway title={`Sign in to ${tenant}`}>
      <Failure error={error} />
      <Suspense fallback={<Loading />}>{isDevelopment && <DevSignIn />}</Suspense>
      <ProviderButton quiet={isDevelopment} />
      <a className="centered" href="/">
        Another organization
      </a>
    </Doorway>
  );
}
