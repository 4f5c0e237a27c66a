//! What bounds the time and the stack. A line that passes any of these is `Unknown`.

/// Bytes in the line and in the scripts that it hands to `eval`, `sh -c` and the like, together.
pub(crate) const BYTES: usize = 1 << 20;
/// Words, operators and names in arithmetic, in the same. A here-document's text does not count.
pub(crate) const TOKENS: usize = 10_000;
/// Expansions within expansions, and wrappers around wrappers.
pub(crate) const DEPTH: usize = 16;
/// Progress reports from the parser, each after a hundred steps, for one script.
pub(crate) const PARSER_REPORTS: usize = 2_000;
/// Bytes in an awk program.
pub(crate) const AWK_BYTES: usize = 4_096;
