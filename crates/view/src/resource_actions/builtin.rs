//! The actions on Kubernetes' own workloads, under the names that Argo CD gives them.

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_manifest::Object;

use super::effect::Effects;
use super::{Arguments, Parameter, ResourceAction};

/// kubectl's, so that either restart overwrites the other.
const RESTARTED_AT: &str = "kubectl.kubernetes.io/restartedAt";
const REPLICAS: &str = "replicas";

fn names(live: &Object) -> &'static [&'static str] {
    match (live.group(), live.kind()) {
        ("apps", "Deployment") => &["pause", "restart", "resume", "scale"],
        ("apps", "StatefulSet") => &["restart", "scale"],
        ("apps", "DaemonSet") => &["restart"],
        ("batch", "CronJob") => &["create-job", "resume", "suspend"],
        ("batch", "Job") => &["resume", "suspend", "terminate"],
        _ => &[],
    }
}

pub fn offered(live: &Object) -> Vec<ResourceAction> {
    let is_halted = live.at(&["spec", "paused"]) == true || live.at(&["spec", "suspend"]) == true;
    let action = |name: &&str| {
        let is_moot = (*name == "resume" && !is_halted) || (matches!(*name, "pause" | "suspend") && is_halted);
        // Scripts read this list, so it is Argo CD's: there, only a Deployment lists what is moot.
        if has_ended(live) || (is_moot && live.kind() != "Deployment") {
            return None;
        }
        let suggestion = live.at(&["spec", REPLICAS]).as_u64().map(|count| count.to_string()).unwrap_or_default();
        Some(ResourceAction {
            name: (*name).to_owned(),
            disabled: is_moot,
            parameters: Vec::from_iter((*name == "scale").then(|| Parameter { name: REPLICAS.to_owned(), suggestion })),
            ..ResourceAction::default()
        })
    };
    names(live).iter().filter_map(action).collect()
}

/// None if the kind has no such action. One that is moot succeeds and changes nothing, so that a pipeline can repeat it.
pub fn effects(live: &Object, name: &str, arguments: &Arguments, now: Timestamp) -> Option<Result<Effects, String>> {
    let name = *names(live).iter().find(|known| **known == name)?;
    if let Some(unknown) = arguments.keys().find(|key| name != "scale" || *key != REPLICAS) {
        return Some(Err(format!("takes no parameter called {unknown:?}")));
    }
    let (mut after, time) = (live.clone(), now.strftime("%Y-%m-%dT%H:%M:%SZ").to_string());
    match name {
        "create-job" => return Some(Ok(Effects { creates: vec![job_of(live, now)], ..Effects::default() })),
        "restart" => after.set(&["spec", "template", "metadata", "annotations", RESTARTED_AT], time),
        "scale" => match arguments.get(REPLICAS).and_then(|count| count.trim().parse::<i32>().ok()) {
            Some(count @ 0..) => after.set(&["spec", REPLICAS], count),
            _ => return Some(Err("needs the parameter replicas, as a whole number of 0 or more".to_owned())),
        },
        "pause" => after.set(&["spec", "paused"], true),
        "suspend" => after.set(&["spec", "suspend"], true),
        "resume" if live.kind() == "Deployment" => drop(after.remove(&["spec", "paused"])),
        "resume" => after.set(&["spec", "suspend"], false),
        _ if has_ended(live) => {}
        // The Job's controller then stops its Pods and fails it.
        _ => {
            let mut conditions = live.items(&["status", "conditions"]).to_vec();
            conditions.push(json!({
                "type": "FailureTarget", "status": "True", "lastTransitionTime": time,
                "reason": "ManuallyTerminated", "message": "Somebody ran the action terminate",
            }));
            after.set(&["status", "conditions"], conditions);
        }
    }
    Some(Ok(Effects::towards(live, after.json())))
}

fn has_ended(live: &Object) -> bool {
    let is_final = |condition: &Value| {
        let endings = ["Complete", "Failed", "FailureTarget", "SuccessCriteriaMet"];
        condition["status"] == "True" && endings.iter().any(|ending| condition["type"] == *ending)
    };
    live.kind() == "Job" && live.items(&["status", "conditions"]).iter().any(is_final)
}

