import assert from "node:assert/strict";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { test } from "node:test";

import { Loopback } from "../harness/loopback.mjs";
import { button, conversation, expect, field, inspect, MAIL, say } from "./harness.mjs";
import { gate } from "./model.mjs";

/** A way to the stack that a test can cut and mend. */
async function cable(t, url) {
  const [sockets, { hostname, port }] = [new Set(), new URL(url)];
  let isCut = false;
  const server = createServer((near) => {
    if (isCut) return near.destroy();
    const far = connect(port, hostname);
    for (const [from, to] of [
      [near, far],
      [far, near],
    ]) {
      sockets.add(from);
      from.on("error", () => to.destroy()).pipe(to);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const cut = () => {
    isCut = true;
    for (const socket of sockets) socket.destroy();
  };
  t.after(() => (cut(), server.close()));
  return { origin: `http://127.0.0.1:${server.address().port}`, cut, mend: () => (isCut = false) };
}

export function badInput(site) {
  const [acme, { model }] = [site.tenant("acme-input"), site];
  const requests = [];
  const outsider = new Loopback(({ headers }, response) => (requests.push(headers), response.end()));

  test("markup from people, models and tools stays text, and loads nothing", async (t) => {
    const url = await outsider.listen();
    const markup = `<img src="${url}/a.png"><script>document.title='broken'</script>`;
    const answer = [
      markup,
      `![the chart](${url}/b.png?secret=1) ![another][c] &lt;b&gt; &copy;`,
      `[c]: ${url}/c.png`,
      "[one](javascript:document.title='broken') [two](data:text/html,x) [three](/v1/me)",
      `[your bank](${url}/d)`,
      "w".repeat(400),
    ].join("\n\n");
    const task = model.on(`**Read** ${markup}`, [["read_mail", {}]], answer);
    const { session } = await acme.run("alice", "helper", task, { title: markup });
    const page = await acme.open(t, "alice", `/sessions/${session}`);

    const reply = page.getByRole("article", { name: "From helper" });
    await expect(page.getByRole("heading", { level: 1 })).toHaveText(markup);
    await expect(page.getByRole("article", { name: "From alice" })).toContainText(task);
    for (const text of [markup, "Image not loaded: the chart", "<b> ©", "one two three", "untrusted"]) {
      await expect(reply).toContainText(text);
    }
    await expect(reply.getByRole("link")).toHaveText(["your bank"]);
    await expect(reply).toContainText(`your bank (${new URL(url).host})`);
    await page.getByRole("button", { name: "read_mail" }).click();
    await expect(conversation(page)).toContainText(MAIL);
    await inspect(page, "session-markup");

    await expect(page.getByRole("main").locator("img, script")).toHaveCount(0);
    await expect(page).toHaveTitle("Session · Remit");
    assert.deepEqual(requests, []);
  });

  test("a dropped stream resumes with no gap or repeat, and a failed message is kept", async (t) => {
    const [{ origin, cut, mend }, rest] = [await cable(t, site.url), gate()];
    const { session } = await acme.run("alice", "helper", model.on("Count one.", "One."));
    const page = await acme.open(t, "alice", `/sessions/${session}`, { origin });
    await say(
      page,
      model.on("Count two.", async (say) => (say("Two, "), await rest, say("and a half."))),
    );
    await expect(conversation(page)).toContainText("Two,");

    cut();
    await expect(page.getByText("The connection has dropped.")).toBeVisible();
    await field(page, "Message").fill(model.on("Count four.", "Four."));
    await button(page, "Queue").click();
    await expect(page.getByRole("alert")).toContainText("The server cannot be reached.");
    await inspect(page, "session-offline");
    rest.open();
    const alice = await acme.caller("alice");
    await expect
      .poll(async () => (await alice.ask(`/v1/sessions/${session}/entries`)).items.at(-1).kind)
      .toBe("run_ended");
    await alice.ask(`/v1/sessions/${session}/runs?wait=60`, { input: model.on("Count three.", "Three.") });

    mend();
    await button(page, "Send").click();
    const all = [
      "Count one.",
      "One.",
      "Count two.",
      "Two, and a half.",
      "Count three.",
      "Three.",
      "Count four.",
      "Four.",
    ];
    await expect(conversation(page).locator(".message p")).toHaveText(all);
    await expect(page.getByText("The connection has dropped.")).toHaveCount(0);
  });
}
