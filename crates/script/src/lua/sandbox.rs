//! Runs one script in a fresh state, with nothing in reach but its globals and the clock.

use mlua::chunk::ChunkMode;
use mlua::{Error, Lua, LuaOptions, MultiValue, StdLib};

use super::convert::Converter;
use super::{Answer, Detail, LuaCall, LuaFault, dialect};
use crate::error::shortened;

const MEMORY: usize = 64 << 20;
const NAME: &str = "script";

pub fn run(call: &LuaCall) -> Answer {
    let unavailable = |error: Error| match error {
        Error::MemoryError(_) => LuaFault::Exhausted,
        _ => LuaFault::Unavailable("the interpreter cannot be set up".to_owned()),
    };
    let lua = open(call.open_libraries).map_err(unavailable)?;
    let converter = Converter::new(&lua).map_err(unavailable)?;
    for (name, value) in &call.globals {
        converter.to_lua(value).and_then(|value| lua.globals().set(name.as_ref(), value)).map_err(unavailable)?;
    }
    let chunk = lua.load(dialect::translate(&call.source)).set_name(format!("={NAME}")).set_mode(ChunkMode::Text);
    let mut returned: MultiValue = chunk.call(()).map_err(|error| fault(&error, call))?;
    converter.to_json(&returned.pop_back().unwrap_or(mlua::Nil)).map_err(|what| LuaFault::Unfit(what.to_owned()))
}

fn open(open_libraries: bool) -> mlua::Result<Lua> {
    let mut libraries = StdLib::TABLE | StdLib::OS;
    if open_libraries {
        libraries |= StdLib::STRING | StdLib::MATH;
    }
    let lua = Lua::new_with(libraries, LuaOptions::default())?;
    lua.set_memory_limit(MEMORY)?;
    lua.load(include_str!("prelude.lua")).set_name("=prelude").exec()?;
    Ok(lua)
}

fn fault(error: &Error, call: &LuaCall) -> LuaFault {
    let message = match error {
        Error::MemoryError(_) => return LuaFault::Exhausted,
        Error::SyntaxError { message, .. } => {
            return LuaFault::Invalid(match place(message) {
                (Some(line), words) => format!("line {line}: {words}"),
                (None, words) => words,
            });
        }
        Error::RuntimeError(message) => message,
        other => &other.to_string(),
    };
    let (line, mut words) = place(message);
    let signs = ["global 'string'", "global 'math'", "(a string value)", "module 'string'", "module 'math'"];
    if !call.open_libraries && signs.iter().any(|sign| words.contains(sign)) {
        words.push_str("; the string and math libraries need useOpenLibs");
    }
    LuaFault::Failed { line, detail: Detail(words) }
}

/// Splits `script:12: words`, and drops the traceback.
fn place(message: &str) -> (Option<u32>, String) {
    let message = message.split("\nstack traceback:").next().unwrap_or_default();
    let placed = || {
        let (line, words) = message.strip_prefix(NAME)?.strip_prefix(':')?.split_once(": ")?;
        Some((Some(line.parse().ok()?), words))
    };
    let (line, words) = placed().unwrap_or((None, message));
    (line, shortened(words, 300))
}
