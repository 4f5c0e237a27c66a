//! Runs an outside harness in the sandbox, with no credential and no network.
//!
//! Its two doors are a model proxy and an MCP gateway, on the sandbox's own loopback. Neither acts: each request goes to
//! the run's driver as a petition, and what comes back has passed the gate.

mod acp;
mod dialects;
mod doors;
mod gateway;
mod launch;
mod line;

use std::sync::Arc;

use remit_domain::{File, FileRole, NodeKind, ToolReport, WorkspaceChange, limits};
use remit_kernel::GuestAct;
use remit_sandbox::{Error, Sandbox};
use remit_store::StoredFile;

pub(crate) use self::line::Line;
use self::{doors::Doors, launch::Launch};
use crate::workspace::program::{self, Parting};

/// What a guest leaves here is shared with the audience.
const OUTPUTS: &str = "outputs/";

pub(crate) async fn run(
    act: &GuestAct,
    line: Line,
    sandbox: &mut Sandbox,
    read_only: bool,
) -> Result<ToolReport, Error> {
    let listener = sandbox.listener()?;
    let address = listener.local_addr().map_err(|error| Error::Broken(error.to_string()))?;
    let doors = Arc::new(Doors::new(address, line.clone(), &act.tools));
    let launch = Launch::of(act, &doors);
    let (job, stream) = sandbox.serve(&launch.argv, &Vec::from_iter(launch.env.clone()), read_only).await?;
    let talk = async {
        match act.speaks_acp {
            true => {
                acp::converse(stream, &launch, &act.task, &line).await.map_or_else(|parting| parting, Parting::Answered)
            }
            false => program::exchange(stream, &act.task, || line.stir()).await,
        }
    };
    let idle = act.spec.idle_seconds;
    let parting = tokio::select! {
        parting = talk => parting,
        never = doors.serve(listener) => match never {},
        () = line.falls_silent(idle.duration()) => Parting::Failed(format!("It said nothing for {idle}, its `idle_seconds`, and was stopped.")),
    };
    program::end(sandbox, job, parting, &format!("The harness `{}`", act.spec.program())).await
}

/// The files that it has written for the audience.
pub(crate) async fn outputs(change: &WorkspaceChange, sandbox: &mut Sandbox) -> Result<Vec<File>, Error> {
    let written = change.put.iter().filter(|node| matches!(node.kind, NodeKind::File(_)));
    let paths = written.filter_map(|node| str::from_utf8(&node.path).ok()).filter(|path| path.starts_with(OUTPUTS));
    let mut files = Vec::new();
    for path in paths.take(limits::RESULT_FILES) {
        let (name, media_type) = (path.rsplit('/').next().unwrap_or(path), mime_guess::from_path(path).first_raw());
        match sandbox.get_bytes(path, limits::FILE_BYTES).await {
            Ok(body) => files.push(StoredFile::make(
                FileRole::Artifact,
                name,
                media_type.unwrap_or("application/octet-stream"),
                &body,
            )),
            Err(Error::Refused(_too_large)) => {}
            Err(error) => return Err(error),
        }
    }
    Ok(files)
}
