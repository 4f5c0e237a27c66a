import { LogOut, SunMoon, UserRoundCog } from "lucide-react";
import type { ReactNode } from "react";
import { Link, useLocation } from "wouter";

import { usePendingApprovals } from "../approvals/queries";
import { devKey } from "../auth/devKey";
import { useLogin } from "../auth/login";
import { useMe } from "../auth/me";
import { signInAgain, signOut } from "../auth/signOut";
import { IconButton } from "../ui/Button";
import { Party } from "../ui/Party";
import type { Part } from "./parts";
import { switchTheme } from "./theme";

export function Menu({ parts, onChoice }: { parts: Part[]; onChoice: () => void }): ReactNode {
  const [me, { login }, [path], pending] = [useMe(), useLogin(), useLocation(), usePendingApprovals()];
  const link = ({ path: to, title, icon: Icon }: Part): ReactNode => (
    <li key={to}>
      <Link href={to} aria-current={`${path}/`.startsWith(`${to}/`) ? "page" : undefined} onClick={onChoice}>
        <Icon aria-hidden />
        {title}
        {to === "/approvals" && !!pending.data?.length && (
          <span className="count">
            {pending.data.length}
            {pending.hasNextPage && "+"}
            <span className="unseen"> waiting</span>
          </span>
        )}
      </Link>
    </li>
  );
  return (
    <nav className="menu" aria-label="Main">
      <div className="links">
        {[...new Set(parts.map((part) => part.group))].map((group) => (
          <div key={group ?? ""}>
            {group && (
              <p className="group" aria-hidden>
                {group}
              </p>
            )}
            <ul aria-label={group}>{parts.filter((part) => part.group === group).map(link)}</ul>
          </div>
        ))}
      </div>
      <div className="account">
        <Party name={me.name} />
        {devKey() && <IconButton icon={UserRoundCog} label="Be someone else" onClick={signInAgain} />}
        <IconButton icon={SunMoon} label="Switch between light and dark" onClick={switchTheme} />
        <IconButton icon={LogOut} label="Sign out" onClick={() => void (login && signOut(login))} />
      </div>
    </nav>
  );
}
