//! Runs a parsed template.

use super::funcs::{self, Argument};
use super::tree::{MAIN, Node, Operand, Pipeline, Templates, Term};
use super::value::Value;
use super::{Budget, MissingKey, print};
use crate::{Error, Result, fail};

/// For blocks and `template` calls together. With the parser's limit it keeps a render well within a thread's stack.
const MAX_DEPTH: usize = 100;

pub fn run(templates: &Templates, params: Value, missing_key: MissingKey, budget: &Budget) -> Result<String> {
    let mut run = Run { templates, missing_key, budget, variables: Vec::new(), depth: 0, out: String::new() };
    run.include(MAIN, params)?;
    Ok(run.out)
}

struct Run<'a> {
    templates: &'a Templates<'a>,
    missing_key: MissingKey,
    budget: &'a Budget,
    variables: Vec<(&'a str, Value)>,
    depth: usize,
    out: String,
}

#[derive(PartialEq)]
enum Flow {
    On,
    Break,
    Continue,
}

impl<'a> Run<'a> {
    fn include(&mut self, name: &str, dot: Value) -> Result<()> {
        self.budget.read(name.len())?;
        let Some(nodes) = self.templates.get(name) else { return fail(format!("no template is named {name:?}")) };
        let outer = std::mem::replace(&mut self.variables, vec![("$", dot.clone())]);
        self.block(nodes, &dot)?;
        self.variables = outer;
        Ok(())
    }

