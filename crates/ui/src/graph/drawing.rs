//! What each box and line of the drawing says.

use std::collections::{BTreeSet, HashMap};

use askama::Template;
use askama::filters::HtmlSafe;
use wharf_engine::lineage::Evidence;
use wharf_view::plan::words::Gravity;
use wharf_view::{Standing, Tree, TreeNode};

use super::fold::{Fold, Item, Row};
use super::layout::{self, Form, HEIGHT, MARGIN, Place};
use crate::status::Badge;
use crate::{links, text};

/// Font sizes as in the stylesheet, in tenths of a pixel.
const NAME_SIZE: usize = 125;
const SMALL_SIZE: usize = 110;
/// What a box needs beside its text.
const PADDING: usize = 48;
const WIDEST_BOX: usize = 260;
const TIP_WIDTH: usize = 320;
const TIP_LINE: usize = 17;

#[derive(Template)]
#[template(path = "drawing.html")]
pub struct Drawing {
    form: &'static str,
    width: usize,
    height: usize,
    boxes: Vec<(Card, Place)>,
    lines: Vec<Line>,
}

impl HtmlSafe for Drawing {}

struct Card {
    /// The same from one drawing to the next, so that the focus stays on it.
    id: String,
    class: &'static str,
    href: String,
    caption: String,
    name: String,
    /// All of it in words, for a hover and for screen readers.
    summary: String,
    mark: Badge,
    flags: Vec<Badge>,
}

struct Line {
    class: &'static str,
    path: String,
    /// The child's row, and its box.
    row: usize,
    end: Place,
    /// Empty for the line to a fold.
    evidence: String,
}

impl Drawing {
    pub fn new(app: &str, cluster: &str, tree: &Tree, rows: &[Row], open: &BTreeSet<&str>, form: Form) -> Self {
        let card = |row: &Row| match &row.item {
            Item::App => Card::of_app(app),
            Item::Object(place) => Card::of_object(app, cluster, &tree.nodes[*place]),
            Item::Fold(fold) => Card::of_fold(app, fold, open),
        };
        let cards: Vec<Card> = rows.iter().map(card).collect();
        let wishes: Vec<_> = rows.iter().zip(&cards).map(|(row, card)| (row.parent, card.width())).collect();
        let places = layout::arrange(&wishes, form);
        let lines = lines(tree, rows, &places, form);
        let tallest_tip = lines.iter().map(Line::tip_height).max().unwrap_or_default();
        Self {
            form: if form == Form::Wide { "wide" } else { "narrow" },
            width: places.iter().map(|place| place.right()).fold(TIP_WIDTH, usize::max) + MARGIN,
            height: places.iter().map(|place| place.y + HEIGHT).fold(tallest_tip, usize::max) + MARGIN,
            boxes: cards.into_iter().zip(places).collect(),
            lines,
        }
    }

    /// Screen readers cannot see where a line ends.
    fn child_of(&self, line: &Line) -> &str {
        self.boxes.get(line.row).map_or("", |(card, _)| &card.name)
    }

    /// Under the child's box, or as near as the drawing's edges allow.
    fn tip_position(&self, line: &Line) -> String {
        let (below, height) = (line.end.y + HEIGHT + 6, line.tip_height());
        let y = if below + height < self.height { below } else { line.end.y.saturating_sub(height + 6).max(2) };
        format!("{} {y}", line.end.x.clamp(2, self.width - TIP_WIDTH - 2))
    }
}

