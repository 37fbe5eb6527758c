//! What a render asked of a tree, and whether another tree would give the same answers.

use std::collections::BTreeMap;

use crate::digest::fingerprint;
use crate::tree::{Entry, Tree};

/// How much was learnt of a path.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Depth {
    /// Whether anything is there, and of which kind.
    Kind,
    /// Also a file's bytes, a link's target or a folder's names.
    Content,
}

pub(crate) type Steps = BTreeMap<String, Depth>;

pub(crate) struct Trail {
    steps: Box<[(Box<str>, Depth)]>,
    answers: [u8; 32],
}

impl Trail {
    /// `None` for a tree that nothing vouches for, such as a working copy.
    pub fn of(traced: &Tree) -> Option<Self> {
        let steps: Box<[_]> = traced.steps()?.into_iter().map(|(path, depth)| (path.into(), depth)).collect();
        Some(Self { answers: answers(&steps, traced)?, steps })
    }

    /// Touches no file.
    pub fn holds_in(&self, tree: &Tree) -> bool {
        answers(&self.steps, tree) == Some(self.answers)
    }

    /// About how many bytes of memory it takes.
    pub fn weight(&self) -> usize {
        self.steps.iter().map(|(path, _)| path.len() + 40).sum()
    }
}

/// A file counts by its seal, and so as it is read: after `.gitattributes` and LFS, and wherever a submodule put it.
fn answers(steps: &[(Box<str>, Depth)], tree: &Tree) -> Option<[u8; 32]> {
    let answer = |(path, depth): &(Box<str>, Depth)| {
        let entry = tree.entry(path);
        Some(match entry.filter(|_| *depth == Depth::Content) {
            Some(Entry::File | Entry::Link) => (entry, Some(tree.seal.sum(&tree.root().join(&**path))?), Vec::new()),
            Some(Entry::Folder) => (entry, None, tree.children(path).ok()?),
            Some(Entry::Submodule) | None => (entry, None, Vec::new()),
        })
    };
    steps.iter().map(answer).collect::<Option<Vec<_>>>().map(|answers| fingerprint(&answers))
}
