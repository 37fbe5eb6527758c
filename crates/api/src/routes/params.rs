//! A request's query string.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;

use crate::wire::{ApiError, Code};

/// An empty value counts as none.
pub struct Params(Vec<(String, String)>);

impl Params {
    fn parse(query: &str) -> Self {
        Self(form_urlencoded::parse(query.as_bytes()).into_owned().filter(|(_, value)| !value.is_empty()).collect())
    }

    /// A filter that was ignored would pass for one that matched, so a route refuses what it does not know.
    pub fn only(&self, known: &[&str]) -> Result<(), ApiError> {
        let common = ["project", "appNamespace"];
        if self.0.iter().all(|(name, _)| known.contains(&name.as_str()) || common.contains(&name.as_str())) {
            return Ok(());
        }
        let known = [known, &common].concat().join(", ");
        Err(Code::InvalidArgument.saying(format!("this route takes no other parameters than {known}")))
    }

    pub fn get(&self, name: &str) -> Option<&str> {
        self.0.iter().rev().find(|(key, _)| key == name).map(|(_, value)| value.as_str())
    }

    /// Whether the parameter is absent, or has this value.
    pub fn allows(&self, name: &str, value: &str) -> bool {
        self.get(name).is_none_or(|wanted| wanted == value)
    }

    pub fn projects(&self) -> Vec<&str> {
        let named = self.0.iter().filter(|(name, _)| name == "project" || name == "projects");
        named.map(|(_, value)| value.as_str()).collect()
    }
}

impl<S: Sync> FromRequestParts<S> for Params {
    type Rejection = std::convert::Infallible;

    async fn from_request_parts(parts: &mut Parts, _: &S) -> Result<Self, Self::Rejection> {
        Ok(Self::parse(parts.uri.query().unwrap_or_default()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_repeat_and_unknown_ones_are_refused() {
        let params = Params::parse("project=a&projects=b%20c&name=&fields=");
        assert_eq!(params.projects(), ["a", "b c"]);
        assert!(params.allows("name", "any") && !params.allows("project", "b"));
        assert!(params.only(&["projects"]).is_ok() && params.only(&[]).is_err());
    }
}