    fn block(&mut self, nodes: &'a [Node<'a>], dot: &Value) -> Result<Flow> {
        if self.depth == MAX_DEPTH {
            return fail(format!("blocks and `template` calls are nested more than {MAX_DEPTH} deep"));
        }
        self.budget.step(1)?;
        self.depth += 1;
        let (scope, mut flow) = (self.variables.len(), Flow::On);
        for node in nodes {
            flow = self.node(node, dot)?;
            if flow != Flow::On {
                break;
            }
        }
        self.variables.truncate(scope);
        self.depth -= 1;
        Ok(flow)
    }

    fn node(&mut self, node: &'a Node<'a>, dot: &Value) -> Result<Flow> {
        let scope = self.variables.len();
        match node {
            Node::Text(text) => self.budget.push(&mut self.out, text)?,
            Node::Action(pipeline) => {
                let value = self.pipeline(pipeline, dot)?;
                if pipeline.variables.is_empty() {
                    print::action(&value, self.budget, &mut self.out).map_err(|error| error.on_line(pipeline.line))?;
                }
            }
            Node::Choice { sets_dot, branches, otherwise } => {
                let mut chosen = (otherwise, dot.clone());
                for (condition, body) in branches {
                    let value = self.pipeline(condition, dot)?;
                    if value.is_true() {
                        chosen = (body, if *sets_dot { value } else { dot.clone() });
                        break;
                    }
                }
                return self.block(chosen.0, &chosen.1).inspect(|_| self.variables.truncate(scope));
            }
            Node::Range { over, body, otherwise } => {
                let has_run = self.range(over, body, dot).map_err(|error| error.on_line(over.line))?;
                let flow = if has_run { Flow::On } else { self.block(otherwise, dot)? };
                self.variables.truncate(scope);
                // In Go, a `break` after the `else` ends this loop rather than the one around it.
                return Ok(if flow == Flow::Break { Flow::On } else { flow });
            }
            Node::Include { name, dot: given, line } => {
                let dot = given.as_ref().map_or(Ok(Value::Missing), |pipeline| self.pipeline(pipeline, dot))?;
                self.include(name, dot).map_err(|error| error.on_line(*line))?;
            }
            Node::Break => return Ok(Flow::Break),
            Node::Continue => return Ok(Flow::Continue),
        }
        Ok(Flow::On)
    }

    /// Whether there was anything to go through.
    fn range(&mut self, over: &'a Pipeline<'a>, body: &'a [Node<'a>], dot: &Value) -> Result<bool> {
        let value = self.pipeline(over, dot)?;
        let entries: Box<dyn Iterator<Item = (Value, Value)>> = match &value {
            Value::Missing => return Ok(false),
            Value::List(list) => Box::new((0..).map(Value::int).zip(list.items.iter().cloned())),
            Value::Dict(dict) => {
                self.budget.allocate(dict.entries.borrow().len() * 2 * size_of::<Value>())?;
                Box::new(dict.snapshot(self.budget)?.into_iter().map(|(key, item)| (Value::Text(key), item)))
            }
            Value::Int(..) if over.variables.len() > 1 => return fail("a `range` over a number has one variable"),
            Value::Int(count, kind) => Box::new((0..*count).map(|number| (Value::Missing, Value::Int(number, *kind)))),
            _ => return fail(format!("`range` cannot go through a {}", value.type_name())),
        };
        let mut has_run = false;
        for (key, item) in entries {
            has_run = true;
            for (name, value) in over.variables.iter().rev().zip([item.clone(), key]) {
                *self.variable(name)? = value;
            }
            if self.block(body, &item)? == Flow::Break {
                break;
            }
        }
        Ok(has_run)
    }

    fn variable(&mut self, name: &str) -> Result<&mut Value> {
        self.budget.read(self.variables.len() * name.len())?;
        let found = self.variables.iter_mut().rev().find(|(known, _)| *known == name);
        found.map(|(_, value)| value).ok_or_else(|| Error::new(format!("the variable {name} is not defined")))
    }

    fn pipeline(&mut self, pipeline: &'a Pipeline<'a>, dot: &Value) -> Result<Value> {
        let on_line = |error: Error| error.on_line(pipeline.line);
        let mut piped = None;
        for command in &pipeline.commands {
            if matches!(command.head.term, Term::Constant(Value::Missing)) {
                return fail("`nil` can only be an argument").map_err(on_line);
            }
            piped = Some(self.operand(&command.head, &command.arguments, piped, dot).map_err(on_line)?.piped());
        }
        let value = piped.unwrap_or(Value::Missing);
        for name in &pipeline.variables {
            if pipeline.assigns {
                *self.variable(name).map_err(on_line)? = value.clone();
            } else {
                self.variables.push((name, value.clone()));
            }
        }
        Ok(value)
    }

    /// The arguments go to the last field, or to the term if there is none.
    fn operand(&mut self, head: &'a Operand, rest: &'a [Operand], piped: Option<Value>, dot: &Value) -> Result<Value> {
        self.budget.step(1)?;
        let has_arguments = !rest.is_empty() || piped.is_some();
        let mut value = match &head.term {
            Term::Function(name, func) if head.fields.is_empty() => {
                if matches!(*name, "and" | "or") && has_arguments {
                    return self.first_that_is(*name == "or", rest, piped, dot);
                }
                return funcs::call(name, func, self.arguments(rest, piped, dot)?, self.budget);
            }
            _ if head.fields.is_empty() && has_arguments => return fail("only a function takes arguments"),
            Term::Function(name, func) => funcs::call(name, func, Vec::new(), self.budget)?,
            Term::Constant(value) => value.clone(),
            Term::Dot => dot.clone(),
            Term::Variable(name) => self.variable(name)?.clone(),
            Term::Group(pipeline) => self.pipeline(pipeline, dot)?,
        };
        for (at, name) in head.fields.iter().enumerate() {
            self.budget.read(name.len())?;
            let is_called = has_arguments && at + 1 == head.fields.len();
            value = match funcs::method(&value, name) {
                Some(method) => {
                    let mut arguments = if is_called { self.arguments(rest, piped.clone(), dot)? } else { Vec::new() };
                    arguments.insert(0, Argument { value, is_constant: false });
                    funcs::call(name, method, arguments, self.budget)?
                }
                None => self.field(&value, name, is_called)?,
            };
        }
        Ok(value)
    }

    fn field(&self, value: &Value, name: &str, is_called: bool) -> Result<Value> {
        match (value, self.missing_key) {
            (Value::Missing, MissingKey::Invalid | MissingKey::Zero) => Ok(Value::Missing),
            (Value::Missing | Value::Nil, _) => fail(format!("there is no value to take .{name} from")),
            (Value::Dict(_), _) if is_called => fail(format!(".{name} is no function, and takes no arguments")),
            (Value::Dict(dict), missing_key) => dict.get(name).map(Ok).unwrap_or_else(|| match missing_key {
                MissingKey::Invalid => Ok(Value::Missing),
                MissingKey::Zero => Ok(dict.zero()),
                // Go's words, which people search for.
                MissingKey::Error => fail(format!("map has no entry for key {name:?}")),
            }),
            _ => fail(format!("a {} has no field .{name}", value.type_name())),
        }
    }

    fn arguments(&mut self, operands: &'a [Operand], piped: Option<Value>, dot: &Value) -> Result<Vec<Argument>> {
        let mut arguments = Vec::with_capacity(operands.len() + 1);
        for operand in operands {
            let value = self.operand(operand, &[], None, dot)?;
            arguments.push(Argument { value, is_constant: matches!(operand.term, Term::Constant(_)) });
        }
        arguments.extend(piped.map(|value| Argument { value, is_constant: false }));
        Ok(arguments)
    }

    /// `and` and `or` stop at the argument that decides.
    fn first_that_is(&mut self, truth: bool, all: &'a [Operand], piped: Option<Value>, dot: &Value) -> Result<Value> {
        let mut last = Value::Missing;
        for operand in all {
            last = self.operand(operand, &[], None, dot)?;
            if last.is_true() == truth {
                return Ok(last);
            }
        }
        Ok(piped.unwrap_or(last))
    }
}
