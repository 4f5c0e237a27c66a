//! Long answers, taken as they arrive.

use std::{
    fs::File,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result, bail};
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use tempfile::NamedTempFile;

use super::{Api, progress::Progress};

/// To a file that appears only once it is whole, and that only its owner can read; or else to standard output.
pub(crate) async fn save(api: &Api, request: RequestBuilder, file: Option<&Path>) -> Result<()> {
    let Some(file) = file.filter(|file| *file != "-") else {
        return copy(api.send(request).await?, &mut io::stdout(), None).await;
    };
    let unwritable = || format!("cannot write {}", file.display());
    if file.metadata().is_ok_and(|found| !found.is_file()) {
        // Renaming would replace a pipe or a device.
        let mut out = File::options().write(true).open(file).with_context(unwritable)?;
        return copy(api.send(request).await?, &mut out, None).await;
    }
    let mut partial = NamedTempFile::new_in(file.parent().unwrap_or(file)).with_context(unwritable)?;
    let response = api.send(request).await?;
    let progress = response.content_length().is_none().then(|| Progress::new("records"));
    copy(response, &mut partial, progress).await?;
    partial.persist(file).map(drop).with_context(unwritable)
}

async fn copy(mut response: Response, out: &mut impl Write, mut progress: Option<Progress>) -> Result<()> {
    let total = response.headers().get("remit-records").and_then(|total| total.to_str().ok()?.parse().ok());
    let mut lines = 0;
    while let Some(chunk) = response.chunk().await.context("the export broke off, so it is not complete")? {
        out.write_all(&chunk)?;
        lines += chunk.iter().filter(|byte| **byte == b'\n').count() as u64;
        progress.iter_mut().for_each(|progress| progress.set(lines, total));
    }
    Ok(out.flush()?)
}

/// Gives each line of JSON to `take`, until that says that it was the last.
pub(super) async fn each_line(mut response: Response, mut take: impl FnMut(&Value) -> Result<bool>) -> Result<()> {
    let mut unread = Vec::new();
    while let Ok(Some(chunk)) = response.chunk().await {
        unread.extend(chunk);
        let whole = unread.iter().rposition(|byte| *byte == b'\n').map_or(0, |end| end + 1);
        for line in serde_json::Deserializer::from_slice(&unread[..whole]).into_iter() {
            if take(&line?)? {
                return Ok(());
            }
        }
        unread.drain(..whole);
    }
    bail!("the answer broke off, so it is not complete")
}
