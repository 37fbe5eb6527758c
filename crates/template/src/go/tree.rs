//! A parsed template.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::funcs::Func;
use super::value::Value;

/// What Argo CD calls the template that is not inside a `define`.
pub const MAIN: &str = "base";

pub type Templates<'a> = BTreeMap<Rc<str>, Vec<Node<'a>>>;

pub enum Node<'a> {
    Text(&'a str),
    Action(Pipeline<'a>),
    /// `if` and each `else if`, or the same for `with`; then the last `else`.
    Choice {
        sets_dot: bool,
        branches: Vec<(Pipeline<'a>, Vec<Node<'a>>)>,
        otherwise: Vec<Node<'a>>,
    },
    Range {
        over: Pipeline<'a>,
        body: Vec<Node<'a>>,
        otherwise: Vec<Node<'a>>,
    },
    Include {
        name: Rc<str>,
        dot: Option<Pipeline<'a>>,
        line: usize,
    },
    Break,
    Continue,
}

pub struct Pipeline<'a> {
    pub line: usize,
    pub variables: Vec<&'a str>,
    /// `=` rather than `:=`.
    pub assigns: bool,
    pub commands: Vec<Command<'a>>,
}

pub struct Command<'a> {
    pub head: Operand<'a>,
    pub arguments: Vec<Operand<'a>>,
}

/// A term and the fields after it. `.a.b` is the dot with two fields.
pub struct Operand<'a> {
    pub term: Term<'a>,
    pub fields: Vec<&'a str>,
}

pub enum Term<'a> {
    /// `nil` is `Value::Missing`.
    Constant(Value),
    Dot,
    Variable(&'a str),
    Function(&'a str, &'static Func),
    Group(Pipeline<'a>),
}
