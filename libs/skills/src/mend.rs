//! Front matter is typed as prose by people who do not think of it as YAML. Each repair keeps the line numbers.

/// Spaces for tabs and no-break spaces, and quotes around a description that needs them.
pub(crate) fn as_meant(yaml: &str) -> String {
    let spaced = yaml.replace('\t', "  ").replace('\u{a0}', " ");
    let mended = entries(&spaced).into_iter().map(|entry| match key_and_value(&entry) {
        Some((key, value)) if key.eq_ignore_ascii_case("description") && needs_quotes(value) => {
            let lines: Vec<_> = value.lines().map(without_comment).collect();
            format!("{key}: '{}'\n", lines.join("\n ").replace('\'', "''"))
        }
        _ => entry,
    });
    mended.collect()
}

/// A fault under a key that nothing reads, such as `argument-hint: [file] [line]`, is no reason to refuse a skill.
pub(crate) fn without_other_keys(yaml: &str) -> String {
    let is_read = |key: &str| key.eq_ignore_ascii_case("name") || key.eq_ignore_ascii_case("description");
    let kept = entries(yaml).into_iter().map(|entry| match key_and_value(&entry) {
        Some((key, _)) if !is_read(key) => "\n".repeat(entry.lines().count()),
        _ => entry,
    });
    kept.collect()
}

/// Each line that starts at the margin, with the indented lines and list items below it.
fn entries(yaml: &str) -> Vec<String> {
    let mut entries: Vec<String> = Vec::new();
    for line in yaml.split_inclusive('\n') {
        match entries.last_mut() {
            Some(entry) if line.starts_with([' ', '\n', '-']) => entry.push_str(line),
            _ => entries.push(line.into()),
        }
    }
    entries
}

fn key_and_value(entry: &str) -> Option<(&str, &str)> {
    let (key, value) = entry.split_once(':')?;
    let key = key.trim_end();
    key.chars().all(|letter| letter.is_alphanumeric() || matches!(letter, '-' | '_')).then_some((key, value))
}

/// YAML would refuse `Use when: …`, and would cut `Posts to #general` short without a word.
fn needs_quotes(value: &str) -> bool {
    let Some(first) = value.lines().map(|line| without_comment(line).trim()).find(|line| !line.is_empty()) else {
        return false;
    };
    let is_meant_as_yaml = first.starts_with(['"', '\'', '|', '>', '&', '!']);
    !is_meant_as_yaml && (value.contains([':', '#']) || first.starts_with(['[', '`', '@']) || first.starts_with("**"))
}

fn without_comment(line: &str) -> &str {
    line.split_once(" # ").map_or(line, |(text, _)| text)
}