fn lines(tree: &Tree, rows: &[Row], places: &[Place], form: Form) -> Vec<Line> {
    let object = |row: &Row| if let Item::Object(place) = row.item { Some(place) } else { None };
    let row_of: HashMap<usize, usize> =
        rows.iter().enumerate().filter_map(|(i, row)| Some((object(row)?, i))).collect();
    let mut lines = Vec::new();
    for (index, (row, &end)) in rows.iter().zip(places).enumerate() {
        let Some(above) = row.parent else { continue };
        let branch = layout::branch(places[above], end, form);
        let Some(node) = object(row).map(|place| &tree.nodes[place]) else {
            lines.push(Line { row: index, class: "owner", path: branch, end, evidence: String::new() });
            continue;
        };
        if above == 0 {
            let (class, evidence) = match (&node.standing, &node.under_app) {
                (Standing::FromGit { requires_pruning: true, .. }, _) => {
                    ("git", "Git no longer declares it".to_owned())
                }
                (Standing::FromGit { .. }, _) | (_, None) => ("git", "Git declares it".to_owned()),
                (_, Some(evidence)) => (class_of(evidence), evidence.to_string()),
            };
            lines.push(Line {
                row: index,
                class,
                path: branch.clone(),
                end,
                evidence: format!("Under the app: {evidence}."),
            });
        }
        for (parent, evidence) in &node.parents {
            let Some(&from) = row_of.get(parent) else { continue };
            let path = if from == above { branch.clone() } else { layout::crossing(places[from], end) };
            let key = &tree.nodes[*parent].key;
            let sentence = format!("Under {} {}: {evidence}.", key.kind, key.name);
            lines.push(Line { row: index, class: class_of(evidence), path, end, evidence: sentence });
        }
    }
    lines
}

fn class_of(evidence: &Evidence) -> &'static str {
    match evidence {
        Evidence::OwnerReference => "owner",
        _ if evidence.is_look_alike() => "alike",
        Evidence::Rule(_) => "rule",
    }
}

impl Line {
    fn tip(&self) -> Vec<String> {
        text::wrap(&self.evidence, 46)
    }

    fn tip_height(&self) -> usize {
        self.tip().len() * TIP_LINE + 16
    }
}

impl Card {
    fn of_app(app: &str) -> Self {
        Self {
            id: "app".to_owned(),
            class: "root",
            href: links::app(app),
            caption: "App".to_owned(),
            name: app.to_owned(),
            summary: format!("The app {app}"),
            mark: glyph("branch"),
            flags: Vec::new(),
        }
    }

    fn of_object(app: &str, cluster: &str, node: &TreeNode) -> Self {
        let (class, standing, sync) = match &node.standing {
            Standing::FromGit { requires_pruning: true, .. } => {
                ("git", "left Git".to_owned(), Some(Badge::of("OutOfSync")))
            }
            Standing::FromGit { sync, .. } => ("git", "Git".to_owned(), Some(Badge::of(sync))),
            Standing::Descendant => ("descendant", String::new(), None),
            Standing::LookAlike => ("alike", "look-alike".to_owned(), None),
            Standing::OtherApp(other) => ("git other", format!("app {other}"), None),
        };
        let health = node.health.as_ref().map(|health| Badge::of(health.status.as_str()));
        let badges: Vec<Badge> =
            sync.clone().into_iter().chain(health.clone()).chain(node.data.then(Badge::data)).collect();
        let mut words =
            vec![node.key.to_string(), if standing.is_empty() { class.to_owned() } else { standing.clone() }];
        words.extend(badges.iter().map(|badge| badge.label.clone()));
        words.extend(node.health.iter().map(|health| health.message.clone()).filter(|message| !message.is_empty()));
        let tab = if sync.as_ref().is_some_and(Badge::is_trouble) { "diff" } else { "" };
        let id = links::object_path(&node.key);
        Self {
            // Only the app knows of an object that the cluster lacks.
            href: links::with_query(
                &id,
                &[("cluster", cluster), ("app", if node.live.is_none() { app } else { "" }), ("tab", tab)],
            ),
            id,
            class,
            caption: if standing.is_empty() {
                node.key.kind.clone()
            } else {
                format!("{} · {standing}", node.key.kind)
            },
            name: node.key.name.clone(),
            summary: words.join(", "),
            mark: health.or(sync).unwrap_or_else(|| glyph("dot")),
            flags: badges.into_iter().filter(|badge| badge.tone != "good").collect(),
        }
    }

