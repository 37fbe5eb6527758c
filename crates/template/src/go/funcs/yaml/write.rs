//! Lays out YAML as Go's library does: in blocks, with lists level with their key, and lines folded after column 80.

use serde_json::Value as Json;

use super::scalar::{Style, key_order, needs_escape, style};
use crate::Result;
use crate::go::funcs::json::scalar;
use crate::go::value::{Dict, Value};
use crate::go::{Budget, print};

const WIDTH: usize = 80;
const MAX_SIMPLE_KEY: usize = 128;

pub fn write(value: &Value, budget: &Budget) -> Result<String> {
    write_in(key_order, value, budget)
}

type Order = fn(&str, &str) -> std::cmp::Ordering;

pub fn write_in(order: Order, value: &Value, budget: &Budget) -> Result<String> {
    let mut writer = Writer { order, budget, out: String::new(), column: 0 };
    writer.value(value, Place::Root, 0, 0)?;
    Ok(writer.out.strip_suffix('\n').unwrap_or(&writer.out).to_owned())
}

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Root,
    AfterKey,
    /// After `-`, or the `?` or `:` of a long key: a list or dict starts on the same line.
    AfterMark,
}

struct Writer<'a> {
    order: Order,
    budget: &'a Budget,
    out: String,
    column: usize,
}

impl Writer<'_> {
    /// `outer` is the column of the key or mark.
    fn value(&mut self, value: &Value, place: Place, outer: usize, depth: usize) -> Result<()> {
        let depth = self.budget.descend(depth)?;
        let inner = if place == Place::Root { 0 } else { outer + 2 };
        let json = scalar(value, self.budget)?;
        if place != Place::Root && (place == Place::AfterMark || json.is_some() || !value.is_true()) {
            self.push(" ")?;
        }
        match (json, value) {
            (Some(Json::String(text)), _) => self.text(&text, style(&text), Some(outer + 2)),
            (Some(_), Value::Float(number)) if number.fract() != 0.0 || !(-9.223e18..1.844e19).contains(number) => {
                let mut text = String::new();
                print::plain(value, self.budget, &mut text).and_then(|()| self.push(&text))
            }
            (Some(_), Value::Float(number)) => self.push(&(number + 0.0).to_string()),
            (Some(json), _) => self.push(&json.to_string()),
            (None, Value::List(list)) if value.is_true() => {
                let indent = if place == Place::AfterKey { outer } else { inner };
                for (at, item) in list.items.iter().enumerate() {
                    self.start_item(at, place, indent)?;
                    self.push("-")?;
                    self.value(item, Place::AfterMark, indent, depth)?;
                }
                Ok(())
            }
            (None, Value::Dict(dict)) if value.is_true() => self.dict(dict, place, inner, depth),
            (None, _) => self.push(if matches!(value, Value::List(_)) { "[]" } else { "{}" }),
        }
    }

    fn dict(&mut self, dict: &Dict, place: Place, indent: usize, depth: usize) -> Result<()> {
        // The library's `sort` may panic on an order that is not total.
        let mut entries: Vec<(std::rc::Rc<str>, Value)> = Vec::new();
        for entry in dict.snapshot(self.budget)? {
            let at = entries.partition_point(|(key, _)| (self.order)(key, &entry.0).is_lt());
            self.budget.read(entries.len() - at + 16 * entry.0.len())?;
            entries.insert(at, entry);
        }
        for (at, (key, item)) in entries.iter().enumerate() {
            self.start_item(at, place, indent)?;
            let is_simple = key.len() <= MAX_SIMPLE_KEY && !key.contains(['\n', '\r']);
            if is_simple {
                self.text(key, style(key), None)?;
            } else {
                self.push("? ")?;
                self.text(key, style(key), Some(indent + 2))?;
                self.new_line(indent)?;
            }
            self.push(":")?;
            self.value(item, if is_simple { Place::AfterKey } else { Place::AfterMark }, indent, depth)?;
        }
        Ok(())
    }

    fn start_item(&mut self, at: usize, place: Place, indent: usize) -> Result<()> {
        if at > 0 || place == Place::AfterKey { self.new_line(indent) } else { Ok(()) }
    }

    /// `indent` is that of its later lines. A key has none.
    fn text(&mut self, text: &str, style: Style, indent: Option<usize>) -> Result<()> {
        self.budget.read(8 * text.len())?;
        let quote = match style {
            Style::Literal => return self.literal(text, indent.unwrap_or_default()),
            Style::Plain => "",
            Style::Single => "'",
            Style::Double => "\"",
        };
        self.push(quote)?;
        for (at, character) in text.char_indices() {
            let (before, after) = (&text[..at], &text[at + character.len_utf8()..]);
            let may_fold = self.column > WIDTH && at > 0 && !after.is_empty() && !before.ends_with(' ');
            match (character, style, indent) {
                (' ', _, Some(indent)) if may_fold && (style == Style::Double || !after.starts_with(' ')) => {
                    self.new_line(indent)?;
                    self.push(if after.starts_with(' ') { "\\" } else { "" })?;
                }
                ('\'', Style::Single, _) => self.push("''")?,
                (_, Style::Double, _) if needs_escape(character) || "\"\\".contains(character) => {
                    self.push(&escape(character))?;
                }
                _ => {
                    self.out.push(character);
                    self.column += 1;
                }
            }
        }
        self.push(quote)
    }

    fn literal(&mut self, text: &str, indent: usize) -> Result<()> {
        let end = match text.strip_suffix('\n') {
            None => "-",
            Some(rest) if rest.is_empty() || rest.ends_with('\n') => "+",
            Some(_) => "",
        };
        self.push(&format!("|{}{end}", if text.starts_with([' ', '\n']) { "2" } else { "" }))?;
        for line in text.split('\n') {
            self.push("\n")?;
            self.column = 0;
            self.push(&if line.is_empty() { String::new() } else { " ".repeat(indent) + line })?;
        }
        Ok(())
    }

    fn new_line(&mut self, indent: usize) -> Result<()> {
        self.push(if self.column > 0 { "\n" } else { "" })?;
        self.column = 0;
        self.push(&" ".repeat(indent))
    }

    fn push(&mut self, text: &str) -> Result<()> {
        self.column += text.chars().count();
        if text.is_empty() { Ok(()) } else { self.budget.push(&mut self.out, text) }
    }
}

fn escape(character: char) -> String {
    let named = "\0\u{7}\u{8}\t\n\u{b}\u{c}\r\u{1b}\"\\\u{85}\u{2028}\u{2029}".chars().zip("0abtnvfre\"\\NLP".chars());
    match (named.into_iter().find(|(named, _)| *named == character), u32::from(character)) {
        (Some((_, letter)), _) => format!("\\{letter}"),
        (None, code @ ..=0xff) => format!("\\x{code:02X}"),
        (None, code @ ..=0xffff) => format!("\\u{code:04X}"),
        (None, code) => format!("\\U{code:08X}"),
    }
}
