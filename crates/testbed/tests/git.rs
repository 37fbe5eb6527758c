//! The Git server, against the real git client.

use anyhow::Result;
use serde_json::json;
use wharf_testbed::{Content, GitServer, Traffic};

#[test]
fn commits_are_served_and_traffic_is_counted() -> Result<()> {
    let server = GitServer::start()?;
    for version in ["0", "2"] {
        let origin = server.repo(&format!("origin-{version}"))?;
        origin.commit([("old.txt", "old")])?;
        let head =
            origin.commit([("old.txt", Content::Removed), ("a/b.yaml", json!([{"a": "on"}, {"b": 1}]).into())])?;
        let reader = server.repo(&format!("reader-{version}"))?;
        reader.git(&["config", "protocol.version", version])?;

        assert_eq!(reader.git(&["ls-remote", &origin.url(), "main"])?, format!("{head}\trefs/heads/main"));
        assert_eq!(origin.traffic(), Traffic { listings: 1, fetches: 0 });

        reader.git(&["fetch", &origin.url(), "main"])?;
        assert_eq!(origin.traffic(), Traffic { listings: 2, fetches: 1 });
        assert_eq!(reader.traffic(), Traffic::default());
        assert_eq!(reader.git(&["ls-tree", "-r", "--name-only", &head])?, "a/b.yaml");
        assert_eq!(reader.git(&["show", &format!("{head}:a/b.yaml")])?, "a: \"on\"\n---\nb: 1");
    }
    Ok(())
}

#[test]
fn a_missing_repository_is_not_found() -> Result<()> {
    let repo = GitServer::start()?.repo("here")?;
    let error = repo.git(&["ls-remote", &format!("{}-not", repo.url())]).unwrap_err();
    assert!(error.to_string().contains("404") || error.to_string().contains("not found"), "{error}");
    Ok(())
}
