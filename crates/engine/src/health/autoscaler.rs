//! HorizontalPodAutoscalers of every version.

use serde_json::Value;
use wharf_manifest::Object;

use super::{Health, Status, text};

/// `autoscaling/v1` has no field for conditions, so the API server writes them here as JSON.
const V1_CONDITIONS: &str = "autoscaling.alpha.kubernetes.io/conditions";

pub(super) fn check(object: &Object) -> Health {
    match object.annotation(V1_CONDITIONS).filter(|_| object.version() == "v1") {
        None => judge(object.items(&["status", "conditions"])),
        Some(json) => match serde_json::from_str::<Option<Vec<Value>>>(json) {
            Ok(conditions) => judge(&conditions.unwrap_or_default()),
            Err(_) => Status::Unknown.because(format!("The annotation {V1_CONDITIONS} is not a JSON list")),
        },
    }
}

/// The first condition that tells anything decides, as in Argo CD 3.4. Kubernetes lists `AbleToScale` first, so an
/// autoscaler that can scale stays healthy while its metrics are late, as they are after every rollout.
fn judge(conditions: &[Value]) -> Health {
    match conditions.iter().find(|condition| is_failure(condition) || is_at_work(condition)) {
        Some(failure) if is_failure(failure) => Status::Degraded.because(text(&failure["message"])),
        Some(working) => Status::Healthy.because(text(&working["message"])),
        None => Status::Progressing.because("The autoscaler has not looked at its target yet"),
    }
}

/// Goes by the reason, because `ScalingActive` is also false for a target that was scaled to zero on purpose.
fn is_failure(condition: &Value) -> bool {
    matches!(
        (text(&condition["type"]), text(&condition["reason"])),
        ("AbleToScale", "FailedGetScale" | "FailedUpdateScale")
            | (
                "ScalingActive",
                "FailedComputeMetricsReplicas"
                    | "FailedGetExternalMetric"
                    | "FailedGetObjectMetric"
                    | "FailedGetPodsMetric"
                    | "FailedGetResourceMetric"
                    | "InvalidSelector"
            )
    )
}

fn is_at_work(condition: &Value) -> bool {
    matches!(text(&condition["type"]), "AbleToScale" | "ScalingLimited") && condition["status"] == "True"
}
