import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";

import { browse } from "./harness/browser.mjs";
import { Caller, obey } from "./harness/caller.mjs";
import { Loopback } from "./harness/loopback.mjs";
import { until } from "./harness/process.mjs";
import { CONNECTOR, Provider } from "./harness/provider.mjs";
import { Stack } from "./harness/stack.mjs";

describe("a person's connection at oidc-provider", () => {
  const stack = new Stack();
  const model = new Loopback(obey);
  const sent = [];
  let provider;
  // It asks the provider whose token it was sent.
  const tool = new Loopback(async ({ headers: { authorization } }, response) => {
    sent.push(authorization);
    const answer = await fetch(`${provider.issuer}/me`, { headers: { authorization } });
    response.writeHead(answer.status, { "content-type": "application/json" }).end(await answer.text());
  });

  test("gives a tool their token, and is renewed", async (t) => {
    provider = await Provider.start(t, { opaque: true });
    const { token } = await Caller.found(stack, "acme", await model.listen());
    const client = {
      // The provider gives a refresh token only with this prompt.
      authorize_url: `${provider.issuer}/auth?prompt=consent`,
      token_url: `${provider.issuer}/token`,
      client_id: CONNECTOR.client_id,
      scopes: ["openid", "offline_access"],
    };
    const [file, url] = [join(stack.dir, "client.json"), await tool.listen()];
    await writeFile(file, JSON.stringify(client));
    const define = ["credentials", "set", "crm", "--oauth", file, "--host", new URL(url).host];
    await stack.run(define, { token, input: CONNECTOR.client_secret });
    const whoami = { name: "whoami", description: "Says who calls.", http: { url }, credential: "crm" };
    const manifest = {
      tools: [{ ...whoami, effect: "read", source: "org" }],
      agents: [{ name: "clerk", tools: ["whoami"] }],
    };
    await stack.run(["apply", "-"], { token, input: JSON.stringify(manifest) });

    const person = async (name) => new Caller(stack.url, await stack.token("--tenant", "acme", `user:${name}`));
    const [alice, bob] = [await person("alice"), await person("bob")];
    const subject = async (who) => JSON.parse((await who.call("whoami")).text).sub;
    async function connect({ token }, login) {
      const adding = stack.start(["connections", "add", "crm", "--port", "0"], { token });
      t.after(adding.stop);
      const [page] = await until("a page", () => {
        assert.equal(adding.status, undefined, adding.stderr);
        return adding.stderr.match(/http:\S+(?=\s)/);
      });
      await fetch(await browse(page, { login, password: "any" }, new URL(page).searchParams.get("redirect_uri")));
      assert.equal((await adding.ended).status, 0, adding.stderr);
    }

    provider.lifetime = 1;
    await connect(alice, "alice-at-crm");
    provider.lifetime = 3600;
    await sleep(1000);
    assert.deepEqual([await subject(alice), await subject(alice)], ["alice-at-crm", "alice-at-crm"]);
    assert.equal(sent[1], sent[0], "a token with an hour left was renewed");

    // The provider takes each refresh token once, so this renewal needs the one from the last.
    await (await provider.oidc.AccessToken.find(sent[0].replace("Bearer ", ""))).destroy();
    assert.match((await alice.run([["whoami", {}]])).output, /call once more/);
    assert.equal(await subject(alice), "alice-at-crm");

    const [refused] = (await bob.run([["whoami", {}]])).results;
    assert.deepEqual([refused.outcome, sent.length], ["error", 4], JSON.stringify(refused));
    await connect(bob, "bob-at-crm");
    assert.deepEqual([await subject(bob), await subject(alice)], ["bob-at-crm", "alice-at-crm"]);
  });
});
