//! `oidc.config` and `dex.config`, and the addresses at which people reach us.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE;
use serde::Deserialize;
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use wharf_manifest::{Object, drop_nulls, yaml};

use super::dex::Dex;
use crate::auth::Config;
use crate::auth::account::switch;

const DEX_CLIENTS: [&str; 2] = ["argo-cd", "argo-cd-cli"];
const SCOPES: [&str; 4] = ["openid", "profile", "email", "groups"];

/// Not `Debug`, so that it cannot be logged.
#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct Oidc {
    pub name: String,
    pub issuer: String,
    #[serde(rename = "clientID")]
    pub client_id: String,
    pub client_secret: String,
    #[serde(rename = "cliClientID")]
    pub cli_client_id: String,
    pub allowed_audiences: Vec<String>,
    pub skip_audience_check_when_token_has_no_audience: bool,
    pub requested_scopes: Vec<String>,
    #[serde(rename = "requestedIDTokenClaims")]
    pub requested_claims: BTreeMap<String, Value>,
    #[serde(rename = "rootCA")]
    pub root_ca: String,
    #[serde(rename = "enablePKCEAuthentication")]
    pub wants_pkce: bool,
    pub enable_user_info_groups: bool,
    pub user_info_path: String,
    #[serde(rename = "logoutURL")]
    pub logout_url: String,
    pub domain_hint: String,
    #[serde(flatten)]
    pub other: BTreeMap<String, Value>,
    #[serde(skip)]
    pub is_insecure: bool,
    /// The provider is this Dex, which the world reaches through us.
    #[serde(skip)]
    pub dex: Option<Dex>,
}

impl Oidc {
    /// `fields` have had their references to Secrets followed. An error quotes none of them.
    pub fn read(mut fields: Value, config: &Config) -> Result<Self, String> {
        drop_nulls(&mut fields);
        // Some providers' IDs are all digits.
        for key in ["clientID", "cliClientID"] {
            if let Some(id) = fields.get_mut(key).filter(|id| id.is_number()) {
                *id = id.to_string().into();
            }
        }
        let mut oidc: Self = serde_path_to_error::deserialize(fields)
            .map_err(|error| format!("{} in oidc.config of argocd-cm has the wrong form", error.path()))?;
        if !is_web(&oidc.issuer) || oidc.client_id.is_empty() {
            return Err("oidc.config in argocd-cm needs a clientID, and an issuer that starts with https://".to_owned());
        }
        oidc.is_insecure = switch(config.setting("oidc.tls.insecure.skip.verify")) == Some(true);
        Ok(oidc)
    }

    /// The client that Argo CD's Dex has been given for the server.
    pub fn of_dex(dex: Dex, config: &Config) -> Result<Self, String> {
        let url = urls(config).into_iter().next().ok_or("dex.config in argocd-cm needs url to be set too")?;
        let mut secret = URL_SAFE.encode(Sha256::digest(config.key().map_err(|error| error.to_string())?));
        secret.truncate(40);
        let name = match &connectors(config)[..] {
            [only] => only["name"].as_str().unwrap_or_default().to_owned(),
            _ => String::new(),
        };
        Ok(Self {
            name,
            issuer: format!("{url}/api/dex"),
            client_id: DEX_CLIENTS[0].to_owned(),
            client_secret: secret,
            cli_client_id: DEX_CLIENTS[1].to_owned(),
            requested_scopes: SCOPES.iter().chain(&["federated:id"]).map(ToString::to_string).collect(),
            dex: Some(dex),
            ..Self::default()
        })
    }

    pub fn scope(&self) -> String {
        if self.requested_scopes.is_empty() { SCOPES.join(" ") } else { self.requested_scopes.join(" ") }
    }

    pub fn accepts_audience(&self, audience: &str) -> bool {
        let ours = [self.client_id.as_str(), &self.cli_client_id];
        let is_listed = self.allowed_audiences.iter().any(|allowed| allowed == audience);
        !audience.is_empty() && if self.allowed_audiences.is_empty() { ours.contains(&audience) } else { is_listed }
    }

