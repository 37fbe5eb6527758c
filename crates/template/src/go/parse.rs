//! Builds the tree from tokens.

use std::rc::Rc;

use super::lex::Token;
use super::tree::{Command, MAIN, Node, Operand, Pipeline, Templates, Term};
use super::value::Value;
use super::{Budget, funcs, literal};
use crate::{Result, fail};

/// For blocks and parentheses together.
const MAX_NESTING: usize = 50;
/// In scope at once. They are found by a search from the newest.
const MAX_VARIABLES: usize = 1000;

pub fn parse<'a>(tokens: Vec<(Token<'a>, usize)>, budget: &'a Budget) -> Result<Templates<'a>> {
    let (variables, templates) = (vec!["$"], Templates::new());
    let mut parser = Parser { tokens, budget, at: 0, depth: 0, loops: 0, variables, templates };
    let parsed = parser.nodes().and_then(|(nodes, stop)| match stop {
        Stop::Input => parser.define(MAIN.into(), nodes),
        _ => fail("an `end` or `else` has no `if`, `with` or `range` before it"),
    });
    parsed.map_err(|error| error.on_line(parser.line()))?;
    Ok(parser.templates)
}

struct Parser<'a> {
    tokens: Vec<(Token<'a>, usize)>,
    budget: &'a Budget,
    at: usize,
    depth: usize,
    loops: usize,
    variables: Vec<&'a str>,
    templates: Templates<'a>,
}

/// What ended a list of nodes. After `Else`, its `}}` is still to be read.
#[derive(PartialEq)]
enum Stop {
    Input,
    End,
    Else,
}

