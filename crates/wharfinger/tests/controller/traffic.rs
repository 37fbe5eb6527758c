//! The queue of a connection, with a proxy in front of the real server.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};
use std::time::{Duration, Instant};

use anyhow::Result;
use futures::future::try_join_all;
use wharf_cluster::{Api, Connection, Error, Resource, Urgency};
use wharf_testbed::{Fault, Proxy};

use crate::stage::plane;

async fn connect(user: &str) -> Result<(Api, Proxy)> {
    let proxy = Proxy::start(plane()?, user)?;
    let connection = Connection { kubeconfig: Some(proxy.kubeconfig().to_owned()), context: None };
    Ok((Api::connect(&connection).await?, proxy))
}

async fn read(api: &Api, plural: &str) -> Result<(), Error> {
    api.get(&Resource::core("", plural), "default", "absent").await.map(drop)
}

#[tokio::test]
async fn a_pause_that_the_server_asks_for_is_kept_and_slows_other_calls_too() -> Result<()> {
    for fault in [Fault::Throttled, Fault::Unavailable] {
        let (api, proxy) = connect(&format!("paused-{}", fault.name())).await?;
        let ((arrive, arrivals), mut faults) = (mpsc::channel(), [fault].into_iter());
        proxy.inject(move |call| {
            arrive.send((call.is_about("secrets"), Instant::now())).ok();
            faults.next()
        });
        let others = async {
            while api.traffic().requests.counts().is_empty() {
                tokio::time::sleep(Duration::from_millis(1)).await;
            }
            tokio::time::sleep(Duration::from_millis(300)).await;
            try_join_all((0..40).map(|_| read(&api, "configmaps"))).await
        };
        tokio::try_join!(read(&api, "secrets"), others)?;
        let arrivals: Vec<(bool, Instant)> = arrivals.try_iter().collect();
        let end = arrivals[0].1 + Duration::from_secs(1);
        let early = |is_secret| arrivals.iter().filter(|it| it.0 == is_secret && it.1 < end).count();
        assert_eq!((arrivals.len(), early(true)), (42, 1));
        assert!(early(false) <= 10, "{}", early(false));
    }
    Ok(())
}

#[tokio::test]
async fn hung_calls_stall_neither_other_kinds_nor_an_own_lane() -> Result<()> {
    let (api, proxy) = connect("hung").await?;
    let ended = Arc::new(AtomicUsize::new(0));
    proxy.inject(|call| call.is_about("secrets").then_some(Fault::Delayed(Duration::from_secs(60))));
    for _ in 0..200 {
        let (api, ended) = (api.clone(), ended.clone());
        tokio::spawn(async move { (read(&api, "secrets").await, ended.fetch_add(1, Ordering::SeqCst)) });
    }
    tokio::task::yield_now().await;
    read(&api.with_own_lane(1), "configmaps").await?;
    Urgency::Bulk.scope(try_join_all((0..50).map(|_| read(&api, "configmaps")))).await?;
    assert_eq!(ended.load(Ordering::SeqCst), 0);
    assert!(proxy.injected()["delayed"] < 200);
    Ok(())
}

#[tokio::test]
async fn a_pressing_call_overtakes_a_burst_which_reuses_its_connections() -> Result<()> {
    let (api, proxy) = connect("burst").await?;
    let ended = Arc::new(AtomicUsize::new(0));
    let burst: Vec<_> = (0..600)
        .map(|_| {
            let (api, ended) = (api.clone(), ended.clone());
            let counted = async move { read(&api, "configmaps").await.map(|()| ended.fetch_add(1, Ordering::SeqCst)) };
            tokio::spawn(Urgency::Bulk.scope(counted))
        })
        .collect();
    tokio::task::yield_now().await;
    read(&api, "configmaps").await?;
    assert!(ended.load(Ordering::SeqCst) < 300);
    try_join_all(burst).await?.into_iter().collect::<Result<Vec<_>, _>>()?;
    assert!(proxy.connections() < 100, "{}", proxy.connections());
    Ok(())
}
