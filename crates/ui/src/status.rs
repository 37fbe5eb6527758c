//! The small parts that pages share. A status is always a shape and a word as well as a colour.

use askama::Template;
use askama::filters::HtmlSafe;
use jiff::Timestamp;
use wharf_view::plan::words::Gravity;

use crate::text;

#[derive(Clone, Debug, PartialEq, Eq, Template)]
#[template(
    ext = "html",
    source = r##"<span class="badge {{ tone }}"><svg class="icon" aria-hidden="true"><use href="#i-{{ icon }}"/></svg>{{ label }}</span>"##
)]
pub struct Badge {
    pub label: String,
    pub tone: &'static str,
    pub icon: &'static str,
}

impl HtmlSafe for Badge {}

impl Badge {
    /// For a sync status, a health or the phase of a sync.
    pub fn of(status: &str) -> Self {
        let (tone, icon) = match status {
            "Synced" | "Succeeded" | "Pruned" => ("good", "check"),
            "Healthy" => ("good", "heart"),
            "OutOfSync" => ("warn", "differs"),
            "Progressing" | "Running" | "Syncing" | "Terminating" | "Waiting" | "Deleting" | "Reconciling" => {
                ("busy", "turning")
            }
            "Suspended" | "PruneSkipped" => ("plain", "pause"),
            "Missing" => ("warn", "missing"),
            "Degraded" | "Failed" | "Error" | "SyncFailed" => ("bad", "cross"),
            _ => ("plain", "unknown"),
        };
        Self { label: if status.is_empty() { "Unknown" } else { status }.to_owned(), tone, icon }
    }

    pub fn data() -> Self {
        Self { label: "data".to_owned(), tone: "data", icon: "data" }
    }

    pub fn graded(gravity: Gravity, label: impl Into<String>) -> Self {
        let (tone, icon) = match gravity {
            Gravity::Plain => ("plain", "info"),
            Gravity::Good => ("good", "check"),
            Gravity::Warning => ("warn", "alert"),
            Gravity::Bad => ("bad", "cross"),
        };
        Self { label: label.into(), tone, icon }
    }

    /// Argo CD's tools, too, tell a condition's severity by how its type ends.
    pub fn of_condition(kind: &str) -> Self {
        match kind {
            _ if kind.ends_with("Error") => Self::graded(Gravity::Bad, kind),
            _ if kind.ends_with("Warning") => Self::graded(Gravity::Warning, kind),
            _ => Self::graded(Gravity::Plain, kind),
        }
    }

    pub fn is_trouble(&self) -> bool {
        matches!(self.tone, "warn" | "bad")
    }
}

/// How long ago, with the exact time on hover.
#[derive(Template)]
#[template(
    ext = "html",
    source = r#"{% if let Some(time) = time %}<time datetime="{{ time }}" title="{{ time }}">{{ self.ago(time) }}</time>{% else %}<span class="faint">–</span>{% endif %}"#
)]
pub struct Moment {
    time: Option<Timestamp>,
}

impl HtmlSafe for Moment {}

impl Moment {
    pub fn at(time: Option<Timestamp>) -> Self {
        Self { time }
    }

    pub fn parse(time: &str) -> Self {
        Self::at(time.parse().ok())
    }

    fn ago(&self, time: &Timestamp) -> String {
        text::ago(Timestamp::now().duration_since(*time).as_secs())
    }
}

/// A message in which commands stand between backticks.
#[derive(Template)]
#[template(
    ext = "html",
    source = "{% for part in parts %}{% if loop.index % 2 == 0 %}<code>{{ part }}</code>{% else %}{{ part }}{% endif %}{% endfor %}"
)]
pub struct Prose {
    parts: Vec<String>,
}

impl HtmlSafe for Prose {}

impl Prose {
    pub fn of(message: &str) -> Self {
        let is_paired = message.matches('`').count().is_multiple_of(2);
        Self { parts: message.split(|letter| is_paired && letter == '`').map(str::to_owned).collect() }
    }
}

/// One of a row of links, of which one may be the present page.
pub struct Choice {
    pub label: String,
    pub href: String,
    pub current: bool,
}

/// The links between the pages of a long list.
#[derive(Debug, PartialEq, Eq, Template)]
#[template(path = "pager.html")]
pub struct Pager {
    pub range: std::ops::Range<usize>,
    total: usize,
    previous: Option<String>,
    next: Option<String>,
}

impl HtmlSafe for Pager {}

impl Pager {
    const SIZE: usize = 50;

    /// Pages count from 1. A page that is not there is the nearest one that is.
    pub fn new(total: usize, page: &str, link: impl Fn(&str) -> String) -> Self {
        let last = total.div_ceil(Self::SIZE).max(1);
        let page = page.parse().unwrap_or(1).clamp(1, last);
        Self {
            range: (page - 1) * Self::SIZE..total.min(page * Self::SIZE),
            total,
            previous: (page > 1).then(|| link(&(page - 1).to_string())),
            next: (page < last).then(|| link(&(page + 1).to_string())),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_status_from_the_cluster_stays_text() {
        assert!(!Badge::of("<b>").to_string().contains("<b>"));
        assert_eq!(Prose::of("run `a <b`").to_string(), "run <code>a &#60;b</code>");
    }

    #[test]
    fn any_page_number_leads_to_a_page() {
        let range = |total, page| Pager::new(total, page, str::to_owned).range;
        assert_eq!([range(0, "3"), range(120, "x"), range(120, "0"), range(120, "99")], [0..0, 0..50, 0..50, 100..120]);
    }
}
