import type { LucideIcon } from "lucide-react";
import { type ReactNode, useEffect, useRef, useState } from "react";

import { useChange } from "../api/queries";
import { useDraft } from "../auth/drafts";
import { Button, IconButton } from "./Button";
import { Dialog } from "./Dialog";
import { type Entered, submitted } from "./Field";
import { type FormDraft, restore, snapshot } from "./formDraft";
import { Failure } from "./states";

interface FormProps {
  title: string;
  /** The words on the button that does it. */
  verb: string;
  danger?: boolean;
  /** What it is about, if the title does not say. Each has a draft of its own. */
  subject?: string;
  run: (form: Entered) => Promise<unknown>;
  children?: ReactNode;
}

interface Props extends Omit<FormProps, "verb"> {
  label: string;
  verb?: string;
  icon?: LucideIcon;
  tone?: "primary" | "danger" | "quiet" | "icon";
}

/** A button that asks for details or for a confirmation, and then makes a change. */
export function Action({ label, verb = label, icon, tone, ...form }: Props): ReactNode {
  const [isOpen, setOpen] = useState(false);
  const open = (): void => setOpen(true);
  return (
    <>
      {tone === "icon" ? (
        <IconButton icon={icon} label={label} onClick={open} />
      ) : (
        <Button icon={icon} tone={tone} onClick={open}>
          {label}
        </Button>
      )}
      {isOpen && <FormDialog verb={verb} {...form} onClose={() => setOpen(false)} />}
    </>
  );
}

export function FormDialog({
  title,
  verb,
  danger,
  subject,
  run,
  children,
  onClose,
}: FormProps & { onClose: () => void }): ReactNode {
  const [draft, setDraft] = useDraft<FormDraft>(`form/${title}/${subject}`);
  const [change, [restored]] = [useChange(run), useState(draft)];
  const form = useRef<HTMLFormElement>(null);
  useEffect(() => {
    restore(form.current, restored ?? {});
  }, [restored]);
  const close = (): void => {
    setDraft(undefined);
    onClose();
  };
  const submit = submitted((entered) => void change.mutateAsync(entered).then(close, () => undefined));
  const remember = (): void => setDraft(snapshot(form.current));
  return (
    <Dialog title={title} onClose={close}>
      <form ref={form} className="stack" onSubmit={submit} onInput={remember}>
        {children}
        <Failure error={change.error} />
        <div className="row right">
          <Button onClick={close}>Cancel</Button>
          <Button type="submit" tone={danger ? "danger" : "primary"} busy={change.isPending}>
            {verb}
          </Button>
        </div>
      </form>
    </Dialog>
  );
}
