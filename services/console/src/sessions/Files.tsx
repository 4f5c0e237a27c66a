import { useMutation } from "@tanstack/react-query";
import { Download } from "lucide-react";
import type { ReactNode } from "react";

import { api, type Schemas } from "../api/client";
import { saveFile } from "../api/streams";
import { Button } from "../ui/Button";
import { bytes } from "../ui/format";
import { Failure } from "../ui/states";

export function Files({ files = [] }: { files?: Schemas["File"][] }): ReactNode {
  const download = useMutation({
    mutationFn: async ({ id, name }: Schemas["File"]) => {
      const { response } = await api.GET("/v1/files/{id}", { params: { path: { id } }, parseAs: "stream" });
      saveFile(name, await response.blob());
    },
  });
  if (files.length === 0) return null;
  return (
    <div className="row tight files">
      {files.map((file) => (
        <Button
          key={file.id}
          icon={Download}
          busy={download.isPending && download.variables === file}
          onClick={() => download.mutate(file)}
        >
          <bdi className="clip">{file.name}</bdi> <small>{bytes(file.size)}</small>
        </Button>
      ))}
      <Failure error={download.error} />
    </div>
  );
}
