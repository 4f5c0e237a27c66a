//! How large a tool may be, and how much work a document may cause.

/// A tool's input stays under this many JSON values.
pub(crate) const INPUT_VALUES: usize = 5_000;
/// A schema that starts below this level of JSON is cut, which keeps the input under 32 levels.
pub(crate) const SCHEMA_LEVELS: usize = 24;
/// Levels within an `enum`, a `const` or a `default`.
pub(crate) const DATA_LEVELS: usize = 4;
/// References that lead straight to another.
pub(crate) const REFERENCE_CHAIN: usize = 32;
pub(crate) const PARAMETERS: usize = 500;
pub(crate) const OPERATIONS: usize = 50_000;
pub(crate) const NAME_BYTES: usize = 64;
pub(crate) const DESCRIPTION_LETTERS: usize = 1_000;

/// A unit of work is one value, or this much text.
pub(crate) const BYTES_PER_UNIT: usize = 100;
pub(crate) const TOOL_WORK: usize = 30_000;
pub(crate) const DOCUMENT_WORK: usize = 2_000_000;
