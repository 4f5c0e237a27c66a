//! The web console, as Vite has built it from `src/`. This crate only holds the bytes; the API serves them.

/// Each file's path and content. It is empty if the console was not built.
pub static FILES: &[(&str, &[u8])] = include!(concat!(env!("OUT_DIR"), "/files.rs"));
