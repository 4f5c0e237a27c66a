import { useSearchParams } from "wouter";

export type Search<Name extends string> = Partial<Record<Name, string>>;

/** State that lives in the URL, so that a view can be shared, reloaded and gone back to. An empty value is none. */
export function useSearch<Name extends string>(names: readonly Name[]): [Search<Name>, (next: Search<Name>) => void] {
  const [parameters, setParameters] = useSearchParams();
  const given = (valueOf: (name: Name) => string | null | undefined): [Name, string][] =>
    names.map((name): [Name, string] => [name, valueOf(name) ?? ""]).filter(([, value]) => value);
  return [
    Object.fromEntries(given((name) => parameters.get(name))) as Search<Name>,
    (next) => setParameters(given((name) => next[name])),
  ];
}
