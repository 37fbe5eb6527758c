//! The webhook's secrets and its limit.

use std::collections::BTreeMap;

use wharf_argo::settings::CONFIG_MAP;
use wharf_cluster::{Api, Error};
use wharf_controller::config_maps;
use wharf_manifest::Object;

use super::provider::Provider;
use crate::secrets::{self, ARGOCD_SECRET};

const MOST_MEBIBYTES: usize = 50;

pub struct Settings {
    /// By key. None stands for a reference that leads nowhere.
    secrets: BTreeMap<&'static str, Option<String>>,
    pub largest_body: usize,
}

impl Settings {
    pub async fn load(api: &Api, namespace: &str) -> Result<Self, Error> {
        let config = api.get(&config_maps(), namespace, CONFIG_MAP).await?;
        let limit = config.and_then(|config| config.text(&["data", "webhook.maxPayloadSizeMB"]).trim().parse().ok());
        let largest_body = limit.unwrap_or(MOST_MEBIBYTES).clamp(1, MOST_MEBIBYTES) << 20;
        let mut settings = Self { secrets: BTreeMap::new(), largest_body };
        let Some(own) = api.get(&secrets::resource(), namespace, ARGOCD_SECRET).await? else { return Ok(settings) };
        for &key in Provider::ALL.iter().flat_map(|provider| provider.secret_keys()) {
            if let Some(written) = secrets::text(&own, key) {
                settings.secrets.insert(key, resolve(api, &own, written).await?);
            }
        }
        Ok(settings)
    }

    /// A user name and a password are joined by a colon. None if the provider's deliveries are not checked.
    pub fn secret(&self, provider: Provider) -> Result<Option<String>, String> {
        let keys = provider.secret_keys();
        let part = |key: &&str| match self.secrets.get(key) {
            Some(None) => Err(format!(
                "{key} in argocd-secret refers to nothing: create that Secret and key, with the label \
                 app.kubernetes.io/part-of=argocd"
            )),
            found => Ok(found.cloned().flatten().unwrap_or_default()),
        };
        let parts = keys.iter().map(part).collect::<Result<Vec<_>, _>>()?;
        Ok(keys.iter().any(|key| self.secrets.contains_key(key)).then(|| parts.join(":")))
    }
}

/// Follows `$key` and `$secret:key`. A password that only starts with a dollar stands for itself.
async fn resolve(api: &Api, own: &Object, written: String) -> Result<Option<String>, Error> {
    let Some(reference) = written.strip_prefix('$') else { return Ok(Some(written)) };
    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphanumeric())
            && name.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-' | '.'))
    };
    let Some((name, key)) = reference.split_once(':').filter(|(name, _)| is_name(name)) else {
        return Ok(secrets::text(own, reference).or(Some(written)));
    };
    let other = api.get(&secrets::resource(), own.namespace(), name).await?;
    let other = other.filter(|other| other.label("app.kubernetes.io/part-of") == Some("argocd"));
    Ok(other.and_then(|other| secrets::text(&other, key)))
}
