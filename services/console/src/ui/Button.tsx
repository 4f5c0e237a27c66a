import { LoaderCircle, type LucideIcon } from "lucide-react";
import type { ComponentProps, ReactNode } from "react";

interface Props extends ComponentProps<"button"> {
  tone?: "primary" | "danger" | "quiet";
  icon?: LucideIcon;
  busy?: boolean;
}

/** While it is busy it takes no click, and unlike a disabled one it keeps the focus. */
export function Button({ tone, icon: Icon, busy, children, onClick, ...rest }: Props): ReactNode {
  return (
    <button
      type="button"
      className={`button ${tone ?? ""}`}
      aria-disabled={busy || undefined}
      onClick={busy ? (event) => event.preventDefault() : onClick}
      {...rest}
    >
      {busy ? <LoaderCircle className="spin" aria-hidden /> : Icon && <Icon aria-hidden />}
      {children}
    </button>
  );
}

export function IconButton({ label, ...rest }: Props & { label: string }): ReactNode {
  return <Button className="button quiet square" aria-label={label} title={label} {...rest} />;
}
