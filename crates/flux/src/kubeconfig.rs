//! A kubeconfig that a tenant has put into a Secret.
//!
//! Only what stands in its text is used. A command or a file path would reach the controller's own credentials. It is
//! read by hand, because serde's errors quote values.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::Value;
use wharf_engine::login::{Login, Proof, Tls};
use wharf_manifest::{Object, yaml};

const USUAL_KEYS: [&str; 2] = ["value", "value.yaml"];
const STATIC: &str = "give a token, or client-certificate-data and client-key-data";
const IMPERSONATION: &str = "use spec.serviceAccountName";

/// Fields that are refused, and what to do instead.
const REFUSED_OF_CLUSTER: [(&str, &str); 2] = [
    ("certificate-authority", "give certificate-authority-data"),
    ("insecure-skip-tls-verify", "remove it, and give certificate-authority-data"),
];
const REFUSED_OF_USER: [(&str, &str); 9] = [
    ("exec", STATIC),
    ("auth-provider", STATIC),
    ("tokenFile", STATIC),
    ("client-certificate", STATIC),
    ("client-key", STATIC),
    ("as", IMPERSONATION),
    ("as-uid", IMPERSONATION),
    ("as-groups", IMPERSONATION),
    ("as-user-extra", IMPERSONATION),
];

/// For its current context. With an empty `key`, the Secret's `value` or else its `value.yaml` is read.
pub fn login(secret: &Object, key: &str) -> Result<Login, String> {
    let keys = if key.is_empty() { &USUAL_KEYS[..] } else { &[key] };
    let Some((key, encoded)) = keys.iter().find_map(|key| Some((key, secret.at(&["data", key]).as_str()?))) else {
        return Err(format!("{} has no key {}: put the kubeconfig there", secret.key(), keys.join(" or ")));
    };
    let bytes = STANDARD.decode(encoded).unwrap_or_default();
    let read = yaml::decode(&bytes).map_err(|_| "it is not text".to_owned()).and_then(|text| read(&text));
    read.map_err(|fault| format!("the kubeconfig in the key {key} of {} cannot be used: {fault}", secret.key()))
}

fn read(text: &str) -> Result<Login, String> {
    let config = yaml::parse(text).map_err(|error| format!("it is not YAML: correct line {}", error.line))?;
    let context = Section::named(&config, "context", &config["current-context"])
        .ok_or("current-context must name one of its contexts")?;
    let cluster = Section::named(&config, "cluster", &context.fields["cluster"])
        .ok_or("the current context must name one of its clusters")?;
    let user = Section::named(&config, "user", &context.fields["user"])
        .ok_or("the current context must name one of its users")?;
    cluster.refuse(&REFUSED_OF_CLUSTER)?;
    user.refuse(&REFUSED_OF_USER)?;

    let tls = Tls {
        insecure: false,
        server_name: cluster.text("tls-server-name")?,
        authority: cluster.bytes("certificate-authority-data")?,
        certificate: user.bytes("client-certificate-data")?,
        key: user.bytes("client-key-data")?,
    };
    if tls.certificate.is_empty() != tls.key.is_empty() {
        return Err("the user needs both client-certificate-data and client-key-data, or neither".to_owned());
    }
    let (server, proof) = (server(&cluster)?, proof(&user)?);
    Ok(Login { server, is_own_server: false, tls, proof, proxy_url: cluster.text("proxy-url")? })
}

/// It is shown to people, so it may hold no credential. Over plain HTTP a token would travel in the clear.
fn server(cluster: &Section) -> Result<String, String> {
    let text = cluster.text("server")?;
    let rest = text.strip_prefix("https://").unwrap_or(&text).trim_end_matches('/');
    let is_plain = |c: char| c.is_ascii_alphanumeric() || "-._~:/[]%".contains(c);
    if rest.is_empty() || rest.starts_with('/') || rest.contains("://") || !rest.chars().all(is_plain) {
        return Err("the cluster's server must be an https URL with no user or query in it".to_owned());
    }
    Ok(format!("https://{rest}"))
}

fn proof(user: &Section) -> Result<Proof, String> {
    let (token, username, password) = (user.text("token")?, user.text("username")?, user.text("password")?);
    match (token.trim(), username.is_empty() && password.is_empty()) {
        ("", true) => Ok(Proof::None),
        ("", false) => Ok(Proof::Basic { username, password }),
        (token, true) => Ok(Proof::Bearer(token.to_owned())),
        (_, false) => Err("the user has both a token and a username or password: remove one".to_owned()),
    }
}

struct Section<'a> {
    /// `cluster`, `user` or `context`.
    role: &'static str,
    fields: &'a Value,
}

impl<'a> Section<'a> {
    fn named(config: &'a Value, role: &'static str, name: &Value) -> Option<Self> {
        let entry =
            config[format!("{role}s")].as_array()?.iter().rfind(|it| name.is_string() && it["name"] == *name)?;
        Some(Self { role, fields: &entry[role] })
    }

