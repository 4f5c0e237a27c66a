//! Verifying: a bundle, the log's growth, and the log where it is kept.

use std::{
    fs::File,
    io::{self, BufRead, BufReader, Read, Write},
    path::Path,
};

use anyhow::{Context, Result, bail, ensure};
use remit_domain::limits;
use remit_tlog::{Checkpoint, Hash, Verified, Verifier, VerifierKey, bundle::Header, proof};
use reqwest::Method;

use crate::client::{Api, Format, download::each_line, print::plain, progress::Progress};

/// A line has its record twice, and neither as compactly as the log does.
const LINE_BYTES: u64 = 16 * limits::RECORD_BYTES as u64;

/// A file's lines, without a byte order mark or their ends.
struct Lines {
    reader: BufReader<Box<dyn Read>>,
    line: Vec<u8>,
    number: u64,
}

impl Lines {
    fn open(file: &Path) -> Result<Self> {
        let open = || File::open(file).with_context(|| format!("cannot read {}", file.display()));
        let reader: Box<dyn Read> = if file == "-" { Box::new(io::stdin()) } else { Box::new(open()?) };
        Ok(Self { reader: BufReader::with_capacity(1 << 16, reader), line: Vec::new(), number: 0 })
    }

    fn next(&mut self) -> Result<Option<&[u8]>> {
        self.line.clear();
        self.number += 1;
        let read = self.reader.by_ref().take(LINE_BYTES).read_until(b'\n', &mut self.line)?;
        ensure!((read as u64) < LINE_BYTES, "line {}: it is longer than any record", self.number);
        if self.number > 1 {
            return Ok((read > 0).then(|| self.line.trim_ascii_end()));
        }
        ensure!(
            !matches!(self.line[..], [0xff, 0xfe, ..] | [0xfe, 0xff, ..]),
            "the file has been saved as UTF-16; save it as UTF-8"
        );
        Ok((read > 0).then(|| self.line.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&self.line).trim_ascii_end()))
    }
}

/// Says what the bundle has proved.
pub(crate) fn verify(file: &Path, keys: &[VerifierKey], since: Option<&Path>) -> Result<String> {
    let earlier = since.map(|file| read_checkpoint(file, keys)).transpose()?;
    let grown =
        earlier.as_ref().map(|earlier| format!("\nThe log has only grown since it had {} records.", earlier.size));
    let (mut lines, mut progress) = (Lines::open(file)?, Progress::new("records"));
    let mut verifier = Verifier::start(lines.next()?.context("the file is empty")?, keys, earlier).context("line 1")?;
    while let Some(line) = lines.next()? {
        // Editors add an empty line at the end.
        if !(line.is_empty() && verifier.left() == 0) {
            verifier.line(line).with_context(|| format!("line {}", lines.number))?;
        }
        progress.set(lines.number - 1, Some(lines.number - 1 + verifier.left()));
    }
    let Verified { checkpoint: Checkpoint { origin, size, .. }, claim } = verifier.finish()?;
    let period = match (claim.since, claim.until.unwrap_or(claim.made_at)) {
        (Some(since), until) => format!("from {since} until {until}"),
        (None, until) if claim.from > 0 => format!("from record {} until {until}", claim.from),
        (None, until) => format!("until {until}"),
    };
    let (count, grown) = (claim.to - claim.from, grown.unwrap_or_default());
    Ok(format!(
        "Verified {count} of the {size} records of {origin}.\nNothing that was logged {period} is left out.{grown}"
    ))
}

/// Each is a key, or a file of keys.
pub(super) fn read_keys(given: &[String]) -> Result<Vec<VerifierKey>> {
    let texts: Vec<String> =
        given.iter().map(|key| std::fs::read_to_string(key).unwrap_or_else(|_| key.clone())).collect();
    Ok(texts.iter().flat_map(|text| text.split_whitespace()).map(str::parse).collect::<Result<_, _>>()?)
}

/// The file has a signed note, or a bundle.
fn read_checkpoint(file: &Path, keys: &[VerifierKey]) -> Result<Checkpoint> {
    let read = || {
        let (mut lines, mut note) = (Lines::open(file)?, String::new());
        while let Some(line) = lines.next()?.filter(|_| note.len() < 1 << 20) {
            if let Ok(Header { checkpoint, .. }) = serde_json::from_slice(line) {
                return Ok(Checkpoint::open(&checkpoint, keys)?);
            }
            note.extend([&String::from_utf8_lossy(line), "\n"]);
        }
        anyhow::Ok(Checkpoint::open(&format!("{}\n", note.trim_end()), keys)?)
    };
    read().with_context(|| file.display().to_string())
}

pub(super) async fn print_keys(api: &Api, all: bool) -> Result<()> {
    let head = api.get("/v1/audit/checkpoint").await?;
    let mut keys = head["keys"].as_array().into_iter().flatten().take(if all { usize::MAX } else { 1 });
    Ok(keys.try_for_each(|key| writeln!(io::stdout(), "{}", plain(key)))?)
}

pub(super) async fn print_checkpoint(api: &Api, since: Option<&Path>, keys: &[VerifierKey]) -> Result<()> {
    let earlier = since.map(|file| read_checkpoint(file, keys)).transpose()?;
    let mut note: String = serde_json::from_value(api.get("/v1/audit/checkpoint").await?["checkpoint"].take())?;
    if let Some(earlier) = earlier {
        let (size, had) = (Checkpoint::open(&note, keys)?.size, earlier.size);
        ensure!(
            size >= had,
            "the log has {size} records, and had {had} at the earlier checkpoint: at least {} have been lost",
            had.saturating_sub(size)
        );
        let mut answer = api.get(&format!("/v1/audit/proof?old_size={had}")).await?;
        note = serde_json::from_value(answer["checkpoint"].take())?;
        let hashes: Vec<Hash> = serde_json::from_value(answer["proof"].take())?;
        let has_grown = proof::extends(&Checkpoint::open(&note, keys)?, &earlier, &hashes);
        ensure!(has_grown, "the log has been rewritten: it does not begin with the earlier checkpoint's records");
    }
    Ok(write!(io::stdout(), "{}", crate::client::printable(&note))?)
}

pub(super) async fn check(api: &Api, format: Format) -> Result<()> {
    let (response, mut progress) =
        (api.send(api.request(Method::POST, "/v1/audit/check")).await?, Progress::new("records"));
    let show = |line: &serde_json::Value| {
        let field = |key: &str| plain(&line[key]);
        if line["type"] == "progress" {
            progress.set(line["done"].as_u64().unwrap_or(0), line["total"].as_u64());
            return Ok(false);
        }
        progress.clear();
        let is_last = line["type"] == "done";
        let text = match is_last {
            _ if format.json => line.to_string(),
            true => format!("Checked {} records against {} journal entries.", field("records"), field("entries")),
            false => format!("{}: {}", field("code"), field("detail")),
        };
        writeln!(io::stdout(), "{text}")?;
        if is_last && line["faults"] != 0 {
            bail!("faults found: {}", field("faults"));
        }
        Ok(is_last)
    };
    each_line(response, show).await
}
