import { Menu as MenuIcon, X } from "lucide-react";
import { type ReactNode, Suspense, useEffect, useRef, useState } from "react";
import { Link, Redirect, Route, Switch, useLocation } from "wouter";

import { useMe } from "../auth/me";
import { tenant } from "../auth/place";
import mark from "../mark.svg";
import { Boundary } from "../ui/Boundary";
import { IconButton } from "../ui/Button";
import { Page } from "../ui/Page";
import { Empty, Failure, Loading } from "../ui/states";
import { Menu } from "./Menu";
import { PARTS } from "./parts";

export function Shell(): ReactNode {
  const [me, [path]] = [useMe(), useLocation()];
  const [isMenuOpen, setMenuOpen] = useState(false);
  const main = useRef<HTMLElement>(null);
  const parts = PARTS.filter((part) => part.isFor(me));
  // A new page is announced from its top, as it would be after a load.
  const shown = useRef(path);
  useEffect(() => {
    if (shown.current !== path && shown.current !== "/") main.current?.focus();
    main.current?.scrollTo(0, 0);
    shown.current = path;
  }, [path]);
  return (
    <div className="shell" data-menu={isMenuOpen}>
      <a className="skip" href="#main">
        Skip to the content
      </a>
      <header className="brand">
        <img src={mark} alt="" width={26} height={26} />
        <strong>Remit</strong>
        <span className="muted clip">{tenant}</span>
        <IconButton
          icon={isMenuOpen ? X : MenuIcon}
          label="Menu"
          aria-expanded={isMenuOpen}
          onClick={() => setMenuOpen(!isMenuOpen)}
        />
      </header>
      <Menu parts={parts} onChoice={() => setMenuOpen(false)} />
      <main id="main" ref={main} tabIndex={-1}>
        <Boundary key={path} fallback={(error) => <Broken error={error} />}>
          <Suspense fallback={<Loading />}>
            <Switch>
              {parts.map(({ path, Page }) => (
                <Route key={path} path={`${path}/*?`}>
                  <Page />
                </Route>
              ))}
              <Route path="/">
                <Redirect to={me.isAuditor ? "/audit/log" : "/sessions"} replace />
              </Route>
              <Route>
                <Page title="Not found">
                  <Empty title="There is no such page, or it is not for your roles">
                    <Link href="/sessions">Go to your sessions</Link>
                  </Empty>
                </Page>
              </Route>
            </Switch>
          </Suspense>
        </Boundary>
      </main>
    </div>
  );
}

/** After an upgrade, the files of a page that has not been opened yet are gone. */
function Broken({ error }: { error: unknown }): ReactNode {
  return (
    <Page title="This page could not be shown">
      <Failure error={error} retry={() => location.reload()} />
    </Page>
  );
}
