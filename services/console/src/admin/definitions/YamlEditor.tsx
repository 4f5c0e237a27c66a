import { useQuery } from "@tanstack/react-query";
import type { ReactNode } from "react";

import { api, Refusal, take } from "../../api/client";
import { Page } from "../../ui/Page";
import { Loaded } from "../../ui/states";
import { CodeEditor, YAML } from "../CodeEditor";
import type { Catalog } from "./Definitions";
import { CheckResult, EditorPage } from "./EditorPage";
import { History } from "./History";
import { type Defined, type Kind, route } from "./routes";
import { readDefined, useEditing } from "./useEditing";

interface Props<K extends Kind> {
  catalog: Catalog<K>;
  name: string;
  /** The text that a new one starts as. */
  template: string;
  /** More about one that is saved. */
  beside?: (defined: Defined<K>) => ReactNode;
}

interface Saved<K extends Kind> {
  defined: Defined<K> | null;
  yaml?: string;
}

async function read<K extends Kind>(kind: K, name: string): Promise<Saved<K>> {
  const defined = await readDefined(kind, name);
  if (!defined) return { defined };
  const params = { path: { name }, query: { yaml: true, version: defined.version } };
  return { defined, yaml: await take(api.GET(route(kind, "/{name}"), { params, parseAs: "text" })) };
}

/** A definition as a manifest has it. */
export function YamlEditor<K extends Kind>(props: Props<K>): ReactNode {
  const { catalog, name } = props;
  const saved = useQuery({ queryKey: ["definition", catalog.kind, name], queryFn: () => read(catalog.kind, name) });
  if (saved.data) return <Editor {...props} {...saved.data} />;
  return (
    <Page title={name} back={[catalog.path, catalog.title]}>
      <Loaded query={saved}>{() => null}</Loaded>
    </Page>
  );
}

function Editor<K extends Kind>({ catalog, name, template, beside, defined, yaml }: Props<K> & Saved<K>): ReactNode {
  const version = defined?.version ?? 0;
  const editing = useEditing(catalog.kind, name, { version, value: yaml ?? template }, (text) => text);
  const { error } = editing.check;
  return (
    <EditorPage
      catalog={catalog}
      name={name}
      version={version}
      editing={editing}
      beside={
        <>
          {defined && beside?.(defined)}
          <History kind={catalog.kind} name={name} present={version} />
        </>
      }
    >
      <CodeEditor
        label="Definition, in YAML"
        language={YAML}
        text={editing.value}
        onChange={editing.set}
        faultyLine={error instanceof Refusal ? (error.problem?.line ?? undefined) : undefined}
      />
      <CheckResult editing={editing} />
    </EditorPage>
  );
}
