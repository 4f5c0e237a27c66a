import { useQuery } from "@tanstack/react-query";
import { Trash2, Upload } from "lucide-react";
import { type ReactNode, useState } from "react";

import { api, type Schemas, take } from "../api/client";
import { usePages } from "../api/queries";
import { useMe } from "../auth/me";
import { Action } from "../ui/Action";
import { Badge } from "../ui/Badge";
import { Code } from "../ui/Code";
import { Dialog } from "../ui/Dialog";
import { type Entered, Field, Select } from "../ui/Field";
import { Page } from "../ui/Page";
import { Party } from "../ui/Party";
import { Empty, Listed, Loaded } from "../ui/states";
import { Table } from "../ui/Table";
import { useManagedScopes } from "./managedScopes";

type Skill = Schemas["Skill"];

/** As bytes: the API knows the encodings that people save in. */
async function encode(file: File): Promise<Schemas["SkillFile"]> {
  const letters = Array.from(new Uint8Array(await file.arrayBuffer()), (byte) => String.fromCharCode(byte));
  return { path: file.webkitRelativePath.replace(/^[^/]*\//, "") || file.name, base64: btoa(letters.join("")) };
}

async function save(form: Entered): Promise<unknown> {
  const picked = form.data.getAll("folder").filter((file) => file instanceof File);
  const files = picked.filter((file) => !/\/(\.git|__pycache__)\//.test(file.webkitRelativePath));
  return api.POST("/v1/skills", { body: { scope: form.text("scope"), files: await Promise.all(files.map(encode)) } });
}

export function Skills(): ReactNode {
  const [me, scopes, [open, setOpen]] = [
    useMe(),
    useManagedScopes().data?.map((scope) => scope.name) ?? [],
    useState<Skill>(),
  ];
  const skills = usePages(["skills"], (cursor) => api.GET("/v1/skills", { params: { query: { cursor } } }));
  const add = (
    <Action label="Upload a skill" title="Upload a skill" verb="Upload" icon={Upload} tone="primary" run={save}>
      <Field
        label="Folder"
        name="folder"
        type="file"
        required
        hint="It has a SKILL.md, and any scripts and references."
        {...{ webkitdirectory: "" }}
      />
      <Select label="Scope" name="scope" options={scopes} />
    </Action>
  );
  const isManaged = ({ scope }: Skill): boolean =>
    scopes.includes(scope) || scope === me.name.replace(/^user:/, "personal:");
  return (
    <Page
      title="Skills"
      about="Instructions and scripts that agents load when a task calls for them. Members propose; admins accept."
      actions={add}
    >
      <Listed pages={skills} empty={<Empty title="There is no skill yet" />}>
        {(rows) => (
          <Table
            label="Skills"
            rows={rows}
            keyOf={(row) => `${row.scope}/${row.name}/${row.version}`}
            columns={[
              [
                "Name",
                (row) => (
                  <button type="button" className="as-link whole" onClick={() => setOpen(row)}>
                    {row.name}
                  </button>
                ),
              ],
              ["Scope", (row) => <span className="whole">{row.scope}</span>],
              ["For", (row) => row.description],
              ["By", (row) => row.created_by && <Party name={row.created_by} />],
              [
                "Version",
                (row) => (
                  <span className="whole">
                    {row.version || ""} <Badge word={row.status} />
                  </span>
                ),
              ],
              ["Actions", (row) => isManaged(row) && <Changes skill={row} />],
            ]}
          />
        )}
      </Listed>
      {open && (
        <Dialog title={`${open.name}, version ${open.version}`} wide onClose={() => setOpen(undefined)}>
          <Contents skill={open} />
        </Dialog>
      )}
    </Page>
  );
}

function Changes({ skill }: { skill: Skill }): ReactNode {
  const { scope, name, version } = skill;
  const [path, isProposal] = [{ scope, name }, skill.status === "proposed"];
  return (
    <>
      {isProposal && (
        <Action
          label="Review"
          title={`Accept ${name} for ${scope}?`}
          verb="Accept"
          run={() => api.PUT("/v1/skills/{scope}/{name}/current", { params: { path }, body: { version } })}
        >
          <Contents skill={skill} />
        </Action>
      )}
      <Action
        label={`${isProposal ? "Reject" : "Delete"} ${name}`}
        title={`${isProposal ? "Reject" : "Delete"} ${name}?`}
        verb={isProposal ? "Reject" : "Delete"}
        icon={Trash2}
        tone="icon"
        danger
        run={() =>
          api.DELETE("/v1/skills/{scope}/{name}", {
            params: { path, query: { version: isProposal ? version : undefined } },
          })
        }
      >
        <p>{isProposal ? "Only this proposal goes." : "All its versions go."}</p>
      </Action>
    </>
  );
}

function Contents({ skill: { scope, name, version } }: { skill: Skill }): ReactNode {
  const whole = useQuery({
    queryKey: ["skill", scope, name, version],
    queryFn: () =>
      take(api.GET("/v1/skills/{scope}/{name}", { params: { path: { scope, name }, query: { version } } })),
  });
  return (
    <Loaded query={whole}>
      {({ files }) =>
        files?.map(({ path, text }) => (
          <div key={path} className="field">
            <code>{path}</code>
            {typeof text === "string" ? <Code text={text} /> : <small>This is not text.</small>}
          </div>
        ))
      }
    </Loaded>
  );
}
