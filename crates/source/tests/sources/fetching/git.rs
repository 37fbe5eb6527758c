use std::sync::Arc;
use std::time::Instant;

use serde_json::json;
use wharf_source::{Address, Keyring, Login, Trust};
use wharf_testbed::GitServer;
use wharf_testbed::remotes::{Response, WebServer, program_or_skip};

use super::{BASIC, files, keyring, only, password};
use crate::support::{World, assert_has, config_map};

#[tokio::test]
async fn a_range_takes_the_highest_tag_and_a_name_wins_over_it() {
    let world = World::new(&[]);
    let tag = |name| (world.commit(&[]), world.git(&["tag", "--message=Release", name])).0;
    let [ten, nine, candidate, two] = ["v1.10.0", "v1.9.0", "v1.11.0-rc.1", "2.0.0"].map(tag);
    world.git(&["branch", "2.x", &nine]);
    let (address, keyring, now) = (Address::new(&world.url), Keyring::default(), Instant::now());
    for (range, commit) in [("1.*", &ten), ("~1.9", &nine), ("^1.0.0-0", &candidate), ("*", &two), ("2.x", &nine)] {
        assert_eq!(&world.sources.resolve(&address, range, &keyring, now).await.unwrap(), commit, "{range}");
    }
    assert_has(&world.fetch(&address, ">2", "", &keyring).await, "no tag is a version in that range");
}

#[tokio::test]
async fn each_submodule_needs_its_own_permission_and_login() {
    let (world, server) = (World::new(&[("a.yaml", &config_map("private"))]), GitServer::start().unwrap());
    world.git(&["update-server-info"]);
    let private = WebServer::plain(files(&world, BASIC)).unwrap();
    let private_url = format!("{}/repo/.git", private.url);
    let repo = |name: &str, modules: &[(&str, &str, &str)]| {
        let repo = server.repo(name).unwrap();
        let section = |(path, url, _): &(&str, &str, &str)| {
            format!("[submodule \"m.{path}\"]\r\npath = {path}\r\nurl = {url}\r\n")
        };
        repo.commit([("own/a.yaml", config_map(name)), (".gitmodules", modules.iter().map(section).collect())])
            .unwrap();
        for (path, _, commit) in modules {
            repo.git(&["update-index", "--add", "--cacheinfo", &format!("160000,{commit},{path}")]).unwrap();
        }
        repo.git(&["commit", "--quiet", "--allow-empty", "--message=Add submodules"]).unwrap();
        repo
    };
    let middle = repo("middle", &[("deep", &private_url, &world.head())]);
    let top =
        repo("top", &[("vendor/lib", "../middle", &middle.head().unwrap()), ("local", &world.url, &world.head())]);
    let address = Address::new(top.url());
    let full = keyring(&[password(&private_url, "hunter2")], "");
    let (parents, narrow) =
        (keyring(&[password(&address.url, "hunter2")], ""), full.clone().within(only(&address.url)));
    assert_eq!(world.fetch(&address, "", "vendor/lib/own", &full).await, "middle");
    assert_eq!(world.fetch(&address, "", "vendor/lib/deep", &full).await, "private");
    assert_has(&world.fetch(&address, "", "local", &full).await, "a submodule cannot be a local path");
    assert_has(&world.fetch(&address, "", "vendor/lib/deep", &parents).await, "needs credentials");
    assert_has(&world.fetch(&address, "", "vendor/lib/own", &narrow).await, "does not permit");
    assert_eq!(world.fetch(&address, "", "own", &narrow).await, "top");

    let (late, hidden) = (repo("late", &[("lib", "../middle", &"1".repeat(40))]), world.folder.path().join("hidden"));
    assert_has(&world.fetch(&Address::new(late.url()), "", "lib", &full).await, "has no branch, tag or commit");
    let fresh = keyring(&[Login { depth: 2, ..password(&private_url, "hunter2") }], "");
    std::fs::rename(&world.repo, &hidden).unwrap();
    assert_has(&world.fetch(&address, "", "vendor/lib/deep", &fresh).await, "cannot read the repository");
    std::fs::rename(&hidden, &world.repo).unwrap();
    assert_eq!(world.fetch(&address, "", "vendor/lib/deep", &fresh).await, "private");
}

