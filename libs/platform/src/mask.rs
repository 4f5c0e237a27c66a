//! Keeps secrets out of what comes back from where they were sent.

use base64::{Engine, prelude::BASE64_STANDARD_NO_PAD};

const MASK: &str = "[credential]";
/// Local model servers are given stand-in keys such as `ollama`, which are also words that a model may write.
const SHORTEST_IN_PROSE: usize = 8;
/// Masking a stand-in such as `x` would garble every answer.
const SHORTEST_IN_RESULTS: usize = 4;

/// Each secret, in the ways that JSON, URLs and Base64 spell it.
#[derive(Default, Clone)]
pub struct Mask {
    secrets: Vec<String>,
    in_results: Vec<String>,
    in_prose: Vec<String>,
}

impl Mask {
    pub fn of(secrets: impl IntoIterator<Item = String>) -> Self {
        let secrets = Vec::from_iter(secrets);
        let from = |shortest| {
            secrets.iter().filter(|secret| secret.len() >= shortest).flat_map(|secret| spellings(secret)).collect()
        };
        Self { in_results: from(SHORTEST_IN_RESULTS), in_prose: from(SHORTEST_IN_PROSE), secrets }
    }

    pub fn secrets(&self) -> &[String] {
        &self.secrets
    }

    pub fn whole(&self, text: impl Into<String>) -> String {
        mask(&self.in_results, text.into())
    }

    /// For bytes that are no text, and so cannot be mended.
    pub fn finds(&self, bytes: &[u8]) -> bool {
        self.in_prose.iter().any(|secret| bytes.windows(secret.len()).any(|window| window == secret.as_bytes()))
    }

    /// Masks first and cuts afterwards, so that a cut cannot leave half a secret. `partial` says that the text was
    /// not read to its end. Also returns whether anything is missing.
    pub fn and_cut(&self, text: &str, partial: bool, most: usize) -> (String, bool) {
        let spellings = &self.in_results;
        let mut text = mask(spellings, text.to_owned());
        if partial {
            text.truncate(text.len() - unfinished(spellings, &text));
        }
        let cut = partial || text.len() > most;
        text.truncate(text.floor_char_boundary(most));
        (text, cut)
    }

    pub fn prose(&self) -> ProseMask<'_> {
        ProseMask { spellings: &self.in_prose, held: String::new() }
    }
}

/// Masks a model's text, whole or as it streams.
pub struct ProseMask<'a> {
    spellings: &'a [String],
    held: String,
}

impl ProseMask<'_> {
    pub fn whole(&self, text: String) -> String {
        mask(self.spellings, text)
    }

    /// What can be shown now. An ending that could be the start of the secret is held back for the next piece.
    pub fn piece(&mut self, piece: &str) -> String {
        let mut text = mask(self.spellings, std::mem::take(&mut self.held) + piece);
        self.held = text.split_off(text.len() - unfinished(self.spellings, &text));
        text
    }
}

fn spellings(secret: &str) -> Vec<String> {
    let json = secret.replace('\\', "\\\\").replace('"', "\\\"");
    let url = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let mut all = vec![secret.to_owned(), json.clone(), json.replace('/', "\\/"), url];
    // Base64 takes three bytes at a time, and the secret may start anywhere among them.
    let base64 =
        |skipped: usize| BASE64_STANDARD_NO_PAD.encode(secret.as_bytes()[skipped..].as_chunks::<3>().0.concat());
    all.extend((0..3).filter(|_| secret.len() >= SHORTEST_IN_PROSE).map(base64));
    all.dedup();
    all
}

fn mask(spellings: &[String], text: String) -> String {
    spellings.iter().fold(text, |text, secret| if text.contains(secret) { text.replace(secret, MASK) } else { text })
}

/// The length of the longest ending of `text` that a secret starts with. Secrets are ASCII.
fn unfinished(spellings: &[String], text: &str) -> usize {
    let overlap = |secret: &String| {
        (1..secret.len()).rev().find(|length| text.as_bytes().ends_with(&secret.as_bytes()[..*length]))
    };
    spellings.iter().filter_map(overlap).max().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn auth(secret: &str) -> Mask {
        Mask::of([secret.into()])
    }

    #[test]
    fn an_echo_is_masked_in_json_and_url_spellings() {
        let (text, _) = auth("k/1+2").and_cut(r"k/1+2 k\/1+2 k%2F1%2B2", false, 100);
        assert_eq!(text, "[credential] [credential] [credential]");
    }

    #[test]
    fn an_echo_in_base64_is_masked_wherever_it_starts() {
        for prefix in ["", "Bearer ", "Token "] {
            assert!(
                auth("sk-12345678").whole(BASE64_STANDARD_NO_PAD.encode(format!("{prefix}sk-12345678"))).contains(MASK)
            );
        }
    }

    #[test]
    fn a_body_that_is_cut_inside_the_secret_keeps_none_of_it() {
        assert_eq!(auth("sk-123456").and_cut("key sk-1234", true, 10), ("key ".into(), true));
    }

    #[test]
    fn a_secret_is_masked_across_streamed_pieces() {
        let auth = auth("sk-123456");
        let mut mask = auth.prose();
        assert_eq!(
            ["it is sk", "-123", "456, ask", "ed"].map(|piece| mask.piece(piece)).concat(),
            "it is [credential], asked"
        );
    }
}
