//! Seeded random histories of one session: messages, tool calls, joins, leaves, revocations, approvals, questions,
//! hooks, cancels, refused commits and dead workers. A failure names its seed.
//!
//! The histories here have one worker, and are about who may read what. Those in [`protocol`] have several.

mod outside;
mod protocol;
mod seeds;
mod tenant;
mod world;

use self::world::World;

/// Two worlds differ only in a secret that Bob may never read. Each history checks its own invariants as it goes.
#[test]
fn bob_receives_the_same_in_two_worlds_that_differ_in_a_secret() {
    let (mut received, mut told_apart) = (0, 0);
    for seed in seeds::all() {
        let [one, other] = ["the first secret", "another secret"].map(|secret| World::live(seed, secret));
        assert_eq!(one.bob_received, other.bob_received, "seed {seed}");
        received += one.bob_received.len();
        told_apart += usize::from(one.stored != other.stored);
    }
    if seeds::replayed().is_some() {
        return;
    }
    let histories = seeds::all().count();
    assert!(received > 10 * histories, "Bob received too little to prove anything: {received}");
    assert!(told_apart > histories / 4, "the secret was read too seldom to prove anything: {told_apart}");
}