#[tokio::test]
async fn lfs_files_are_fetched_when_the_secret_says_so() {
    let Some(_) = program_or_skip("git-lfs", "git-lfs").unwrap() else { return };
    let (world, content) = (World::new(&[]), config_map("large"));
    std::fs::write(world.folder.path().join("object"), &content).unwrap();
    let pointer = world.run("git-lfs", &["pointer", "--file=object"]);
    world.commit(&[("a.yaml", &pointer)]);
    world.git(&["update-server-info"]);
    let id = pointer.lines().find_map(|line| line.strip_prefix("oid sha256:")).unwrap().to_owned();
    let serve = files(&world, BASIC);
    let server = WebServer::plain(move |asked| {
        if !asked.path.ends_with("/info/lfs/objects/batch") || asked.authorization != BASIC {
            return serve(asked);
        }
        let actions = json!({"download": {"href": format!("http://{}/object", asked.host)}});
        let batch = json!({"objects": [{"oid": id, "size": content.len(), "actions": actions}]});
        Response {
            header: Some("Content-Type: application/vnd.git-lfs+json".into()),
            ..Response::ok(batch.to_string())
        }
    });
    let server = server.unwrap();
    let address = Address::new(format!("{}/repo/.git", server.url));
    let with = |lfs| keyring(&[Login { lfs, ..password(&address.url, "hunter2") }], "");
    assert_eq!(world.fetch(&address, "", "", &with(true)).await, "large");
    assert_has(&world.fetch(&address, "", "", &with(false)).await, "set enableLfs");
}

#[tokio::test]
async fn only_a_good_signature_by_a_known_key_has_a_signer() {
    let Some(_) = program_or_skip("gpg-agent", "gnupg").unwrap() else { return };
    let world = World::new(&[]);
    let unsigned = world.head();
    world.run("gpg", &["--batch", "--passphrase=", "--quick-generate-key", "Test <test@example.com>", "ed25519"]);
    let identity = ["-C", "repo", "-c", "user.name=Test", "-c", "user.email=test@example.com"];
    world.run("git", &[&identity[..], &["commit", "--allow-empty", "--gpg-sign", "--message=Signed"]].concat());
    let (key, listing) =
        (world.run("gpg", &["--export", "--armor"]), world.run("gpg", &["--list-keys", "--with-colons"]));
    world.run("gpgconf", &["--kill", "gpg-agent"]);
    let id = listing.lines().find(|line| line.starts_with("pub:")).unwrap().split(':').nth(4).unwrap();
    let signed = world.head();
    let altered = world.git(&["cat-file", "commit", "HEAD"]).replace("\nSigned", "\nAltered") + "\n";
    std::fs::write(world.folder.path().join("altered"), altered).unwrap();
    let altered = world.git(&["hash-object", "-w", "-t", "commit", "../altered"]);
    world.git(&["branch", "altered", &altered]);
    let signer = async |commit: &str, keys: &[&str]| {
        let trust = Trust { signing_keys: keys.iter().map(|key| key.to_string()).collect(), ..Trust::default() };
        let keyring = Keyring::new(vec![], vec![], Arc::new(trust));
        world.sources.signer(&Address::new(&world.url).at(commit), &keyring).await.map_err(|error| error.to_string())
    };
    assert_eq!(signer(&signed, &["not a key", &key]).await.unwrap(), [id]);
    assert_has(&signer(&signed, &[]).await.unwrap_err(), &format!("{id}, which is not in argocd-gpg-keys-cm"));
    assert_has(&signer(&unsigned, &[&key]).await.unwrap_err(), "has no GnuPG signature");
    assert_has(&signer(&altered, &[&key]).await.unwrap_err(), "has a bad signature");
}
