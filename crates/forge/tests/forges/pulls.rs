use wharf_source::GitHubApp;
use wharf_testbed::remotes::GitHub;

use super::*;

#[tokio::test]
async fn github_gives_every_page_and_the_filters_choose() {
    let mut pulls: Vec<_> = (1..=230).map(pull).collect();
    pulls[6]["labels"] = json!([{"name": "preview"}, {"name": "big"}]);
    pulls[204]["labels"] = json!([{"name": "preview"}]);
    pulls[204]["base"]["ref"] = json!("release/1");
    let server =
        forge(
            move |asked| {
                if asked.path == "/api/v3/repos/acme/shop/pulls" { page(asked, &pulls) } else { Response::status(404) }
            },
        );
    let all = run(Request::pull_requests(&github_pulls(&server))).await.unwrap();
    assert_eq!(column(&all, "number"), (1..=230).map(|it| it.to_string()).collect::<Vec<_>>());
    let expected = json!({
        "number": "205", "title": "Change 205", "author": "ada", "branch": "Fix/No_205", "branch_slug": "fix-no-205",
        "target_branch": "release/1", "target_branch_slug": "release-1",
        "head_sha": SHA, "head_short_sha": "01234567", "head_short_sha_7": "0123456",
    });
    assert_eq!(all[204], expected);

    for (labels, filters, numbers) in [
        (json!(["preview"]), json!([]), vec!["7", "205"]),
        (json!(["preview", "big"]), json!(null), vec!["7"]),
        (
            json!([]),
            json!([{"branchMatch": "_20", "targetBranchMatch": "^rel"}, {"titleMatch": " 3$"}]),
            vec!["3", "205"],
        ),
    ] {
        let mut generator = github_pulls(&server);
        (generator["github"]["labels"], generator["filters"]) = (labels, filters);
        let chosen = run(Request::pull_requests(&generator).map(|it| it.go_templates(true))).await.unwrap();
        assert_eq!(column(&chosen, "number"), numbers);
        assert!(chosen.last().unwrap()["labels"].as_array().unwrap().contains(&json!("preview")));
    }
}

#[tokio::test]
async fn gitlab_filters_by_itself_and_may_have_a_private_authority() {
    let request = |iid| {
        json!({"iid": iid, "title": "T", "source_branch": "a", "target_branch": "main", "sha": SHA,
               "author": {"username": "ada"}, "labels": ["needs review"]})
    };
    let requests: Vec<_> = (1..=101).map(request).collect();
    let server = WebServer::with_tls(move |asked| page(asked, &requests)).unwrap();
    let mut generator = json!({"gitlab": {
        "project": "acme/shop.web", "api": server.url, "labels": ["needs review", "a&b"], "pullRequestState": "opened",
        "caRef": {"configMapName": "ca", "key": "pem"},
    }});
    assert_fails(run(Request::pull_requests(&generator)).await, "certificate");
    let request = Request::pull_requests(&generator).unwrap().go_templates(true);
    assert_eq!((request.ca_ref(), request.token_ref(), request.api_url()), (Some(("ca", "pem")), None, &*server.url));
    let all = request.run(Access { authorities: server.authority.clone(), ..Access::default() }).await.unwrap();
    assert_eq!((all.len(), &all[100]["number"], &all[100]["labels"]), (101, &json!("101"), &json!(["needs review"])));
    let last = server.log().pop().unwrap();
    assert_eq!(last.path, "/api/v4/projects/acme%2Fshop%2Eweb/merge_requests");
    assert_eq!(
        (&*last.query, &*last.authorization),
        ("labels=needs%20review%2Ca%26b&state=opened&per_page=100&page=2", "")
    );

    generator["gitlab"]["insecure"] = json!(true);
    assert_eq!(run(Request::pull_requests(&generator)).await.unwrap().len(), 101);
}

#[tokio::test]
async fn a_github_app_signs_in_at_its_own_server_only() {
    let Some(github) = GitHub::start_or_skip("2100-01-01T00:00:00Z").unwrap() else { return };
    let (private_key, api_url) = (github.private_key.clone(), format!("{}/api/v3", github.server.url));
    let app = GitHubApp { id: GitHub::APP, installation: None, private_key, api_url };
    let mut generator = json!({"github": {"owner": "acme", "repo": "shop", "appSecretName": "app"}});
    let request = Request::pull_requests(&generator).unwrap();
    assert_eq!(request.app_secret(), Some("app"));
    // The stand-in hands out tokens, and serves nothing for them.
    assert_fails(request.run_as_app(&app, github.server.authority.clone()).await, "pulls answered with status 401");
    let last = github.server.log().pop().unwrap();
    assert_eq!(last.authorization, format!("Bearer {}", GitHub::TOKEN));

    let other = forge(|_| Response::ok("[]"));
    generator["github"]["api"] = json!(other.url);
    let request = Request::pull_requests(&generator).unwrap();
    assert_fails(request.run_as_app(&app, String::new()).await, "githubAppEnterpriseBaseUrl must name");
    assert_fails(request.run(Access::default()).await, "appSecretName");
    assert!(other.log().is_empty());
}
