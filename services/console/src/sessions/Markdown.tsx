import { ImageOff } from "lucide-react";
import { memo, type ReactNode } from "react";
import Rendered, { type Components } from "react-markdown";
import remarkGfm from "remark-gfm";

import { Boundary } from "../ui/Boundary";

/** The parser is slow on some long inputs, so past this many characters a text is shown as it is. */
const LONGEST = 30_000;

function destination(url: string): string {
  return /^(https?:\/\/|mailto:)/i.test(url) && URL.canParse(url) ? url : "";
}

const heading = ({ children }: { children?: ReactNode }): ReactNode => <p className="title">{children}</p>;

const COMPONENTS: Components = {
  // Loading it would send its address, and whatever a model has put in that, to another server.
  img: ({ alt }) => (
    <span className="source">
      <ImageOff aria-hidden /> Image not loaded{alt && `: ${alt}`}
    </span>
  ),
  // So would a click, so the reader is shown where it leads.
  a: ({ href, children }) =>
    href ? (
      <>
        <a href={href} title={href} target="_blank" rel="noopener noreferrer">
          {children}
        </a>
        {children !== href && <small> ({new URL(href).host || href})</small>}
      </>
    ) : (
      children
    ),
  input: ({ checked }) => (checked ? "☑" : "☐"),
  pre: ({ children }) => (
    <pre className="code" tabIndex={0}>
      {children}
    </pre>
  ),
  table: ({ children }) => (
    <div className="scrolls" tabIndex={0}>
      <table>{children}</table>
    </div>
  ),
  // A model's headings are no part of the page's outline.
  ...Object.fromEntries([1, 2, 3, 4, 5, 6].map((level) => [`h${level}`, heading])),
};

/** A model's text. HTML in it stays text. */
export const Markdown = memo(function Markdown({ text }: { text: string }): ReactNode {
  const plain = <p className="as-written">{text}</p>;
  return (
    <div className="markdown" dir="auto">
      {text.length > LONGEST ? (
        plain
      ) : (
        <Boundary fallback={() => plain}>
          <Rendered remarkPlugins={[remarkGfm]} components={COMPONENTS} urlTransform={destination}>
            {text}
          </Rendered>
        </Boundary>
      )}
    </div>
  );
});
