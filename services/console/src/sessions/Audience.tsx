import { useMutation } from "@tanstack/react-query";
import { Eye, EyeOff, UserPlus, Users, X } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, type Schemas, take } from "../api/client";
import { useChange } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { Button } from "../ui/Button";
import { Dialog } from "../ui/Dialog";
import { Field, submitted } from "../ui/Field";
import { asParty, Party, shortName } from "../ui/Party";
import { Source } from "../ui/Sources";
import { Failure, Notice } from "../ui/states";

const ROUTE = "/v1/sessions/{id}/audience/{principal}";
const FEW = 4;

export function AudienceList({ audience }: { audience: string[] }): ReactNode {
  return (
    <span className="row">
      {audience.slice(0, FEW).map((name) => (
        <Party key={name} name={name} />
      ))}
      {audience.length > FEW && <small>and {audience.length - FEW} more</small>}
    </span>
  );
}

export function Audience({ session }: { session: Schemas["Session"] }): ReactNode {
  const [{ id, audience, creator }, me, [isAdding, setAdding]] = [session, useMe(), useState(false)];
  const removal = (principal: string): ReactNode => {
    const [isMe, name] = [principal === me.name, shortName(principal)];
    if (audience.length === 1 || !(isMe || me.name === creator)) return null;
    return (
      <Action
        label={isMe ? "Leave" : `Remove ${name}`}
        title={isMe ? "Leave this session?" : `Remove ${name}?`}
        verb={isMe ? "Leave" : "Remove"}
        icon={X}
        tone="icon"
        danger
        run={() => api.DELETE(ROUTE, { params: { path: { id, principal } } })}
      >
        <p>
          {isMe ? "You" : "They"} will no longer read it, and {isMe ? "your" : "their"} runs in it stop.
        </p>
      </Action>
    );
  };
  return (
    <div className="audience">
      <span className="muted row tight">
        <Users aria-hidden /> Audience
      </span>
      <ul aria-label="Audience">
        {audience.map((name) => (
          <li key={name}>
            <Party name={name} />
            {removal(name)}
          </li>
        ))}
      </ul>
      {me.name === creator && !session.spawned_by && (
        <Button icon={UserPlus} tone="quiet" onClick={() => setAdding(true)}>
          Add
        </Button>
      )}
      {isAdding && <AddToAudience id={id} onClose={() => setAdding(false)} />}
    </div>
  );
}

/** Nobody can be added before their preview has been shown. */
function AddToAudience({ id, onClose }: { id: string; onClose: () => void }): ReactNode {
  const at = (principal: string): { params: { path: { id: string; principal: string } } } => ({
    params: { path: { id, principal } },
  });
  const preview = useMutation({ mutationFn: (principal: string) => take(api.GET(ROUTE, at(principal))) });
  const add = useChange((principal: string) => api.PUT(ROUTE, at(principal)).then(onClose));
  const [who, prospect] = [preview.variables ?? "", preview.data];
  const look = submitted((form) => preview.mutate(asParty(form.text("who"))));
  return (
    <Dialog title="Add to the audience" onClose={onClose}>
      <form className="row end" onSubmit={look}>
        <Field
          label="Who"
          name="who"
          placeholder="bob, group:controllers or scope:finance"
          required
          autoCapitalize="none"
          onChange={() => preview.reset()}
        />
        <Button type="submit" busy={preview.isPending}>
          Preview
        </Button>
      </form>
      <Failure error={preview.error ?? add.error} />
      <div className="stack" aria-live="polite">
        {prospect && <Prospect id={id} who={shortName(who)} prospect={prospect} />}
      </div>
      {prospect && (
        <div className="row right">
          <Button onClick={onClose}>Cancel</Button>
          <Button tone="primary" busy={add.isPending} onClick={() => add.mutate(who)}>
            Add {shortName(who)}
          </Button>
        </div>
      )}
    </Dialog>
  );
}

function Prospect({ id, who, prospect }: { id: string; who: string; prospect: Schemas["Prospect"] }): ReactNode {
  const others = prospect.sources.filter((one) => one.source !== `session:${id}`);
  const [open, closed] = [others.filter((one) => one.readable), others.filter((one) => !one.readable)];
  return (
    <>
      {!prospect.known && (
        <Notice tone="warn">
          Remit knows nobody by that name yet. Check its spelling: whoever first signs in with it can read this session.
        </Notice>
      )}
      <section className="prospect good" aria-label="Will see">
        <h3>
          <Eye aria-hidden /> {who} will see
        </h3>
        <ul>
          <li>What people have written here, and what was made from only that.</li>
          {open.map(({ source }) => (
            <li key={source}>
              What draws on <Source source={source} />
            </li>
          ))}
        </ul>
      </section>
      <section className="prospect warn" aria-label="Will not see">
        <h3>
          <EyeOff aria-hidden /> {who} will not see
        </h3>
        <ul>
          {closed.length === 0 && <li>Nothing that you can read here is kept from them.</li>}
          {closed.map(({ source, history, tools }) => (
            <li key={source}>
              Anything that draws on <Source source={source} />
              {history ? ", as part of this session does. The agent will go on without that part." : "."}
              {tools.length > 0 && (
                <>
                  {" "}
                  It can no longer use <code>{tools.join(", ")}</code> here.
                </>
              )}
            </li>
          ))}
        </ul>
      </section>
    </>
  );
}
