import { useQuery } from "@tanstack/react-query";
import { type ReactNode, useMemo } from "react";
import { Router } from "wouter";

import { api, take } from "../api/client";
import { devKey } from "../auth/devKey";
import { useLogin } from "../auth/login";
import { MeContext, withRoles } from "../auth/me";
import { base } from "../auth/place";
import { Doorway, ProviderButton, SignIn } from "../auth/SignIn";
import { signInAgain } from "../auth/signOut";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Failure, Loading } from "../ui/states";
import { Shell } from "./Shell";

export function App({ signInError }: { signInError: unknown }): ReactNode {
  const { login, lapsed } = useLogin();
  const who = useQuery({
    queryKey: ["me"],
    queryFn: () => take(api.GET("/v1/me")),
    enabled: !!login && !lapsed,
    refetchInterval: 30_000,
  });
  const me = useMemo(() => who.data && withRoles(who.data), [who.data]);
  if (!login || (lapsed && !me)) return <SignIn error={signInError} />;
  if (who.error && !me) {
    return (
      <Doorway title="Remit is not answering">
        <Failure error={who.error} retry={who.refetch} />
      </Doorway>
    );
  }
  if (!me) return <Loading />;
  return (
    <MeContext value={me}>
      <Router base={base}>
        <Shell />
      </Router>
      {lapsed && (
        <Dialog title="Your sign-in has ended">
          <p>{lapsed}</p>
          <p className="muted">What you have typed is kept, and will be here when you come back.</p>
          {devKey() ? (
            <Button tone="primary" onClick={signInAgain}>
              Sign in again
            </Button>
          ) : (
            <ProviderButton />
          )}
        </Dialog>
      )}
    </MeContext>
  );
}
