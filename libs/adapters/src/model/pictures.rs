//! The images of a prompt.

use base64::{Engine, prelude::BASE64_STANDARD};
use remit_kernel::Prompt;
use remit_store::{Store, Ticket};

/// In order, each with its message's place.
#[derive(Default)]
pub(crate) struct Pictures(Vec<(usize, Picture)>);

pub(super) struct Picture {
    pub(super) media_type: &'static str,
    pub(super) base64: String,
}

impl Pictures {
    pub(crate) async fn read(store: &Store, ticket: &Ticket, prompt: &Prompt) -> remit_store::Result<Self> {
        let mut pictures = Vec::new();
        for (place, file) in &prompt.pictures {
            let body = store.begin(ticket.tenant()).await?.file_body(file.id).await?;
            pictures.extend(body.as_deref().and_then(Picture::of).map(|picture| (*place, picture)));
        }
        Ok(Self(pictures))
    }

    pub(super) fn at(&self, place: usize) -> impl Iterator<Item = &Picture> {
        self.0.iter().filter(move |(of, _)| *of == place).map(|(_, picture)| picture)
    }
}

impl Picture {
    /// The bytes decide, since a provider refuses the whole prompt over an image that is not what it is said to be.
    fn of(body: &[u8]) -> Option<Self> {
        let media_type = match body {
            [0x89, b'P', b'N', b'G', ..] => "image/png",
            [0xff, 0xd8, 0xff, ..] => "image/jpeg",
            [b'G', b'I', b'F', b'8', ..] => "image/gif",
            [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => "image/webp",
            _ => return None,
        };
        Some(Self { media_type, base64: BASE64_STANDARD.encode(body) })
    }

    pub(super) fn url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}
