//! One control plane for most tests, and a namespace for each.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};
use wharf_testbed::objects::{self, merged};
use wharf_testbed::{Client, ControlPlane, programs, until};

pub const WHARF: &str = env!("CARGO_BIN_EXE_wharf");
pub const CASCADE: &str = "resources-finalizer.argocd.argoproj.io";

static PLANE: LazyLock<Result<ControlPlane>> = LazyLock::new(|| {
    let plane = ControlPlane::start()?;
    // Tests that run at once must not race to make them.
    plane.client().define(&objects_in(&wharf(Path::new("/dev/null"), &["crds"], 0)?)?)?;
    Ok(plane)
});

pub fn plane() -> Result<&'static ControlPlane> {
    PLANE.as_ref().map_err(|error| anyhow!("{error:#}"))
}

pub fn deploy(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../../deploy").join(path)
}

/// Checks the exit status, and gives standard output or, if there is none, standard error.
fn run(program: &Path, kubeconfig: &Path, words: &[&str], status: i32) -> Result<String> {
    let home = tempfile::tempdir()?;
    let mut command = Command::new(program);
    command.args(words).env_clear().env("PATH", programs::search_path()?);
    let output = command.env("KUBECONFIG", kubeconfig).env("HOME", home.path()).output()?;
    let (stdout, stderr) = (String::from_utf8(output.stdout)?, String::from_utf8(output.stderr)?);
    println!("$ {}\n{stderr}{}", words.join(" "), stdout.chars().take(4000).collect::<String>());
    ensure!(output.status.code() == Some(status), "{words:?} ended with {}: {stderr}", output.status);
    Ok(if stdout.is_empty() { stderr } else { stdout })
}

pub fn wharf(kubeconfig: &Path, words: &[&str], status: i32) -> Result<String> {
    run(Path::new(WHARF), kubeconfig, words, status)
}

pub fn helm(kubeconfig: &Path, words: &[&str], status: i32) -> Result<String> {
    run(&programs::find("helm")?, kubeconfig, words, status)
}

/// A command of the tester's, for the installation in `namespace`.
pub fn wharf_in(namespace: &str, words: &[&str], status: i32) -> Result<String> {
    wharf(plane()?.kubeconfig(), &[words, &["-n", namespace]].concat(), status)
}

/// By kind and name.
pub fn objects_in(yaml: &str) -> Result<Vec<Value>> {
    let (found, errors) = wharf_manifest::yaml::read_objects(yaml.as_bytes());
    ensure!(errors.is_empty(), "{errors:?}");
    let mut objects: Vec<Value> = found.into_iter().map(|it| it.object.into_json()).collect();
    objects.sort_by_key(objects::describe);
    Ok(objects)
}

pub fn our_deployment(namespace: &str) -> Value {
    objects::object("apps/v1", "Deployment", namespace, "wharfinger", json!({}))
}

pub fn restricted_namespace(client: &Client, name: &str) -> Result<()> {
    let labels = json!({"metadata": {"labels": {"pod-security.kubernetes.io/enforce": "restricted"}}});
    client.create(&merged(objects::namespace(name), labels)).map(drop)
}

/// Waits for a Pod of ours that nothing has started.
pub fn new_pod(client: &Client, namespace: &str) -> Result<Value> {
    let is_new = |pod: &Value| pod["status"]["phase"] == "Pending" && pod["spec"]["serviceAccountName"] == "wharfinger";
    until("a Pod is admitted", || Ok(client.list("v1", "Pod", namespace)?.into_iter().find(is_new)))
}

pub fn argo_cds_controller(namespace: &str, replicas: u8) -> Value {
    let mut spec = objects::deployment(namespace, "argo")["spec"].take();
    spec["template"]["spec"]["containers"][0]["args"] = json!(["/usr/local/bin/argocd-application-controller"]);
    spec["replicas"] = replicas.into();
    objects::object("apps/v1", "StatefulSet", namespace, "argocd-application-controller", json!({"spec": spec}))
}

pub fn has_condition(app: &Value, kind: &str, words: &str) -> bool {
    let mut conditions = objects::items(&app["status"]["conditions"]).iter();
    conditions.any(|it| it["type"] == kind && objects::text(&it["message"]).contains(words))
}
