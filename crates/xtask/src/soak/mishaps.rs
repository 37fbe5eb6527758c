//! The faults that befall a process, its disk or the cluster, rather than one request.

use std::time::Duration;

use anyhow::Result;
use fastrand::Rng;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, object};
use wharf_testbed::{Client, Fault, Proxy};

use super::replica::{Replica, request_faults};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mishap {
    Kill,
    Die,
    Leave,
    Stall,
    Freeze,
    Wipe,
    Corrupt,
    CorruptWhileDown,
    FullDisk,
    DeadAggregatedApi,
    DeadConversionWebhook,
    Unlisted,
    CutWatches,
}

/// Each seed plays all of these, in an order of its own.
pub const DECK: [Mishap; 16] = {
    use Mishap::*;
    [
        Kill,
        Kill,
        Die,
        Leave,
        Stall,
        Freeze,
        Wipe,
        Corrupt,
        Corrupt,
        CorruptWhileDown,
        FullDisk,
        DeadAggregatedApi,
        DeadConversionWebhook,
        Unlisted,
        CutWatches,
        CutWatches,
    ]
};

/// The names of all faults that a soak can inject.
pub fn kinds(fills_disk: bool) -> impl Iterator<Item = &'static str> {
    let mishaps = DECK.into_iter().filter(move |mishap| fills_disk || *mishap != Mishap::FullDisk);
    request_faults(Duration::ZERO).into_iter().map(Fault::name).chain(mishaps.map(Mishap::name))
}

/// The seed's own custom kind. Git declares `v2` and `v1` is stored, so each read and write needs a conversion.
pub fn widgets(group: &str) -> Value {
    let mut definition = objects::definition(group, "Widget");
    let stored = definition["spec"]["versions"][0].clone();
    let served = objects::merged(stored.clone(), json!({"name": "v2", "storage": false}));
    definition["spec"]["versions"] = json!([stored, served]);
    definition
}

pub struct Scene<'a> {
    pub replica: &'a mut Replica,
    pub client: &'a Client,
    /// That of the widgets.
    pub group: &'a str,
}

impl Mishap {
    pub fn name(self) -> &'static str {
        match self {
            Self::Kill => "killed",
            Self::Die => "killed for longer than its Lease",
            Self::Leave => "stopped cleanly",
            Self::Stall => "paused",
            Self::Freeze => "paused for longer than its Lease",
            Self::Wipe => "cache wiped",
            Self::Corrupt => "cache corrupted",
            Self::CorruptWhileDown => "killed and cache corrupted",
            Self::FullDisk => "disk full",
            Self::DeadAggregatedApi => "aggregated API dead",
            Self::DeadConversionWebhook => "conversion webhook dead",
            Self::Unlisted => Fault::ListForbidden.name(),
            Self::CutWatches => Proxy::WATCH_CUT,
        }
    }

    /// For one that takes its replica away: the least time that it does.
    pub fn absence(self) -> Option<Duration> {
        match self {
            Self::Die | Self::Freeze => Some(Duration::from_secs(28)),
            Self::Leave | Self::Stall => Some(Duration::ZERO),
            _ => None,
        }
    }

    /// Whether it is to be counted: not if it found nothing to harm, or if the proxy counts what comes of it.
    pub fn begin(self, Scene { replica, client, group }: Scene, dice: &mut Rng) -> Result<bool> {
        match self {
            Self::Kill | Self::CorruptWhileDown => {
                replica.controller.ensure_running()?;
                replica.controller.crash();
                if self == Self::CorruptWhileDown {
                    replica.disk.corrupt(dice);
                }
                replica.controller.start()?;
            }
            Self::Die => replica.controller.ensure_running().map(|()| replica.controller.crash())?,
            Self::Leave => replica.controller.stop().map(drop)?,
            Self::Stall | Self::Freeze => replica.controller.freeze()?,
            Self::Wipe => return Ok(replica.disk.wipe()),
            Self::Corrupt => return Ok(replica.disk.corrupt(dice) > 0),
            Self::FullDisk => return replica.disk.fill(dice.u64(..20) * 4096),
            // The group version is handed to a Service that does not exist.
            Self::DeadAggregatedApi => {
                let metadata = json!({"labels": {"kube-aggregator.kubernetes.io/automanaged": null}});
                let spec = json!({"service": {"namespace": "default", "name": "dead"}, "insecureSkipTLSVerify": true});
                client.patch(&api_service(group), json!({"metadata": metadata, "spec": spec}))?;
            }
            // The API server does not trust the proxy's certificate, so each call fails.
            Self::DeadConversionWebhook => {
                let webhook = json!({"conversionReviewVersions": ["v1"], "clientConfig": {"url": replica.proxy.url()}});
                convert(client, group, json!({"strategy": "Webhook", "webhook": webhook}))?;
            }
            Self::Unlisted => {
                let kind = ["secrets", "deployments", "widgets"][dice.usize(..3)];
                replica.unlist(Some(kind));
                replica.proxy.cut_watches(|call| call.is_about(kind));
                return Ok(false);
            }
            Self::CutWatches => {
                replica.proxy.cut_watches(|_| dice.bool());
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// Removes the cause of one that lasts.
    pub fn end(self, Scene { replica, client, group }: Scene) -> Result<()> {
        match self {
            Self::Die | Self::Leave => replica.controller.start()?,
            Self::Stall | Self::Freeze => replica.controller.thaw()?,
            Self::FullDisk => replica.disk.free(),
            Self::DeadAggregatedApi => {
                client.patch(&api_service(group), json!({"spec": {"service": null, "insecureSkipTLSVerify": null}}))?;
                // The API server makes its own again.
                client.delete(&api_service(group))?;
                client.live(&api_service(group))?;
            }
            Self::DeadConversionWebhook => convert(client, group, json!({"strategy": "None", "webhook": null}))?,
            Self::Unlisted => replica.unlist(None),
            Self::Kill | Self::Wipe | Self::Corrupt | Self::CorruptWhileDown | Self::CutWatches => {}
        }
        Ok(())
    }
}

fn api_service(group: &str) -> Value {
    object("apiregistration.k8s.io/v1", "APIService", "", &format!("v2.{group}"), json!({}))
}

fn convert(client: &Client, group: &str, conversion: Value) -> Result<()> {
    client.patch(&widgets(group), json!({"spec": {"conversion": conversion}})).map(drop)
}
