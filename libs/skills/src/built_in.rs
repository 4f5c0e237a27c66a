//! The skills that come with Remit.

use std::sync::LazyLock;

use crate::Skill;

macro_rules! folder {
    ($name:literal: $($path:literal),+) => {
        vec![$(($path.to_owned(), include_bytes!(concat!("../built-in/", $name, "/", $path)).to_vec())),+]
    };
}

/// In the order of their names.
pub fn built_in() -> &'static [Skill] {
    static SKILLS: LazyLock<Vec<Skill>> = LazyLock::new(|| {
        let folders = [
            folder!("meeting-notes": "SKILL.md"),
            folder!("research": "SKILL.md"),
            folder!("table-report": "SKILL.md", "scripts/summarize.py"),
            folder!("write-skill": "SKILL.md"),
        ];
        // The bytes are fixed when this compiles, and a test proves that each folder loads whole.
        folders.into_iter().flat_map(Skill::read).collect()
    });
    &SKILLS
}
