//! What the texts of one app may use. Every list and dict is made here, so none escapes the count.

use std::cell::{Cell, RefCell};
use std::collections::BTreeMap;
use std::rc::Rc;

use super::value::{Dict, Holds, List, Value};
use crate::{Result, fail};

const MAX_STEPS: usize = 2_000_000;
/// Counts all that is ever made, whether or not it is still in use.
const MAX_BYTES: usize = 32 << 20;
/// For any one text, the result included.
const MAX_TEXT: usize = 4 << 20;
/// For values within values. A dict that holds itself ends here too.
const MAX_DEPTH: usize = 100;

const BYTES_PER_STEP: usize = 32;
const BYTES_PER_ENTRY: usize = 96;
/// A tree's first node has room for eleven entries.
const BYTES_PER_DICT: usize = 512;

#[derive(Default)]
pub struct Budget {
    steps: Cell<usize>,
    bytes: Cell<usize>,
    /// Held to the end, and then taken apart in an order that neither recurses nor leaves a cycle.
    made: RefCell<Vec<Value>>,
}

impl Budget {
    pub fn steps_taken(&self) -> usize {
        self.steps.get().min(MAX_STEPS)
    }

    pub fn step(&self, count: usize) -> Result<()> {
        self.steps.set(self.steps.get().saturating_add(count));
        if self.steps.get() > MAX_STEPS {
            return fail(format!("it takes more than {MAX_STEPS} steps; make its loops shorter"));
        }
        Ok(())
    }

    /// For going through a text.
    pub fn read(&self, bytes: usize) -> Result<()> {
        self.step(1 + bytes / BYTES_PER_STEP)
    }

    pub fn allocate(&self, bytes: usize) -> Result<()> {
        self.bytes.set(self.bytes.get().saturating_add(bytes));
        if self.bytes.get() > MAX_BYTES {
            return fail(format!("it makes more than {} MiB of values", MAX_BYTES >> 20));
        }
        self.read(bytes)
    }

    /// Due before a text of this length is made.
    pub fn allow_text(&self, length: usize) -> Result<()> {
        if length > MAX_TEXT {
            return fail(format!("it makes a text of more than {} MiB", MAX_TEXT >> 20));
        }
        Ok(())
    }

    pub fn push(&self, out: &mut String, text: &str) -> Result<()> {
        self.allow_text(out.len() + text.len())?;
        self.read(text.len())?;
        out.push_str(text);
        Ok(())
    }

    /// One step further into a value.
    pub fn descend(&self, depth: usize) -> Result<usize> {
        if depth >= MAX_DEPTH {
            return fail(format!("a value holds itself, or is nested more than {MAX_DEPTH} deep"));
        }
        self.step(1).map(|()| depth + 1)
    }

    pub fn text(&self, text: &str) -> Result<Value> {
        self.allow_text(text.len())?;
        self.allocate(text.len() + size_of::<Value>())?;
        Ok(Value::Text(text.into()))
    }

    pub fn list(&self, holds: Holds, items: impl IntoIterator<Item = Value>) -> Result<Value> {
        self.try_list(holds, items.into_iter().map(Ok))
    }

    pub fn texts<'a>(&self, texts: impl IntoIterator<Item = &'a str>) -> Result<Value> {
        self.try_list(Holds::Texts, texts.into_iter().map(|text| self.text(text)))
    }

    pub fn try_list(&self, holds: Holds, items: impl IntoIterator<Item = Result<Value>>) -> Result<Value> {
        let counted = items.into_iter().map(|item| self.allocate(size_of::<Value>()).and(item).map(Value::stored));
        let list = List { items: counted.collect::<Result<_>>()?, holds, is_nil: false };
        self.keep(Value::List(Rc::new(list)), 4 * size_of::<Value>())
    }

    /// Go's nil slice, which is an empty list to all but JSON and YAML.
    pub fn nil_list(&self, holds: Holds) -> Result<Value> {
        self.keep(Value::List(Rc::new(List { items: Box::default(), holds, is_nil: true })), 4 * size_of::<Value>())
    }

    pub fn dict(&self, holds: Holds) -> Result<Rc<Dict>> {
        let dict = Rc::new(Dict { entries: RefCell::new(BTreeMap::new()), holds, is_nil: Cell::new(false) });
        self.keep(Value::Dict(dict.clone()), BYTES_PER_DICT).map(|_| dict)
    }

    pub fn nil_dict(&self) -> Result<Value> {
        self.dict(Holds::Anything).inspect(|dict| dict.is_nil.set(true)).map(Value::Dict)
    }

    pub fn insert(&self, dict: &Dict, key: &str, value: Value) -> Result<()> {
        self.allocate(key.len() + BYTES_PER_ENTRY)?;
        dict.is_nil.set(false);
        dict.entries.borrow_mut().insert(key.into(), value.stored());
        Ok(())
    }

    fn keep(&self, value: Value, bytes: usize) -> Result<Value> {
        self.made.borrow_mut().push(value.clone());
        self.allocate(bytes).map(|()| value)
    }
}

impl Drop for Budget {
    fn drop(&mut self) {
        let made = self.made.get_mut();
        for value in made.iter() {
            if let Value::Dict(dict) = value {
                dict.entries.take();
            }
        }
        // A list holds only what is older than itself.
        while made.pop().is_some() {}
    }
}
