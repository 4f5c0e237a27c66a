//! Which seeds are run, and the account of a history that `REMIT_SEED` prints.

use std::{
    fmt::Display,
    io::{self, Write},
    ops::RangeInclusive,
};

use remit_domain::{Entry, Timestamp};

/// `REMIT_SEEDS` asks for more.
const SEEDS: u64 = 100;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap_or_else(|_| panic!("{name} is not a number")))
}

/// The only seed to run, if one is asked for. What takes many seeds to show is then not checked.
pub(super) fn replayed() -> Option<u64> {
    setting("REMIT_SEED")
}

pub(super) fn all() -> RangeInclusive<u64> {
    replayed().map_or_else(|| 0..=setting("REMIT_SEEDS").unwrap_or(SEEDS).saturating_sub(1), |seed| seed..=seed)
}

/// What happened in one history. It speaks when it is dropped, so that a panic in the kernel names its seed too.
pub(super) struct Chronicle {
    seed: u64,
    title: String,
    pub(super) lines: Vec<String>,
}

impl Chronicle {
    pub(super) fn new(seed: u64, title: String) -> Self {
        Self { seed, title, lines: Vec::new() }
    }

    pub(super) fn note(&mut self, now: Timestamp, what: impl Display) {
        self.lines.push(format!("{:>10} ms  {what}", now.micros() / 1000));
    }

    pub(super) fn note_entries<'a>(&mut self, now: Timestamp, entries: impl IntoIterator<Item = &'a Entry>) {
        for Entry { seq, event, .. } in entries {
            self.note(now, format_args!("    {seq}: {event:?}"));
        }
    }
}

impl Drop for Chronicle {
    fn drop(&mut self) {
        let Self { seed, title, lines } = self;
        if replayed().is_some() {
            // Unlike `println!`, this is shown for a test that passes.
            drop(writeln!(io::stdout().lock(), "\nSeed {seed}, {title}:\n{}", lines.join("\n")));
        } else if std::thread::panicking() {
            eprintln!("To replay it: REMIT_SEED={seed} cargo test --workspace --lib simulation");
        }
    }
}
