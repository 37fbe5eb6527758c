//! The records of a project's tokens. Argo CD keeps each twice, in its role and in the status, and either counts.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};
use wharf_manifest::Object;

const BY_ROLE: &[&str] = &["status", "jwtTokensByRole"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Token {
    pub id: String,
    pub issued_at: i64,
    pub expires_at: Option<i64>,
}

/// By role, the newest first. A role that the spec lacks has none, whatever the status says.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Tokens(BTreeMap<String, Vec<Token>>);

impl Token {
    /// One from before tokens had IDs goes by its time.
    fn read(record: &Value) -> Self {
        let issued_at = record["iat"].as_i64().unwrap_or_default();
        let id = record["id"].as_str().filter(|id| !id.is_empty());
        let id = id.map_or_else(|| issued_at.to_string(), str::to_owned);
        Self { id, issued_at, expires_at: record["exp"].as_i64().filter(|time| *time != 0) }
    }

    fn record(&self) -> Value {
        let mut record = json!({"iat": self.issued_at, "id": self.id});
        if let Some(time) = self.expires_at {
            record["exp"] = time.into();
        }
        record
    }
}

impl Tokens {
    pub fn of(project: &Object) -> Self {
        let of_role = |role: &Value| {
            let name = role["name"].as_str().unwrap_or_default();
            let places = [&role["jwtTokens"], &project.at(BY_ROLE)[name]["items"]];
            let mut tokens: Vec<Token> =
                places.into_iter().filter_map(Value::as_array).flatten().map(Token::read).collect();
            tokens.sort_by(|a, b| (b.issued_at, &a.id, a.expires_at).cmp(&(a.issued_at, &b.id, b.expires_at)));
            tokens.dedup();
            (name.to_owned(), tokens)
        };
        Self(project.items(&["spec", "roles"]).iter().map(of_role).collect())
    }

    /// Puts these in place of all that the project has.
    pub fn write(&self, project: &mut Object) {
        let mut by_role = Map::new();
        let roles = project.json_mut().pointer_mut("/spec/roles").and_then(Value::as_array_mut);
        for role in roles.into_iter().flatten().filter_map(Value::as_object_mut) {
            let name = role.get("name").and_then(Value::as_str).unwrap_or_default().to_owned();
            role.remove("jwtTokens");
            if let Some(tokens) = self.0.get(&name).filter(|tokens| !tokens.is_empty()) {
                let records: Value = tokens.iter().map(Token::record).collect();
                role.insert("jwtTokens".to_owned(), records.clone());
                by_role.insert(name, json!({"items": records}));
            }
        }
        project.remove(BY_ROLE);
        if !by_role.is_empty() {
            project.set(BY_ROLE, by_role);
        }
    }

    /// None if there is no such role.
    pub fn of_role(&mut self, role: &str) -> Option<&mut Vec<Token>> {
        self.0.get_mut(role)
    }

    /// A record makes a token good, so an edit may drop records and may add none.
    pub fn check_among(&self, known: &Self) -> Result<(), String> {
        for (role, tokens) in &self.0 {
            let known = known.0.get(role).map_or(&[][..], Vec::as_slice);
            if let Some(token) = tokens.iter().find(|token| !known.contains(token)) {
                return Err(format!(
                    "the role {role} lists the token {:?}, which the project does not have or has revoked: take it out \
                     of jwtTokens and status.jwtTokensByRole, and make a new one with `argocd proj role create-token`",
                    token.id
                ));
            }
        }
        Ok(())
    }
}
