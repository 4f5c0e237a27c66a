import { X } from "lucide-react";
import { type ReactNode, useId, useLayoutEffect, useRef } from "react";

import { IconButton } from "./Button";

interface Props {
  title: string;
  /** Without it, the dialog stays until its cause is gone. */
  onClose?: () => void;
  wide?: boolean;
  children: ReactNode;
}

/** It is open for as long as it is rendered. The browser keeps the focus in it, and gives it back. */
export function Dialog({ title, onClose, wide, children }: Props): ReactNode {
  const [dialog, id] = [useRef<HTMLDialogElement>(null), useId()];
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close();
  }, [dialog]);
  return (
    <dialog
      ref={dialog}
      className={wide ? "wide" : undefined}
      aria-labelledby={id}
      onCancel={(event) => {
        // A file picker's cancel bubbles up too.
        if (event.target !== event.currentTarget) return;
        event.preventDefault();
        onClose?.();
      }}
      // A browser closes it at a second Escape, whatever the page says.
      onClose={({ currentTarget }) => !onClose && currentTarget.isConnected && currentTarget.showModal()}
    >
      <h2 id={id}>{title}</h2>
      <div className="stack">{children}</div>
      {onClose && <IconButton icon={X} label="Close" onClick={onClose} />}
    </dialog>
  );
}