    fn of_fold(app: &str, fold: &Fold, open: &BTreeSet<&str>) -> Self {
        let toggled: Vec<&str> = (open ^ &[fold.token.as_str()].into()).into_iter().collect();
        let name = if fold.open { format!("Fold {} away", fold.count) } else { format!("Show {} more", fold.count) };
        let trouble =
            (fold.troubled > 0).then(|| Badge::graded(Gravity::Warning, format!("{} to check", fold.troubled)));
        Self {
            id: fold.token.clone(),
            class: "fold",
            href: links::with_query(&links::app(app), &[("open", &toggled.join("."))]),
            caption: fold.kind.clone(),
            summary: format!("{name}: {}", fold.kind),
            name,
            mark: glyph(if fold.open { "minus" } else { "plus" }),
            flags: trouble.into_iter().chain(fold.data.then(Badge::data)).filter(|_| !fold.open).collect(),
        }
    }

    fn width(&self) -> usize {
        let text = text::width(&self.name, NAME_SIZE).max(text::width(&self.caption, SMALL_SIZE));
        let flags: usize = self.flags.iter().map(|flag| flag_width(flag) + 4).sum();
        (text + PADDING).min(WIDEST_BOX).max(flags + 24)
    }

    /// The caption and the name, cut to fit.
    fn texts(&self, place: &Place) -> (String, String) {
        let room = place.width.saturating_sub(PADDING);
        (text::fit(&self.caption, SMALL_SIZE, room), text::fit(&self.name, NAME_SIZE, room))
    }

    /// Square for what is from Git, round for a descendant, and pointed for a look-alike.
    fn outline(&self, place: &Place) -> String {
        let (width, half) = (place.width, HEIGHT / 2);
        match self.class {
            "alike" => format!("M0 {half}L11 0H{0}L{width} {half}L{0} {HEIGHT}H11Z", width - 11),
            "descendant" | "fold" => {
                format!(
                    "M{half} 0H{}a{half} {half} 0 0 1 0 {HEIGHT}H{half}a{half} {half} 0 0 1 0 -{HEIGHT}Z",
                    width - half
                )
            }
            _ => format!("M4 0H{}q4 0 4 4V{}q0 4 -4 4H4q-4 0 -4 -4V4q0 -4 4 -4Z", width - 4, HEIGHT - 4),
        }
    }

    /// Each with its left edge and its width, along the top of the box from the right.
    fn placed_flags(&self, place: &Place) -> Vec<(&Badge, usize, usize)> {
        let mut left = place.width - 8;
        let put = |flag| {
            left = left.saturating_sub(flag_width(flag) + 4);
            (flag, left, flag_width(flag))
        };
        self.flags.iter().rev().map(put).collect()
    }
}

fn flag_width(flag: &Badge) -> usize {
    text::width(&flag.label, SMALL_SIZE) + 24
}

fn glyph(icon: &'static str) -> Badge {
    Badge { label: String::new(), tone: "plain", icon }
}

#[cfg(test)]
mod tests {
    use super::super::fold::{rows, tests::tree};
    use super::*;

    #[test]
    fn every_edge_is_drawn_with_its_evidence_and_names_stay_text() {
        let mut tree = tree(&[&[3], &[0], &[0], &[1, 2]]);
        tree.nodes[2].key.name = "<script>".to_owned();
        let open = BTreeSet::new();
        for form in [Form::Wide, Form::Narrow] {
            let drawing = Drawing::new("shop", "", &tree, &rows(&tree, &open), &open, form);
            let owned = drawing.lines.iter().filter(|line| line.evidence.contains("owner reference")).count();
            assert_eq!((drawing.boxes.len(), drawing.lines.len(), owned), (5, 6, 5));
            assert!(!drawing.to_string().contains("<script"));
        }
    }
}
