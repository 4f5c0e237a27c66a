//! The built-in tools that work in the sandbox.

use std::{sync::Arc, time::Duration};

use remit_domain::{BuiltIn, FileRole, Laden, ToolReport, limits};
use remit_kernel::ToolAct;
use remit_platform::mask::Mask;
use remit_sandbox::{Dial, End, Error, Ran, Sandbox};
use remit_store::{StoredFile, Ticket};
use serde_json::Value;

use super::{dial::Gated, program};
use crate::{Adapters, Desk, guest, results};

const COMMAND_SECONDS: u64 = 120;

impl Adapters {
    pub(super) async fn use_tool(
        &self,
        ticket: &Ticket,
        act: &ToolAct,
        sandbox: &mut Sandbox,
        desk: &Desk,
    ) -> Result<ToolReport, Error> {
        let argument = |name| act.arguments.get(name).unwrap_or(&Value::Null);
        let text = |name| argument(name).as_str().unwrap_or_default();
        let count = |name| argument(name).as_f64().map(|count| count as usize);
        let seconds = |name, usual| Duration::from_secs(count(name).map_or(usual, |seconds| seconds as u64));
        let (path, read_only) =
            (argument("path").as_str().unwrap_or("."), act.workspace.as_ref().is_none_or(|act| act.read_only));
        let media_type = mime_guess::from_path(path).first_raw().unwrap_or("application/octet-stream");
        let answer = match act.tool.built_in() {
            Some(BuiltIn::Read) if ["image/png", "image/jpeg", "image/gif", "image/webp"].contains(&media_type) => {
                let mut laden = Laden::default();
                results::add_media(
                    &mut laden,
                    media_type,
                    &sandbox.get_bytes(path, limits::FILE_BYTES).await?,
                    &Mask::default(),
                );
                return Ok(results::report(laden));
            }
            Some(BuiltIn::Read) => sandbox.read(path, count("first_line").unwrap_or(1), count("lines")).await?,
            Some(BuiltIn::Write) => sandbox.write(path, text("text")).await?,
            Some(BuiltIn::Edit) => sandbox.edit(path, text("old"), text("new"), *argument("all") == true).await?,
            Some(BuiltIn::List) => sandbox.list(path, count("depth").unwrap_or(2)).await?,
            Some(BuiltIn::Search) => sandbox.search(text("pattern"), path, argument("glob").as_str()).await?,
            Some(BuiltIn::Shell) if *argument("background") == true => {
                let timeout = seconds("timeout_seconds", limits::COMMAND_SECONDS.into());
                format!("It runs as job {}.", sandbox.start_job(text("command"), timeout, read_only).await?)
            }
            Some(BuiltIn::Shell) => {
                let (egress, public, knocks) = (self.egress.clone(), self.public.clone(), desk.asking.clone());
                let dial = act
                    .tool
                    .external
                    .then(|| Arc::new(Gated { intent: ticket.intent(), knocks, egress, public }) as Arc<dyn Dial>);
                return Ok(ran(sandbox
                    .run(text("command"), seconds("timeout_seconds", COMMAND_SECONDS), read_only, dial)
                    .await?));
            }
            Some(BuiltIn::RunScript) => {
                let script = act.script.as_deref().ok_or(Error::Refused("The node has no script.".into()))?;
                return program::run_script(sandbox, script, &argument("state").to_string(), read_only).await;
            }
            Some(BuiltIn::RunGuest) => {
                let guest = act.guest.as_ref().ok_or(Error::Refused("The agent has no `guest`.".into()))?;
                return guest::run(guest, guest::Line::new(ticket.intent(), desk), sandbox, read_only).await;
            }
            Some(BuiltIn::Job) => {
                let job = count("job").and_then(|job| job.try_into().ok()).unwrap_or(u32::MAX);
                return Ok(ran(sandbox.job(job, seconds("wait_seconds", 0), *argument("stop") == true).await?));
            }
            Some(BuiltIn::ShareFile) => {
                let name = path.rsplit('/').next().unwrap_or(path);
                let file = StoredFile::make(
                    FileRole::Artifact,
                    name,
                    media_type,
                    &sandbox.get_bytes(path, limits::FILE_BYTES).await?,
                );
                let mut laden =
                    Laden { text: format!("{name} is shared, as {}.", file.about.id).into(), ..Laden::default() };
                laden.baggage.files.push(file);
                return Ok(results::report(laden));
            }
            _ => return Err(Error::Refused("That tool does not work in the sandbox.".into())),
        };
        Ok(results::report(results::whole(&answer, false, &Mask::default())))
    }
}

/// How it ended comes first, so that it is never cut off.
fn ran(Ran { output, end }: Ran) -> ToolReport {
    let (ending, is_error) = match end {
        End::Exited(0) if output.is_empty() => ("[It succeeded, with no output.]".into(), false),
        End::Exited(0) => (String::new(), false),
        End::Exited(code) => (format!("[Exit code {code}]\n"), true),
        End::Running => ("[It is still running.]\n".into(), false),
        End::Stopped(cause) => (format!("[{cause}]\n"), true),
    };
    results::report(Laden { is_error, ..results::whole(&(ending + &output), false, &Mask::default()) })
}
