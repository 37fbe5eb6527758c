//! Reads a generator's options. One that nobody asked for is an error, since a misspelt filter would let everything in.

use regex_lite::Regex;
use serde_json::{Map, Value};

use crate::Error;

pub(crate) struct Fields {
    path: String,
    unread: Map<String, Value>,
}

impl Fields {
    pub fn of(path: impl Into<String>, value: &Value) -> Result<Self, Error> {
        let path = path.into();
        let Value::Object(fields) = value else { return Err(Error::new(format!("{path} must be a map"))) };
        Ok(Self { path, unread: fields.clone().into_iter().filter(|(_, value)| !value.is_null()).collect() })
    }

    pub fn wrong(&self, key: &str, problem: &str) -> Error {
        Error::new(format!("{}.{key} {problem}", self.path))
    }

    pub fn lacks(&self, what: &str) -> Error {
        Error::new(format!("{} needs {what}", self.path))
    }

    pub fn has(&self, key: &str) -> bool {
        self.unread.contains_key(key)
    }

    pub fn skip(&mut self, keys: &[&str]) {
        self.unread.retain(|key, _| !keys.contains(&key.as_str()));
    }

    /// Empty if it is missing.
    pub fn text(&mut self, key: &str) -> Result<String, Error> {
        match self.unread.remove(key) {
            None => Ok(String::new()),
            Some(Value::String(text)) => Ok(text),
            Some(_) => Err(self.wrong(key, "must be a string; put it in quotes")),
        }
    }

    pub fn required(&mut self, key: &str) -> Result<String, Error> {
        Some(self.text(key)?).filter(|text| !text.is_empty()).ok_or_else(|| self.lacks(key))
    }

    pub fn one_of(&mut self, key: &str, choices: &[&str]) -> Result<String, Error> {
        let text = self.text(key)?;
        if text.is_empty() || choices.contains(&text.as_str()) {
            return Ok(text);
        }
        Err(self.wrong(key, &format!("is {text:?}; use one of {}", choices.join(", "))))
    }

    pub fn flag(&mut self, key: &str, default: bool) -> Result<bool, Error> {
        self.unread
            .remove(key)
            .map_or(Some(default), |it| it.as_bool())
            .ok_or_else(|| self.wrong(key, "must be true or false"))
    }

    pub fn texts(&mut self, key: &str) -> Result<Vec<String>, Error> {
        let texts: Option<_> = self.list(key)?.iter().map(|it| it.as_str().map(str::to_owned)).collect();
        texts.ok_or_else(|| self.wrong(key, "must be a list of strings"))
    }

    pub fn pattern(&mut self, key: &str) -> Result<Option<Regex>, Error> {
        let pattern = self.has(key).then(|| self.text(key)).transpose()?;
        let compiled = pattern.map(|it| Regex::new(&it)).transpose();
        compiled.map_err(|error| self.wrong(key, &format!("is not a valid regular expression: {error}")))
    }

    pub fn map(&mut self, key: &str) -> Result<Option<Self>, Error> {
        self.unread.remove(key).map(|it| Self::of(format!("{}.{key}", self.path), &it)).transpose()
    }

    pub fn maps<T>(&mut self, key: &str, read: fn(&mut Self) -> Result<T, Error>) -> Result<Vec<T>, Error> {
        let mut items = Vec::new();
        for (at, item) in self.list(key)?.iter().enumerate() {
            let mut fields = Self::of(format!("{}.{key}[{at}]", self.path), item)?;
            items.push(read(&mut fields)?);
            fields.finish()?;
        }
        Ok(items)
    }

    /// An object's name, and a key in it.
    pub fn reference(&mut self, key: &str, name: &str) -> Result<Option<(String, String)>, Error> {
        let Some(mut fields) = self.map(key)? else { return Ok(None) };
        let reference = (fields.required(name)?, fields.required("key")?);
        fields.finish().map(|()| Some(reference))
    }

    pub fn finish(self) -> Result<(), Error> {
        self.unread.keys().next().map_or(Ok(()), |key| Err(self.wrong(key, "is no option here; check its spelling")))
    }

    fn list(&mut self, key: &str) -> Result<Vec<Value>, Error> {
        match self.unread.remove(key) {
            None => Ok(Vec::new()),
            Some(Value::Array(items)) => Ok(items),
            Some(_) => Err(self.wrong(key, "must be a list")),
        }
    }
}
