//! Whether Argo CD's notifications controller wants to hear that a sync has begun.
//!
//! It reads only the status, in which a quick automated sync otherwise shows once, when it has ended.

use wharf_manifest::Object;

use crate::Application;

pub const CONFIG_MAP: &str = "argocd-notifications-cm";

/// Whether a trigger asks for the phase. Projects and the ConfigMap itself can subscribe any app to it.
pub fn awaits_running(config_map: Option<&Object>) -> bool {
    let mut data = config_map.and_then(|map| map.at(&["data"]).as_object()).into_iter().flatten();
    data.any(|(key, value)| key.starts_with("trigger.") && value.as_str().is_some_and(|it| it.contains("Running")))
}

/// For triggers that are defined elsewhere.
pub fn is_subscribed_to_running(app: &Application) -> bool {
    let mut annotations = app.object.at(&["metadata", "annotations"]).as_object().into_iter().flatten();
    annotations.any(|(key, _)| key.starts_with("notifications.argoproj.io/subscribe.on-sync-running."))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_trigger_or_a_subscription_for_the_phase_counts() {
        let awaits = |key: &str, value: &str| awaits_running(Some(&json!({"data": {key: value}}).into()));
        assert!(awaits("trigger.begun", "phase in ['Running']"));
        assert!(!awaits("trigger.ended", "phase in ['Failed']") && !awaits("template.a", "Running"));
        let subscribed = |trigger| {
            let annotations = json!({format!("notifications.argoproj.io/subscribe.{trigger}.slack"): "ops"});
            is_subscribed_to_running(&Application::new(json!({"metadata": {"annotations": annotations}}).into()))
        };
        assert!(subscribed("on-sync-running") && !subscribed("on-deployed") && !awaits_running(None));
    }
}
