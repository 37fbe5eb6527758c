use axum::http::{HeaderMap, HeaderName};
use serde_json::{Value, json};
use wharf_argo::Application;

use super::provider::Provider;
use super::push::{Push, place};
use super::refresher::Pushes;

fn headers(pairs: &[(&'static str, &str)]) -> HeaderMap {
    pairs.iter().map(|(name, value)| (HeaderName::from_static(name), value.parse().unwrap())).collect()
}

fn read(pairs: &[(&'static str, &str)], body: &str) -> Result<Option<Push>, String> {
    let headers = headers(pairs);
    Provider::of(&headers).unwrap().push(&headers, body.as_bytes())
}

/// Which of some revisions the delivery moves, for an app with this URL in its second source.
fn moved(pairs: &[(&'static str, &str)], body: &Value, url: &str) -> Vec<&'static str> {
    let pushes: Vec<Push> = read(pairs, &body.to_string()).unwrap().into_iter().collect();
    let revisions = ["", "HEAD", "main", "refs/heads/main", "fix/x", "v1.2.3", "refs/tags/v1.2.3", "1.*", ">=1.0 <2"];
    let follows = |revision: &&str| {
        let sources = json!([{"repoURL": "https://example.com/other"}, {"repoURL": url, "targetRevision": revision}]);
        let app = Application::new(json!({"spec": {"sources": sources}}).into());
        Pushes::of(&pushes).are_followed_by(&app)
    };
    revisions.into_iter().filter(follows).collect()
}

const MAIN: [&str; 4] = ["", "HEAD", "main", "refs/heads/main"];
const TAG: [&str; 4] = ["v1.2.3", "refs/tags/v1.2.3", "1.*", ">=1.0 <2"];
const GITHUB: &[(&str, &str)] = &[("x-github-event", "push")];

fn github(name: &str) -> Value {
    json!({"ref": name, "commits": [{}], "repository": {"html_url": "https://github.com/a/shop", "default_branch": "main"}})
}

#[test]
fn github_moves_head_only_by_the_default_branch() {
    let url = "git@github.com:a/shop.git";
    assert_eq!(moved(GITHUB, &github("refs/heads/main"), url), MAIN);
    assert_eq!(moved(GITHUB, &github("refs/heads/fix/x"), url), ["fix/x"]);
    assert_eq!(moved(GITHUB, &github("refs/tags/v1.2.3"), url), TAG);
    assert!(moved(GITHUB, &github("refs/tags/nightly"), url).is_empty());
    assert!(moved(GITHUB, &github("refs/tags/v2.0.0"), url).is_empty());
    assert!(moved(GITHUB, &github("refs/heads/main"), "https://github.com/a/shop-2").is_empty());
    assert!(moved(&[("x-github-event", "ping")], &github("refs/heads/main"), url).is_empty());

    let json = github("refs/heads/main").to_string();
    let form = form_urlencoded::Serializer::new(String::new()).append_pair("payload", &json).finish();
    assert_eq!(read(GITHUB, &form), read(GITHUB, &json));
}

#[test]
fn gitlab_has_pushes_tags_and_system_hooks() {
    let project = json!({"web_url": "https://gitlab.com/a/b/shop", "default_branch": "main"});
    let url = "ssh://git@altssh.gitlab.com:443/a/b/shop.git";
    let moved = |event, body| moved(&[("x-gitlab-event", event)], &body, url);
    assert_eq!(moved("Push Hook", json!({"ref": "refs/heads/main", "project": project})), MAIN);
    assert_eq!(moved("Tag Push Hook", json!({"ref": "refs/tags/v1.2.3", "project": project})), TAG);
    assert_eq!(moved("System Hook", json!({"changes": [{"ref": "refs/heads/fix/x"}], "project": project})), ["fix/x"]);
    assert!(moved("System Hook", json!({"changes": {"title": {}}, "project": project})).is_empty());
}

#[test]
fn gitea_is_not_taken_for_github() {
    let pairs = [("x-github-event", "push"), ("x-gogs-event", "push")];
    assert_eq!(Provider::of(&headers(&pairs)), Some(Provider::Gogs));
    let mut body = github("refs/heads/main");
    body["repository"]["ssh_url"] = "git@shell.example.com:a/shop.git".into();
    assert_eq!(moved(&pairs, &body, "ssh://git@shell.example.com:2222/a/shop"), MAIN);
}

#[test]
fn bitbucket_cloud_tells_every_change_and_no_default_branch() {
    let pairs = [("x-hook-uuid", "1"), ("x-event-key", "repo:push")];
    let changes =
        json!([{"new": null, "old": {"type": "branch", "name": "fix/x"}}, {"new": {"type": "tag", "name": "v1.2.3"}}]);
    let body = json!({"push": {"changes": changes}, "repository": {"links": {"html": {"href": "https://bitbucket.org/a/shop"}}}});
    assert_eq!(
        moved(&pairs, &body, "https://me@bitbucket.org/a/shop.git"),
        [&["", "HEAD", "fix/x"][..], &TAG].concat()
    );
}

#[test]
fn bitbucket_server_has_a_url_for_each_protocol() {
    let urls = ["ssh://git@stash.example.com:7999/a/shop.git", "https://stash.example.com/scm/a/shop.git"];
    let links = json!({"clone": urls.map(|href| json!({"href": href}))});
    let body =
        json!({"changes": [{"ref": {"id": "refs/heads/main", "type": "BRANCH"}}], "repository": {"links": links}});
    for url in urls {
        assert_eq!(moved(&[("x-event-key", "repo:refs_changed")], &body, url), MAIN);
    }
    assert_eq!(read(&[("x-event-key", "diagnostics:ping")], ""), Ok(None));
}

#[test]
fn azure_devops_matches_its_ssh_form() {
    let repository =
        json!({"remoteUrl": "https://dev.azure.com/a/My%20Team/_git/shop", "defaultBranch": "refs/heads/main"});
    let body = json!({"resource": {"refUpdates": [{"name": "refs/heads/main"}], "repository": repository}});
    for url in ["git@ssh.dev.azure.com:v3/a/My%20Team/shop", "https://a@dev.azure.com/a/My Team/_git/shop"] {
        assert_eq!(moved(&[("x-vss-activityid", "1")], &body, url), MAIN);
    }
}

#[test]
fn each_provider_proves_itself_in_its_own_way() {
    // The example in GitHub's guide to validating deliveries.
    let (secret, body) = ("It's a Secret to Everybody", b"Hello, World!");
    let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
    for (provider, name, proof, secret) in [
        (Provider::GitHub, "x-hub-signature-256", signature, secret),
        (Provider::BitbucketServer, "x-hub-signature", signature, secret),
        (Provider::Gogs, "x-gogs-signature", &signature[7..], secret),
        (Provider::GitLab, "x-gitlab-token", "word", "word"),
        (Provider::BitbucketCloud, "x-hook-uuid", "1-2", "1-2"),
        (Provider::AzureDevOps, "authorization", "Basic bWU6d29yZA==", "me:word"),
    ] {
        let passes = |proof: &str, secret| provider.is_genuine(&headers(&[(name, proof)]), body, secret);
        assert!(passes(proof, secret), "{provider:?}");
        assert!(!passes(proof, "other") && !passes("", secret) && !passes(&proof[..proof.len() - 2], secret));
        assert!(!provider.is_genuine(&HeaderMap::new(), body, secret));
    }
    assert!(!Provider::GitHub.is_genuine(&headers(&[("x-hub-signature-256", signature)]), b"Hello", secret));
}

#[test]
fn spellings_of_one_repository_have_one_place() {
    for url in [
        "https://GitHub.com/a/shop/",
        "https://me:word@github.com:443/a/shop.git",
        "git@github.com:a/shop.git",
        "github.com:/a/shop",
        "ssh://git@ssh.github.com:443/a/shop.git",
        "ssh://git@github.com:a/shop",
    ] {
        assert_eq!(place(url), "github.com/a/shop", "{url}");
    }
    assert_eq!(place("http://[::1]:8080/shop"), place("ssh://git@[::1]/shop.git"));
}

#[test]
fn a_bad_body_is_refused_without_being_quoted_and_a_long_list_is_cut() {
    assert!(read(GITHUB, "llama").unwrap_err().starts_with("the body is not JSON"));
    assert!(!read(GITHUB, r#"{"repository": "llama"}"#).unwrap_err().contains("llama"));
    assert_eq!(read(GITHUB, "{}"), Ok(None));
    let changes: Vec<Value> = (0..500).map(|number| json!({"ref": format!("refs/heads/{number}")})).collect();
    let body = json!({"changes": changes, "project": {"web_url": "https://gitlab.com/a/shop"}}).to_string();
    let push = read(&[("x-gitlab-event", "System Hook")], &body).unwrap().unwrap();
    assert!(push.moves("99") && !push.moves("100"));
}

#[test]
fn a_push_touches_the_folders_of_the_files_that_it_names() {
    let mut body = github("refs/heads/main");
    body["commits"] = json!([{"added": null, "modified": ["apps/shop/a.yaml"]}, {"removed": ["base/b.yaml"]}]);
    let push = read(GITHUB, &body.to_string()).unwrap().unwrap();
    assert!(["", ".", "apps", "./apps/shop/", "base"].iter().all(|folder| push.touches(folder)));
    assert!(!["apps/sho", "apps/shop-2", "shop", "base/b.yaml"].iter().any(|folder| push.touches(folder)));
}

#[test]
fn sets_hear_of_their_own_pushes_and_pull_requests() {
    let generators = json!([
        {"git": {"repoURL": "git@github.com:a/shop.git", "revision": "HEAD"}},
        {"git": {"repoURL": "https://github.com/a/other", "revision": "main"}},
        {"pullRequest": {"github": {"owner": "A", "repo": "shop"}}},
        {"merge": {"generators": [{"pullRequest": {"gitlab": {"project": "7"}}}]}},
        {"matrix": {"generators": [{"list": {}}, {"git": {"repoURL": "{{url}}"}}]}},
    ]);
    let woken = |pairs: &[(&'static str, &str)], body: Value| -> Vec<usize> {
        let pushes: Vec<Push> = read(pairs, &body.to_string()).unwrap().into_iter().collect();
        let follows = |at: &usize| {
            let set = wharf_appset::ApplicationSet::new(json!({"spec": {"generators": [generators[at]]}}).into());
            set.feeds().iter().any(|feed| super::sets::News::of(&pushes).is_about(feed))
        };
        (0..5).filter(follows).collect()
    };
    assert_eq!(woken(GITHUB, github("refs/heads/main")), [0, 4]);
    let pull = |name| json!({"action": "opened", "repository": {"id": 7, "full_name": name}});
    assert_eq!(woken(&[("x-github-event", "pull_request")], pull("a/Shop")), [2]);
    assert_eq!(woken(&[("x-github-event", "pull_request")], pull("a/other")), [0; 0]);
    let merge = json!({"project": {"id": 7, "path_with_namespace": "b/shop"}, "repository": {"name": "shop"}});
    assert_eq!(woken(&[("x-gitlab-event", "Merge Request Hook")], merge), [3]);
}
