//! Why a delete waits, or a workload is not started, as a value that reaches the status.

use std::fmt;
use std::sync::Arc;

use wharf_manifest::{Object, ObjectKey};

/// An object that a delete would destroy or harm.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Stake {
    pub key: ObjectKey,
    pub uid: String,
}

impl Stake {
    pub fn of(live: &Object) -> Self {
        Self { key: live.key(), uid: live.uid().to_owned() }
    }
}

impl fmt::Display for Stake {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.key.fmt(f)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hold {
    /// A read that the guards rely on failed.
    Unverified(String),
    Protected,
    /// It holds objects that are protected, or that another app is to have.
    Shelters(Vec<Stake>),
    Unconfirmed,
    DeclaredBy(String),
    AwaitingApps(Arc<[String]>),
    BrokenApps(Arc<[String]>),
    UnreadyReleases(Vec<ObjectKey>),
    Vital,
    Contains(Vec<Stake>),
    UsedBy(Vec<Stake>),
    AdoptedData(Vec<Stake>),
    Controlled(Stake),
    Data(Vec<Stake>),
    Abandoned,
    /// The one hold on a write: it would start another controller for our apps.
    Rival,
}

impl Hold {
    /// A name for programs to read. It is stored in ledgers.
    pub fn reason(&self) -> &'static str {
        match self {
            Self::Unverified(_) => "Unverified",
            Self::Protected => "Protected",
            Self::Shelters(_) => "Shelters",
            Self::Unconfirmed => "Unconfirmed",
            Self::DeclaredBy(_) => "DeclaredBy",
            Self::AwaitingApps(_) => "AwaitingApps",
            Self::BrokenApps(_) => "BrokenApps",
            Self::UnreadyReleases(_) => "UnreadyReleases",
            Self::Vital => "Vital",
            Self::Contains(_) => "Contains",
            Self::UsedBy(_) => "UsedBy",
            Self::AdoptedData(_) => "AdoptedData",
            Self::Controlled(_) => "Controlled",
            Self::Data(_) => "Data",
            Self::Abandoned => "Abandoned",
            Self::Rival => "Rival",
        }
    }

    pub fn yields_to_approval(&self) -> bool {
        !self.is_for_keeps() && !matches!(self, Self::Unverified(_) | Self::AwaitingApps(_) | Self::Vital | Self::Rival)
    }

    /// The object is meant to outlive its place in this app.
    pub fn is_for_keeps(&self) -> bool {
        matches!(self, Self::Protected | Self::Shelters(_) | Self::DeclaredBy(_))
    }

    /// It rests on objects that are not watched, so only looking again can release it.
    pub fn needs_polling(&self) -> bool {
        matches!(self, Self::Unverified(_) | Self::Shelters(_) | Self::Contains(_) | Self::UsedBy(_))
    }

    pub fn stakes(&self) -> &[Stake] {
        match self {
            Self::Shelters(stakes)
            | Self::Contains(stakes)
            | Self::UsedBy(stakes)
            | Self::AdoptedData(stakes)
            | Self::Data(stakes) => stakes,
            Self::Controlled(owner) => std::slice::from_ref(owner),
            _ => &[],
        }
    }
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let stakes = list(self.stakes());
        match self {
            Self::Unverified(error) => write!(f, "it could not be checked ({error})"),
            Self::Protected => f.write_str("it is marked to be kept"),
            Self::Shelters(_) => write!(f, "it holds {stakes}, which must be kept"),
            Self::Unconfirmed => f.write_str("it is marked to need a confirmation"),
            Self::DeclaredBy(app) => write!(f, "the app {app} declares it"),
            Self::AwaitingApps(apps) => {
                write!(f, "it may have moved to {}, still to render this commit", list(apps.iter()))
            }
            Self::BrokenApps(apps) => {
                write!(f, "it may have moved to {}, unable to render this commit", list(apps.iter()))
            }
            Self::UnreadyReleases(releases) => {
                write!(f, "its data may have moved into the chart of {}, not Ready or suspended", list(releases))
            }
            Self::Abandoned => f.write_str("it is in a cluster that the app no longer targets"),
            Self::Rival => f.write_str("it is another controller for the apps that Wharfinger runs"),
            Self::Vital => f.write_str("the controller itself runs on it"),
            Self::Contains(_) => write!(f, "it would take along {stakes}"),
            Self::UsedBy(_) => write!(f, "it is in use by {stakes}"),
            Self::AdoptedData(_) => write!(f, "the app did not create it, and the data in {stakes} would be lost"),
            Self::Controlled(_) => write!(f, "the app did not create it, and {stakes} controls it"),
            Self::Data(_) => write!(f, "the data in {stakes} would be lost"),
        }
    }
}

/// The first few, and how many more there are.
pub fn list<T: fmt::Display>(items: impl IntoIterator<Item = T>) -> String {
    let mut items = items.into_iter();
    let shown = items.by_ref().take(10).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
