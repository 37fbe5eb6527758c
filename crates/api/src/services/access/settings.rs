//! What the `argocd` program needs to sign in, and to compute a diff.

use std::collections::BTreeMap;

use serde_json::{Value, json};
use wharf_argo::settings::{Settings, TrackingMethod};
use wharf_argo::spec::IgnoreRule;

use crate::auth::account::LOGIN;
use crate::auth::{FRESHNESS, Origin, sso};
use crate::rpc::{Call, Method, Reply};
use crate::wire::without_blanks;

pub fn methods() -> Vec<Method> {
    vec![Method::unary("cluster.SettingsService/Get", get).rest("GET /api/v1/settings").open()]
}

async fn get(call: Call) -> Reply {
    let config = call.sessions.config(FRESHNESS).await?;
    let (settings, urls) = (config.settings(), sso::urls(&config));
    let mut reply = json!({
        "url": urls.first(),
        "additionalUrls": urls.get(1..),
        "userLoginsDisabled": !config.accounts.values().any(|account| account.enabled && account.may(LOGIN)),
        "appLabelKey": settings.label_key,
        "trackingMethod": match settings.tracking {
            TrackingMethod::Annotation => "annotation",
            TrackingMethod::Label => "label",
            TrackingMethod::AnnotationAndLabel => "annotation+label",
        },
        "installationID": settings.installation_id,
    });
    // A fault in these settings must not stop the commands of those who have a token.
    if let Ok(Some(provider)) = call.sessions.provider().await {
        match provider.oidc.dex {
            Some(_) => reply["dexConfig"] = json!({"connectors": sso::connectors(&config)}),
            None => reply["oidcConfig"] = without_blanks(provider.oidc.public()),
        }
    }
    if call.user.pass.origin != Origin::Nowhere {
        reply["passwordPattern"] = config.password_pattern().into();
        reply["controllerNamespace"] = call.view.namespace().into();
        reply["resourceOverrides"] = overrides(settings);
        reply["kustomizeOptions"] = json!({"BuildOptions": settings.get("kustomize.buildOptions").unwrap_or_default()});
    }
    Ok(without_blanks(reply))
}

/// The fields that no comparison looks at, by `group/Kind`. A status is never applied, so it is always among them.
fn overrides(settings: &Settings) -> Value {
    let status = IgnoreRule { json_pointers: vec!["/status".to_owned()], ..IgnoreRule::default() };
    let mut by_kind = BTreeMap::from([("*/*".to_owned(), status)]);
    for rule in &settings.ignore_differences {
        let key = if rule.group.is_empty() { rule.kind.clone() } else { format!("{}/{}", rule.group, rule.kind) };
        let all = by_kind.entry(key).or_default();
        all.json_pointers.extend_from_slice(&rule.json_pointers);
        all.jq_path_expressions.extend_from_slice(&rule.jq_path_expressions);
        all.managed_fields_managers.extend_from_slice(&rule.managed_fields_managers);
    }
    let shown = |rule: IgnoreRule| {
        json!({"ignoreDifferences": without_blanks(json!({
            "jsonPointers": rule.json_pointers,
            "jqPathExpressions": rule.jq_path_expressions,
            "managedFieldsManagers": rule.managed_fields_managers,
        }))})
    };
    by_kind.into_iter().map(|(key, rule)| (key, shown(rule))).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rules_for_one_kind_are_joined() {
        let data = json!({
            "resource.customizations": "apps/Deployment:\n  ignoreDifferences: 'jsonPointers: [/a]'\n",
            "resource.customizations.ignoreDifferences.apps_Deployment": "managedFieldsManagers: [hpa]",
            "resource.customizations.ignoreDifferences.Service": "jqPathExpressions: [.b]",
            "resource.customizations.ignoreDifferences.all": "jsonPointers: [/c]",
        });
        let map = json!({"metadata": {"labels": {"app.kubernetes.io/part-of": "argocd"}}, "data": data});
        let expected = json!({
            "*/*": {"ignoreDifferences": {"jsonPointers": ["/status", "/c"]}},
            "Service": {"ignoreDifferences": {"jqPathExpressions": [".b"]}},
            "apps/Deployment": {"ignoreDifferences": {"jsonPointers": ["/a"], "managedFieldsManagers": ["hpa"]}},
        });
        assert_eq!(overrides(&Settings::read(Some(&map.into()))), expected);
    }
}