    /// What anybody may know, and `argocd login --sso` needs.
    pub fn public(&self) -> Value {
        json!({
            "name": self.name,
            "issuer": self.issuer,
            "clientID": self.client_id,
            "cliClientID": self.cli_client_id,
            "scopes": self.requested_scopes,
            "idTokenClaims": self.requested_claims,
            "enablePKCEAuthentication": self.wants_pkce,
        })
    }
}

pub fn is_web(url: &str) -> bool {
    (url.starts_with("https://") || url.starts_with("http://")) && url.bytes().all(|byte| byte.is_ascii_graphic())
}

/// `url`, and then `additionalUrls`, with no slash at the end.
pub fn urls(config: &Config) -> Vec<String> {
    let more = yaml::parse(config.setting("additionalUrls")).unwrap_or_default();
    let more = more.as_array().into_iter().flatten().filter_map(Value::as_str);
    let all = [config.setting("url")].into_iter().chain(more);
    all.filter(|url| is_web(url)).map(|url| url.trim_end_matches('/').to_owned()).collect()
}

/// Argo CD starts no Dex for a setting that is all comments, or `{}`.
pub fn has_dex(config: &Config) -> bool {
    let is_blank = |dex: Value| dex.is_null() || dex == json!({});
    !yaml::parse(config.setting("dex.config")).is_ok_and(is_blank)
}

/// Only the name and the type of each: the rest holds credentials.
pub fn connectors(config: &Config) -> Vec<Value> {
    let dex = Object::new(yaml::parse(config.setting("dex.config")).unwrap_or_default());
    let shown = |it: &Value| json!({"name": it["name"].as_str(), "type": it["type"].as_str()});
    dex.at(&["connectors"]).as_array().into_iter().flatten().map(shown).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::auth::config::KEY;
    use crate::auth::config::tests::config;

    #[test]
    fn an_error_names_the_field_and_quotes_nothing() {
        let read = |fields| Oidc::read(fields, &config(&[], json!({})));
        let error =
            read(json!({"issuer": "https://id.example", "clientID": "a", "clientSecret": 8_675_309})).err().unwrap();
        assert!(error.starts_with("clientSecret") && !error.contains("8675309"), "{error}");
        assert!(read(json!({"issuer": "id.example", "clientID": "a"})).is_err() && read(json!("text")).is_err());

        let plain = read(json!({"issuer": "https://id.example", "clientID": 12, "rootCA": null})).ok().unwrap();
        assert!(plain.accepts_audience("12") && !plain.accepts_audience(""));
        let listed = Oidc { allowed_audiences: vec!["other".into()], ..plain };
        assert!(listed.accepts_audience("other") && !listed.accepts_audience("12"));
    }

    #[test]
    fn a_blank_setting_is_no_dex() {
        let has = |text| has_dex(&config(&[], json!({"dex.config": text})));
        assert_eq!(["", "{}", "# connectors: []", "connectors: []"].map(has), [false, false, false, true]);
    }

    #[test]
    fn dex_knows_us_by_a_secret_that_comes_from_the_signing_key() {
        let connectors = "connectors:\n- {type: github, id: gh, name: GitHub, config: {clientSecret: hush}}";
        let config = config(&[(KEY, "abc")], json!({"url": "https://cd.example/", "dex.config": connectors}));
        let oidc = Oidc::of_dex(Dex::default(), &config).unwrap();
        assert_eq!((&*oidc.name, &*oidc.issuer), ("GitHub", "https://cd.example/api/dex"));
        assert_eq!(oidc.client_secret, "ungWv48Bz-pBQUDeXa4iI7ADYaOWF3qctBD_YfIA");
        assert_eq!(super::connectors(&config), [json!({"name": "GitHub", "type": "github"})]);
    }
}
