//! The key `config` of a cluster Secret. It is read by hand, because serde's errors quote values.

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use wharf_engine::login::{Aws, Exec, Login, Proof, Tls};

use crate::IN_CLUSTER_SERVER;

/// None stands for the controller's own connection.
pub fn read(server: &str, text: &str, warnings: &mut Vec<String>) -> Result<Option<Login>, String> {
    if server.is_empty() || server.contains(['@', ' ']) {
        return Err("server must be a URL with no user in it, such as https://prod.example.com:6443".to_owned());
    }
    let fields = serde_json::from_str::<Option<_>>(if text.is_empty() { "{}" } else { text }).map_err(|error| {
        format!("config is not a JSON object: correct line {}, column {}", error.line(), error.column())
    })?;
    let mut config = Section { path: "config".to_owned(), fields: fields.unwrap_or_default() };
    let tls = config.section("tlsClientConfig", warnings, tls)?.unwrap_or_default();
    let aws = config.section("awsAuthConfig", warnings, aws)?;
    let exec = config.section("execProviderConfig", warnings, exec)?;
    let (token, username, password) = (config.text("bearerToken")?, config.text("username")?, config.text("password")?);
    let proxy_url = config.text("proxyUrl")?;
    // We never ask for compression.
    config.take::<bool>("disableCompression", "true or false")?;
    config.finish(warnings);

    let fixed = match (token.trim(), username.is_empty() && password.is_empty()) {
        ("", true) => Ok(Proof::None),
        ("", false) => Ok(Proof::Basic { username, password }),
        (token, true) => Ok(Proof::Bearer(token.to_owned())),
        (_, false) => Err("config has both bearerToken and a username or password: remove one".to_owned()),
    };
    if server == IN_CLUSTER_SERVER {
        if aws.is_some() || exec.is_some() || !tls.certificate.is_empty() {
            warnings.push("for the controller's own cluster, only a token or a password takes effect".to_owned());
        }
        let proof = Some(fixed?).filter(|proof| *proof != Proof::None);
        let own = Login { server: server.to_owned(), is_own_server: true, proxy_url, ..Login::default() };
        return Ok(proof.map(|proof| Login { proof, ..own }));
    }
    let proof = aws.or(exec).map_or(fixed, Ok)?;
    Ok(Some(Login { server: server.to_owned(), is_own_server: false, tls, proof, proxy_url }))
}

fn tls(section: &mut Section) -> Result<Tls, String> {
    let tls = Tls {
        insecure: section.take("insecure", "true or false")?,
        server_name: section.text("serverName")?,
        authority: section.bytes("caData")?,
        certificate: section.bytes("certData")?,
        key: section.bytes("keyData")?,
    };
    if tls.certificate.is_empty() != tls.key.is_empty() {
        return Err(format!("{} needs both certData and keyData, or neither", section.path));
    }
    Ok(tls)
}

fn aws(section: &mut Section) -> Result<Proof, String> {
    Ok(Proof::Aws(Aws {
        cluster_name: section.required("clusterName")?,
        role_arn: section.text("roleARN")?,
        profile: section.text("profile")?,
        env: BTreeMap::new(),
    }))
}

fn exec(section: &mut Section) -> Result<Proof, String> {
    let exec = Exec {
        command: section.required("command")?,
        args: section.take("args", "a list of strings")?,
        env: section.take("env", "a map of strings")?,
        api_version: section.text("apiVersion")?,
        install_hint: section.text("installHint")?,
        provide_cluster_info: section.take("provideClusterInfo", "true or false")?,
        config: section.take("config", "JSON")?,
    };
    Ok(built_in(&exec).map_or(Proof::Exec(exec), Proof::Aws))
}

/// `argocd-k8s-auth aws`, a program of Argo CD's image, does what `awsAuthConfig` does.
fn built_in(exec: &Exec) -> Option<Aws> {
    let mut words = exec.args.iter().map(String::as_str);
    if exec.command.rsplit('/').next() != Some("argocd-k8s-auth") || words.next() != Some("aws") {
        return None;
    }
    let mut aws = Aws { env: exec.env.clone(), ..Aws::default() };
    while let Some(word) = words.next() {
        let (flag, value) = word.split_once('=').or_else(|| Some((word, words.next()?)))?;
        value.clone_into(match flag {
            "--cluster-name" => &mut aws.cluster_name,
            "--role-arn" => &mut aws.role_arn,
            "--profile" => &mut aws.profile,
            _ => return None,
        });
    }
    Some(aws)
}

struct Section {
    path: String,
    fields: Map<String, Value>,
}

impl Section {
    /// Go, which these Secrets were written for, takes a key in any letter case.
    fn take<T: DeserializeOwned + Default>(&mut self, key: &str, form: &str) -> Result<T, String> {
        let written = self.fields.keys().find(|written| written.eq_ignore_ascii_case(key)).cloned();
        let value = written.and_then(|written| self.fields.remove(&written)).unwrap_or_default();
        let value = serde_json::from_value::<Option<T>>(value);
        value.map(Option::unwrap_or_default).map_err(|_| format!("{}.{key} must be {form}", self.path))
    }

    fn text(&mut self, key: &str) -> Result<String, String> {
        self.take(key, "a string")
    }

    fn required(&mut self, key: &str) -> Result<String, String> {
        Some(self.text(key)?).filter(|text| !text.is_empty()).ok_or_else(|| format!("{}.{key} must be set", self.path))
    }

    fn bytes(&mut self, key: &str) -> Result<Vec<u8>, String> {
        let text = self.text(key)?.replace(['\r', '\n'], "");
        STANDARD.decode(text).map_err(|_| format!("{}.{key} must be PEM, encoded in base64", self.path))
    }

    fn section<T>(
        &mut self,
        key: &str,
        warnings: &mut Vec<String>,
        read: fn(&mut Self) -> Result<T, String>,
    ) -> Result<Option<T>, String> {
        let Some(fields) = self.take(key, "an object")? else { return Ok(None) };
        let mut section = Self { path: format!("{}.{key}", self.path), fields };
        let value = read(&mut section)?;
        section.finish(warnings);
        Ok(Some(value))
    }

    fn finish(self, warnings: &mut Vec<String>) {
        let unknown = crate::spec::set_fields(&self.path, &self.fields);
        warnings.extend(unknown.map(|field| format!("{field} is not a known field, and has no effect")));
    }
}
