//! Reads Helm's Secrets, as the app's identity.

use wharf_cluster::{Error, Query};
use wharf_engine::request::Refusal;
use wharf_flux::release::{Course, Storage};
use wharf_manifest::Object;
use wharf_source::release::Release;

use crate::world::{World, secrets};

/// What Helm has stored under one name.
#[derive(Default)]
pub struct Stored {
    pub versions: Vec<u64>,
    pub latest: Option<Revision>,
}

pub struct Revision {
    pub secret: Object,
    pub release: Release,
}

/// Where a release is stored.
#[derive(Clone)]
pub struct Place {
    pub name: String,
    pub namespace: String,
    pub storage_namespace: String,
}

impl Place {
    pub fn of(course: &Course) -> Self {
        let (name, namespace, storage_namespace) = course.place();
        Self { name: name.to_owned(), namespace: namespace.to_owned(), storage_namespace: storage_namespace.to_owned() }
    }

    /// Where the spec would have it.
    pub fn wanted_by(course: &Course) -> Self {
        let Course { name, namespace, storage_namespace, .. } = course;
        Self { name: name.clone(), namespace: namespace.clone(), storage_namespace: storage_namespace.clone() }
    }

    pub async fn read(&self, world: &World) -> Result<Stored, Error> {
        let versions: Vec<u64> = self.list(world).await?.into_iter().map(|(version, _)| version).collect();
        let Some(last) = versions.last() else { return Ok(Stored::default()) };
        let gone = || Error::Refused(Refusal::invalid("something else is changing the release".to_owned()));
        Ok(Stored { latest: Some(self.revision(world, *last).await?.ok_or_else(gone)?), versions })
    }

    /// Each revision's number and the metadata of its Secret, oldest first.
    pub async fn list(&self, world: &World) -> Result<Vec<(u64, Object)>, Error> {
        let query = Query { labels: Release::selector(&self.name), ..Query::metadata(&self.storage_namespace) };
        let (prefix, listed) = (self.prefix(), world.writer.list(&secrets(), &query).await?);
        let numbered = |secret: Object| Some((secret.name().strip_prefix(&prefix)?.parse().ok()?, secret));
        let mut revisions: Vec<(u64, Object)> = listed.into_iter().filter_map(numbered).collect();
        revisions.sort_by_key(|(version, _)| *version);
        Ok(revisions)
    }

    pub async fn revision(&self, world: &World, version: u64) -> Result<Option<Revision>, Error> {
        let name = format!("{}{version}", self.prefix());
        let Some(secret) = world.writer.get(&secrets(), &self.storage_namespace, &name).await? else { return Ok(None) };
        Ok(Some(Revision { release: Release::decode(&secret).map_err(unreadable)?, secret }))
    }

    fn prefix(&self) -> String {
        format!("sh.helm.release.v1.{}.v", self.name)
    }
}

impl Stored {
    pub fn storage(&self) -> Storage<'_> {
        Storage { latest: self.release().map(|release| &release.json), former: None, versions: &self.versions }
    }

    pub fn release(&self) -> Option<&Release> {
        self.latest.as_ref().map(|latest| &latest.release)
    }

    /// The newest revision, unless it has been uninstalled.
    pub fn installed(&self) -> Option<&Release> {
        self.release().filter(|release| release.status != "uninstalled")
    }

    /// It changes with every write to the newest revision.
    pub fn stamp(&self) -> String {
        self.latest.as_ref().map(|latest| latest.secret.resource_version().to_owned()).unwrap_or_default()
    }
}

pub fn unreadable(error: wharf_source::Error) -> Error {
    Error::Refused(Refusal::invalid(error.to_string()))
}
