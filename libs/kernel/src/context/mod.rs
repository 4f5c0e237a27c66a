//! What models are shown: the conversation as the journal has it, the part that an audience may read, and how that is
//! kept within a window.
//!
//! Compaction removes nothing from the journal. It adds entries that stand in for others, under the labels of those
//! others, and an audience that may not read one gets the originals that it may.

mod admit;
mod compaction;
mod frame;
mod gauge;
mod pins;
mod retell;
mod search;
mod summary;
mod transcript;

pub(crate) use self::{
    admit::Context,
    compaction::Compaction,
    frame::Frame,
    pins::{PinKind, digest},
    transcript::{Transcript, is_pass},
};

/// The start of a text, marked if there is more.
fn clip(text: &str, bytes: usize) -> std::borrow::Cow<'_, str> {
    if text.len() <= bytes { text.into() } else { format!("{}[…]", &text[..text.floor_char_boundary(bytes)]).into() }
}

/// How many of the last of these sizes fit in `room` together.
fn last_that_fit(sizes: impl DoubleEndedIterator<Item = usize>, room: usize) -> usize {
    let totals = sizes.rev().scan(0, |total, size| {
        *total += size;
        Some(*total)
    });
    totals.take_while(|total| *total <= room).count()
}

/// The most bytes that each text may keep, for all to fit in `room`. Short ones leave their part to the long ones.
fn fair_share(lengths: impl IntoIterator<Item = usize>, mut room: usize) -> usize {
    let mut lengths = Vec::from_iter(lengths);
    lengths.sort_unstable();
    for (place, length) in lengths.iter().enumerate() {
        let share = room / (lengths.len() - place);
        if *length > share {
            return share;
        }
        room -= length;
    }
    usize::MAX
}

#[cfg(test)]
mod tests {
    use super::fair_share;

    #[test]
    fn long_texts_share_what_short_ones_leave() {
        assert_eq!(fair_share([10, 500, 900], 210), 100);
        assert_eq!(fair_share([10, 20], 30), usize::MAX);
        assert_eq!(fair_share([10, 20], 0), 0);
    }
}
