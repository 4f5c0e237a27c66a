//! The session's workspace, as far as the journal knows it: its label, and which call saved it last.

use std::{borrow::Cow, collections::BTreeSet, sync::Arc};

use remit_domain::{Cause, Entry, FileRef, FileRole, Provenance, Seq};
use serde::{Deserialize, Serialize};

use super::Call;
use crate::context::digest;

#[derive(Debug, Default, Serialize, Deserialize)]
pub(crate) struct Workspace {
    /// Of everything that has gone into it. It only grows.
    pub(crate) provenance: Option<Arc<Provenance>>,
    pub(crate) after: Option<Seq>,
    /// Inputs and results with files for it, until a model has heard them. By then they have passed the hooks.
    unheard: Vec<Entry>,
    /// They go in with the next call.
    attachments: Vec<FileRef>,
    /// Hashes of the files that it has been given.
    given: BTreeSet<u64>,
}

impl Workspace {
    pub(super) fn attach(&mut self, input: &Entry) {
        self.unheard.extend(input.files().iter().any(|file| file.path().is_some()).then(|| input.clone()));
        // A sub-agent may start with a copy of its parent's.
        if input.event.prompting().is_some_and(|prompting| prompting.cause == Cause::Parent) {
            self.absorb(input);
        }
    }

    pub(super) fn let_in(&mut self, is_heard: impl Fn(&Entry) -> bool) {
        for input in self.unheard.extract_if(.., |input| is_heard(input)).collect::<Vec<_>>() {
            self.absorb(&input);
            self.given.extend(input.files().iter().map(identity));
            self.attachments.extend(input.files().iter().filter(|file| file.path().is_some()).cloned());
        }
    }

    /// A hook has refused the message that they came with.
    pub(super) fn detach(&mut self, input: Seq) {
        self.unheard.retain(|entry| entry.seq != input);
    }

    pub(super) fn save(&mut self, result: &Entry, intent: Option<Seq>) {
        self.absorb(result);
        self.after = intent;
        self.attachments.clear();
    }

    fn absorb(&mut self, entry: &Entry) {
        Arc::make_mut(self.provenance.get_or_insert_with(|| entry.provenance.clone())).absorb(&entry.provenance);
    }

    pub(super) fn was_supplied(&self, file: &FileRef) -> bool {
        file.role == FileRole::Supply && self.given.contains(&identity(file))
    }

    pub(crate) fn attachments(&self) -> Vec<FileRef> {
        self.attachments.clone()
    }

    /// A call that runs in the workspace can read all of it, and so is made from it.
    pub(super) fn around<'a>(&self, call: &'a Call) -> Cow<'a, Call> {
        let mut call = Cow::Borrowed(call);
        // A guest has the workspace's label already, or else starts without the workspace.
        if let Some(held) = self.provenance.as_ref().filter(|_| !call.is_launch()) {
            Arc::make_mut(&mut call.to_mut().provenance).absorb(held);
        }
        call
    }
}

fn identity(file: &FileRef) -> u64 {
    digest([file.role.as_str(), &file.name, &file.sha256])
}
