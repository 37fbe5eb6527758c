//! Deploys the stand-ins, and checks that what their operators make without an owner is placed in the right tree.

use std::thread;

use anyhow::{Result, anyhow};
use wharf_testbed::App;
use wharf_testbed::standins::StandIn;

use super::tree::Tree;
use super::{Stage, confirm};

pub fn show(stage: &Stage) -> Result<()> {
    println!("\n4. Three more apps, with stand-ins for Strimzi, Crossplane, and MinIO under Cilium.");
    println!("   The stand-ins run nothing. They make the objects that the real operators would, many with no owner.");
    let (controller, git) = (&stage.controller, &stage.git);
    let (token, apps) = thread::scope(|scope| {
        let deploying = StandIn::ALL.map(|it| scope.spawn(move || it.deploy(controller, git, it.name())));
        (controller.token(), deploying.map(|thread| thread.join().map_err(|_| anyhow!("a stand-in panicked"))?))
    });
    let (token, apps) = (token?, apps.into_iter().collect::<Result<Vec<App>>>()?);

    for stand_in in StandIn::ALL {
        let (fact, check) = expectation(stand_in);
        Tree::until(controller, &token, stand_in.name(), fact, check)?;
        confirm(&format!("{}: {fact}", stand_in.name()));
    }
    for app in &apps {
        app.refresh()?;
        app.synced()?;
        app.healthy()?;
    }
    confirm("all three are Synced and Healthy: what an operator makes is shown, and never compared with Git");
    Ok(())
}

fn expectation(stand_in: StandIn) -> (&'static str, fn(&Tree) -> bool) {
    match stand_in {
        StandIn::Kafka => ("three claims hang under the StrimziPodSet, each with its volume", |tree| {
            tree.links("StrimziPodSet", "PersistentVolumeClaim") == 3
                && tree.links("PersistentVolumeClaim", "PersistentVolume") == 3
        }),
        StandIn::Crossplane => ("the claim reaches its four managed resources, through the composite", |tree| {
            let managed = ["Instance", "SubnetGroup", "ParameterGroup", "SecurityGroup"];
            tree.links("PostgreSQLInstance", "XPostgreSQLInstance") == 1
                && managed.iter().all(|kind| tree.links("XPostgreSQLInstance", kind) == 1)
        }),
        StandIn::Minio => ("one CiliumIdentity hangs under both Pods", |tree| {
            tree.count("CiliumIdentity") == 1 && tree.links("Pod", "CiliumIdentity") == 2
        }),
    }
}
