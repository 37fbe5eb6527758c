use std::sync::Arc;

use wharf_source::{Address, Credentials, Files, GitHubApp, Keyring, Login, Trust};
use wharf_testbed::remotes::{GitHub, Response, SshKey, SshServer, WebServer};

use super::{BASIC, files, keyring, login, only, password};
use crate::support::{World, assert_has, config_map};

fn world() -> World {
    let world = World::new(&[("a.yaml", &config_map("a"))]);
    world.git(&["update-server-info"]);
    world
}

fn address(server: &WebServer) -> Address {
    Address::new(format!("{}/repo/.git", server.url))
}

#[tokio::test]
async fn ssh_needs_the_right_key_and_a_known_host() {
    let Some(server) = SshServer::start_or_skip().unwrap() else { return };
    let (world, stranger) = (world(), SshKey::new().unwrap());
    let address = Address::new(server.url(&world.repo));
    let fetch = async |key: &str, known_hosts: &str, insecure| {
        let login =
            Login { insecure, ..login(&address.url, Credentials { ssh_key: key.into(), ..Credentials::default() }) };
        let trust = Trust { known_hosts: known_hosts.into(), ..Trust::default() };
        world.fetch(&address, "main", "", &Keyring::new(vec![login], vec![], Arc::new(trust))).await
    };
    let impostor = format!("[127.0.0.1]:{} {}", server.port, stranger.public);
    assert_eq!(fetch(&server.key.trim().replace('\n', "\r\n"), &server.known_host, false).await, "a");
    assert_has(&fetch(&server.key, "", false).await, "argocd-ssh-known-hosts-cm");
    assert_has(&fetch(&server.key, &impostor, false).await, "argocd-ssh-known-hosts-cm");
    assert_eq!(fetch(&server.key, &impostor, true).await, "a");
    assert_has(&fetch(&stranger.private, &server.known_host, false).await, "check sshPrivateKey");
    assert_has(&fetch("", &server.known_host, false).await, "it needs a key");
}

#[tokio::test]
async fn https_needs_its_ca_and_a_cache_serves_only_the_login_that_filled_it() {
    let world = world();
    let server = WebServer::with_tls(files(&world, BASIC)).unwrap();
    let (address, head) = (address(&server), world.head());
    let right = keyring(&[password(&address.url, "hunter2")], &server.authority);
    let pinned = Files::Pinned(address.at(&head));
    assert_eq!(world.fetch(&address, &head, "", &right).await, "a");
    assert_eq!(world.sources.read(&pinned, "a.yaml", &right).await, Ok(Some(config_map("a").into())));
    assert_eq!(world.sources.read(&pinned, "b.yaml", &right).await, Ok(None));
    for (keyring, cause) in [
        (keyring(&[], &server.authority), "needs credentials"),
        (keyring(&[password(&address.url, "hunter3")], &server.authority), "Authentication failed"),
        (keyring(&[password(&address.url, "hunter2")], ""), "argocd-tls-certs-cm"),
        (right.clone().within(only("another")), "does not permit"),
    ] {
        assert_has(&world.fetch(&address, &head, "", &keyring).await, cause);
        assert_has(&world.sources.read(&pinned, "a.yaml", &keyring).await.unwrap_err().to_string(), cause);
    }
    let insecure = keyring(&[Login { insecure: true, ..password(&address.url, "hunter2") }], "");
    assert_eq!(world.fetch(&address, "main", "", &insecure).await, "a");
}

#[tokio::test]
async fn a_client_certificate_opens_git_and_charts() {
    let world = world();
    world.package(&["1.0.0"]);
    world.run("helm", &["repo", "index", "charts"]);
    let server = WebServer::with_mutual_tls(files(&world, "")).unwrap();
    let chart = Address { url: format!("{}/charts", server.url), chart: "lib".into() };
    for (address, revision, name) in [(address(&server), "main", "a"), (chart, "1.0.0", "lib-1.0.0")] {
        let (client_certificate, client_key) = server.client.clone();
        let login = login(&address.url, Credentials { client_certificate, client_key, ..Credentials::default() });
        assert_eq!(world.fetch(&address, revision, "", &keyring(&[login], &server.authority)).await, name);
        assert_has(&world.fetch(&address, revision, "", &keyring(&[], &server.authority)).await, "cannot read");
    }
}

