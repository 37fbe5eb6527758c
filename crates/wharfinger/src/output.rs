//! What commands print. A report is built once, and shown as text or as Markdown; JSON is built from the same data.
//!
//! Names, values and messages come from Git and from the cluster. They cannot drive a terminal or become markup.

use std::io::{ErrorKind, IsTerminal, Write};

use anyhow::{Context, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    #[default]
    Text,
    Json,
    Markdown,
}

/// For Kubernetes objects, in a form that kubectl takes.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ObjectFormat {
    Yaml,
    Json,
}

impl ObjectFormat {
    pub fn text(self, objects: &[serde_json::Value]) -> String {
        match self {
            Self::Yaml => objects.iter().map(wharf_manifest::yaml::write).collect::<Vec<_>>().join("---\n"),
            Self::Json => format!("{:#}\n", serde_json::json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tone {
    #[default]
    Plain,
    Good,
    Warning,
    Bad,
    Faint,
}

#[derive(Debug, Default)]
pub struct Report(Vec<Block>);

#[derive(Debug)]
enum Block {
    Heading(usize, String),
    Paragraph(Tone, String),
    Item(usize, Tone, String),
    /// Lines that start with `+`, `-` or a space.
    Diff(Vec<String>),
}

impl Report {
    pub fn heading(&mut self, level: usize, text: impl ToString) {
        self.0.push(Block::Heading(level, text.to_string()));
    }

    pub fn paragraph(&mut self, tone: Tone, text: impl ToString) {
        self.0.push(Block::Paragraph(tone, text.to_string()));
    }

    pub fn item(&mut self, depth: usize, tone: Tone, text: impl ToString) {
        self.0.push(Block::Item(depth, tone, text.to_string()));
    }

    pub fn diff(&mut self, lines: Vec<String>) {
        self.0.push(Block::Diff(lines));
    }

    /// Prints the report, or `json` if that is the format.
    pub fn show(&self, format: Format, json: &impl serde::Serialize) -> Result<()> {
        print(&match format {
            Format::Text => self.to_text(
                std::io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            ),
            Format::Markdown => self.to_markdown(),
            Format::Json => serde_json::to_string_pretty(json)? + "\n",
        })
    }

    pub fn to_text(&self, colour: bool) -> String {
        let paint = |code: &str, indent: usize, text: &str| {
            let text = printable(text).replace('\n', &format!("\n{:indent$}", ""));
            let (on, off) =
                if colour && !code.is_empty() { (format!("\x1b[{code}m"), "\x1b[0m") } else { (String::new(), "") };
            format!("{:indent$}{on}{text}{off}\n", "")
        };
        let line = |line: &String| {
            paint(
                match line.chars().next() {
                    Some('+') => "32",
                    Some('-') => "31",
                    _ => "",
                },
                6,
                line,
            )
        };
        self.join(
            |block| match block {
                Block::Heading(_, text) => paint("1", 0, text),
                Block::Paragraph(tone, text) => paint(tone.code(), 0, text),
                Block::Item(depth, tone, text) => paint(tone.code(), 2 + 2 * depth, text),
                Block::Diff(lines) => lines.iter().map(line).collect(),
            },
            |before, block| {
                matches!(block, Block::Heading(..))
                    || (matches!(block, Block::Paragraph(..))
                        && !matches!(before, Block::Heading(..) | Block::Paragraph(..)))
            },
        )
    }

    pub fn to_markdown(&self) -> String {
        self.join(
            |block| match block {
                Block::Heading(level, text) => format!("{} {}\n", "#".repeat(level + 1), escaped(text)),
                Block::Paragraph(_, text) => escaped(text) + "\n",
                Block::Item(depth, _, text) => format!("{}- {}\n", "  ".repeat(*depth), escaped(text)),
                Block::Diff(lines) => {
                    let body = printable(&lines.join("\n"));
                    let fence = "`".repeat(body.split(|c| c != '`').map(str::len).max().unwrap_or_default().max(2) + 1);
                    format!("{fence}diff\n{body}\n{fence}\n")
                }
            },
            |before, block| !matches!((before, block), (Block::Item(..), Block::Item(..))),
        )
    }

    fn join(&self, show: impl Fn(&Block) -> String, needs_gap: impl Fn(&Block, &Block) -> bool) -> String {
        let gaps = std::iter::once(false).chain(self.0.array_windows().map(|[before, block]| needs_gap(before, block)));
        self.0
            .iter()
            .zip(gaps)
            .map(|(block, gap)| if gap { format!("\n{}", show(block)) } else { show(block) })
            .collect()
    }
}

impl Tone {
    fn code(self) -> &'static str {
        match self {
            Self::Plain => "",
            Self::Good => "32",
            Self::Warning => "33",
            Self::Bad => "31",
            Self::Faint => "2",
        }
    }
}

pub fn printable(text: &str) -> String {
    let is_risky = |c: char| {
        (c.is_control() && !matches!(c, '\n' | '\t')) || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    text.chars().map(|c| if is_risky(c) { c.escape_unicode().to_string() } else { c.to_string() }).collect()
}

/// On one line. A word joiner after `@` keeps a pull request's comment from notifying anybody.
fn escaped(text: &str) -> String {
    let escape = |c: char| match c {
        '\n' => " ".to_owned(),
        '@' => "@&#8288;".to_owned(),
        '\\' | '`' | '*' | '_' | '[' | ']' | '<' | '>' | '&' | '|' | '~' | '#' | '$' => format!("\\{c}"),
        _ => c.to_string(),
    };
    printable(text).chars().map(escape).collect()
}

/// Writes to standard output. A reader that has had enough, such as `head`, is no error.
pub fn print(text: &str) -> Result<()> {
    match std::io::stdout().lock().write_all(text.as_bytes()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Asks on a terminal. Without one there is nobody to ask, and the command itself is the consent.
pub fn agrees(question: &str) -> Result<bool> {
    if !std::io::stdin().is_terminal() {
        return Ok(true);
    }
    write!(std::io::stderr(), "\n{question} [y/N] ")?;
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer).context("cannot read the answer; --yes skips the question")?;
    Ok(matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"))
}

/// Says on standard error what a command is doing. On a terminal each note replaces the last, and the last is erased.
pub struct Progress;

impl Progress {
    pub fn note(&self, text: impl std::fmt::Display) {
        let (mut stderr, text) = (std::io::stderr(), printable(&text.to_string()));
        if stderr.is_terminal() { write!(stderr, "\r\x1b[K{text}…") } else { writeln!(stderr, "{text}…") }.ok();
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if std::io::stderr().is_terminal() {
            write!(std::io::stderr(), "\r\x1b[K").ok();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hostile() -> Report {
        let mut report = Report::default();
        report.heading(1, "<img src=x> @all");
        report.item(0, Tone::Bad, "a\x1b[2J\n# b");
        report.diff(vec!["+ ```".into()]);
        report
    }

    #[test]
    fn text_from_outside_stays_text() {
        assert_eq!(hostile().to_text(false), "<img src=x> @all\n  a\\u{1b}[2J\n  # b\n      + ```\n");
        assert_eq!(
            hostile().to_markdown(),
            "## \\<img src=x\\> @&#8288;all\n\n- a\\\\u{1b}\\[2J \\# b\n\n````diff\n+ ```\n````\n"
        );
    }
}
