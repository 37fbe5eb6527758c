//! JSON to Lua's values and back.

use mlua::{Lua, Table, Value as LuaValue};
use serde_json::{Number, Value};

/// Within what the parent's JSON reader takes.
const DEEPEST: usize = 100;

pub struct Converter<'a> {
    lua: &'a Lua,
    /// The metatable of what came in as a list, by which an empty one is told from an empty map.
    list: Table,
}

impl<'a> Converter<'a> {
    pub fn new(lua: &'a Lua) -> mlua::Result<Self> {
        Ok(Self { lua, list: lua.create_table()? })
    }

    /// A null is absent, in a list too, as in Argo CD.
    pub fn to_lua(&self, value: &Value) -> mlua::Result<LuaValue> {
        Ok(match value {
            Value::Null => LuaValue::Nil,
            Value::Bool(truth) => LuaValue::Boolean(*truth),
            Value::Number(number) => LuaValue::Number(number.as_f64().unwrap_or_default()),
            Value::String(text) => LuaValue::String(self.lua.create_string(text)?),
            Value::Array(items) => {
                let table = self.lua.create_table_with_capacity(items.len(), 0)?;
                items.iter().filter(|item| !item.is_null()).try_for_each(|item| table.raw_push(self.to_lua(item)?))?;
                table.set_metatable(Some(self.list.clone()))?;
                LuaValue::Table(table)
            }
            Value::Object(fields) => {
                let table = self.lua.create_table_with_capacity(0, fields.len())?;
                fields.iter().try_for_each(|(name, field)| table.raw_set(name.as_str(), self.to_lua(field)?))?;
                LuaValue::Table(table)
            }
        })
    }

    /// An error says what was found that JSON cannot hold.
    pub fn to_json(&self, value: &LuaValue) -> Result<Value, &'static str> {
        self.value(value, 0)
    }

    fn value(&self, value: &LuaValue, depth: usize) -> Result<Value, &'static str> {
        Ok(match value {
            LuaValue::Nil => Value::Null,
            LuaValue::Boolean(truth) => Value::Bool(*truth),
            LuaValue::Integer(number) => Value::from(*number),
            LuaValue::Number(number) => Number::from_f64(*number).ok_or("a number that is not finite")?.into(),
            LuaValue::String(text) => text.to_string_lossy().into(),
            LuaValue::Table(_) if depth == DEEPEST => return Err("a table that holds itself, or is nested too deeply"),
            LuaValue::Table(table) => self.table(table, depth + 1)?,
            _ => return Err("a function where data should be"),
        })
    }

    fn table(&self, table: &Table, depth: usize) -> Result<Value, &'static str> {
        const MIXED: &str = "a table that is neither a list without gaps nor a map by names";
        let (mut items, mut fields) = (Vec::new(), serde_json::Map::new());
        for pair in table.pairs::<LuaValue, LuaValue>() {
            match pair.map_err(|_| MIXED)? {
                (LuaValue::String(name), field) => {
                    drop(fields.insert(name.to_string_lossy(), self.value(&field, depth)?))
                }
                (LuaValue::Integer(index), item) => items.push((index, self.value(&item, depth)?)),
                _ => return Err(MIXED),
            }
        }
        let was_list = table.metatable().is_some_and(|metatable| metatable == self.list);
        if items.is_empty() && !(fields.is_empty() && was_list) {
            return Ok(fields.into());
        }
        items.sort_by_key(|(index, _)| *index);
        if !fields.is_empty() || items.iter().zip(1..).any(|((index, _), expected)| *index != expected) {
            return Err(MIXED);
        }
        Ok(items.into_iter().map(|(_, item)| item).collect())
    }
}
