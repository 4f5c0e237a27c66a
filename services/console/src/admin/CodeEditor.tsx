import { type ReactNode, useId } from "react";

/** Its three groups match comments, texts and keywords. */
export type Language = RegExp;

export const CEDAR: Language =
  /(\/\/.*)|("(?:[^"\\]|\\.)*")|(@\w+|\b(?:permit|forbid|when|unless|in|has|like|is|if|then|else|true|false)\b)/;
export const YAML: Language = /((?:^|\s)#.*)|("(?:[^"\\]|\\.)*")|((?<=^[\s-]{0,40})[\w.$]+(?=:))/;

const CLASSES = [undefined, "comment", "text", "keyword"];

interface Props {
  label: string;
  language: Language;
  text: string;
  onChange: (text: string) => void;
  faultyLine?: number;
}

/** A plain text area over a coloured copy of its text, so that typing, undo and screen readers work as ever. */
export function CodeEditor({ label, language, text, onChange, faultyLine }: Props): ReactNode {
  const id = useId();
  return (
    <div className="field">
      <label htmlFor={id}>{label}</label>
      <div className="editor">
        <div aria-hidden>
          {text.split("\n").map((line, place) => (
            <div key={place} data-line={place + 1} data-faulty={place + 1 === faultyLine}>
              {line.split(language).map(
                (part, place) =>
                  part && (
                    <span key={place} className={CLASSES[place % 4]}>
                      {part}
                    </span>
                  ),
              )}
            </div>
          ))}
        </div>
        <textarea
          id={id}
          value={text}
          onChange={(event) => onChange(event.target.value)}
          aria-invalid={faultyLine !== undefined}
          spellCheck={false}
          autoCapitalize="none"
          autoComplete="off"
        />
      </div>
    </div>
  );
}
