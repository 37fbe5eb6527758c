//! Go's format strings. As in Go, a mistake in one is written into the result.

use super::Budget;
use super::print::{Printer, Spec};
use super::value::Value;
use crate::Result;

/// Go's own limit on a width or precision.
const MAX_WIDTH: usize = 1_000_000;

pub fn printf(format: &str, values: &[Value], budget: &Budget) -> Result<String> {
    let mut out = String::new();
    let mut printer = Printer { budget, out: &mut out };
    let mut reader = Reader { rest: format, values, next: 0, is_reordered: false, has_bad_index: false, budget };
    while let Some((before, rest)) = reader.rest.split_once('%') {
        printer.push(before)?;
        reader.rest = rest;
        reader.directive(&mut printer)?;
    }
    printer.push(reader.rest)?;
    if !reader.is_reordered && reader.next < values.len() {
        for (at, value) in values[reader.next..].iter().enumerate() {
            printer.push(if at == 0 { "%!(EXTRA " } else { ", " })?;
            if !value.is_nil() {
                printer.push(&format!("{}=", value.type_name()))?;
            }
            printer.value(value, Spec { verb: 'v', ..Spec::default() }, 0)?;
        }
        printer.push(")")?;
    }
    Ok(out)
}

struct Reader<'a> {
    rest: &'a str,
    values: &'a [Value],
    next: usize,
    is_reordered: bool,
    has_bad_index: bool,
    budget: &'a Budget,
}

impl Reader<'_> {
    /// What follows a `%`.
    fn directive(&mut self, printer: &mut Printer) -> Result<()> {
        let (flags, rest) = self.rest.split_at(self.rest.find(|it| !"+-# 0".contains(it)).unwrap_or(self.rest.len()));
        let [plus, minus, sharp, space, zero] = ['+', '-', '#', ' ', '0'].map(|flag| flags.contains(flag));
        let mut spec = Spec { plus, minus, sharp, space, zero, ..Spec::default() };
        (self.rest, self.has_bad_index) = (rest, false);

        let mut is_after_index = self.index()?;
        if self.take('*') {
            is_after_index = false;
            match self.int_argument() {
                Some(width) => (spec.width, spec.minus) = (width.unsigned_abs() as usize, minus || width < 0),
                None => printer.push("%!(BADWIDTH)")?,
            }
        } else if let Some(width) = self.number() {
            spec.width = width;
            self.has_bad_index |= is_after_index;
        }
        if self.rest.len() > 1 && self.take('.') {
            self.has_bad_index |= is_after_index;
            is_after_index = self.index()?;
            if self.take('*') {
                is_after_index = false;
                spec.precision = self.int_argument().and_then(|precision| usize::try_from(precision).ok());
                printer.push(if spec.precision.is_none() { "%!(BADPREC)" } else { "" })?;
            } else {
                spec.precision = Some(self.number().unwrap_or(0));
            }
        }
        if !is_after_index {
            self.index()?;
        }

        let Some(verb) = self.rest.chars().next() else { return printer.push("%!(NOVERB)") };
        self.take(verb);
        match self.values.get(self.next) {
            _ if verb == '%' => printer.push("%"),
            _ if self.has_bad_index => printer.push(&format!("%!{verb}(BADINDEX)")),
            None => printer.push(&format!("%!{verb}(MISSING)")),
            Some(value) => {
                self.next += 1;
                printer.value(value, Spec { verb, ..spec }, 0)
            }
        }
    }

    fn take(&mut self, character: char) -> bool {
        self.rest.strip_prefix(character).map(|rest| self.rest = rest).is_some()
    }

    /// One that is too large takes the rest of the format with it.
    fn number(&mut self) -> Option<usize> {
        let (digits, rest) = self.rest.split_at(self.rest.bytes().take_while(u8::is_ascii_digit).count());
        let number = digits.parse().ok().filter(|number| number / 10 <= MAX_WIDTH);
        self.rest = if number.is_some() || digits.is_empty() { rest } else { "" };
        number
    }

    fn int_argument(&mut self) -> Option<i64> {
        let value = self.values.get(self.next)?;
        self.next += 1;
        match value {
            Value::Int(number, _) if number.unsigned_abs() <= MAX_WIDTH as u64 => Some(*number),
            _ => None,
        }
    }

    /// Reads a `[2]`, which says which value is next.
    fn index(&mut self) -> Result<bool> {
        if !self.take('[') {
            return Ok(false);
        }
        self.budget.read(self.rest.len())?;
        let (digits, rest) = self.rest.split_once(']').unwrap_or(("", self.rest));
        let number = digits.parse::<usize>().ok().filter(|_| !digits.starts_with('+'));
        (self.rest, self.is_reordered) = (rest, true);
        match number.filter(|number| (1..=self.values.len()).contains(number)) {
            Some(number) => self.next = number - 1,
            None => self.has_bad_index = true,
        }
        Ok(number.is_some())
    }
}
