//! Where AWS keys come from, in the order of AWS's own tools. The node's metadata service is never asked.

use std::collections::BTreeMap;

use super::sts::{self, Sts};
use super::{Environment, Keys};

const LONGEST_CHAIN: usize = 8;

/// The shared config and credentials files.
pub struct Profiles {
    chosen: String,
    /// The cluster's Secret chose it, so it wins over the environment.
    is_explicit: bool,
    sections: BTreeMap<String, Environment>,
}

impl Profiles {
    pub async fn load(environment: &Environment, explicit: &str) -> Self {
        let mut sections = BTreeMap::new();
        for (variable, file) in [("AWS_CONFIG_FILE", "config"), ("AWS_SHARED_CREDENTIALS_FILE", "credentials")] {
            let usual = environment.get("HOME").map(|home| format!("{home}/.aws/{file}"));
            if let Some(path) = environment.get(variable).or(usual.as_deref()) {
                read_sections(&tokio::fs::read_to_string(path).await.unwrap_or_default(), &mut sections);
            }
        }
        let is_explicit = !explicit.is_empty();
        let chosen = if is_explicit { explicit } else { environment.get("AWS_PROFILE").unwrap_or("default") };
        Self { chosen: chosen.to_owned(), is_explicit, sections }
    }

    pub fn region(&self) -> Option<&str> {
        self.sections.get(&self.chosen)?.get("region")
    }
}

fn read_sections(text: &str, sections: &mut BTreeMap<String, Environment>) {
    let mut section = "";
    for line in text.lines().map(str::trim).filter(|line| !line.starts_with(['#', ';'])) {
        if let Some((name, _)) = line.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
            section = name.trim().trim_start_matches("profile ").trim();
        } else if let Some((key, value)) = line.split_once('=') {
            let values = sections.entry(section.to_owned()).or_insert_with(|| Environment(BTreeMap::new()));
            // In upper case, a profile's keys are named as the variables are.
            let key = key.trim().to_lowercase();
            let key = if key.starts_with("aws_") { key.to_uppercase() } else { key };
            values.0.insert(key, value.trim().to_owned());
        }
    }
}

pub async fn find(environment: &Environment, profiles: &Profiles, sts: &Sts<'_>) -> Result<Keys, String> {
    if !profiles.is_explicit {
        if let Some(keys) = written_in(environment) {
            return Ok(keys);
        }
        if let Some((file, role)) = environment.get("AWS_WEB_IDENTITY_TOKEN_FILE").zip(environment.get("AWS_ROLE_ARN"))
        {
            return sts.assume_role_with_web_identity(role, &read_token(file).await?).await;
        }
    }
    let mut roles = Vec::new();
    let mut name = &*profiles.chosen;
    let mut keys = loop {
        let Some(profile) = profiles.sections.get(name) else {
            if name == "default" && roles.is_empty() {
                break from_pod(environment).await?;
            }
            return Err(format!("the profile {name} does not exist: mount it, and set AWS_CONFIG_FILE to its file"));
        };
        let role = profile.get("role_arn");
        if let Some((file, role)) = profile.get("web_identity_token_file").zip(role) {
            break sts.assume_role_with_web_identity(role, &read_token(file).await?).await?;
        }
        roles.extend(role.map(|role| (role, profile.get("external_id"))));
        if let Some(source) = profile.get("source_profile").filter(|source| *source != name && role.is_some()) {
            if roles.len() == LONGEST_CHAIN {
                return Err(format!("source_profile leads in a circle through the profile {name}"));
            }
            name = source;
            continue;
        }
        let is_unsupported = |key: &&str| profile.get(key).is_some();
        if let Some(key) = ["credential_process", "sso_session", "sso_start_url"].into_iter().find(is_unsupported) {
            return Err(format!(
                "the profile {name} uses {key}: run `aws eks get-token` by execProviderConfig instead"
            ));
        }
        let holder = if profile.get("credential_source") == Some("Environment") { environment } else { profile };
        break match written_in(holder) {
            Some(keys) => keys,
            None => from_pod(environment).await?,
        };
    };
    for (role, external_id) in roles.into_iter().rev() {
        keys = sts.assume_role(&keys, role, external_id).await?;
    }
    Ok(keys)
}

fn written_in(values: &Environment) -> Option<Keys> {
    Some(Keys {
        id: values.get("AWS_ACCESS_KEY_ID")?.to_owned(),
        secret: values.get("AWS_SECRET_ACCESS_KEY")?.to_owned(),
        session_token: values.get("AWS_SESSION_TOKEN").unwrap_or_default().to_owned(),
        expires: None,
    })
}

async fn from_pod(environment: &Environment) -> Result<Keys, String> {
    let url = environment.get("AWS_CONTAINER_CREDENTIALS_FULL_URI").ok_or(
        "there are no AWS credentials: give the controller's service account a role, by IRSA or Pod Identity, or set \
         AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY. The node's own role is not used",
    )?;
    let token = match environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE") {
        Some(file) => Some(read_token(file).await?),
        None => environment.get("AWS_CONTAINER_AUTHORIZATION_TOKEN").map(str::to_owned),
    };
    sts::from_agent(url, token.as_deref()).await
}

async fn read_token(path: &str) -> Result<String, String> {
    let text = tokio::fs::read_to_string(path).await;
    text.map(|text| text.trim().to_owned()).map_err(|error| format!("the token file {path} cannot be read: {error}"))
}
