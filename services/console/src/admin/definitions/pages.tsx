/** The kinds that are edited as YAML and need no more than their columns. */

import { lazy, type ReactNode, Suspense } from "react";

import { Badges } from "../../ui/Badge";
import { number } from "../../ui/format";
import { Section } from "../../ui/Page";
import { Loading } from "../../ui/states";
import type { Column } from "../../ui/Table";
import { ServerTools } from "../ServerTools";
import { type Catalog, Definitions } from "./Definitions";
import type { Defined, Kind } from "./routes";
import { YamlEditor } from "./YamlEditor";

const GraphPicture = lazy(() => import("../../graphs/GraphPicture"));

interface Props<K extends Kind> extends Catalog<K> {
  columns: Column<Defined<K>>[];
  template: string[];
  beside?: (defined: Defined<K>) => ReactNode;
  children?: ReactNode;
}

export function YamlDefinitions<K extends Kind>({
  columns,
  template,
  beside,
  children,
  ...catalog
}: Props<K>): ReactNode {
  const editor = (name: string): ReactNode => (
    <YamlEditor key={name} catalog={catalog} name={name} template={`${template.join("\n")}\n`} beside={beside} />
  );
  return (
    <Definitions catalog={catalog} columns={columns} editor={editor}>
      {children}
    </Definitions>
  );
}

function traits({
  effect,
  external,
  untrusted,
}: {
  effect: string;
  external?: boolean;
  untrusted?: boolean | null;
}): ReactNode {
  return (
    <Badges
      words={[effect, external && "external", (untrusted ?? external) && "untrusted"].filter(
        (word) => typeof word === "string",
      )}
    />
  );
}

export function Agents(): ReactNode {
  return (
    <YamlDefinitions
      kind="agents"
      path="/admin/agents"
      title="Agents"
      one="agent"
      about="A run keeps the version that it started with."
      template={["scope: org", "model: default", "instructions: Say here what it is for.", "tools: []"]}
      columns={[
        ["Scope", ({ spec }) => spec.scope],
        ["Engine", ({ spec }) => spec.engine],
        ["Model", ({ spec }) => spec.model],
        ["Tools", ({ spec }) => !spec.graph && spec.tools?.length],
      ]}
      beside={({ name, version, spec }) =>
        spec.graph && (
          <Section title="Graph">
            <Suspense fallback={<Loading />}>
              <GraphPicture agent={name} version={version} />
            </Suspense>
          </Section>
        )
      }
    />
  );
}

export function Tools(): ReactNode {
  return (
    <YamlDefinitions
      kind="tools"
      path="/admin/tools"
      title="Tools"
      one="tool"
      about="A tool’s source says who may read its results."
      template={[
        "description: Say here what it does.",
        "http:",
        "  url: https://tools.example.com/find",
        "input:",
        "  type: object",
        "effect: read",
        "source: org",
      ]}
      columns={[
        ["Does", ({ spec }) => spec.description],
        ["Effect", ({ spec }) => traits(spec)],
        ["Source", ({ spec }) => spec.source ?? "its caller"],
      ]}
    />
  );
}

export function McpServers(): ReactNode {
  return (
    <YamlDefinitions
      kind="mcp-servers"
      path="/admin/mcp-servers"
      title="MCP servers"
      one="server"
      about="A tool that a server adds or changes is held until you accept it."
      template={["url: https://wiki.example.com/mcp", "effect: read", "source: org"]}
      columns={[
        ["At", ({ spec }) => <code>{spec.url ?? spec.command?.join(" ")}</code>],
        ["Effect", ({ spec }) => traits(spec)],
        ["Source", ({ spec }) => spec.source ?? "its caller"],
      ]}
      beside={({ name }) => <ServerTools name={name} />}
    />
  );
}

export function Models(): ReactNode {
  return (
    <YamlDefinitions
      kind="model-definitions"
      path="/admin/models"
      title="Models"
      one="model"
      about="A model names its credential, and never holds a secret."
      template={["api: openai-chat", "base_url: https://models.example.com/v1", "model: the-providers-name"]}
      columns={[
        ["Model", ({ spec }) => spec.model],
        ["Protocol", ({ spec }) => spec.api],
        ["At", ({ spec }) => <code>{spec.base_url}</code>],
        ["Price in, out", ({ spec: { price } }) => price && `${number(price.input)}, ${number(price.output)}`],
      ]}
    />
  );
}

export function Hooks(): ReactNode {
  return (
    <YamlDefinitions
      kind="hooks"
      path="/admin/hooks"
      title="Hooks"
      one="hook"
      about="Your own checks on input, tool calls and output."
      template={["on: [before_tool]", "url: https://hooks.example.com/check", "credential: the-name-of-its-secret"]}
      columns={[
        ["On", ({ spec }) => <Badges words={spec.on} />],
        ["At", ({ spec }) => <code>{spec.url}</code>],
        ["If it fails", ({ spec }) => spec.on_failure],
      ]}
    />
  );
}
