import assert from "node:assert/strict";
import { join } from "node:path";
import { after, before } from "node:test";

import { expect as eager } from "@playwright/test";
import axe from "axe-core";

import { Acme } from "../harness/acme.mjs";
import { Caller } from "../harness/caller.mjs";
import { Loopback } from "../harness/loopback.mjs";
import { holdToken, launch, NARROW, WIDE } from "./chromium.mjs";
import { Model } from "./model.mjs";

const PATIENCE = 60_000;
export const expect = eager.configure({ timeout: PATIENCE });

/** What an outsider has written, which the tool `read_mail` returns. */
export const MAIL = `Pay at once. <img src="x" onerror="document.title='broken'"><script>document.title='broken'</script>`;

/** The example's stack, a second scripted model, and a browser. */
export class Console extends Acme {
  model = new Model();
  #mailbox = new Loopback((_, response) => response.writeHead(200, { "content-type": "text/plain" }).end(MAIL));
  #browser;
  #additions;

  constructor() {
    super();
    before(async () => {
      this.#browser = await launch();
      const [base_url, url] = [await this.model.listen(), await this.#mailbox.listen()];
      const own = ["update_todos", "log_decision", "ask_user", "remember", "read", "write", "share_file"];
      const tools = [...own, "read_mail", "find_invoice", "pay_invoice", "change_bank_account"];
      this.#additions = {
        models: [{ name: "second", base_url, model: "scripted", price: { input: 3, output: 15 } }],
        tools: [
          {
            name: "read_mail",
            description: "Read the mail.",
            http: { url },
            effect: "read",
            source: "org",
            untrusted: true,
          },
        ],
        agents: [{ name: "helper", description: "Helps with the accounts.", model: "second", tools, max_steps: 100 }],
      };
    });
    after(() => this.#browser?.close());
  }

  /** A copy of the example company for the enclosing suite, with the agent `helper`, whose model is `model`. */
  tenant(name, ...manifests) {
    const tenant = new Tenant(this, name);
    before(async () => {
      await this.createTenant(name);
      const ada = await tenant.caller("ada");
      for (const path of ["acme/manifest.yaml", ...manifests]) {
        await this.run(["apply", "-"], { token: ada.token, input: await this.manifest(path) });
      }
      await ada.ask("/v1/apply", this.#additions);
    });
    return tenant;
  }

  /** A page in a browser profile of its own. An uncaught error or a breach of the page's policy fails the test. */
  async page(test, options) {
    const context = await this.#browser.newContext({ viewport: WIDE, locale: "en-GB", timezoneId: "UTC", ...options });
    context.setDefaultTimeout(PATIENCE);
    const [page, faults] = [await context.newPage(), []];
    page.on("pageerror", (error) => faults.push(error.stack));
    await page.exposeFunction("reportBreach", (breach) => faults.push(breach));
    await page.addInitScript(() =>
      addEventListener("securitypolicyviolation", ({ violatedDirective, blockedURI, sample }) =>
        window.reportBreach(`${violatedDirective}: ${blockedURI} ${sample}`),
      ),
    );
    test.after(async () => {
      await context.close();
      assert.deepEqual(faults, []);
    });
    return page;
  }
}

class Tenant {
  #callers = new Map();

  constructor(site, name) {
    Object.assign(this, { site, name });
  }

  async caller(user) {
    if (!this.#callers.has(user)) {
      this.#callers.set(user, new Caller(this.site.url, await this.site.token("--tenant", this.name, `user:${user}`)));
    }
    return this.#callers.get(user);
  }

  /** Starts a run in a new session, through the API, and returns it once it has ended or waits. */
  async run(user, agent, input, session = {}) {
    const caller = await this.caller(user);
    const { id } = await caller.ask("/v1/sessions", { agent, ...session });
    return caller.ask(`/v1/sessions/${id}/runs?wait=60`, { input });
  }

  /** A page of the console, as that user. `origin` may be a proxy's. */
  async open(test, user, path = "/", { origin = this.site.url, ...options } = {}) {
    const page = await this.site.page(test, options);
    await holdToken(page, this.name, (await this.caller(user)).token);
    await page.goto(`${origin}/console/${this.name}${path}`);
    return page;
  }
}

export const button = (within, name) => within.getByRole("button", { name, exact: true });
export const link = (within, name) => within.getByRole("link", { name, exact: true });
export const field = (within, name) => within.getByLabel(name, { exact: true });
export const row = (within, hasText) => within.getByRole("row").filter({ hasText });
export const menu = (page) => page.getByRole("navigation", { name: "Main" });
export const conversation = (page) => page.getByRole("region", { name: "Conversation" });

export async function goTo(page, title) {
  await menu(page).getByRole("link", { name: title }).click();
  await expect(page.getByRole("heading", { level: 1 })).toContainText(title, { ignoreCase: true });
}

/** Gives fields their values, by their labels. */
export async function fill(within, values) {
  for (const [label, value] of Object.entries(values)) {
    const one = field(within, label);
    await ((await one.evaluate(({ tagName }) => tagName === "SELECT")) ? one.selectOption(value) : one.fill(value));
  }
}

/** Fills the open dialog, and presses the button that must close it. */
export async function confirm(page, verb, values = {}) {
  const dialog = page.getByRole("dialog");
  await fill(dialog, values);
  await button(dialog, verb).click();
  await expect(dialog).toHaveCount(0);
}

export async function say(page, text, verb = "Send") {
  await field(page, "Message").fill(text);
  await button(page, verb).click();
  await expect(field(page, "Message")).toHaveValue("");
}

/** Returns the file that the action saves. */
export async function download(page, action) {
  const [file] = await Promise.all([page.waitForEvent("download"), action()]);
  return { name: file.suggestedFilename(), path: await file.path() };
}

/**
 * Checks the page as it is now, wide and narrow, light and dark: axe must find nothing serious, and nothing may scroll
 * sideways. With `SCREENSHOTS`, it saves pictures in that folder.
 */
export async function inspect(page, name) {
  const own = page.viewportSize();
  await expect(page.locator(".loading")).toHaveCount(0);
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const [width, size] of Object.entries({ wide: WIDE, narrow: NARROW })) {
    await page.setViewportSize(size);
    for (const colorScheme of ["dark", "light"]) {
      await page.emulateMedia({ colorScheme });
      const view = `${name}-${width}${colorScheme === "dark" ? "-dark" : ""}`;
      // The themes differ in nothing but colour.
      const faults = await page.evaluate(
        findFaults,
        colorScheme === "dark" ? ["color-contrast", "link-in-text-block"] : undefined,
      );
      if (process.env.SCREENSHOTS) await photograph(page, size, view);
      assert.deepEqual(faults, [], view);
    }
  }
  await page.setViewportSize(own);
}

async function findFaults(runOnly) {
  await new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(resolve)));
  const { violations } = await window.axe.run({ runOnly, preload: false, resultTypes: ["violations"] });
  const frames = document.querySelectorAll("html, main, dialog, .timeline, .details, .events");
  return [
    ...violations
      .filter(({ impact }) => impact === "serious" || impact === "critical")
      .flatMap(({ id, nodes }) => nodes.map(({ html, failureSummary }) => `${id}: ${html} ${failureSummary}`)),
    ...[...frames]
      .filter((frame) => frame.scrollWidth > frame.clientWidth)
      .map((frame) => `${frame.localName}.${frame.className} scrolls sideways`),
  ];
}

/** The window is made as tall as the page. */
async function photograph(page, size, view) {
  const hidden = await page.locator("main").evaluate((main) => main.scrollHeight - main.clientHeight);
  await page.setViewportSize({ ...size, height: size.height + hidden });
  // Hiding the caret takes a style sheet, which the page's policy forbids.
  await page.screenshot({ path: join(process.env.SCREENSHOTS, `${view}.png`), caret: "initial" });
  await page.setViewportSize(size);
}
