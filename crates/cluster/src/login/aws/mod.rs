//! The token of an EKS cluster: a presigned call of STS's GetCallerIdentity, which the cluster makes to learn who we are.

mod keys;
mod sign;
mod sts;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use jiff::{SignedDuration, Timestamp};
use wharf_engine::login::Aws;

use super::Credential;

/// STS honours the signature for fifteen minutes.
const LIFETIME: SignedDuration = SignedDuration::from_mins(14);

struct Keys {
    id: String,
    secret: String,
    /// Empty for keys that do not expire.
    session_token: String,
    expires: Option<Timestamp>,
}

struct Environment(BTreeMap<String, String>);

impl Environment {
    fn get(&self, name: &str) -> Option<&str> {
        self.0.get(name).map(String::as_str).filter(|value| !value.is_empty())
    }
}

pub async fn token(cluster: &Aws, server: &str) -> Result<Credential, String> {
    let own = std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
    let environment = Environment(own.chain(cluster.env.clone()).collect());
    let token = token_in(&environment, cluster, server).await;
    token.map_err(|fault| format!("no token for the EKS cluster {} could be made: {fault}", cluster.cluster_name))
}

async fn token_in(environment: &Environment, cluster: &Aws, server: &str) -> Result<Credential, String> {
    let profiles = keys::Profiles::load(environment, &cluster.profile).await;
    let region = (environment.get("AWS_REGION").or(environment.get("AWS_DEFAULT_REGION")))
        .or(profiles.region())
        .or(region_of(server))
        .unwrap_or("us-east-1");
    let sts = sts::Sts::new(environment, region)?;
    let mut keys = keys::find(environment, &profiles, &sts).await?;
    if !cluster.role_arn.is_empty() {
        keys = sts.assume_role(&keys, &cluster.role_arn, None).await?;
    }
    let now = Timestamp::now();
    let url = sts.presign(&keys, &[("Action", "GetCallerIdentity")], Some(&cluster.cluster_name), now)?;
    Ok(Credential {
        token: format!("k8s-aws-v1.{}", URL_SAFE_NO_PAD.encode(url)),
        identity: None,
        expires: now.checked_add(LIFETIME).into_iter().chain(keys.expires).min(),
    })
}

/// From `https://ID.gr7.eu-west-1.eks.amazonaws.com`.
fn region_of(server: &str) -> Option<&str> {
    server.split_once(".eks.amazonaws.com")?.0.rsplit('.').next()
}