#[tokio::test]
async fn every_kind_of_login_reaches_its_host_and_follows_no_redirect() {
    let world = world();
    let token = |url: &str| login(url, Credentials { bearer_token: "hunter2".into(), ..Credentials::default() });
    let forced = |url: &str| Login { force_basic_auth: true, ..password(url, "hunter2") };
    let asked = |url: &str| password(url, "hunter2");
    for (login, header, is_unasked) in
        [(token as fn(&str) -> Login, "Bearer hunter2", true), (forced, BASIC, true), (asked, BASIC, false)]
    {
        let home = WebServer::plain(files(&world, header)).unwrap();
        let target = home.url.clone();
        let moved =
            WebServer::plain(move |it| Response::redirect(&format!("{target}{}?{}", it.path, it.query))).unwrap();
        let logins = [login(&address(&moved).url)];
        assert_has(&world.fetch(&address(&moved), "main", "", &keyring(&logins, "")).await, "cannot read");
        assert!(home.log().iter().all(|asked| asked.authorization.is_empty()));

        let (before, logins) = (home.log().len(), [login(&address(&home).url)]);
        assert_eq!(world.fetch(&address(&home), "main", "", &keyring(&logins, "")).await, "a");
        assert_eq!(home.log()[before].authorization == header, is_unasked);
    }
}

#[tokio::test]
async fn a_proxy_is_used_except_for_the_hosts_in_no_proxy() {
    let world = world();
    let (server, proxy) =
        (WebServer::plain(files(&world, "")).unwrap(), WebServer::plain(|_| Response::status(502)).unwrap());
    for address in [address(&server), Address { url: server.url.clone(), chart: "lib".into() }] {
        for (no_proxy, is_proxied) in [("", true), ("example.com,127.0.0.1", false)] {
            let login = Login {
                url: address.url.clone(),
                proxy: proxy.url.clone(),
                no_proxy: no_proxy.into(),
                ..Login::default()
            };
            let before = (proxy.log().len(), server.log().len());
            world.fetch(&address, "", "", &keyring(&[login], "")).await;
            assert_eq!((proxy.log().len() > before.0, server.log().len() > before.1), (is_proxied, !is_proxied));
        }
    }
}

#[tokio::test]
async fn a_github_app_trades_its_key_for_a_token_and_keeps_that_until_it_ends() {
    let world = world();
    // x-access-token:installation-token
    let server = WebServer::plain(files(&world, "Basic eC1hY2Nlc3MtdG9rZW46aW5zdGFsbGF0aW9uLXRva2Vu")).unwrap();
    let address = address(&server);
    for (end, installation, is_kept) in
        [("2999-01-01T00:00:00Z", Some(GitHub::INSTALLATION), true), ("2001-01-01T00:00:00Z", None, false)]
    {
        let Some(github) = GitHub::start_or_skip(end).unwrap() else { return };
        let fetch = async |id| {
            let (private_key, api_url) = (github.private_key.clone(), format!("{}/api/v3/", github.server.url));
            let github_app = Some(GitHubApp { id, installation, private_key, api_url });
            let logins = [login(&address.url, Credentials { github_app, ..Credentials::default() })];
            world.fetch(&address, "main", "", &keyring(&logins, &github.server.authority)).await
        };
        assert_eq!(fetch(GitHub::APP).await, "a");
        assert_eq!(github.server.log().iter().filter(|asked| asked.method == "POST").count() == 1, is_kept);
        assert_has(&fetch(GitHub::APP + 1).await, "status 401; check the credentials");
    }
}
