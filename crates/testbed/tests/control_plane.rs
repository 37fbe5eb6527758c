//! The control plane and what talks to it, against the real programs.

use std::io::{BufRead, BufReader};
use std::net::TcpStream;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, text};
use wharf_testbed::{ControlPlane, Kubelet, until};

/// One test, so that one control plane serves every step and its end can be checked too.
#[test]
fn a_control_plane_works_and_leaves_nothing_behind() -> Result<()> {
    let plane = ControlPlane::start()?;
    plane.client().ensure_namespace("shop")?;
    custom_objects_can_be_written(&plane)?;
    deployments_become_available(&plane)?;
    the_audit_log_tells_writes_from_dry_runs(&plane)?;
    an_unprivileged_user_is_refused(&plane)?;

    let (folder, address) = (plane.folder().to_owned(), api_server(plane.kubeconfig())?);
    drop(plane);
    assert!(!folder.exists());
    assert!(TcpStream::connect(address).is_err());
    Ok(())
}

fn custom_objects_can_be_written(plane: &ControlPlane) -> Result<()> {
    let client = plane.client();
    client.define(&[objects::definition("example.com", "Widget")])?;
    let widget = objects::object("example.com/v1", "Widget", "shop", "one", json!({"spec": {"size": 1}}));
    assert_eq!(client.get(&widget)?, None);
    let first = client.apply_as("someone", &widget)?;
    assert_eq!(first["metadata"]["managedFields"][0]["manager"], "someone");
    client.patch(&widget, json!({"spec": {"size": 2}}))?;
    assert_eq!(client.list("example.com/v1", "Widget", "")?[0]["spec"]["size"], 2);
    assert!(client.is_intact(&first)?);

    client.delete(&widget)?;
    client.gone(&widget)?;
    client.create(&widget)?;
    assert!(!client.is_intact(&first)?);
    assert!(client.create(&widget).is_err_and(|error| error.to_string().contains("409")));
    Ok(())
}

fn deployments_become_available(plane: &ControlPlane) -> Result<()> {
    let client = plane.client();
    let _kubelet = Kubelet::start(client, "shop");
    let web = client.create(&objects::deployment("shop", "web"))?;
    until("a replica is available", || Ok(client.live(&web)?["status"]["availableReplicas"] == 1))
}

fn the_audit_log_tells_writes_from_dry_runs(plane: &ControlPlane) -> Result<()> {
    let kubeconfig = format!("--kubeconfig={}", plane.admin_kubeconfig("audited")?.display());
    let kubectl = |words: &[&str]| plane.client().kubectl(&[&[&kubeconfig, "--namespace=shop"], words].concat());
    kubectl(&["create", "configmap", "earlier"])?;
    let mark = plane.audit_mark()?;
    plane.client().create(&objects::secret("shop", "unaudited", json!({"key": "value"})))?;
    kubectl(&["create", "configmap", "tried", "--dry-run=server"])?;
    kubectl(&["create", "configmap", "made"])?;

    let writes: Vec<_> = plane.writes_since(mark)?.iter().map(|write| format!("{}: {write}", write.user)).collect();
    assert_eq!(writes, ["audited: create configmaps/made"]);
    assert!(plane.requests_since(mark)?.iter().any(|it| it.to_string() == "create configmaps/tried (dry run)"));
    Ok(())
}

fn an_unprivileged_user_is_refused(plane: &ControlPlane) -> Result<()> {
    let client = plane.client();
    let kubeconfig = format!("--kubeconfig={}", plane.unprivileged_kubeconfig("guest")?.display());
    let read = || client.kubectl(&[&kubeconfig, "get", "namespace", "shop"]);
    assert!(read().is_err_and(|error| error.to_string().contains("Forbidden")));
    client.kubectl(&["create", "clusterrolebinding", "guest", "--clusterrole=cluster-admin", "--user=guest"])?;
    until("the binding takes effect", || Ok(read().is_ok()))
}

const VICTIM: &str = "WHARF_TESTBED_VICTIM";

/// Runs itself again as the process that is killed.
#[test]
fn a_killed_test_leaves_nothing_behind() -> Result<()> {
    if env::var_os(VICTIM).is_some() {
        let plane = ControlPlane::start()?;
        eprintln!("{}", plane.kubeconfig().display());
        return Ok(io::stdin().read_line(&mut String::new()).map(drop)?);
    }
    let mut victim = Command::new(env::current_exe()?)
        .args(["--exact", "a_killed_test_leaves_nothing_behind", "--nocapture"])
        .env(VICTIM, "1")
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()?;
    let line = BufReader::new(victim.stderr.take().context("no pipe")?).lines().next().context("no output")??;
    let kubeconfig = PathBuf::from(&line);
    let address = api_server(&kubeconfig).context(line)?;
    assert!(TcpStream::connect(&address).is_ok());

    victim.kill()?;
    victim.wait()?;
    until("the API server is gone", || Ok(TcpStream::connect(&address).is_err()))?;
    until("the folder is gone", || Ok(!kubeconfig.parent().is_some_and(Path::exists)))
}

fn api_server(kubeconfig: &Path) -> Result<String> {
    let config: Value = serde_json::from_slice(&fs::read(kubeconfig)?)?;
    Ok(text(&config["clusters"][0]["cluster"]["server"]).trim_start_matches("https://").to_owned())
}