impl<'a> Parser<'a> {
    fn peek(&self) -> Token<'a> {
        self.tokens.get(self.at).map_or(Token::End, |(token, _)| *token)
    }

    fn line(&self) -> usize {
        self.tokens.get(self.at.saturating_sub(1)).or(self.tokens.last()).map_or(1, |(_, line)| *line)
    }

    /// The next token that is not space.
    fn next(&mut self) -> Token<'a> {
        self.at += usize::from(self.peek() == Token::Space);
        let token = self.peek();
        self.at += 1;
        token
    }

    fn take(&mut self, wanted: Token) -> bool {
        let (start, found) = (self.at, self.next() == wanted);
        if !found {
            self.at = start;
        }
        found
    }

    fn close(&mut self, keyword: &str) -> Result<()> {
        if self.take(Token::Close) { Ok(()) } else { fail(format!("`}}}}` must follow `{keyword}`")) }
    }

    fn nested<T>(&mut self, parse: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        if self.depth == MAX_NESTING {
            return fail(format!("blocks and parentheses are nested more than {MAX_NESTING} deep"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    fn nodes(&mut self) -> Result<(Vec<Node<'a>>, Stop)> {
        let mut nodes = Vec::new();
        loop {
            match self.next() {
                Token::End => return Ok((nodes, Stop::Input)),
                Token::Text(text) => nodes.push(Node::Text(text)),
                _ if self.take(Token::Word("end")) => return self.close("end").map(|()| (nodes, Stop::End)),
                _ if self.take(Token::Word("else")) => return Ok((nodes, Stop::Else)),
                _ if self.depth == 0 && self.take(Token::Word("define")) => {
                    let name = self.name()?;
                    self.close("define")?;
                    self.definition(name)?;
                }
                _ => nodes.push(self.action()?),
            }
        }
    }

    fn until_end(&mut self) -> Result<Vec<Node<'a>>> {
        match self.nested(Self::nodes)? {
            (nodes, Stop::End) => Ok(nodes),
            _ => fail("an `{{end}}` is missing"),
        }
    }

    /// What follows the body of an `if`, `with` or `range`.
    fn otherwise(&mut self, stop: Stop) -> Result<Vec<Node<'a>>> {
        match stop {
            Stop::Input => fail("an `{{end}}` is missing"),
            Stop::End => Ok(Vec::new()),
            Stop::Else => self.close("else").and_then(|()| self.until_end()),
        }
    }

    fn action(&mut self) -> Result<Node<'a>> {
        let (start, scope) = (self.at, self.variables.len());
        let node = match self.next() {
            Token::Word(keyword @ ("if" | "with")) => self.choice(keyword)?,
            Token::Word("range") => {
                let over = self.pipeline(2, Token::Close)?;
                self.loops += 1;
                let (body, stop) = self.nested(Self::nodes)?;
                self.loops -= 1;
                Node::Range { over, body, otherwise: self.otherwise(stop)? }
            }
            Token::Word(keyword @ ("break" | "continue")) if self.loops == 0 => {
                return fail(format!("`{keyword}` is outside any `range`"));
            }
            Token::Word("break") => self.close("break").map(|()| Node::Break)?,
            Token::Word("continue") => self.close("continue").map(|()| Node::Continue)?,
            Token::Word(keyword @ ("template" | "block")) => return self.include(keyword == "block"),
            _ => {
                self.at = start;
                return self.pipeline(1, Token::Close).map(Node::Action);
            }
        };
        self.variables.truncate(scope);
        Ok(node)
    }

    fn choice(&mut self, keyword: &'a str) -> Result<Node<'a>> {
        let mut branches = Vec::new();
        loop {
            let condition = self.pipeline(1, Token::Close)?;
            let (body, stop) = self.nested(Self::nodes)?;
            branches.push((condition, body));
            if stop != Stop::Else || !self.take(Token::Word(keyword)) {
                return Ok(Node::Choice { sets_dot: keyword == "with", branches, otherwise: self.otherwise(stop)? });
            }
        }
    }

    fn include(&mut self, is_block: bool) -> Result<Node<'a>> {
        let (name, line) = (self.name()?, self.line());
        let dot = if !is_block && self.take(Token::Close) { None } else { Some(self.pipeline(1, Token::Close)?) };
        if is_block {
            self.definition(name.clone())?;
        }
        Ok(Node::Include { name, dot, line })
    }

    fn name(&mut self) -> Result<Rc<str>> {
        if let Token::Quoted(text) = self.next()
            && let Value::Text(name) = literal::quoted(text)?
        {
            return Ok(name);
        }
        fail("a template's name must be in quotes")
    }

    fn definition(&mut self, name: Rc<str>) -> Result<()> {
        let outer = (std::mem::replace(&mut self.variables, vec!["$"]), std::mem::take(&mut self.loops));
        let nodes = self.until_end()?;
        (self.variables, self.loops) = outer;
        self.define(name, nodes)
    }

    fn define(&mut self, name: Rc<str>, nodes: Vec<Node<'a>>) -> Result<()> {
        let is_blank = |nodes: &[Node]| nodes.iter().all(|it| matches!(it, Node::Text(text) if text.trim().is_empty()));
        if self.templates.get(&name).is_none_or(|earlier| is_blank(earlier)) {
            self.templates.insert(name, nodes);
        } else if !is_blank(&nodes) {
            return fail(format!("the template {name:?} is defined twice"));
        }
        Ok(())
    }

    fn pipeline(&mut self, max_variables: usize, end: Token) -> Result<Pipeline<'a>> {
        let line = self.line();
        let (variables, assigns) = self.declared(max_variables);
        self.variables.extend(&variables);
        if self.variables.len() > MAX_VARIABLES {
            return fail(format!("more than {MAX_VARIABLES} variables are in scope"));
        }
        let mut commands = Vec::new();
        while commands.is_empty() || !self.take(end) {
            let command = self.command()?;
            let Operand { term, fields } = &command.head;
            if !commands.is_empty() && fields.is_empty() && matches!(term, Term::Constant(_) | Term::Dot) {
                return fail("a function must follow `|`");
            }
            commands.push(command);
        }
        Ok(Pipeline { line, variables, assigns, commands })
    }

    /// The variables before a `:=` or `=`, and whether it is the latter.
    fn declared(&mut self, max_variables: usize) -> (Vec<&'a str>, bool) {
        let (start, mut variables) = (self.at, Vec::new());
        while let Token::Variable(name) = self.next() {
            variables.push(name);
            match self.next() {
                Token::Mark(',') if variables.len() < max_variables => {}
                Token::Declare => return (variables, false),
                Token::Mark('=') => return (variables, true),
                _ => break,
            }
        }
        self.at = start;
        (Vec::new(), false)
    }

    fn command(&mut self) -> Result<Command<'a>> {
        let mut command = Command { head: self.operand()?, arguments: Vec::new() };
        loop {
            let is_apart = self.peek() == Token::Space;
            self.at += usize::from(is_apart);
            if self.take(Token::Mark('|')) || matches!(self.peek(), Token::Close | Token::Mark(')')) {
                return Ok(command);
            } else if !is_apart {
                return fail("arguments must have a space between them");
            }
            command.arguments.push(self.operand()?);
        }
    }

    fn is_in_scope(&self, name: &str) -> Result<bool> {
        self.budget.read(self.variables.len() * name.len()).map(|()| self.variables.contains(&name))
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        let mut fields = Vec::new();
        let token = self.next();
        let term = match token {
            Token::Field(name) => {
                fields.push(name);
                Term::Dot
            }
            Token::Dot => Term::Dot,
            Token::Number(text) => Term::Constant(literal::number(text)?),
            Token::Quoted(text) => Term::Constant(literal::quoted(text)?),
            Token::Word("nil") => Term::Constant(Value::Missing),
            Token::Word(word @ ("true" | "false")) => Term::Constant(Value::Bool(word == "true")),
            Token::Word(name) => Term::Function(name, funcs::find(name)?),
            Token::Variable(name) if self.is_in_scope(name)? => Term::Variable(name),
            Token::Variable(name) => return fail(format!("the variable {name} is not defined")),
            Token::Mark('(') => Term::Group(self.nested(|parser| parser.pipeline(1, Token::Mark(')')))?),
            Token::Mark(mark) => return fail(format!("unexpected `{mark}`")),
            Token::Declare => return fail("a variable must come before `:=`"),
            _ => return fail("a value or a `)` is missing"),
        };
        while let Token::Field(name) = self.peek() {
            if token == Token::Dot || matches!(term, Term::Constant(_)) {
                return fail(format!("unexpected `.{name}`"));
            }
            fields.push(name);
            self.at += 1;
        }
        Ok(Operand { term, fields })
    }
}