    fn refuse(&self, refused: &[(&str, &str)]) -> Result<(), String> {
        let is_set = |value: &Value| match value {
            Value::Null | Value::Bool(false) => false,
            Value::String(text) => !text.is_empty(),
            Value::Array(items) => !items.is_empty(),
            Value::Object(fields) => !fields.is_empty(),
            _ => true,
        };
        match refused.iter().find(|(field, _)| is_set(&self.fields[field])) {
            Some((field, cure)) => Err(format!("the {}'s {field} is not allowed: {cure}", self.role)),
            None => Ok(()),
        }
    }

    fn text(&self, field: &str) -> Result<String, String> {
        match &self.fields[field] {
            Value::Null => Ok(String::new()),
            Value::String(text) => Ok(text.clone()),
            _ => Err(format!("the {}'s {field} must be a string", self.role)),
        }
    }

    fn bytes(&self, field: &str) -> Result<Vec<u8>, String> {
        let text = self.text(field)?.replace(['\r', '\n'], "");
        STANDARD.decode(text).map_err(|_| format!("the {}'s {field} must be PEM, encoded in base64", self.role))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    const HIDDEN: &str = "s3cr3t!";

    fn secret(key: &str, text: &str) -> Object {
        let metadata = json!({"namespace": "team", "name": "prod"});
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": {key: STANDARD.encode(text)}}).into()
    }

    fn config(mut cluster: Value, user: Value) -> String {
        cluster.as_object_mut().unwrap().entry("server").or_insert(json!("https://prod.example.com:6443/"));
        let config = json!({
            "current-context": "b",
            "contexts": [{"name": "a", "context": {"user": "a"}}, {"name": "b", "context": {"cluster": "b", "user": "b"}}],
            "clusters": [{"name": "b", "cluster": cluster}],
            "users": [{"name": "a", "user": {"exec": {"command": "unused"}}}, {"name": "b", "user": user}],
        });
        config.to_string()
    }

    #[test]
    fn the_current_context_is_read_from_the_named_key_or_a_usual_one() {
        let cluster = json!({"certificate-authority-data": "Y2\nE=", "insecure-skip-tls-verify": false});
        let text = config(cluster, json!({"token": "t\n", "as-user-extra": {}, "exec": null}));
        let found = login(&secret("value.yaml", &text), "").unwrap();
        assert_eq!((&*found.server, &*found.tls.authority), ("https://prod.example.com:6443", &b"ca"[..]));
        assert!(found.proof == Proof::Bearer("t".to_owned()) && !found.is_own_server && !found.tls.insecure);
        assert_eq!(login(&secret("mine", &text), "mine"), Ok(found));
        assert!(login(&secret("value", &text), "mine").unwrap_err().contains("Secret team/prod has no key mine"));
    }

    #[test]
    fn it_may_be_as_powershell_saves_it() {
        let text = config(json!({}), json!({"token": "t"}));
        let mut saved = secret("value", "");
        let bytes: Vec<u8> = format!("\u{feff}{text}\r\n").encode_utf16().flat_map(u16::to_le_bytes).collect();
        saved.set(&["data", "value"], STANDARD.encode(bytes));
        assert_eq!(login(&saved, "").unwrap(), login(&secret("value", &text), "").unwrap());
    }

    #[test]
    fn the_controllers_own_address_lends_no_identity() {
        let text = config(json!({"server": "kubernetes.default.svc"}), json!({}));
        let expected = Login { server: "https://kubernetes.default.svc".to_owned(), ..Login::default() };
        assert_eq!(login(&secret("value", &text), ""), Ok(expected));
    }

    #[test]
    fn what_reaches_outside_the_text_is_refused_and_not_quoted() {
        let of_user = REFUSED_OF_USER.map(|(field, _)| (field, config(json!({}), json!({field: HIDDEN}))));
        let of_cluster = REFUSED_OF_CLUSTER.map(|(field, _)| (field, config(json!({field: HIDDEN}), json!({}))));
        let servers = ["http://prod", "https://me:s3cr3t!@prod", "https://prod?s3cr3t!", "", "unix:///s3cr3t"];
        let servers = servers.map(|server| ("server", config(json!({"server": server}), json!({}))));
        let others = [
            ("token", config(json!({}), json!({"token": [HIDDEN]}))),
            ("client-key-data", config(json!({}), json!({"client-key-data": HIDDEN}))),
            ("or neither", config(json!({}), json!({"client-key-data": "YQ=="}))),
            ("remove one", config(json!({}), json!({"token": HIDDEN, "password": HIDDEN}))),
            ("current-context", format!("current-context: {HIDDEN}")),
            ("not YAML", format!("a: *{HIDDEN}")),
        ];
        for (word, text) in [&of_user[..], &of_cluster, &servers, &others].concat() {
            let error = login(&secret("value", &text), "").unwrap_err();
            assert!(error.contains(word) && !error.contains("s3cr3t"), "{error}");
        }
    }

    proptest! {
        #[test]
        fn no_damage_makes_it_panic_or_quote(at in 0..300_usize, length in 0..20_usize, put in r#"[\[\]{}",:a-c1 ]{0,4}"#) {
            let mut text = config(json!({}), json!({"token": HIDDEN}));
            text.replace_range(at.min(text.len())..(at + length).min(text.len()), &put);
            let shown = format!("{:?}", login(&secret("value", &text), ""));
            prop_assert!(!shown.contains(HIDDEN));
        }
    }
}
