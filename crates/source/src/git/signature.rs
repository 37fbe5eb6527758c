//! Who signed a commit, by the real git and GnuPG and with only the keys that we were given.

use std::path::Path;
use std::time::Duration;

use super::command::git;
use crate::Error;
use crate::child::Child;

const DEADLINE: Duration = Duration::from_secs(60);

/// `store` holds the repository, and `home` is an empty private folder. The inner error says why it is not good.
pub(super) async fn verify(
    store: &Path,
    home: &Path,
    commit: &str,
    keys: &[String],
) -> Result<Result<Vec<String>, String>, Error> {
    // An agent would outlive us, and public keys need none.
    tokio::fs::write(home.join("gpg.conf"), "batch\nno-autostart\nno-auto-key-retrieve\n")
        .await
        .map_err(Error::cache)?;
    let mut import = Child::new("gpg --import", home).env("GNUPGHOME", home);
    for (at, key) in keys.iter().enumerate() {
        let file = home.join(format!("key-{at}"));
        tokio::fs::write(&file, key).await.map_err(Error::cache)?;
        import = import.args([file]);
    }
    // One bad key must not void the others.
    match import.run(DEADLINE).await {
        Ok(_) | Err(Error::Program { .. }) => {}
        Err(other) => return Err(other),
    }
    let run = |name, args: &[&str]| git(name, store).env("GNUPGHOME", home).args(args).run(DEADLINE);
    let verdict = run("git verify-commit", &[commit]).await;
    let facts = run("git log", &["-1", "--format=%G?%n%GK%n%GP", commit, "--"]).await?;
    let facts = String::from_utf8_lossy(&facts);
    let mut lines = facts.lines();
    let state = lines.next().unwrap_or_default();
    let mut ids: Vec<_> =
        lines.filter_map(|id| id.get(id.len().checked_sub(16)?..)).map(str::to_ascii_uppercase).collect();
    ids.dedup();
    let key = ids.first().map_or("", String::as_str);
    Ok(Err(match state {
        "G" | "U" if verdict.is_ok() => return Ok(Ok(ids)),
        "N" => "has no GnuPG signature".to_owned(),
        "E" => format!("is signed with the key {key}, which is not in argocd-gpg-keys-cm"),
        "X" | "Y" => format!("is signed with the key {key}, but that or the signature has expired"),
        "R" => format!("is signed with the key {key}, which is revoked"),
        _ => "has a bad signature".to_owned(),
    }))
}
