use super::*;

#[test]
fn sources_match_by_normalised_url() {
    for (rules, url, expected) in [
        ("", "https://git.example.com/a/shop", false),
        ("*", "https://git.example.com/a/shop", true),
        ("https://git.example.com/A/shop.git", "https://GIT.example.com/a/shop", true),
        ("https://git.example.com/a/shop", "https://git.example.com/a/shop.git/", true),
        ("https://git.example.com/a/shop.git/", "https://git.example.com/a/shop", true),
        ("https://git.example.com/a/*", "https://git.example.com/a/shop/", true),
        ("https://charts.example.com/*", "https://charts.example.com/", true),
        ("https://git.example.com/a/", "https://git.example.com/a/shop", false),
        ("git@h:*/*", "ssh://git@h:2222/x", false),
        ("ssh://git@h:2222/team/*", "git@h:2222/team/x", false),
        ("https://h/a/shop", "https://h/a/shop.git.git", false),
        ("*/", "https://git.example.com/a/shop", false),
        ("git@git.example.com:a/*", "ssh://git@git.example.com/a/shop.git", true),
        ("git@git.example.com:a/*", "https://git.example.com/a/shop", false),
        ("https://git.example.com/a/*", "https://git.example.com/a/b/shop", false),
        ("https://git.example.com/a/**", "https://git.example.com/a/b/shop", true),
        ("https://git.example.com/**shop", "https://git.example.com/a/b/my-shop", true),
        ("* !https://git.example.com/a/*", "https://git.example.com/a/shop.git", false),
        ("* !https://git.example.com/a/shop", "https://git.example.com/a/shop.git/", false),
        ("!https://git.example.com/a/*", "https://git.example.com/b/shop", true),
        ("https://git.example.com/a/**", "https://git.example.com/a/../b/shop", false),
        ("* !https://git.example.com/b/*", "https://git.example.com/a/%2E%2E/b/shop", false),
        ("https://*.example.com/*", "https://example.org#.example.com/shop", false),
    ] {
        let rules: Vec<&str> = rules.split_whitespace().collect();
        assert_eq!(project(json!({"sourceRepos": rules})).permits_source(url), expected, "{rules:?} {url}");
    }
}

#[test]
fn a_repository_that_is_scoped_to_the_project_is_permitted_as_written() {
    let all = projects(json!({"team": {"spec": {}}}), None);
    let team =
        all.with_repositories([("team", "https://a/shop"), ("team", "!*"), ("other", "https://a/b")]).get("team");
    let team = team.unwrap();
    assert!(team.permits_source("https://a/shop.git") && !team.permits_source("https://a/b"));
}

#[test]
fn destinations_allow_by_name_or_server_and_denials_win() {
    let all = json!({"server": "*", "namespace": "*"});
    for (places, namespace, expected) in [
        (json!([]), "shop", false),
        (json!([{"name": "pro*", "namespace": "shop"}]), "shop", true),
        (json!([{"server": "https://*.com", "namespace": "shop-*"}]), "shop", false),
        (json!([{"server": "*", "namespace": "shop"}]), "", false),
        (json!([{"server": "*", "namespace": "!{kube-*,argocd}"}]), "shop", true),
        (json!([all, {"server": "*", "namespace": "!{kube-*,argocd}"}]), "argocd", false),
        (json!([all, {"server": "https://dev", "namespace": "!shop"}]), "shop", true),
        (json!([all, {"server": "!https://prod.*", "namespace": "shop"}]), "shop", false),
        (json!([all, {"server": "!https://prod.*", "namespace": "other"}]), "shop", true),
        (json!([all, {"name": "!prod", "namespace": "other"}]), "shop", false),
    ] {
        let verdict = project(json!({"destinations": places})).check_destination(&prod(), namespace);
        assert_eq!(verdict.is_ok(), expected, "{places} {namespace}");
    }
}

#[test]
fn a_scoped_cluster_needs_no_entry_and_can_be_the_only_kind_allowed() {
    let scoped = Cluster { project: "team".into(), namespaces: vec!["shop".into()], ..prod() };
    assert_eq!(project(json!({})).check_destination(&scoped, "shop"), Ok(()));
    assert!(project(json!({})).check_destination(&scoped, "other").is_err());
    let only =
        project(json!({"permitOnlyProjectScopedClusters": true, "destinations": [{"server": "*", "namespace": "*"}]}));
    assert_eq!(only.check_destination(&scoped, "shop"), Ok(()));
    assert!(only.check_destination(&prod(), "shop").unwrap_err().contains("only its own clusters"));
}

#[test]
fn objects_are_checked_by_kind_name_and_namespace() {
    let mut spec = json!({
        "destinations": [{"server": "*", "namespace": "shop"}],
        "clusterResourceWhitelist": [{"group": "", "kind": "Namespace", "name": "shop*"}],
        "clusterResourceBlacklist": [{"group": "*", "kind": "*", "name": "*-admin"}],
        "namespaceResourceBlacklist": [{"group": "*.k8s.io", "kind": "Role*"}],
    });
    let check = |spec: &Value, cluster: &Cluster, [group, kind, namespace, name]: [&str; 4]| {
        project(spec.clone()).check_object(cluster, &ObjectKey::new(group, kind, namespace, name))
    };
    let (namespace, deployment) = (["", "Namespace", "", "shop"], ["apps", "Deployment", "shop", "web"]);
    assert_eq!(check(&spec, &prod(), namespace).and(check(&spec, &prod(), deployment)), Ok(()));
    for (key, cure) in [
        (["", "Namespace", "", "other"], "clusterResourceWhitelist"),
        (["", "Namespace", "", "shop-admin"], "clusterResourceBlacklist"),
        (["rbac.authorization.k8s.io", "RoleBinding", "shop", "a"], "namespaceResourceBlacklist"),
        (["apps", "Deployment", "other", "web"], "spec.destinations"),
    ] {
        assert!(check(&spec, &prod(), key).unwrap_err().contains(cure), "{key:?}");
    }
    let narrow = Cluster { namespaces: vec!["other".into()], ..prod() };
    assert!(check(&spec, &narrow, namespace).unwrap_err().contains("clusterResources"));
    assert!(check(&spec, &narrow, deployment).unwrap_err().contains("add shop to namespaces"));
    assert_eq!(check(&spec, &Cluster { cluster_resources: true, ..narrow }, namespace), Ok(()));
    spec["namespaceResourceWhitelist"] = json!([]);
    assert!(check(&spec, &prod(), deployment).unwrap_err().contains("namespaceResourceWhitelist"));
}

#[test]
fn the_first_matching_service_account_holds() {
    let entry = |namespace, account| json!({"server": "https://prod.*", "namespace": namespace, "defaultServiceAccount": account});
    let entries = [entry("shop", "ops:deployer"), entry("bad", "a*"), entry("*", "deployer")];
    let project = project(json!({"destinationServiceAccounts": entries}));
    let account = |namespace| project.service_account(&prod(), namespace, "home");
    assert_eq!(account("shop").unwrap(), "system:serviceaccount:ops:deployer");
    assert_eq!(account("web").unwrap(), "system:serviceaccount:web:deployer");
    assert_eq!(account("").unwrap(), "system:serviceaccount:home:deployer");
    assert!(account("bad").unwrap_err().contains("names no service account"));
    assert!(project.service_account(&Cluster::own(), "shop", "home").unwrap_err().contains("has no service account"));
}
