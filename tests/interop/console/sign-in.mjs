import assert from "node:assert/strict";
import { test } from "node:test";

import { Caller } from "../harness/caller.mjs";
import { until } from "../harness/process.mjs";
import { AUDIENCE, CLIENT_ID, CONSOLE_CLIENT_ID, Provider } from "../harness/provider.mjs";
import { button, expect, field, goTo, inspect, link, menu, row } from "./harness.mjs";

export function signIn(site) {
  test("by OpenID Connect with PKCE, through a renewal, an expiry and signing out", async (t) => {
    const home = `${site.url}/console/globex`;
    const provider = await Provider.start(t, { consoleCallback: `${home}/callback` });
    const login = {
      client_id: CLIENT_ID,
      console_client_id: CONSOLE_CLIENT_ID,
      scope: "openid offline_access",
      parameters: { prompt: "consent" },
    };
    const issuers = [{ issuer: provider.issuer, audience: AUDIENCE, login }];
    const operator = new Caller(site.url, await site.token("--operator"));
    await operator.ask("/v1/tenants", { name: "globex", admins: ["user:ada"], issuers });

    const page = await site.page(t);
    const held = () => page.evaluate(() => JSON.parse(sessionStorage.getItem("remit/globex/login")));
    const findRefresh = ({ refreshToken }) => provider.oidc.RefreshToken.find(refreshToken);
    await page.goto(site.url);
    await field(page, "Organization").fill("globex");
    await inspect(page, "sign-in-organization");
    await button(page, "Continue").click();
    await expect(page).toHaveURL(`${home}/`);
    await inspect(page, "sign-in");

    const { headers } = await fetch(`${home}/admin/policies`);
    assert.match(headers.get("content-security-policy"), new RegExp(`connect-src 'self' ${provider.issuer}$`));
    await page.goto(`${home}/admin/policies/draft`);
    const [request] = await Promise.all([
      page.waitForRequest(/code_challenge=/),
      button(page, "Sign in with your identity provider").click(),
    ]);
    assert.equal(new URL(request.url()).searchParams.get("code_challenge_method"), "S256");
    await page.getByPlaceholder("Enter any login").fill("ada");
    await page.getByPlaceholder("and password").fill("any");
    await button(page, "Sign-in").click();
    await button(page, "Continue").click();
    await expect(page).toHaveURL(`${home}/admin/policies/draft`);
    const rules = field(page, "Rules, in Cedar");
    await rules.fill("// Half a thought");

    // A refused token is renewed with no word to its holder. The new one soon expires, and cannot be renewed.
    const first = await held();
    provider.lifetime = 5;
    await new Caller(site.url, first.token).fetch("/v1/revocations", { token: first.token });
    await button(page, "History").click();
    await until("a renewal", async () => (await held()).refreshToken !== first.refreshToken);
    await expect(page.getByText("Each save will be listed here.")).toBeVisible();
    await provider.oidc.RefreshToken.revokeByGrantId((await findRefresh(first)).grantId);
    await expect(page.getByRole("dialog", { name: "Your sign-in has ended" })).toBeVisible();
    await page.keyboard.press("Escape");
    await page.keyboard.press("Escape");
    await expect(page.getByRole("dialog")).toBeVisible();
    await inspect(page, "sign-in-ended");

    provider.lifetime = 3600;
    await button(page, "Sign in with your identity provider").click();
    await button(page, "Continue").click();
    await expect(rules).toHaveValue("// Half a thought");

    const last = await held();
    assert.ok(await findRefresh(last));
    await Promise.all([page.waitForEvent("load"), button(page, "Sign out").click()]);
    await expect(page.getByRole("heading", { name: "Sign in to globex" })).toBeVisible();
    assert.deepEqual(await page.evaluate(() => Object.keys(sessionStorage)), []);
    assert.equal((await site.me(last.token)).status, 401);
    assert.equal(await findRefresh(last), undefined);

    await page.goto(`${home}/callback?code=stray&state=stray`);
    await expect(page.getByRole("alert")).toContainText("did not begin in this tab");
  });

  test("by the link that `remit dev` prints, as any of the example's people", async (t) => {
    const [address] = await until("the link", () => site.printed.match(/http:\S+#dev=\S+/));
    const page = await site.page(t);
    const be = (name) => page.getByRole("button", { name: new RegExp(`^${name}`) }).click();
    await page.goto(address);
    await expect(page).toHaveURL(`${site.url}/console/acme/`);
    await expect(page.getByRole("button", { name: "Alice" })).toBeVisible();
    await inspect(page, "sign-in-dev");

    await page.goto(`${site.url}/console/initech/`);
    await be("Ada");
    await button(page, "Create it from the example").click();
    await goTo(page, "Agents");
    await expect(row(page, "clerk")).toBeVisible();
    await button(page, "Be someone else").click();
    await be("Aud");
    await expect(link(menu(page), "Log")).toBeVisible();
    await expect(link(menu(page), "Agents")).toHaveCount(0);

    await button(page, "Switch between light and dark").click();
    await page.reload();
    await expect(page.locator("html")).toHaveCSS("color-scheme", "dark");
  });
}
