//! The conditions of an Application. Argo CD's tools tell their severity by how the type ends.

use std::fmt;

/// The whole object must fit into etcd.
const LONGEST_MESSAGE: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    InvalidSpecError,
    ComparisonError,
    SyncError,
    DeletionError,
    UnknownError,
    LedgerError,
    RivalControllerError,
    DependencyError,
    PausedWarning,
    DeletionHeldWarning,
    RivalHeldWarning,
    ChangeRefusedWarning,
    FightWarning,
    SharedResourceWarning,
    RepeatedResourceWarning,
    ExcludedResourceWarning,
    SyncOptionWarning,
    NotHonouredWarning,

    DependencyInfo,
    SyncWindowInfo,
    FieldsKeptInfo,
    StatusTruncatedInfo,
}

impl Kind {
    pub fn saying(self, message: impl fmt::Display) -> Condition {
        let mut message = message.to_string();
        if message.len() > LONGEST_MESSAGE {
            message.truncate(message.floor_char_boundary(LONGEST_MESSAGE));
            message.push('…');
        }
        Condition { kind: self, message }
    }

    /// One condition for each of the first few messages, and one that counts the rest.
    pub fn each(self, messages: impl IntoIterator<Item = String>) -> Vec<Condition> {
        let mut messages = messages.into_iter();
        let mut conditions: Vec<Condition> = messages.by_ref().take(20).map(|message| self.saying(message)).collect();
        let more = messages.count();
        conditions.extend((more > 0).then(|| self.saying(format!("and {more} more like these"))));
        conditions
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Condition {
    pub kind: Kind,
    pub message: String,
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Condition {}
