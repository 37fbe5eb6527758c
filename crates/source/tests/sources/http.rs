use std::net::SocketAddr;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use wharf_source::{Address, Cache, Keyring};

use crate::helm::{chart, depending_on};
use crate::support::{World, assert_has, at, config_map, job, names};

/// Serves a folder's files, which is enough for a chart repository and for Git's dumb protocol.
/// Gives its address and the paths asked for.
pub async fn serve(folder: &Path, authorization: &'static str) -> (SocketAddr, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (address, folder, log) = (listener.local_addr().unwrap(), folder.to_owned(), Arc::new(Mutex::new(Vec::new())));
    let requests = Arc::clone(&log);
    tokio::spawn(async move {
        while let Ok((stream, _)) = listener.accept().await {
            let (mut stream, mut head) = (BufReader::new(stream), String::new());
            while stream.read_line(&mut head).await.unwrap_or(0) > 2 {}
            let path = head.split([' ', '?']).nth(1).unwrap_or_default().trim_start_matches('/');
            requests.lock().unwrap().push(path.to_owned());
            let (status, body) = match std::fs::read(folder.join(path)) {
                _ if !head.contains(authorization) => ("401 No\r\nWWW-Authenticate: Basic realm=\"test\"", Vec::new()),
                Ok(body) => ("200 OK", body),
                Err(_) => ("404 No", Vec::new()),
            };
            let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", body.len());
            stream.write_all(&[head.as_bytes(), &body].concat()).await.ok();
        }
    });
    (address, log)
}

#[tokio::test]
async fn credentials_reach_the_server_and_nothing_else() {
    let world = World::new(&[("a.yaml", &config_map("a"))]);
    world.git(&["update-server-info"]);
    // me:hunter@2
    let (address, _) = serve(&world.repo, "Basic bWU6aHVudGVyQDI=").await;
    let url = |login: &str| format!("http://{login}{address}/.git");
    let commit = world
        .sources
        .resolve(&Address::new(url("me:hunter%402@")), "main", &Keyring::default(), Instant::now())
        .await
        .unwrap();
    let rendered = world.sources.render(&job(&url("me:hunter%402@"), &commit, &at("")), Cache::Use).await.unwrap();
    assert_eq!(names(&rendered), ["a"]);
    for (login, cause) in [("", "needs credentials"), ("me:hunter3@", "Authentication failed")] {
        let error =
            world.sources.render(&job(&url(login), &commit, &at("")), Cache::Use).await.unwrap_err().to_string();
        assert_has(&error, cause);
        assert!(!error.contains("hunter"), "{error}");
    }
}

#[tokio::test]
async fn concurrent_callers_share_one_failure() {
    let world = World::new(&[]);
    let (address, log) = serve(&world.repo, "").await;
    let (start, mut apps) = (Instant::now(), JoinSet::new());
    for _ in 0..20 {
        let sources = world.sources.clone();
        apps.spawn(async move {
            sources
                .resolve(&Address::new(format!("http://{address}/none")), "", &Keyring::default(), start)
                .await
                .is_err()
        });
    }
    assert_eq!(apps.join_all().await, [true; 20]);
    assert_eq!(*log.lock().unwrap(), ["none/info/refs"]);
}

#[tokio::test]
async fn silent_servers_delay_nobody_else() {
    let silent = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let address = silent.local_addr().unwrap();
    let (world, mut hanging) = (World::new(&[("a.yaml", &config_map("a"))]), JoinSet::new());
    for n in 0..40 {
        let (sources, url) = (world.sources.clone(), format!("http://{address}/{n}"));
        hanging.spawn(async move {
            match n % 2 {
                0 => sources.resolve(&Address::new(&url), "", &Keyring::default(), Instant::now()).await.is_ok(),
                _ => sources.render(&job(&url, &"1".repeat(40), &at("")), Cache::Use).await.is_ok(),
            }
        });
    }
    let mut connections = Vec::new();
    while connections.len() < 40 {
        connections.push(silent.accept().await.unwrap().0);
    }
    world.sources.resolve(&Address::new(&world.url), "", &Keyring::default(), Instant::now()).await.unwrap();
    assert_eq!(world.names(&at("")).await, ["a"]);
    assert!(hanging.try_join_next().is_none());

    hanging.shutdown().await;
    for mut connection in connections {
        let closed =
            tokio::time::timeout(Duration::from_secs(10), connection.read_to_end(&mut Vec::new())).await.is_ok();
        assert!(closed, "a git outlived its caller");
    }
}

#[tokio::test]
async fn dependencies_come_from_a_chart_repository_with_or_without_a_lock() {
    let world = World::new(&[("lib/Chart.yaml", &chart("lib")), ("lib/templates/a.yaml", &config_map("from-lib"))]);
    let (address, _) = serve(&world.repo, "").await;
    let helm = async |args: &[&str]| {
        let mut helm = tokio::process::Command::new("helm");
        helm.env_clear().env("PATH", std::env::var_os("PATH").unwrap()).env("HOME", world.folder.path());
        assert!(helm.args(args).current_dir(&world.repo).output().await.unwrap().status.success());
    };
    helm(&["package", "lib"]).await;
    helm(&["repo", "index", "."]).await;
    world.commit(&[("app/Chart.yaml", &depending_on(&format!("http://{address}")))]);
    assert_eq!(world.names(&at("app")).await, ["from-lib"]);

    helm(&["dependency", "update", "app"]).await;
    std::fs::remove_dir_all(world.repo.join("app/charts")).unwrap();
    world.commit(&[]);
    assert_eq!(world.names(&at("app")).await, ["from-lib"]);
}
