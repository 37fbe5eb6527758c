//! One object close up. A Secret's values are masked before they leave this module.

use jiff::Timestamp;
use wharf_cluster::{Query, Resource};
use wharf_manifest::{Object, ObjectKey, managers, redact};

use crate::{Error, Site};

const MOST_LOG_LINES: usize = 2000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct EventLine {
    pub time: Option<Timestamp>,
    pub warning: bool,
    pub reason: String,
    pub message: String,
    pub count: u64,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FieldOwner {
    pub manager: String,
    /// Apply or Update, and the subresource if there is one.
    pub how: String,
    pub time: Option<Timestamp>,
    pub fields: Vec<String>,
}

impl Site {
    /// Read live, in `version` or else the preferred one.
    pub async fn object(&self, key: &ObjectKey, version: Option<&str>) -> Result<Option<Object>, Error> {
        self.check(key)?;
        let kind = key.group_kind();
        let catalog = self.catalog_with(&kind).await?;
        let resource = version.and_then(|version| catalog.in_version(&kind, version)).or(catalog.preferred(&kind));
        let Some(resource) = resource.filter(|it| it.namespaced != key.namespace.is_empty()) else { return Ok(None) };
        let live = self.api().get(resource, &key.namespace, &key.name).await.map_err(|error| self.failure(error))?;
        Ok(live.map(redact::object))
    }

    /// The newest first.
    pub async fn events(&self, live: &Object) -> Result<Vec<EventLine>, Error> {
        let query = Query { fields: format!("involvedObject.uid={}", live.uid()), ..Query::whole(live.namespace()) };
        let line = |event: &Object| {
            let times = [
                &["series", "lastObservedTime"][..],
                &["lastTimestamp"],
                &["eventTime"],
                &["metadata", "creationTimestamp"],
            ];
            EventLine {
                time: times.iter().find_map(|path| event.text(path).parse().ok()),
                warning: event.text(&["type"]) == "Warning",
                reason: event.text(&["reason"]).to_owned(),
                message: event.text(&["message"]).to_owned(),
                count: event.at(&["count"]).as_u64().or(event.at(&["series", "count"]).as_u64()).unwrap_or(1),
            }
        };
        let events = self.api().list(&Resource::core("Event", "events"), &query).await;
        let mut lines: Vec<EventLine> = events.map_err(|error| self.failure(error))?.iter().map(line).collect();
        lines.sort_by_key(|line| std::cmp::Reverse(line.time));
        Ok(lines)
    }

    pub async fn logs(&self, pod: &ObjectKey, container: &str, lines: usize) -> Result<String, Error> {
        self.check(pod)?;
        let log = self.api().logs(&pod.namespace, &pod.name, container, lines.min(MOST_LOG_LINES)).await;
        log.map_err(|error| self.failure(error))
    }
}

pub fn field_owners(live: &Object) -> Vec<FieldOwner> {
    let owner = |entry: wharf_manifest::Manager| FieldOwner {
        manager: entry.name().to_owned(),
        how: format!("{} {}", if entry.applied() { "Apply" } else { "Update" }, entry.subresource())
            .trim_end()
            .to_owned(),
        time: entry.json()["time"].as_str().and_then(|time| time.parse().ok()),
        fields: entry.fields().leaves().iter().map(ToString::to_string).collect(),
    };
    managers(live).map(owner).collect()
}
