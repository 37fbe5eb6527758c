//! Our answers against those of the real `argocd` program.

use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use wharf_manifest::yaml;

/// The policy's data, the whole row, the answer and the question.
fn each_case(mut check: impl FnMut(&Value, &str, &str, [&str; 4])) -> usize {
    let (table, mut count) = (yaml::parse(include_str!("answers.yaml")).unwrap(), 0);
    for section in table.as_array().unwrap() {
        for row in section["cases"].as_array().unwrap().iter().map(|row| row.as_str().unwrap()) {
            let [answer, question @ ..] = <[&str; 5]>::try_from(row.split('|').collect::<Vec<_>>()).unwrap();
            check(&section["data"], row, answer, question);
            count += 1;
        }
    }
    count
}

#[test]
fn we_give_the_recorded_answers() {
    let count = each_case(|data, row, answer, [subject, action, resource, object]| {
        let allows = super::account(subject, &super::policy(data.clone())).allows(resource, action, object);
        assert_eq!(if allows { "Yes" } else { "No" }, answer, "{row}");
    });
    assert!(count >= 100);
}

#[test]
#[ignore = "runs the argocd program on PATH once for each case"]
fn argocd_gives_the_recorded_answers() {
    // It wants a cluster's address, which it does not use.
    let (home, unused) = (tempfile::tempdir().unwrap(), TcpListener::bind("127.0.0.1:0").unwrap());
    let (file, mut differing) = (home.path().join("policy.json"), Vec::new());
    let count = each_case(|data, row, answer, question| {
        std::fs::write(&file, json!({"apiVersion": "v1", "kind": "ConfigMap", "data": data}).to_string()).unwrap();
        let mut command = Command::new("argocd");
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path))).env("HOME", home.path());
        command.args(["admin", "settings", "rbac", "can", "--strict=false"]).args(question);
        command.arg(format!("--server=http://{}", unused.local_addr().unwrap())).arg("--policy-file").arg(&file);
        let output = command.output().unwrap();
        if String::from_utf8_lossy(&output.stdout).trim() != answer {
            differing.push(format!("{row} {}", String::from_utf8_lossy(&output.stderr)));
        }
    });
    println!("{} of {count} answers are the same", count - differing.len());
    assert!(differing.is_empty(), "{differing:#?}");
}
