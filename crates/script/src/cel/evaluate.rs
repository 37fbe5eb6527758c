//! CEL with what Flux adds to it: optionals, and the functions for strings, sets and base64.

use std::collections::HashMap;
use std::sync::Arc;

use cel::parser::{Expression, PrattParser};
use cel::{Context, DeclarationError, Env, ExecutionError, Value, extensions};

use crate::Fault;
use crate::error::shortened;

const LONGEST: usize = 16 << 10;

type List = Arc<Vec<Value>>;

pub struct Evaluator {
    env: Arc<Env>,
    context: Context<'static, 'static>,
    compiled: HashMap<String, Result<Expression, Fault>>,
}

impl Evaluator {
    pub fn new() -> Result<Self, DeclarationError> {
        let mut env = Env::stdlib();
        env.add_extension(extensions::strings)?;
        env.add_extension(extensions::encoders)?;
        let env = Arc::new(env);
        Ok(Self { context: context(&env)?, env, compiled: HashMap::new() })
    }

    /// Its fields become the only variables.
    pub fn look_at(&mut self, object: serde_json::Value) -> Result<(), DeclarationError> {
        self.context = context(&self.env)?;
        if let serde_json::Value::Object(fields) = object {
            fields.into_iter().for_each(|(name, value)| self.context.add_variable_from_value(name, convert(value)));
        }
        Ok(())
    }

    pub fn test(&mut self, expression: &str) -> Result<bool, Fault> {
        let compiled = self.compiled.entry(expression.to_owned()).or_insert_with(|| compile(expression));
        match self.context.resolve(compiled.as_ref().map_err(Fault::clone)?) {
            Ok(Value::Bool(answer)) => Ok(answer),
            Ok(_) => Err(Fault::Failed("its result is neither true nor false".to_owned())),
            Err(error) => Err(Fault::Failed(explain(&error, expression))),
        }
    }
}

fn context(env: &Arc<Env>) -> Result<Context<'static, 'static>, DeclarationError> {
    let contains = |all: &List, some: &List| some.iter().all(|item| all.contains(item));
    let mut context = Context::with_env(Arc::clone(env));
    context.add_function("sets.contains", move |all: List, some: List| contains(&all, &some))?;
    context.add_function("sets.equivalent", move |a: List, b: List| contains(&a, &b) && contains(&b, &a))?;
    context.add_function("sets.intersects", |a: List, b: List| a.iter().any(|item| b.contains(item)))?;
    Ok(context)
}

/// The crate's other parser is generated, and would add much to the size of the program.
fn compile(expression: &str) -> Result<Expression, Fault> {
    if expression.len() > LONGEST {
        return Err(Fault::Invalid(format!("it is longer than {LONGEST} bytes")));
    }
    PrattParser::new().enable_optional_syntax(true).parse(expression).map_err(|errors| {
        let first = errors.errors.first().map(|it| format!("{} at {}:{}", shortened(&it.msg, 200), it.pos.0, it.pos.1));
        Fault::Invalid(first.unwrap_or_default())
    })
}

/// Whole numbers are signed, as they are for Kubernetes.
fn convert(value: serde_json::Value) -> Value {
    use serde_json::Value as Json;
    match value {
        Json::Null => Value::Null,
        Json::Bool(value) => Value::Bool(value),
        Json::Number(number) => number.as_i64().map_or_else(|| number.as_f64().into(), Value::Int),
        Json::String(text) => text.into(),
        Json::Array(items) => items.into_iter().map(convert).collect::<Vec<_>>().into(),
        Json::Object(fields) => {
            fields.into_iter().map(|(name, it)| (name, convert(it))).collect::<HashMap<_, _>>().into()
        }
    }
}

/// The crate's own messages quote values. A name is shown only if the expression has it.
fn explain(error: &ExecutionError, expression: &str) -> String {
    match error {
        ExecutionError::NoSuchKey(key) if expression.contains(key.as_str()) => format!("no such key: {key}"),
        ExecutionError::NoSuchKey(_) => "no such key".to_owned(),
        ExecutionError::UndeclaredReference(name) => format!("no such field or function: {name}"),
        ExecutionError::NoSuchOverload(_) | ExecutionError::InvalidArgumentCount { .. } => error.to_string(),
        ExecutionError::FunctionError { function, .. } => format!("{function} cannot use the value that it is given"),
        ExecutionError::IndexOutOfBounds(_) => "an index is out of range".to_owned(),
        ExecutionError::DivisionByZero(_) | ExecutionError::RemainderByZero(_) => "it divides by zero".to_owned(),
        ExecutionError::Overflow(..) => "a number overflows".to_owned(),
        _ => "a value has a type that does not fit its use".to_owned(),
    }
}
