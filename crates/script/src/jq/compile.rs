//! Compiles an expression, with nothing in reach but the document.

use jaq_core::compile::Undefined;
use jaq_core::data::JustLut;
use jaq_core::load::{self, Arena, File, Loader};
use jaq_json::Val;

use crate::Fault;
use crate::error::shortened;

pub type Filter = jaq_core::Filter<JustLut<Val>>;

const LONGEST: usize = 4096;
const DEEPEST: usize = 32;

/// The parser also recurses without brackets (`- - -`, `try try`), so this must hold [`LONGEST`] levels of it.
const STACK: usize = 128 << 20;

/// They read the environment or the clock, or write to the log.
const LEFT_OUT: [&str; 5] = ["env", "now", "localtime", "debug_empty", "stderr_empty"];

/// Silent stand-ins for what jaq's library is built on, and what gojq has and jaq lacks.
const DEFINITIONS: &str = "
    def debug_empty: empty;
    def stderr_empty: empty;
    def IN(s): any(s == .; .);
    def IN(source; s): any(source == s; .);
";

pub fn check_size(expression: &str) -> Result<(), Fault> {
    if expression.len() > LONGEST {
        return Err(Fault::Invalid(format!("it is longer than {LONGEST} bytes")));
    }
    let mut depth = 0_usize;
    for byte in expression.bytes() {
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > DEEPEST {
            return Err(Fault::Invalid(format!("it nests more than {DEEPEST} brackets")));
        }
    }
    Ok(())
}

/// A stack overflow would end the process, and the caller's stack may be small.
pub fn on_deep_stack<T: Send>(work: impl FnOnce() -> Result<T, Fault> + Send) -> Result<T, Fault> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().stack_size(STACK).spawn_scoped(scope, work);
        let thread = thread.map_err(|error| Fault::Unavailable(error.to_string()))?;
        thread.join().unwrap_or_else(|_| Err(Fault::Unavailable("the interpreter failed".to_owned())))
    })
}

/// To be called [`on_deep_stack`], after [`check_size`].
pub fn compile(expression: &str) -> Result<Filter, Fault> {
    let ours = load::parse(DEFINITIONS, |parser| parser.defs()).unwrap_or_default();
    let definitions = jaq_core::defs().chain(ours).chain(jaq_std::defs()).chain(jaq_json::defs());
    let natives = jaq_core::funs().chain(jaq_std::funs()).chain(jaq_json::funs());
    let arena = Arena::default();
    // A loader that is given no way to read refuses `include` and `import`.
    let modules = Loader::new(definitions).load(&arena, File { code: expression, path: () });
    let modules = modules.map_err(|errors| invalid(errors.iter().find_map(|(_, error)| syntax_error(error))))?;
    load::import(&modules, |_| Err(String::new())).map_err(|_| invalid(Some(NO_FILES.to_owned())))?;
    let compiler = jaq_core::Compiler::default().with_funs(natives.filter(|(name, ..)| !LEFT_OUT.contains(name)));
    compiler.compile(modules).map_err(|errors| {
        invalid(errors.iter().flat_map(|(_, errors)| errors).next().map(|(name, what)| match what {
            Undefined::Filter(arity) => format!("there is no function {}/{arity}", shortened(name, 40)),
            _ => format!("there is no {} {}", what.as_str(), shortened(name, 40)),
        }))
    })
}

const NO_FILES: &str = "it may not read files";

fn invalid(reason: Option<String>) -> Fault {
    Fault::Invalid(reason.unwrap_or_else(|| "it is not jq".to_owned()))
}

fn syntax_error(error: &load::Error<&str>) -> Option<String> {
    let (expected, found) = match error {
        load::Error::Io(_) => return Some(NO_FILES.to_owned()),
        load::Error::Lex(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
        load::Error::Parse(errors) => errors.first().map(|(expected, found)| (expected.as_str(), *found))?,
    };
    Some(match found {
        "" => format!("expected {expected} at its end"),
        _ => format!("expected {expected} at `{}`", shortened(found, 20)),
    })
}
