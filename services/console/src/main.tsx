import "./styles/base.css";
import "./styles/controls.css";
import "./styles/shell.css";
import "./styles/content.css";
import "./styles/sessions.css";
import "./styles/pictures.css";

import { QueryClientProvider } from "@tanstack/react-query";
import { type ReactNode, StrictMode } from "react";
import { createRoot } from "react-dom/client";

import { cache } from "./api/queries";
import { devKey, takeDevKeyFromLink } from "./auth/devKey";
import { setLogin } from "./auth/login";
import { base, baseOf, tenant } from "./auth/place";
import { ChooseTenant } from "./auth/SignIn";
import { App } from "./shell/App";
import { applyTheme } from "./shell/theme";

/** Returns why it failed, if it did. */
async function finishSignIn(): Promise<unknown> {
  const address = new URL(location.href);
  history.replaceState(null, "", `${base}/`);
  try {
    const { login, returnTo } = await (await import("./auth/oidc")).finish(address);
    setLogin(login);
    history.replaceState(null, "", returnTo);
  } catch (error) {
    setLogin(undefined);
    return error;
  }
}

async function firstPage(): Promise<ReactNode> {
  const isDevLink = location.hash.startsWith("#dev=");
  takeDevKeyFromLink();
  if (tenant) return <App signInError={location.pathname === `${base}/callback` ? await finishSignIn() : undefined} />;
  if (!isDevLink || !devKey()) return <ChooseTenant />;
  location.replace(`${baseOf("acme")}/`);
}

applyTheme();
void firstPage().then((page) =>
  createRoot(document.getElementById("root") ?? document.body).render(
    <StrictMode>
      <QueryClientProvider client={cache}>{page}</QueryClientProvider>
    </StrictMode>,
  ),
);
