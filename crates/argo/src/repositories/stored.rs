//! A repository or a credential template as the API takes and shows it, and as its Secret holds it.

use std::collections::BTreeMap;

use serde_json::{Map, Value};
use wharf_manifest::Object;
use wharf_source::{Address, Credentials, Keyring, Kind, display_url};

use super::{Fields, Repositories};
use crate::SECRET_TYPE;
use crate::registration::{blank, check_project, mark, policy_object, set, text};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    Repository,
    Template,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Form {
    Credential,
    Text,
    Address,
    Flag,
    Number,
}

/// The API's fields have the names of the Secret's keys, apart from the address.
const SHARED: [(&str, Form); 18] = [
    ("username", Form::Credential),
    ("password", Form::Credential),
    ("bearerToken", Form::Credential),
    ("sshPrivateKey", Form::Credential),
    ("tlsClientCertData", Form::Credential),
    ("tlsClientCertKey", Form::Credential),
    ("githubAppPrivateKey", Form::Credential),
    ("gcpServiceAccountKey", Form::Credential),
    ("githubAppID", Form::Number),
    ("githubAppInstallationID", Form::Number),
    ("githubAppEnterpriseBaseUrl", Form::Address),
    ("type", Form::Text),
    ("proxy", Form::Address),
    ("noProxy", Form::Text),
    ("enableOCI", Form::Flag),
    ("insecureOCIForceHttp", Form::Flag),
    ("forceHttpBasicAuth", Form::Flag),
    ("useAzureWorkloadIdentity", Form::Flag),
];
const OF_REPOSITORIES: [(&str, Form); 6] = [
    ("name", Form::Text),
    ("project", Form::Text),
    ("insecure", Form::Flag),
    ("insecureIgnoreHostKey", Form::Flag),
    ("enableLfs", Form::Flag),
    ("depth", Form::Number),
];

/// Not `Debug`, for it holds credentials.
#[derive(Clone)]
pub struct Record {
    pub secret: Object,
    pub sort: Sort,
    /// May hold a password.
    pub url: String,
    pub project: String,
}

impl Sort {
    fn label(self) -> &'static str {
        if self == Self::Template { "repo-creds" } else { "repository" }
    }

    fn address_field(self) -> &'static str {
        if self == Self::Template { "url" } else { "repo" }
    }

    fn fields(self) -> impl Iterator<Item = (&'static str, Form)> {
        SHARED.into_iter().chain(OF_REPOSITORIES.into_iter().filter(move |_| self == Self::Repository))
    }
}

impl Record {
    /// None for a Secret of another type.
    pub fn read(secret: Object) -> Option<Self> {
        let sort =
            [Sort::Repository, Sort::Template].into_iter().find(|it| secret.label(SECRET_TYPE) == Some(it.label()))?;
        let [url, project] = ["url", "project"].map(|key| text(&secret, key).trim().to_owned());
        Some(Self { secret, sort, url, project })
    }

    /// From the API's fields, in a Secret that is not stored yet.
    pub fn new(sort: Sort, fields: &Value, namespace: &str) -> Self {
        let [url, project] =
            [sort.address_field(), "project"].map(|key| fields[key].as_str().unwrap_or_default().trim());
        let mut secret =
            blank(namespace, if sort == Sort::Template { "creds" } else { "repo" }, &[url, project].concat());
        set(&mut secret, "url", url);
        for (key, _) in sort.fields() {
            match &fields[key] {
                Value::String(text) => set(&mut secret, key, text),
                value if value.is_null() || *value == false || *value == 0 => {}
                value => set(&mut secret, key, &value.to_string()),
            }
        }
        mark(&mut secret, sort.label());
        Self { secret, sort, url: url.to_owned(), project: project.to_owned() }
    }

