//! Checks a call's arguments as Go does, and hands them to the function.

use std::rc::Rc;

use super::Func;
use crate::go::value::{Dict, IntType, Value};
use crate::go::{Budget, print};
use crate::{Error, Result, fail};

pub struct Argument {
    pub value: Value,
    /// A number that is written in the call takes the type of its parameter.
    pub is_constant: bool,
}

pub fn call(name: &str, Func(_, takes, run): &Func, arguments: Vec<Argument>, budget: &Budget) -> Result<Value> {
    let result = check(takes, arguments, budget).and_then(|values| run(&Call { values, budget }));
    result.map_err(|error| Error::new(format!("{name}: {}", error.message)))
}

fn check(takes: &str, arguments: Vec<Argument>, budget: &Budget) -> Result<Vec<Value>> {
    let (fixed, more) = match takes.as_bytes() {
        [fixed @ .., more, b'*'] => (fixed, Some(more)),
        fixed => (fixed, None),
    };
    if arguments.len() < fixed.len() || (more.is_none() && arguments.len() > fixed.len()) {
        let at_least = if more.is_some() { "at least " } else { "" };
        return fail(format!("it has {} arguments, and takes {at_least}{}", arguments.len(), fixed.len()));
    }
    let letters = fixed.iter().chain(more.into_iter().cycle());
    let check_one = |(at, (Argument { value, is_constant }, letter)): (usize, (Argument, &u8))| {
        match (letter, &value) {
            (b'a' | b's', Value::Text(text)) => budget.read(text.len())?,
            (b'd', Value::Missing) => return budget.nil_dict(),
            (b'f', Value::Int(number, _)) if is_constant => return Ok(Value::Float(*number as f64)),
            (b'i', Value::Float(number)) if is_constant && number.fract() == 0.0 => {
                return Ok(Value::int(*number as i64));
            }
            (b'a', _)
            | (b'b', Value::Bool(_))
            | (b'd', Value::Dict(_))
            | (b'f', Value::Float(_))
            | (b'i', Value::Int(_, IntType::Int))
            | (b't', Value::Time(_))
            | (b'v', Value::Version(_))
            | (b'l', Value::List(_)) => {}
            _ => return fail(format!("argument {} {}", at + 1, mismatch(*letter, &value))),
        }
        Ok(value)
    };
    arguments.into_iter().zip(letters).enumerate().map(check_one).collect()
}

fn mismatch(letter: u8, value: &Value) -> String {
    let (wanted, cure) = match letter {
        b'b' => ("a bool", ""),
        b'd' => ("a dict", ""),
        b'f' => ("a float64", "; convert it with `float64`"),
        b'i' => ("an int", "; convert it with `int`"),
        b'l' => ("a list", ""),
        b't' => ("a time", "; make one with `toDate`"),
        b'v' => ("a version", "; make one with `semver`"),
        _ => ("a string", "; convert it with `toString`"),
    };
    if value.is_nil() {
        return format!("must be {wanted} and has no value; check the parameter's name, or give it a `default`");
    }
    format!("must be {wanted} and is of type {}{cure}", value.type_name())
}

/// The arguments have the types that the function's table gives, so the accessors have no errors to report.
pub struct Call<'a> {
    pub values: Vec<Value>,
    pub budget: &'a Budget,
}

impl Call<'_> {
    pub fn any(&self, at: usize) -> &Value {
        self.values.get(at).unwrap_or(&Value::Missing)
    }

    pub fn from(&self, at: usize) -> &[Value] {
        self.values.get(at..).unwrap_or_default()
    }

    pub fn str(&self, at: usize) -> &str {
        if let Value::Text(text) = self.any(at) { text } else { "" }
    }

    pub fn int(&self, at: usize) -> i64 {
        if let Value::Int(number, _) = self.any(at) { *number } else { 0 }
    }

    pub fn items(&self, at: usize) -> &[Value] {
        if let Value::List(list) = self.any(at) { &list.items } else { &[] }
    }

    pub fn dict(&self, at: usize) -> Result<&Rc<Dict>> {
        if let Value::Dict(dict) = self.any(at) { Ok(dict) } else { fail(mismatch(b'd', self.any(at))) }
    }

    pub fn text(&self, text: impl AsRef<str>) -> Result<Value> {
        self.budget.text(text.as_ref())
    }

    /// As `%v` prints it.
    pub fn show(&self, value: &Value) -> Result<String> {
        let mut out = String::new();
        print::plain(value, self.budget, &mut out).map(|()| out)
    }

    pub fn join<T: AsRef<str>>(&self, parts: impl IntoIterator<Item = Result<T>>, between: &str) -> Result<Value> {
        let mut out = String::new();
        for (at, part) in parts.into_iter().enumerate() {
            if at > 0 {
                self.budget.push(&mut out, between)?;
            }
            self.budget.push(&mut out, part?.as_ref())?;
        }
        self.text(out)
    }

    /// A text with some of its characters written otherwise.
    pub fn escape(&self, text: &str, escape: fn(char) -> Option<String>) -> Result<Value> {
        let mut out = String::with_capacity(text.len());
        for character in text.chars() {
            match escape(character) {
                Some(escaped) => self.budget.push(&mut out, &escaped)?,
                None => out.push(character),
            }
        }
        self.text(out)
    }
}
