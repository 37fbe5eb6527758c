use super::*;

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let github = json!({"owner": "a", "repo": "b"});
    for (generator, words) in [
        (json!({"gitea": {}}), "pullRequest.gitea is not supported"),
        (json!({}), "pullRequest needs exactly one of github and gitlab"),
        (json!({"github": github, "gitlab": {}}), "exactly one"),
        (json!({"github": {"owner": "a"}}), "pullRequest.github needs repo"),
        (json!({"github": {"owner": "a", "repo": "b", "label": ["x"]}}), "pullRequest.github.label is no option"),
        (json!({"github": github, "filters": [{}, {"branchMatches": "a"}]}), "filters[1].branchMatches is no option"),
        (json!({"github": github, "filters": [{"titleMatch": "("}]}), "titleMatch is not a valid regular expression"),
        (json!({"github": {"tokenRef": {"secretName": "s"}}}), "tokenRef needs key"),
        (json!({"github": {"api": format!("https://me:{TOKEN}@forge.invalid")}}), "with no login"),
        (json!({"gitlab": {"project": 7}}), "project must be a string"),
        (json!({"gitlab": {"project": "7", "pullRequestState": "open"}}), "use one of opened"),
    ] {
        assert_fails(Request::pull_requests(&generator), words);
    }
    let github = json!({"organization": "a"});
    for (generator, words) in [
        (json!({"awsCodeCommit": {}}), "scmProvider.awsCodeCommit is not supported"),
        (json!({"github": github, "cloneProtocol": "git"}), "use one of ssh, https"),
        (json!({"github": github, "filters": [{"pathsExist": ["../../b"]}]}), "has a path with .."),
        (json!([]), "scmProvider must be a map"),
    ] {
        assert_fails(Request::repositories(&generator), words);
    }
    let plain =
        json!({"github": github, "gitlab": null, "values": {"a": "b"}, "template": {}, "requeueAfterSeconds": 5});
    let request = Request::repositories(&plain).unwrap();
    assert_eq!((request.api_url(), request.has_own_api()), ("https://api.github.com/", false));
}
