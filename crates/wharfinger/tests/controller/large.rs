//! One app with very many objects.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{App, Content, within};

use crate::stage::{Stage, policy};

const LIMIT: Duration = Duration::from_secs(300);

/// The requests that one commit took, such as `get configmaps`, and the size of the status after it.
struct Cost {
    requests: BTreeMap<String, usize>,
    status: usize,
}

impl Cost {
    fn of(&self, request: &str) -> usize {
        self.requests.get(request).copied().unwrap_or_default()
    }
}

/// Declares so many ConfigMaps, and waits until the app has synced that.
fn go_to(stage: &Stage, app: &App, count: usize, value: &str) -> Result<Cost> {
    let mark = stage.controller.audit_mark()?;
    let maps: Vec<Value> = (0..count).map(|number| stage.config_map(&format!("map-{number}"), value)).collect();
    let commit = stage.repo.commit([("maps.yaml", Content::Objects(maps))])?;
    let refresh = json!({"metadata": {"annotations": {"argocd.argoproj.io/refresh": "normal"}}});
    stage.client.patch(app.address(), refresh)?;
    let status = within(LIMIT, "the commit is synced", || {
        std::thread::sleep(Duration::from_millis(250));
        let status = app.read()?["status"].take();
        let is_synced = status["sync"]["status"] == "Synced" && status["sync"]["revision"] == commit;
        Ok((is_synced && status["operationState"]["phase"] == "Succeeded").then_some(status))
    })?;
    let mut cost = Cost { requests: BTreeMap::new(), status: status.to_string().len() };
    for request in stage.controller.requests_since(mark)?.iter().filter(|it| it.resource != "leases") {
        let dry_run = if request.dry_run { " (dry run)" } else { "" };
        *cost.requests.entry(format!("{} {}{dry_run}", request.verb, request.resource)).or_default() += 1;
    }
    Ok(cost)
}

/// Creates, changes and prunes so many objects.
fn life_of(name: &'static str, count: usize) -> Result<[Cost; 3]> {
    let stage = Stage::new(name)?;
    let stranger = stage.client.create(&stage.config_map("map-0-copy", "1"))?;
    let options = policy(json!({"syncOptions": ["PrunePropagationPolicy=background"]}));
    let app = stage.app(&[&objects::secret(name, "stays", json!({}))], merged(App::automated(), options))?;
    app.synced()?;
    let costs = [go_to(&stage, &app, count, "1")?, go_to(&stage, &app, count, "2")?, go_to(&stage, &app, 0, "2")?];
    assert!(stage.client.is_intact(&stranger)?);
    assert_eq!(stage.entries()?, [format!("{name} stays")]);
    assert!(costs.iter().all(|cost| cost.status < 1 << 20));
    let [created, changed, pruned] = &costs;
    assert_eq!(
        [created.of("patch configmaps"), changed.of("patch configmaps"), pruned.of("delete configmaps")],
        [count; 3]
    );
    Ok(costs)
}

#[test]
fn hundreds_of_objects_are_read_by_the_page() -> Result<()> {
    let count = 300;
    for cost in life_of("hundreds", count)? {
        assert!(cost.of("patch configmaps (dry run)") <= count, "{:?}", cost.requests);
        let others = cost.requests.values().sum::<usize>() - count - cost.of("patch configmaps (dry run)");
        assert!(others < count / 3, "{:?}", cost.requests);
    }
    Ok(())
}
