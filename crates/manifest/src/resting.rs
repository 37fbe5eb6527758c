//! JSON that is kept for long and read seldom. As a tree it takes ten to twenty times the memory of its text.

use std::borrow::Cow;
use std::sync::OnceLock;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::packed::Packed;

/// A value that can be packed away, and that unpacks itself when it is next read.
pub(crate) enum Resting {
    /// It has not rested since it was last changed.
    Fresh(Value),
    Packed(Packed, OnceLock<Box<Value>>),
}

impl Resting {
    pub fn rest(&mut self) {
        match self {
            Self::Fresh(value) => *self = Self::Packed(Packed::of(value), OnceLock::new()),
            Self::Packed(_, tree) => *tree = OnceLock::new(),
        }
    }

    pub fn is_resting(&self) -> bool {
        matches!(self, Self::Packed(_, tree) if tree.get().is_none())
    }

    pub fn get(&self) -> &Value {
        match self {
            Self::Fresh(value) => value,
            Self::Packed(packed, tree) => tree.get_or_init(|| Box::new(packed.unpack())),
        }
    }

    pub fn get_mut(&mut self) -> &mut Value {
        match self {
            Self::Fresh(value) => value,
            Self::Packed(packed, tree) => {
                *self = Self::Fresh(tree.take().map_or_else(|| packed.unpack(), |tree| *tree));
                self.get_mut()
            }
        }
    }

    /// The string under a path of field names. This does not wake it.
    pub fn text(&self, path: &[&str]) -> Option<&str> {
        match self {
            Self::Packed(packed, tree) if tree.get().is_none() => packed.text(path),
            _ => path.iter().try_fold(self.get(), |value, field| value.get(*field))?.as_str(),
        }
    }

    /// The value, without waking it.
    fn peek(&self) -> Cow<'_, Value> {
        match self {
            Self::Packed(packed, tree) if tree.get().is_none() => Cow::Owned(packed.unpack()),
            _ => Cow::Borrowed(self.get()),
        }
    }
}

impl Clone for Resting {
    fn clone(&self) -> Self {
        match self {
            Self::Fresh(value) => Self::Fresh(value.clone()),
            Self::Packed(packed, _) => Self::Packed(packed.clone(), OnceLock::new()),
        }
    }
}

impl PartialEq for Resting {
    fn eq(&self, other: &Self) -> bool {
        matches!((self, other), (Self::Packed(ours, _), Self::Packed(theirs, _)) if ours == theirs)
            || self.peek() == other.peek()
    }
}

impl Serialize for Resting {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.peek().serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Resting {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::Fresh)
    }
}
