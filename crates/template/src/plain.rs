//! The plain style: `{{name}}` becomes the parameter of that name, and any other tag stays as it is.

use serde_json::{Map, Value};

use crate::go::Budget;
use crate::{Result, fail};

pub fn render(text: &str, params: &Map<String, Value>, budget: &Budget) -> Result<String> {
    // Argo CD looks no further unless some tag opens and closes on one line.
    if !text.split('\n').any(|line| line.split_once("{{").is_some_and(|(_, rest)| rest.contains("}}"))) {
        return Ok(text.to_owned());
    }
    let (mut out, mut rest) = (String::new(), text);
    while let Some((before, opened)) = rest.split_once("{{") {
        let Some((tag, after)) = opened.split_once("}}") else {
            return fail("the template has a `{{` with no `}}` after it");
        };
        let value = Some(tag.trim()).filter(|name| !name.is_empty()).and_then(|name| params.get(name)?.as_str());
        budget.push(&mut out, before)?;
        budget.push(&mut out, value.unwrap_or(&rest[before.len()..rest.len() - after.len()]))?;
        rest = after;
    }
    budget.push(&mut out, rest)?;
    Ok(out)
}
