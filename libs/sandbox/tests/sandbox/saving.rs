//! Saving a workspace, and restoring it in another sandbox.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use rand::{RngExt, SeedableRng, rngs::StdRng};
use remit_sandbox::{CHUNK_BYTES, Changes, Hash, Kind, Node, Sandbox};

use crate::{LONG, printed, refused, sh, start};

/// Everything about the workspace that a save keeps, as a command sees it.
const DESCRIBE: &str = r"find . -mindepth 1 -printf '%p %y %m %T@ %l\n' | sort; find . -type f -exec cksum {} + | sort";

#[derive(Default)]
struct Store {
    nodes: BTreeMap<Vec<u8>, Node>,
    chunks: HashMap<Hash, Vec<u8>>,
}

impl Store {
    async fn save(&mut self, sandbox: &mut Sandbox) -> Changes {
        let changes = sandbox.changes().await.unwrap();
        for hash in &changes.new_chunks {
            assert!(self.chunks.insert(*hash, sandbox.chunk(*hash).await.unwrap()).is_none());
        }
        changes.dropped_chunks.iter().for_each(|hash| assert!(self.chunks.remove(hash).is_some()));
        changes.removed.iter().for_each(|path| assert!(self.nodes.remove(path).is_some()));
        for node in &changes.put {
            assert_ne!(self.nodes.insert(node.path.clone(), node.clone()).as_ref(), Some(node));
        }
        let used =
            self.nodes.values().flat_map(|node| if let Kind::File(hashes) = &node.kind { &hashes[..] } else { &[] });
        assert_eq!(used.collect::<BTreeSet<_>>(), self.chunks.keys().collect());
        changes
    }

    async fn restore(&self) -> Sandbox {
        let mut sandbox = start().await;
        sandbox.restore(self.nodes.values().rev().cloned().collect()).await.unwrap();
        for (hash, body) in &self.chunks {
            sandbox.restore_chunk(*hash, body.clone()).await.unwrap();
        }
        sandbox.restored().await.unwrap();
        assert!(sandbox.changes().await.unwrap().is_empty());
        sandbox
    }
}

fn any_change(random: &mut StdRng) -> String {
    let names = ["a", "b", "d", "d/a", "d/e", "d/e/a", "'s p'", r"$'\xff\n'"];
    let [one, other] = [(); 2].map(|()| names[random.random_range(0..names.len())]);
    let number = random.random_range(0..100_000);
    match random.random_range(0..11) {
        0 | 1 => format!("seq {number} > {one}"),
        2 => format!("echo {number} >> {one}"),
        3 => format!("truncate -s {} {one}", number % 4 * CHUNK_BYTES),
        4 => format!("mkdir -p {one}"),
        5 => format!("rm -rf {one}"),
        6 => format!("mv {one} {other}"),
        7 => format!("ln -s {other} {one}"),
        8 => format!("ln {other} {one}"),
        9 => format!("chmod 7{:02o} {one}", number % 64),
        _ => format!("touch -h -d @{}.5 {one}", number as i64 - 50_000),
    }
}

#[tokio::test]
async fn any_history_of_changes_restores_to_the_same_workspace() {
    for seed in 0..3 {
        let mut random = StdRng::seed_from_u64(seed);
        let (mut sandbox, mut store) = (start().await, Store::default());
        for round in 1..=12 {
            let changes: Vec<_> = (0..6).map(|_| any_change(&mut random)).collect();
            sh(&mut sandbox, &format!("{}; true", changes.join("; "))).await;
            store.save(&mut sandbox).await;
            if round % 4 == 0 {
                let before = sh(&mut sandbox, DESCRIBE).await;
                sandbox = store.restore().await;
                assert_eq!(sh(&mut sandbox, DESCRIBE).await, before, "seed {seed}, round {round}");
            }
        }
    }
}

#[tokio::test]
async fn one_changed_byte_in_a_large_file_is_one_new_chunk() {
    let (mut sandbox, mut store) = (start().await, Store::default());
    sh(&mut sandbox, "seq 1000000 > large; echo same > other").await;
    assert!(store.save(&mut sandbox).await.new_chunks.len() > 20);
    // The size and the time of modification stay as they were.
    sh(&mut sandbox, "touch -r large /tmp/t; printf x | dd of=large bs=1 seek=3M conv=notrunc; touch -r /tmp/t large")
        .await;
    let changes = store.save(&mut sandbox).await;
    assert_eq!((changes.put.len(), changes.new_chunks.len(), changes.dropped_chunks.len()), (1, 1, 1));
    sh(&mut sandbox, "mv large moved").await;
    let changes = store.save(&mut sandbox).await;
    assert!(changes.new_chunks.is_empty() && changes.dropped_chunks.is_empty() && changes.removed == [b"large"]);
    assert!(store.save(&mut sandbox).await.is_empty());
}

#[tokio::test]
async fn what_its_owner_cannot_read_is_saved_and_a_link_is_not_followed() {
    let (mut sandbox, mut store) = (start().await, Store::default());
    sh(&mut sandbox, "mkdir shut; echo inside > shut/file; chmod 000 shut/file shut; ln -s /usr link").await;
    assert_eq!(store.save(&mut sandbox).await.put.len(), 3);
    let command = "stat -c %a shut; chmod 700 shut; stat -c %a shut/file; chmod 600 shut/file; cat shut/file";
    assert_eq!(sh(&mut store.restore().await, command).await, "0\n0\ninside\n");
}

#[tokio::test]
async fn chunks_match_their_hashes_while_a_job_writes() {
    let (mut sandbox, mut store) = (start().await, Store::default());
    let command = "echo go; for n in {1..5000}; do head -c 600K /dev/urandom > f; mkdir d; cp f d; rm -r d; done";
    let job = sandbox.start_job(command, LONG, false).await.unwrap();
    printed(&mut sandbox, job, "go").await;
    let mut saves = 0;
    while saves < 20 {
        saves += usize::from(!store.save(&mut sandbox).await.new_chunks.is_empty());
    }
    sandbox.job(job, LONG, true).await.unwrap();
    store.save(&mut sandbox).await;
    assert_eq!(sh(&mut store.restore().await, DESCRIBE).await, sh(&mut sandbox, DESCRIBE).await);
}

#[tokio::test]
async fn a_restore_refuses_a_missing_chunk_a_wrong_one_and_a_path_that_leaves() {
    let node = |path: &str, kind| Node { path: path.into(), kind, mode: 0o644, modified_nanos: 0 };
    let mut sandbox = start().await;
    refused(sandbox.restore(vec![node("../x", Kind::Folder)]).await, "not a path in the workspace");
    sandbox.restore(vec![node("f", Kind::File(vec![[7; 32]]))]).await.unwrap();
    refused(sandbox.restore_chunk([7; 32], b"other".into()).await, "does not match");
    refused(sandbox.restored().await, "lacks 1 chunk");
    refused(sandbox.changes().await, "not been restored");
    let through_link = vec![node("l", Kind::Link(b"/tmp".into())), node("l/x", Kind::File(vec![]))];
    refused(start().await.restore(through_link).await, "l/x");
}
