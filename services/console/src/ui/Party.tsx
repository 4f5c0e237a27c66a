import { AppWindow, Bot, Users } from "lucide-react";
import type { ReactNode } from "react";

/** People go by their name alone. Apps, agents, groups and scopes keep their kind, so that none passes for a person. */
export function shortName(party: string): string {
  return party.replace(/^user:(?=[^:]*$)/, "");
}

/** What someone has typed. A name with no kind is a person's. */
export function asParty(text: string): string {
  return text.includes(":") ? text : `user:${text}`;
}

export function Avatar({ name }: { name: string }): ReactNode {
  const [kind, letters] = [name.split(":")[0], [...shortName(name)]];
  const Icon = kind === "user" ? undefined : kind === "agent" ? Bot : kind === "app" ? AppWindow : Users;
  const hue = letters.reduce((sum, letter) => (sum * 31 + (letter.codePointAt(0) ?? 0)) % 360, 7);
  return (
    <span
      className={`avatar ${Icon ? "thing" : ""}`}
      style={{ "--hue": hue } as object}
      data-initial={Icon ? undefined : letters[0]}
      aria-hidden
    >
      {Icon && <Icon />}
    </span>
  );
}

export function Party({ name }: { name: string | null | undefined }): ReactNode {
  return (
    name && (
      <span className="party" title={name}>
        <Avatar name={name} />
        <bdi className="clip">{shortName(name)}</bdi>
      </span>
    )
  );
}
