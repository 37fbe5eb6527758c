//! Compares what the cluster has with what Git and the strangers should have left in it.

use std::collections::{BTreeMap, BTreeSet};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::Value;
use wharf_testbed::objects::{describe, items, text};

use super::sight::Sight;
use super::story::{FROM_GIT, OCCASION, PASSWORD, Story, name_of};

/// What must match Git exactly. The server adds no defaults here.
const CONTENT: [&str; 4] = ["/data", "/spec/left", "/spec/right", "/spec/template/metadata/annotations"];

pub struct Oracle<'a> {
    pub story: &'a Story,
    pub head: &'a str,
    pub strangers: &'a [Value],
    pub sight: &'a Sight,
}

fn uid(object: &Value) -> &str {
    text(&object["metadata"]["uid"])
}

fn is_terminating(object: &Value) -> bool {
    !object["metadata"]["deletionTimestamp"].is_null()
}

impl Oracle<'_> {
    /// What the controller may yet put right.
    pub fn differences(&self) -> Vec<String> {
        [self.missing(), self.orphans(), self.apps(), self.ledgers()].concat()
    }

    /// What nothing can put right.
    pub fn losses(&self) -> Vec<String> {
        [self.lost_strangers(), self.wrong_deletes(), self.miscounted_hooks(), self.log()].concat()
    }

    /// Each hook's name and occasion, with the UIDs of the objects that were created for it.
    pub fn hook_runs(&self) -> BTreeMap<(&str, &str), BTreeSet<&str>> {
        let mut runs: BTreeMap<_, BTreeSet<_>> = BTreeMap::new();
        for job in self.sight.writes.iter().filter(|write| write.status == 201).map(|write| &write.created) {
            if let Some(occasion) = job["metadata"]["annotations"][OCCASION].as_str() {
                runs.entry((name_of(job), occasion)).or_default().insert(uid(job));
            }
        }
        runs
    }

    fn live(&self, declared: &Value) -> Option<&Value> {
        self.sight.objects.iter().find(|live| describe(live) == describe(declared))
    }

    /// A Namespace that Git dropped stays for as long as a stranger is in it.
    fn is_held(&self, live: &Value) -> bool {
        live["kind"] == "Namespace"
            && !self.story.declared.contains_key(name_of(live))
            && self.strangers.iter().any(|stranger| stranger["metadata"]["namespace"] == name_of(live))
    }

    fn missing(&self) -> Vec<String> {
        let differs = |(_, declared): &(String, Value)| match self.live(declared) {
            None => Some(format!("{} is declared and missing", describe(declared))),
            Some(live) => (is_terminating(live) || CONTENT.iter().any(|at| live.pointer(at) != declared.pointer(at)))
                .then(|| format!("{} differs from Git", describe(declared))),
        };
        self.story.declared.values().filter_map(differs).collect()
    }

    fn orphans(&self) -> Vec<String> {
        let apps = self.story.apps();
        let is_orphan = |live: &&Value| match text(&live["kind"]) {
            "Job" => {
                !items(&live["metadata"]["finalizers"]).is_empty()
                    || !apps.iter().any(|app| name_of(live).starts_with(app))
            }
            _ => !self.story.declared.contains_key(name_of(live)) && !self.is_held(live),
        };
        // Emptying a Namespace is Kubernetes' work, which a dead API holds up for a long time.
        let is_dealt_with = |live: &Value| live["kind"] == "Namespace" && is_terminating(live);
        let ours = self.sight.objects.iter().filter(|live| live["metadata"]["labels"][FROM_GIT].is_string());
        ours.filter(is_orphan)
            .filter(|live| !is_dealt_with(live))
            .map(|live| format!("{} is orphaned", describe(live)))
            .collect()
    }

    fn apps(&self) -> Vec<String> {
        let complaint = |app: &Value| {
            let status = &app["status"];
            let may_wait = |resource: &Value| {
                resource["status"] == "Synced"
                    || (resource["kind"] == "Namespace" && !self.story.declared.contains_key(text(&resource["name"])))
            };
            let is_done = self.story.apps().iter().any(|name| name == name_of(app))
                && status["sync"]["revision"] == self.head
                && status["sync"]["status"] != "Unknown"
                && items(&status["resources"]).iter().all(may_wait)
                && app["operation"].is_null();
            let (state, conditions) = (&status["operationState"], &status["conditions"]);
            let said =
                || format!("{}, {} {}, {conditions}", status["sync"]["status"], state["phase"], state["message"]);
            (!is_done).then(|| format!("{} has not come to rest: {}", describe(app), said()))
        };
        self.sight.apps.iter().filter_map(complaint).collect()
    }

    fn ledgers(&self) -> Vec<String> {
        let (apps, mut findings, mut owners) = (self.story.apps(), Vec::new(), BTreeMap::<_, Vec<_>>::new());
        for spec in self.sight.ledgers.iter().map(|ledger| &ledger["spec"]) {
            let app = text(&spec["app"]["name"]);
            if !apps.iter().any(|name| name == app) {
                findings.push(format!("a ledger is left for {app}"));
            }
            items(&spec["entries"]).iter().for_each(|entry| owners.entry(text(&entry["uid"])).or_default().push(app));
        }
        for (app, declared) in self.story.declared.values() {
            let Some(live) = self.live(declared) else { continue };
            let owners = owners.get(uid(live)).cloned().unwrap_or_default();
            if owners != [app] {
                findings.push(format!("{} is {app}'s, and in the ledgers of {owners:?}", describe(live)));
            }
        }
        let claimed = self.strangers.iter().filter(|stranger| owners.contains_key(uid(stranger)));
        findings.extend(claimed.map(|stranger| format!("the stranger {} is in a ledger", describe(stranger))));
        findings
    }

    fn lost_strangers(&self) -> Vec<String> {
        let is_there =
            |stranger: &Value| self.sight.objects.iter().any(|it| uid(it) == uid(stranger) && !is_terminating(it));
        let lost = self.strangers.iter().filter(|stranger| !is_there(stranger));
        lost.map(|stranger| format!("the stranger {} is gone", describe(stranger))).collect()
    }

    /// Creating the object again would hide such a delete from [`Self::missing`], but not bring back its data.
    fn wrong_deletes(&self) -> Vec<String> {
        let deletes =
            self.sight.writes.iter().filter(|it| it.verb == "delete" && it.status < 300 && it.resource != "jobs");
        let wrong = deletes.filter(|delete| !self.story.ever_dropped.contains(&delete.name));
        wrong.map(|delete| format!("{delete}, which Git never dropped")).collect()
    }

    fn miscounted_hooks(&self) -> Vec<String> {
        let runs = self.hook_runs();
        let none = runs.is_empty().then(|| "no hook ran, though the first app has some".to_owned());
        let repeated = runs.into_iter().filter(|(_, uids)| uids.len() > 1);
        repeated
            .map(|((name, occasion), uids)| format!("the hook {name} ran {} times for {occasion}", uids.len()))
            .chain(none)
            .collect()
    }

    fn log(&self) -> Vec<String> {
        let shown =
            format!("{}{}{}", self.sight.log, Value::from(&self.sight.apps[..]), Value::from(&self.sight.ledgers[..]));
        let leaks = [PASSWORD.to_owned(), BASE64_STANDARD.encode(PASSWORD)].iter().any(|value| shown.contains(value));
        let panics =
            self.sight.log.lines().filter(|line| line.contains("panicked")).map(|line| format!("a panic: {line}"));
        panics.chain(leaks.then(|| "a Secret's value is in the log, a status or a ledger".to_owned())).collect()
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::json;
    use wharf_testbed::Request;
    use wharf_testbed::objects::{config_map, merged};

    use super::*;

    fn with_uid(object: &Value) -> Value {
        merged(object.clone(), json!({"metadata": {"uid": format!("uid-{}", name_of(object))}}))
    }

    fn hook_start(uid: &str) -> Request {
        let created =
            json!({"metadata": {"name": "app-01-presync", "uid": uid, "annotations": {OCCASION: "commit 1"}}});
        Request { status: 201, created, ..Request::default() }
    }

    /// What the oracle says of a sound cluster that `harm` has been done to.
    fn findings(harm: fn(&mut Sight)) -> String {
        let story = Story::new("shop", Rng::with_seed(1));
        let strangers = [with_uid(&config_map("shop", "stranger", json!({})))];
        let ledger = |(app, object): &(String, Value)| json!({"spec": {"app": {"name": app}, "entries": [{"uid": uid(&with_uid(object))}]}});
        let app =
            |name| json!({"metadata": {"name": name}, "status": {"sync": {"status": "Synced", "revision": "head"}}});
        let mut sight = Sight {
            objects: story.declared.values().map(|(_, object)| with_uid(object)).chain(strangers.clone()).collect(),
            apps: story.apps().into_iter().map(app).collect(),
            ledgers: story.declared.values().map(ledger).collect(),
            writes: vec![hook_start("first")],
            log: String::new(),
        };
        harm(&mut sight);
        let oracle = Oracle { story: &story, head: "head", strangers: &strangers, sight: &sight };
        [oracle.differences(), oracle.losses()].concat().join("\n")
    }

    #[test]
    fn each_kind_of_harm_is_found() {
        let finds = |words: &str, harm| assert!(findings(harm).contains(words), "{words}: {}", findings(harm));
        assert_eq!(findings(|_| ()), "");
        finds("declared and missing", |sight| drop(sight.objects.remove(0)));
        finds("differs from Git", |sight| sight.objects[0]["data"]["stale"] = "1".into());
        finds("is orphaned", |sight| {
            sight.objects.push(merged(sight.objects[0].clone(), json!({"metadata": {"name": "old"}})))
        });
        finds("stranger is gone", |sight| sight.objects.last_mut().unwrap()["metadata"]["uid"] = "another".into());
        finds("not come to rest", |sight| sight.apps[0]["status"]["sync"]["revision"] = "older".into());
        finds("in the ledgers of []", |sight| drop(sight.ledgers.remove(0)));
        finds("is in a ledger", |sight| sight.ledgers[0]["spec"]["entries"][0]["uid"] = "uid-stranger".into());
        finds("a ledger is left", |sight| sight.ledgers.push(json!({"spec": {"app": {"name": "gone"}}})));
        finds("ran 2 times", |sight| sight.writes.push(hook_start("second")));
        finds("no hook ran", |sight| sight.writes.clear());
        finds("never dropped", |sight| sight.writes.push(Request { verb: "delete".into(), ..Request::default() }));
        finds("a panic", |sight| sight.log = "thread 'main' panicked".into());
        finds("Secret's value", |sight| sight.log = BASE64_STANDARD.encode(format!("{PASSWORD}v1")));
    }
}