    /// In the Secret of `stored`, of which only the keys that the API lacks are left. So no credential outlives an edit
    /// that could send it elsewhere.
    pub fn replacing(&self, stored: &Self) -> Self {
        let mut secret = stored.secret.clone();
        for key in self.sort.fields().map(|(key, _)| key).chain(["url"]) {
            set(&mut secret, key, &text(&self.secret, key));
        }
        Self { secret, ..self.clone() }
    }

    pub fn check(&self) -> Result<(), String> {
        check_project(&self.project)?;
        if !matches!(self.word("type").as_str(), "" | "git" | "helm" | "oci") {
            return Err("its type must be git, helm or oci".to_owned());
        }
        let mut fields = Fields { secret: &self.secret, problems: Vec::new() };
        fields.login();
        if fields.problems.is_empty() { Ok(()) } else { Err(fields.problems.join("; ")) }
    }

    /// Whether storing one in place of the other would change nothing but the spelling of the address.
    pub fn agrees_with(&self, other: &Self) -> bool {
        let is_bare = |record: &Self| display_url(&record.url) == record.url;
        self.values() == other.values() && (self.url == other.url || (is_bare(self) && is_bare(other)))
    }

    /// The fields that are set.
    fn values(&self) -> BTreeMap<&'static str, Value> {
        let mut fields = Fields { secret: &self.secret, problems: Vec::new() };
        let mut value = |key, form| match form {
            Form::Flag => fields.flag(key).then_some(Value::Bool(true)),
            Form::Number => fields.number(key).map(Value::from),
            _ => Some(fields.text(key).trim().to_owned()).filter(|text| !text.is_empty()).map(Value::from),
        };
        let mut values: BTreeMap<_, _> =
            self.sort.fields().filter_map(|(key, form)| Some((key, value(key, form)?))).collect();
        values.entry("type").or_insert("git".into());
        values
    }

    /// Without credentials. A template shows its user, unless that is where its token is.
    pub fn shown(&self) -> Value {
        let (mut values, mut shown) = (self.values(), Map::new());
        shown.insert(self.sort.address_field().to_owned(), display_url(&self.url).into());
        let has_password = values.get("password").is_some_and(|password| password != "x-oauth-basic");
        for (key, form) in self.sort.fields() {
            let value = values.remove(key).and_then(|value| match form {
                Form::Credential => (self.sort == Sort::Template && key == "username" && has_password).then_some(value),
                Form::Address => value.as_str().map(|url| display_url(url).into()),
                _ => Some(value),
            });
            shown.extend(value.map(|value| (key.to_owned(), value)));
        }
        if shown.contains_key("insecureIgnoreHostKey") {
            shown.insert("insecure".to_owned(), true.into());
        }
        shown.into()
    }

    /// As in `the repository https://example.com/shop`.
    pub fn title(&self) -> String {
        let noun = if self.sort == Sort::Template { "credential template" } else { "repository" };
        format!("the {noun} {}", display_url(&self.url))
    }

    pub fn policy_object(&self) -> String {
        policy_object(&self.project, &self.url)
    }

    pub fn kind(&self) -> Kind {
        match Address::new(&self.url).kind() {
            Kind::Git if self.login().is_oci => Kind::OciChart,
            Kind::Git if self.word("type") == "helm" => Kind::Chart,
            kind => kind,
        }
    }

    /// Whether a template in the keyring lends it credentials.
    pub fn borrows_from(&self, keyring: &Keyring) -> bool {
        let none = Credentials::default();
        self.login().credentials == none && keyring.login(&self.url).credentials != none
    }

    pub(super) fn login(&self) -> wharf_source::Login {
        Fields { secret: &self.secret, problems: Vec::new() }.login()
    }

    fn word(&self, key: &str) -> String {
        text(&self.secret, key).trim().to_owned()
    }
}

impl Repositories {
    /// The ConfigMaps are by name.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>, config_maps: &BTreeMap<String, Object>) -> Self {
        Self::read(&records.into_iter().map(|record| &record.secret).collect::<Vec<_>>(), config_maps)
    }
}
