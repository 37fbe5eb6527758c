//! The messages and methods of the gRPC service. The numbers are Argo CD's; fields that nobody reads are left out.

use std::collections::BTreeMap;

use prost::bytes::Bytes;
use prost::{Message, Oneof};
use serde::Deserialize;

pub const CHECK: &str = "/plugin.ConfigManagementPluginService/CheckPluginConfiguration";
pub const MATCH: &str = "/plugin.ConfigManagementPluginService/MatchRepository";
pub const GENERATE: &str = "/plugin.ConfigManagementPluginService/GenerateManifest";
pub const PARAMETERS: &str = "/plugin.ConfigManagementPluginService/GetParametersAnnouncement";

/// An upload is one header, and then the chunks of a gzipped tar file.
#[derive(Clone, PartialEq, Message)]
pub struct Upload {
    #[prost(oneof = "Part", tags = "1, 2")]
    pub part: Option<Part>,
}

#[derive(Clone, PartialEq, Oneof)]
pub enum Part {
    #[prost(message, tag = "1")]
    Header(Header),
    #[prost(message, tag = "2")]
    Chunk(Chunk),
}

#[derive(Clone, PartialEq, Message)]
pub struct Header {
    #[prost(string, tag = "1")]
    pub app: String,
    /// The app's folder in the archive.
    #[prost(string, tag = "2")]
    pub folder: String,
    /// The archive's SHA-256, in hexadecimal.
    #[prost(string, tag = "3")]
    pub checksum: String,
    #[prost(int64, tag = "4")]
    pub size: i64,
    #[prost(message, repeated, tag = "5")]
    pub variables: Vec<Variable>,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct Variable {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub value: String,
}

impl std::fmt::Debug for Variable {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.name)
    }
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct Chunk {
    #[prost(bytes = "bytes", tag = "1")]
    pub bytes: Bytes,
}

impl std::fmt::Debug for Chunk {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} bytes", self.bytes.len())
    }
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Traits {
    #[prost(bool, tag = "1")]
    pub discovers: bool,
    #[prost(bool, tag = "2")]
    pub wants_git_credentials: bool,
}

#[derive(Clone, Copy, PartialEq, Message)]
pub struct Claim {
    #[prost(bool, tag = "1")]
    pub claims: bool,
    #[prost(bool, tag = "2")]
    pub discovers: bool,
}

#[derive(Clone, PartialEq, Message)]
#[prost(skip_debug)]
pub struct Manifests {
    #[prost(string, repeated, tag = "1")]
    pub documents: Vec<String>,
}

#[derive(Clone, PartialEq, Message)]
pub struct Parameters {
    #[prost(message, repeated, tag = "1")]
    pub parameters: Vec<Parameter>,
}

/// A parameter that a plugin says it takes, with its default. It is written the same way in `plugin.yaml`.
#[derive(Clone, PartialEq, Message, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Parameter {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(string, tag = "2")]
    pub title: String,
    #[prost(string, tag = "3")]
    pub tooltip: String,
    #[prost(bool, tag = "4")]
    pub required: bool,
    #[prost(string, tag = "5")]
    pub item_type: String,
    #[prost(string, tag = "6")]
    pub collection_type: String,
    #[prost(string, tag = "7")]
    pub string: String,
    #[prost(string, repeated, tag = "8")]
    pub array: Vec<String>,
    #[prost(btree_map = "string, string", tag = "9")]
    pub map: BTreeMap<String, String>,
}