/// As `kubectl create job --from` makes it. A CronJob's name leaves room for eleven more characters.
fn job_of(cron_job: &Object, now: Timestamp) -> Object {
    let template = cron_job.at(&["spec", "jobTemplate"]);
    let owner = json!({
        "apiVersion": cron_job.api_version(), "kind": cron_job.kind(),
        "name": cron_job.name(), "uid": cron_job.uid(), "controller": true,
    });
    let mut metadata = json!({
        "name": format!("{}-{}", cron_job.name(), now.strftime("%y%m%d%H%M")), "namespace": cron_job.namespace(),
        "labels": template["metadata"]["labels"], "annotations": template["metadata"]["annotations"],
        "ownerReferences": [owner],
    });
    wharf_manifest::drop_nulls(&mut metadata);
    let mut job =
        Object::new(json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": template["spec"]}));
    job.set(&["metadata", "annotations", "cronjob.kubernetes.io/instantiate"], "manual");
    job
}

#[cfg(test)]
mod tests {
    use super::*;

    fn object(api_version: &str, kind: &str, spec: Value) -> Object {
        let metadata = json!({"name": "web", "namespace": "shop", "uid": "7"});
        json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec}).into()
    }

    fn run(live: &Object, name: &str, arguments: &[(&str, &str)]) -> Option<Result<Effects, String>> {
        let arguments = arguments.iter().map(|(name, value)| (name.to_string(), value.to_string())).collect();
        effects(live, name, &arguments, "2026-03-04T05:06:07.8Z".parse().unwrap())
    }

    fn patch(live: &Object, name: &str, arguments: &[(&str, &str)]) -> Value {
        run(live, name, arguments).unwrap().unwrap().patch.into()
    }

    fn enabled(live: &Object) -> Vec<String> {
        offered(live).into_iter().filter(|action| !action.disabled).map(|action| action.name).collect()
    }

    #[test]
    fn a_workload_is_patched_in_one_field() {
        let web = object("apps/v1", "Deployment", json!({"replicas": 2, "paused": true, "template": {"spec": {}}}));
        let restarted = json!({"metadata": {"annotations": {RESTARTED_AT: "2026-03-04T05:06:07Z"}}});
        assert_eq!(patch(&web, "restart", &[]), json!({"spec": {"template": restarted}}));
        assert_eq!(patch(&web, "scale", &[("replicas", "0")]), json!({"spec": {"replicas": 0}}));
        assert_eq!(patch(&web, "resume", &[]), json!({"spec": {"paused": null}}));
        assert_eq!(patch(&web, "pause", &[]), json!({}));
        assert_eq!(enabled(&web), ["restart", "resume", "scale"]);
    }

    #[test]
    fn bad_arguments_and_other_kinds_are_refused() {
        let web = object("apps/v1", "StatefulSet", json!({}));
        for count in ["", "-1", "1.5", "many", "4294967296"] {
            assert!(run(&web, "scale", &[("replicas", count)]).unwrap().is_err(), "{count}");
        }
        assert!(run(&web, "scale", &[]).unwrap().is_err());
        assert!(run(&web, "restart", &[("replicas", "1")]).unwrap().is_err());
        assert!(run(&web, "pause", &[]).is_none());
        assert!(run(&object("example.com/v1", "Deployment", json!({})), "restart", &[]).is_none());
    }

    #[test]
    fn a_job_is_made_from_the_template_and_has_no_action_once_it_ends() {
        let template = json!({"metadata": {"labels": {"a": "b"}}, "spec": {"template": {"emptyDir": {}}}});
        let cron_job = object("batch/v1", "CronJob", json!({"jobTemplate": template}));
        assert_eq!(enabled(&cron_job), ["create-job", "suspend"]);
        let mut job = run(&cron_job, "create-job", &[]).unwrap().unwrap().creates.remove(0);
        assert_eq!((job.name(), job.label("a"), &*job.owners()[0].uid), ("web-2603040506", Some("b"), "7"));
        assert_eq!(*job.at(&["spec"]), template["spec"]);

        assert_eq!(enabled(&job), ["suspend", "terminate"]);
        let status = patch(&job, "terminate", &[])["status"].clone();
        job.set(&["status"], status);
        assert_eq!((offered(&job), patch(&job, "terminate", &[])), (Vec::new(), json!({})));
    }
}
