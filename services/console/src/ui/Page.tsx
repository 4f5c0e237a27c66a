import { ChevronLeft } from "lucide-react";
import { type ReactNode, useId } from "react";
import { Link } from "wouter";

interface Props {
  title: string;
  about?: ReactNode;
  actions?: ReactNode;
  children: ReactNode;
}

interface PageProps extends Props {
  back?: [path: string, title: string];
  /** `column` is for reading, and `fill` for a page that scrolls inside itself. */
  shape?: "column" | "fill";
}

export function Page({ title, about, actions, back, shape, children }: PageProps): ReactNode {
  return (
    <div className={`page ${shape ?? ""}`}>
      <title>{`${title} · Remit`}</title>
      <header className="heading">
        <div>
          {back && (
            <Link className="back" href={back[0]}>
              <ChevronLeft aria-hidden />
              {back[1]}
            </Link>
          )}
          <h1>{title}</h1>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </header>
      {children}
    </div>
  );
}

export function Section({ title, about, actions, children }: Props): ReactNode {
  const id = useId();
  return (
    <section className="stack" aria-labelledby={id}>
      <div className="heading">
        <div>
          <h2 id={id}>{title}</h2>
          {about && <p className="muted">{about}</p>}
        </div>
        {actions && <div className="row">{actions}</div>}
      </div>
      {children}
    </section>
  );
}

/** One of a few views. */
export function Switcher<T extends string>(props: {
  label: string;
  value: T;
  options: Record<T, string>;
  onChange: (value: T) => void;
}): ReactNode {
  return (
    <div className="switcher" role="group" aria-label={props.label}>
      {(Object.keys(props.options) as T[]).map((value) => (
        <button key={value} type="button" aria-pressed={value === props.value} onClick={() => props.onChange(value)}>
          {props.options[value]}
        </button>
      ))}
    </div>
  );
}
