import { type ComponentProps, type ReactNode, type SubmitEvent, useId } from "react";

interface Labelling {
  label: string;
  hint?: ReactNode;
}

type Ids = { id: string; "aria-describedby"?: string };

function Labelled({ label, hint, children }: Labelling & { children: (ids: Ids) => ReactNode }): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      {children({ id, "aria-describedby": hint ? `${id}-hint` : undefined })}
      {hint && <small id={`${id}-hint`}>{hint}</small>}
    </div>
  );
}

export function Field({
  label,
  hint,
  suggest,
  ...rest
}: Labelling & ComponentProps<"input"> & { suggest?: string[] }): ReactNode {
  return (
    <Labelled label={label} hint={hint}>
      {(ids) => (
        <>
          <input autoComplete="off" list={suggest && `${ids.id}-list`} {...ids} {...rest} />
          {suggest && (
            <datalist id={`${ids.id}-list`}>
              {suggest.map((one) => (
                <option key={one} value={one} />
              ))}
            </datalist>
          )}
        </>
      )}
    </Labelled>
  );
}

export function TextField({ label, hint, ...rest }: Labelling & ComponentProps<"textarea">): ReactNode {
  return (
    <Labelled label={label} hint={hint}>
      {(ids) => <textarea rows={3} {...ids} {...rest} />}
    </Labelled>
  );
}

/** An option is its own label, or a value and a label. */
export type Choice = string | readonly [value: string, label: string];

export function Select({
  label,
  hint,
  options,
  ...rest
}: Labelling & ComponentProps<"select"> & { options: readonly Choice[] }): ReactNode {
  const pairs = options.map((one) => (typeof one === "string" ? [one, one] : one));
  return (
    <Labelled label={label} hint={hint}>
      {(ids) => (
        <select {...ids} {...rest}>
          {pairs.map(([value, text]) => (
            <option key={value} value={value}>
              {text}
            </option>
          ))}
        </select>
      )}
    </Labelled>
  );
}

export function Check({ label, ...rest }: { label: ReactNode } & ComponentProps<"input">): ReactNode {
  return (
    <label className="check">
      <input type="checkbox" {...rest} />
      <span>{label}</span>
    </label>
  );
}

/** What a form holds, by the names of its fields. */
export class Entered {
  constructor(readonly data: FormData) {}

  text(name: string): string {
    return this.texts(name)[0]?.trim() ?? "";
  }

  optional(name: string): string | undefined {
    return this.text(name) || undefined;
  }

  texts(name: string): string[] {
    return this.data.getAll(name).filter((value) => typeof value === "string");
  }

  /** With commas or spaces between them. */
  words(name: string): string[] {
    return this.text(name)
      .split(/[\s,]+/)
      .filter(Boolean);
  }

  /** A `datetime-local` field, as RFC 3339. */
  time(name: string): string | undefined {
    return this.optional(name) && new Date(this.text(name)).toISOString();
  }
}

export function submitted(handle: (form: Entered) => void): (event: SubmitEvent<HTMLFormElement>) => void {
  return (event) => {
    event.preventDefault();
    handle(new Entered(new FormData(event.currentTarget)));
  };
}
