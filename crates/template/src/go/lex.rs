//! Cuts a template into tokens. Comments and trimmed space end here.

use super::Budget;
use crate::{Result, fail};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Token<'a> {
    Text(&'a str),
    Open,
    Close,
    Space,
    /// A keyword or a function.
    Word(&'a str),
    /// Without its dot.
    Field(&'a str),
    /// With its `$`.
    Variable(&'a str),
    Dot,
    Number(&'a str),
    /// With its quotes, which may be of any of the three kinds.
    Quoted(&'a str),
    Declare,
    /// One of `=|(),`.
    Mark(char),
    End,
}

/// For the token, and for its part of the tree.
const BYTES_PER_TOKEN: usize = 128;
const SPACE: [char; 4] = [' ', '\t', '\r', '\n'];

/// Each token comes with its line.
pub fn lex<'a>(text: &'a str, budget: &Budget) -> Result<Vec<(Token<'a>, usize)>> {
    budget.read(text.len())?;
    let mut lexer = Lexer { rest: text, line: 1, tokens: Vec::new(), budget };
    lexer.all().map_err(|error| error.on_line(lexer.line))?;
    Ok(lexer.tokens)
}

struct Lexer<'a, 'b> {
    rest: &'a str,
    line: usize,
    tokens: Vec<(Token<'a>, usize)>,
    budget: &'b Budget,
}

impl<'a> Lexer<'a, '_> {
    fn all(&mut self) -> Result<()> {
        while let Some((text, action)) = self.rest.split_once("{{") {
            let trims = action.strip_prefix('-').is_some_and(|rest| rest.starts_with(SPACE));
            self.emit(Token::Text(if trims { text.trim_end_matches(SPACE) } else { text }))?;
            self.skip(text.len() + if trims { 4 } else { 2 });
            if let Some(comment) = self.rest.strip_prefix("/*") {
                let Some(length) = comment.find("*/") else { return fail("a comment has no end") };
                self.skip(length + 4);
                if !self.close() {
                    return fail("a comment must end just before its `}}`");
                }
                continue;
            }
            self.emit(Token::Open)?;
            while !self.close() {
                let (token, length) = token(self.rest)?;
                self.emit(token)?;
                self.skip(length);
            }
            self.emit(Token::Close)?;
        }
        self.emit(Token::Text(self.rest))
    }

    fn close(&mut self) -> bool {
        let after = match self.rest.strip_prefix(SPACE).and_then(|rest| rest.strip_prefix("-}}")) {
            Some(after) => Some(after.trim_start_matches(SPACE)),
            None => self.rest.strip_prefix("}}"),
        };
        after.map(|after| self.skip(self.rest.len() - after.len())).is_some()
    }

    fn skip(&mut self, length: usize) {
        let (skipped, rest) = self.rest.split_at(length);
        self.line += skipped.matches('\n').count();
        self.rest = rest;
    }

    fn emit(&mut self, token: Token<'a>) -> Result<()> {
        let is_more_space = token == Token::Space && self.tokens.last().is_some_and(|(last, _)| *last == token);
        if token != Token::Text("") && !is_more_space {
            self.budget.allocate(BYTES_PER_TOKEN)?;
            self.tokens.push((token, self.line));
        }
        Ok(())
    }
}

/// The token that the text starts with, and its length.
fn token(text: &str) -> Result<(Token<'_>, usize)> {
    let Some(first) = text.chars().next() else { return fail("a `{{` has no `}}` after it") };
    match first {
        _ if SPACE.contains(&first) => Ok((Token::Space, 1)),
        '=' | '|' | '(' | ')' | ',' => Ok((Token::Mark(first), 1)),
        ':' if text.starts_with(":=") => Ok((Token::Declare, 2)),
        '"' | '\'' | '`' => quoted(text, first).map(|length| (Token::Quoted(&text[..length]), length)),
        '$' => name(&text[1..]).map(|name| (Token::Variable(&text[..=name.len()]), 1 + name.len())),
        '.' if !text[1..].starts_with(|it: char| it.is_ascii_digit()) => match name(&text[1..])? {
            "" => Ok((Token::Dot, 1)),
            name => Ok((Token::Field(name), 1 + name.len())),
        },
        '.' | '+' | '-' | '0'..='9' => {
            let is_part = |it: char| it.is_ascii_alphanumeric() || "_.+-".contains(it);
            let number = text.split(|it| !is_part(it)).next().unwrap_or(text);
            Ok((Token::Number(number), number.len()))
        }
        _ if is_letter(first) => name(text).map(|name| (Token::Word(name), name.len())),
        _ => fail(format!("unexpected {first:?}")),
    }
}

fn is_letter(character: char) -> bool {
    character == '_' || character.is_alphanumeric()
}

fn name(text: &str) -> Result<&str> {
    let rest = text.trim_start_matches(is_letter);
    match rest.chars().next() {
        Some(next) if !SPACE.contains(&next) && !".,|:()".contains(next) && !rest.starts_with("}}") => {
            fail(format!("a name cannot hold {next:?}; for such a key write `index . \"the-key\"`"))
        }
        _ => Ok(&text[..text.len() - rest.len()]),
    }
}

fn quoted(text: &str, quote: char) -> Result<usize> {
    let mut is_escaped = false;
    for (at, character) in text.char_indices().skip(1) {
        match character {
            '\n' if quote != '`' => break,
            _ if is_escaped => is_escaped = false,
            '\\' if quote != '`' => is_escaped = true,
            _ if character == quote => return Ok(at + 1),
            _ => {}
        }
    }
    fail(format!("a text that opens with {quote} is not closed"))
}
