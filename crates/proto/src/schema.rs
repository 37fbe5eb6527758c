//! What `build.rs` makes of the `.proto` files.

#![allow(dead_code, reason = "the messages of the package `known` are named by kind, and not by their tables")]

pub struct Signature {
    /// As in `version.VersionService/Version`.
    pub name: &'static str,
    pub request: &'static Message,
    pub response: &'static Message,
    pub takes_stream: bool,
    pub gives_stream: bool,
}

pub struct Message {
    pub(crate) name: &'static str,
    pub(crate) is_stored: bool,
    pub(crate) fields: &'static [Field],
    pub(crate) passed_over: &'static [u32],
}

pub(crate) struct Field {
    pub number: u32,
    pub name: &'static str,
    pub kind: Kind,
    pub count: Count,
}

#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Text,
    Bytes,
    Bool,
    Integer,
    Time,
    Json,
    IntOrString,
    Message(&'static Message),
    Inline(&'static Message),
    /// By the message of one entry.
    Map(&'static Message),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Count {
    Plain,
    Optional,
    Many,
}

impl Message {
    /// Its own fields, and those of what is inlined in it.
    pub(crate) fn keys(&self) -> Vec<&'static Field> {
        let spread = |field: &'static Field| match field.kind {
            Kind::Inline(inner) => inner.keys(),
            _ => vec![field],
        };
        self.fields.iter().flat_map(spread).collect()
    }

    pub(crate) fn key(&self, name: &str) -> Option<&'static Field> {
        self.fields.iter().find_map(|field| match field.kind {
            Kind::Inline(inner) => inner.key(name),
            _ => (field.name == name).then_some(field),
        })
    }

    /// The type of the field, if that is a message.
    pub fn within(&self, name: &str) -> Option<&'static Message> {
        match self.key(name)?.kind {
            Kind::Message(inner) => Some(inner),
            _ => None,
        }
    }
}

include!(concat!(env!("OUT_DIR"), "/schema.rs"));
