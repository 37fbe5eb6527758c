use std::sync::atomic::{AtomicBool, Ordering};

use super::*;

/// Each repository with its topics, and each of its branches with its files.
type Organisation =
    &'static [(&'static str, &'static [&'static str], &'static [(&'static str, &'static [&'static str])])];
const ACME: Organisation = &[
    ("shop", &["deploy", "web"], &[("main", &["k8s/app.yaml"]), ("Dev/x", &["k8s/app.yaml", "skip"])]),
    ("docs", &[], &[("main", &["a b.md"])]),
    ("empty", &["deploy"], &[]),
];

/// Both forges at once.
fn answer(asked: &Asked) -> Response {
    let plain = |text: &str| text.replace("%2F", "/").replace("%2E", ".").replace("%20", " ");
    let path = plain(&asked.path);
    if ["/api/v3/orgs/acme/repos", "/api/v4/groups/acme/team/projects"].contains(&&*path) {
        let repository = |(id, (name, topics, _)): (usize, &(_, _, _))| {
            let (ssh, https) = (format!("git@forge.invalid:{name}"), format!("https://forge.invalid/{name}"));
            if path.contains("v3") {
                json!({"id": id, "name": name, "owner": {"login": "acme"}, "default_branch": "main", "topics": topics,
                       "ssh_url": ssh, "clone_url": https})
            } else {
                json!({"id": id, "path": name, "namespace": {"full_path": "acme"}, "default_branch": "main",
                       "topics": [], "tag_list": topics, "ssh_url_to_repo": ssh, "http_url_to_repo": https})
            }
        };
        return page(asked, &ACME.iter().enumerate().map(repository).collect::<Vec<_>>());
    }
    let found = ACME.iter().enumerate().find_map(|(id, (name, _, branches))| {
        let places = [format!("/api/v3/repos/acme/{name}/"), format!("/api/v4/projects/{id}/repository/")];
        Some((places.iter().find_map(|it| path.strip_prefix(it))?, *branches))
    });
    let (rest, branches) = found.unwrap();
    let branch = |name: &str| json!({"name": name, "commit": {if path.contains("v3") { "sha" } else { "id" }: SHA}});
    let reference = plain(parameter(asked, "ref").unwrap_or_default());
    let files = branches.iter().find(|it| it.0 == reference).map_or(&[][..], |it| it.1);
    let has_folder = |path: &str| files.iter().any(|it| it.starts_with(&format!("{path}/")));
    let body = match rest.split_once('/').unwrap_or((rest, "")) {
        ("branches", "") => return page(asked, &branches.iter().map(|it| branch(it.0)).collect::<Vec<_>>()),
        ("branches", name) => branches.iter().any(|it| it.0 == name).then(|| branch(name)),
        ("contents", path) => (files.contains(&path) || has_folder(path)).then(|| json!({})),
        ("files", path) => files.contains(&path).then(|| json!({})),
        _ => Some(if has_folder(&plain(parameter(asked, "path").unwrap())) { json!([{}]) } else { json!([]) }),
    };
    body.map_or(Response::status(404), |it| Response::ok(it.to_string()))
}

fn generators(server: &WebServer, all_branches: bool) -> [Value; 2] {
    [
        json!({"github": {"organization": "acme", "api": server.url, "allBranches": all_branches}}),
        json!({"gitlab": {"group": "acme/team", "api": server.url, "allBranches": all_branches}}),
    ]
}

#[tokio::test]
async fn both_forges_give_the_same_branches_for_the_same_filters() {
    let server = forge(answer);
    for (all_branches, filters, expected) in [
        (false, json!([]), "shop:main docs:main"),
        (true, json!([{}]), "shop:main shop:dev-x docs:main"),
        (false, json!([{"labelMatch": "^dep"}]), "shop:main"),
        (false, json!([{"labelMatch": "web"}, {"repositoryMatch": "^do"}]), "shop:main docs:main"),
        (true, json!([{"pathsExist": ["k8s/"]}]), "shop:main shop:dev-x"),
        (true, json!([{"pathsExist": ["k8s/app.yaml"], "pathsDoNotExist": ["skip"]}]), "shop:main"),
        (
            true,
            json!([{"repositoryMatch": "shop", "branchMatch": "/"}, {"pathsExist": ["a b.md"]}]),
            "shop:dev-x docs:main",
        ),
        // A filter on repositories alone and one on branches must both pass.
        (true, json!([{"repositoryMatch": "shop"}, {"branchMatch": "main"}]), "shop:main"),
    ] {
        for mut generator in generators(&server, all_branches) {
            generator["filters"] = filters.clone();
            let rows = run(Request::repositories(&generator)).await.unwrap();
            let pairs = column(&rows, "repository").into_iter().zip(column(&rows, "branchNormalized"));
            assert_eq!(pairs.map(|(a, b)| format!("{a}:{b}")).collect::<Vec<_>>().join(" "), expected, "{generator}");
        }
    }
    for mut generator in generators(&server, true) {
        let mut expected = json!({
            "organization": "acme", "repository": "shop", "repository_id": 0, "url": "git@forge.invalid:shop",
            "branch": "Dev/x", "branchNormalized": "dev-x", "labels": "deploy,web",
            "sha": SHA, "short_sha": "01234567", "short_sha_7": "0123456",
        });
        assert_eq!(run(Request::repositories(&generator)).await.unwrap()[1], expected);
        (generator["cloneProtocol"], expected["url"]) = (json!("https"), json!("https://forge.invalid/shop"));
        assert_eq!(run(Request::repositories(&generator)).await.unwrap()[1], expected);
    }
}

#[tokio::test]
async fn gitlab_is_told_which_projects_to_list() {
    let server = forge(|_| Response::ok("[]"));
    for options in [json!({}), json!({"includeSubgroups": true, "includeSharedProjects": false, "topic": "a b"})] {
        let mut generator = json!({"gitlab": options});
        (generator["gitlab"]["group"], generator["gitlab"]["api"]) = (json!("7"), json!(server.url));
        run(Request::repositories(&generator)).await.unwrap();
    }
    let queries: Vec<_> = server.log().into_iter().map(|it| it.query).collect();
    assert_eq!(queries[0], "include_subgroups=false&with_shared=true&per_page=100");
    assert_eq!(queries[1], "include_subgroups=true&with_shared=false&topic=a%20b&per_page=100");
}

#[tokio::test]
async fn a_404_from_a_repository_that_is_out_of_sight_is_no_absence() {
    for all_branches in [false, true] {
        let is_listed = AtomicBool::new(false);
        let server =
            forge(move |asked| match (asked.path.ends_with("/repos"), is_listed.swap(true, Ordering::SeqCst)) {
                (_, false) => answer(asked),
                (true, true) => Response::ok("[]"),
                (false, true) => Response::status(404),
            });
        let [generator, _] = generators(&server, all_branches);
        assert_fails(run(Request::repositories(&generator)).await, "repos/acme/shop was not found");
    }
}
