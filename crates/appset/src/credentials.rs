//! The Secrets that the pullRequest and scmProvider generators name. No error quotes a value.

use wharf_argo::SECRET_TYPE;
use wharf_manifest::Object;
use wharf_source::GitHubApp;

use crate::params::secret_text;
use crate::set::ApplicationSet;
use crate::settings::Settings;

const TOKEN_TYPE: &str = "scm-creds";

/// What a `tokenRef` names.
pub fn token(secret: &Object, key: &str, settings: &Settings) -> Result<String, String> {
    let name = secret.name();
    if settings.has_strict_tokens && secret.label(SECRET_TYPE) != Some(TOKEN_TYPE) {
        return Err(format!(
            "the Secret {name} needs the label {SECRET_TYPE}={TOKEN_TYPE}, as \
             applicationsetcontroller.enable.tokenref.strict.mode is set"
        ));
    }
    // With no token, a host shows only what is public, and the other apps would be deleted.
    match secret_text(secret, key).trim() {
        "" => Err(format!("the Secret {name} has no token under the key {key}")),
        token => Ok(token.to_owned()),
    }
}

/// What an `appSecretName` names.
pub fn github_app(secret: &Object, set: &ApplicationSet) -> Result<GitHubApp, String> {
    let (name, word) = (secret.name(), |key| secret_text(secret, key).trim().to_owned());
    if secret.label(SECRET_TYPE) != Some("repo-creds") {
        return Err(format!("the Secret {name} needs the label {SECRET_TYPE}=repo-creds"));
    }
    if !word("project").is_empty() && set.fixed_project() != Some(&word("project")) {
        return Err(format!("the Secret {name} is for another project than the template's"));
    }
    let private_key = secret_text(secret, "githubAppPrivateKey");
    let id = word("githubAppID").parse().ok().filter(|_| !private_key.is_empty());
    Ok(GitHubApp {
        id: id.ok_or_else(|| format!("the Secret {name} needs githubAppID and githubAppPrivateKey"))?,
        installation: word("githubAppInstallationID").parse().ok().filter(|id| *id != 0),
        private_key,
        api_url: word("githubAppEnterpriseBaseUrl"),
    })
}
