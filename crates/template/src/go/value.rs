//! Values, with as much of their Go types as a template can tell apart.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::Budget;
use super::funcs::Version;
use super::time::Time;
use crate::Result;

#[derive(Clone)]
pub enum Value {
    /// No value at all: a key that is absent, or a pipeline that gave nil. Its fields are missing too.
    Missing,
    /// A nil in a list or dict. Asking for its fields is an error.
    Nil,
    Bool(bool),
    Int(i64, IntType),
    Float(f64),
    Text(Rc<str>),
    List(Rc<List>),
    Dict(Rc<Dict>),
    Time(Rc<Time>),
    Version(Rc<Version>),
}

#[derive(Clone, Copy, PartialEq)]
pub enum IntType {
    Int,
    Int64,
    Uint8,
    Uint64,
}

/// The type of the items of a list or dict.
#[derive(Clone, Copy, PartialEq)]
pub enum Holds {
    Anything,
    Texts,
    Ints,
    Lists,
}

pub struct List {
    pub items: Box<[Value]>,
    pub holds: Holds,
    pub is_nil: bool,
}

pub struct Dict {
    pub entries: RefCell<BTreeMap<Rc<str>, Value>>,
    pub holds: Holds,
    /// Go's nil map, which is an empty dict to all but JSON and YAML.
    pub is_nil: Cell<bool>,
}

impl Dict {
    pub fn get(&self, key: &str) -> Option<Value> {
        self.entries.borrow().get(key).cloned()
    }

    /// What Go gives for a key that is absent.
    pub fn zero(&self) -> Value {
        if self.holds == Holds::Texts { Value::Text("".into()) } else { Value::Nil }
    }

    /// The entries as they are now, by key, so that the dict may change while they are gone through.
    pub fn snapshot(&self, budget: &Budget) -> Result<Vec<(Rc<str>, Value)>> {
        let entries = self.entries.borrow();
        budget.step(entries.len())?;
        Ok(entries.iter().map(|(key, value)| (key.clone(), value.clone())).collect())
    }
}

impl Value {
    pub fn int(number: i64) -> Self {
        Self::Int(number, IntType::Int)
    }

    pub fn int64(number: i64) -> Self {
        Self::Int(number, IntType::Int64)
    }

    pub fn is_nil(&self) -> bool {
        matches!(self, Self::Missing | Self::Nil)
    }

    /// As an item of a list or dict.
    pub fn stored(self) -> Self {
        if self.is_nil() { Self::Nil } else { self }
    }

    /// As the result of a pipeline.
    pub fn piped(self) -> Self {
        if self.is_nil() { Self::Missing } else { self }
    }

    pub fn is_true(&self) -> bool {
        match self {
            Self::Missing | Self::Nil => false,
            Self::Bool(value) => *value,
            Self::Int(number, _) => *number != 0,
            Self::Float(number) => *number != 0.0,
            Self::Text(text) => !text.is_empty(),
            Self::List(list) => !list.items.is_empty(),
            Self::Dict(dict) => !dict.entries.borrow().is_empty(),
            Self::Time(_) | Self::Version(_) => true,
        }
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "<nil>",
            Self::Bool(_) => "bool",
            Self::Int(_, IntType::Int) => "int",
            Self::Int(_, IntType::Int64) => "int64",
            Self::Int(_, IntType::Uint8) => "uint8",
            Self::Int(_, IntType::Uint64) => "uint64",
            Self::Float(_) => "float64",
            Self::Text(_) => "string",
            Self::List(list) => match list.holds {
                Holds::Anything => "[]interface {}",
                Holds::Texts => "[]string",
                Holds::Ints => "[]int",
                Holds::Lists => "[][]interface {}",
            },
            Self::Dict(dict) if dict.holds == Holds::Texts => "map[string]string",
            Self::Dict(_) => "map[string]interface {}",
            Self::Time(_) => "time.Time",
            Self::Version(_) => "*semver.Version",
        }
    }

    pub fn kind_name(&self) -> &'static str {
        match self {
            Self::Missing | Self::Nil => "invalid",
            Self::List(_) => "slice",
            Self::Dict(_) => "map",
            Self::Time(_) => "struct",
            Self::Version(_) => "ptr",
            _ => self.type_name(),
        }
    }

    /// Go's `reflect.DeepEqual`, to which values of two types always differ.
    pub fn deep_equal(&self, other: &Self, budget: &Budget, depth: usize) -> Result<bool> {
        let depth = budget.descend(depth)?;
        Ok(self.type_name() == other.type_name()
            && match (self, other) {
                (Self::Bool(left), Self::Bool(right)) => left == right,
                (Self::Int(left, _), Self::Int(right, _)) => left == right,
                (Self::Float(left), Self::Float(right)) => left == right,
                (Self::Text(left), Self::Text(right)) => budget.read(left.len()).map(|()| left == right)?,
                (Self::List(left), Self::List(right)) => {
                    let mut same = left.is_nil == right.is_nil && left.items.len() == right.items.len();
                    for (left, right) in left.items.iter().zip(&right.items) {
                        same = same && left.deep_equal(right, budget, depth)?;
                        if !same {
                            break;
                        }
                    }
                    same
                }
                (Self::Dict(left), Self::Dict(right)) => {
                    let (left, right) = (left.entries.borrow(), right.entries.borrow());
                    let mut same = left.len() == right.len();
                    for ((key, left), (other_key, right)) in left.iter().zip(right.iter()) {
                        budget.read(key.len())?;
                        same = same && key == other_key && left.deep_equal(right, budget, depth)?;
                        if !same {
                            break;
                        }
                    }
                    same
                }
                (Self::Time(left), Self::Time(right)) => left == right,
                (Self::Version(left), Self::Version(right)) => left.original == right.original,
                _ => self.is_nil(),
            })
    }
}
