//! Runs the first container of a Pod as a kubelet would, with this machine's programs for an image.
//!
//! It gets the Pod's name, user, arguments, variables and token, and a read-only file system but for its `emptyDir`.
//! Every mount is made in a private namespace, which takes root. The network is the machine's, so its ports move to
//! free ones on loopback.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use ureq::Agent;

use crate::control_plane::ControlPlane;
use crate::objects::{self, items, text};
use crate::port::free_port;
use crate::process::{Process, output_of, read_log};
use crate::programs;

const UNSHARE: [&str; 4] = ["--mount", "--uts", "--propagation", "private"];
/// `remount,bind` changes only this namespace's view of a file system.
const SCRIPT: &str = r#"
set -eu
umask 022
echo "$POD" > /proc/sys/kernel/hostname
mount -n -t tmpfs -o mode=755 tmpfs /var/run
mkdir -p /var/run/bin "$TOKEN_AT"
for file in token ca.crt namespace; do cat "$FILES/$file" > "$TOKEN_AT/$file"; done
for program in "$FILES"/bin/*; do
    touch "/var/run/bin/${program##*/}"
    mount -n --bind "$program" "/var/run/bin/${program##*/}"
done
mount -n -t tmpfs -o mode=755 tmpfs "${WRITABLE%/*}"
mkdir "$WRITABLE"
findmnt -rno TARGET | while read -r target; do mount -n -o remount,bind,ro "$target" 2>/dev/null || true; done
mount -n -t tmpfs -o mode=777 tmpfs "$WRITABLE"
for folder in / /tmp /var/tmp /dev/shm /var/run; do
    if [ -w "$folder" ]; then echo "$folder is still writable"; exit 1; fi
done
cd /
exec setpriv --reuid "$ID" --regid "$ID" --clear-groups --no-new-privs --bounding-set=-all env -i "$@"
"#;

/// Killed when dropped.
pub struct Container {
    process: Process,
    log: PathBuf,
}

impl Container {
    /// Says that the test is skipped, if this machine cannot run one.
    pub fn is_possible_or_skip() -> Result<bool> {
        let probe = "mount -n -t tmpfs tmpfs /var/run && setpriv --reuid 65532 findmnt /";
        let Err(reason) = output_of(Command::new("unshare").args(UNSHARE).args(["sh", "-c", probe])) else {
            return Ok(true);
        };
        // Not `eprintln!`, whose output the harness hides when a test passes.
        writeln!(io::stderr(), "SKIPPED {}: {reason}", std::thread::current().name().unwrap_or("a test"))?;
        Ok(false)
    }

    /// `wharf` stands for the image's entry point. Once the readiness probe passes over HTTP, the Pod is marked ready.
    pub fn start(plane: &ControlPlane, wharf: impl AsRef<Path>, pod: &Value) -> Result<Self> {
        let (spec, container) = (&pod["spec"], &pod["spec"]["containers"][0]);
        let folder = plane.folder().join(text(&pod["metadata"]["name"]));
        fs::create_dir_all(folder.join("bin"))?;
        for program in [std::path::absolute(wharf)?, programs::find("helm")?, programs::find("kustomize")?] {
            std::os::unix::fs::symlink(&program, folder.join("bin").join(program.file_name().unwrap_or_default()))?;
        }
        write_account(plane, pod, &folder)?;
        let mount_of = |source: &str| {
            let volume = items(&spec["volumes"]).iter().find(|volume| volume[source].is_object());
            let mut mounts = items(&container["volumeMounts"]).iter();
            let mount = volume.and_then(|volume| mounts.find(|mount| mount["name"] == volume["name"]));
            mount.map(|mount| text(&mount["mountPath"])).with_context(|| format!("the container mounts no {source}"))
        };
        let token_at = mount_of("projected")?;
        ensure!(token_at.starts_with("/var/run/"), "{token_at} would be made on the machine itself");

        let probe = &container["readinessProbe"]["httpGet"];
        let (mut args, mut url) =
            (items(&container["args"]).iter().map(|arg| text(arg).to_owned()).collect::<Vec<_>>(), None);
        for port in items(&container["ports"]) {
            let (from, to) = (format!("0.0.0.0:{}", port["containerPort"]), format!("127.0.0.1:{}", free_port()?));
            args.iter_mut().for_each(|arg| *arg = arg.replace(&from, &to));
            url = url.or((port["name"] == probe["port"]).then(|| format!("http://{to}{}", text(&probe["path"]))));
        }
        let url = url.context("the readiness probe names no port")?;

        let kubeconfig: Value = serde_json::from_slice(&fs::read(plane.kubeconfig())?)?;
        let server_port = text(&kubeconfig["clusters"][0]["cluster"]["server"]).rsplit(':').next().unwrap_or_default();
        let mut command = Command::new("unshare");
        command.args(UNSHARE).args(["sh", "-c", SCRIPT, "container"]);
        command.env("POD", text(&pod["metadata"]["name"])).env("ID", spec["securityContext"]["runAsUser"].to_string());
        command.env("FILES", &folder).env("TOKEN_AT", token_at).env("WRITABLE", mount_of("emptyDir")?);
        command.args(["PATH=/var/run/bin:/usr/local/bin:/usr/bin:/bin", "KUBERNETES_SERVICE_HOST=127.0.0.1"]);
        command.arg(format!("KUBERNETES_SERVICE_PORT={server_port}"));
        command.args(items(&container["env"]).iter().map(|it| format!("{}={}", text(&it["name"]), text(&it["value"]))));
        let log = folder.join("log");
        let mut process = Process::spawn(command.arg("wharf").args(args), &log)?;
        let agent =
            Agent::config_builder().proxy(None).timeout_global(Some(Duration::from_secs(5))).build().new_agent();
        process.await_ready(|| agent.get(&url).call().is_ok())?;
        let ready = json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]});
        plane.client().patch_status(pod, ready)?;
        Ok(Self { process, log })
    }

    /// Sends SIGTERM and waits for the exit.
    pub fn stop(self) -> Result<ExitStatus> {
        self.process.terminate()
    }

    pub fn log(&self) -> String {
        read_log(&self.log)
    }
}

/// The files of the projected volume.
fn write_account(plane: &ControlPlane, pod: &Value, folder: &Path) -> Result<()> {
    let (namespace, account) = (text(&pod["metadata"]["namespace"]), text(&pod["spec"]["serviceAccountName"]));
    let token = plane.client().kubectl(&["create", "token", account, "--namespace", namespace])?;
    let root = plane.client().live(&objects::config_map(namespace, "kube-root-ca.crt", json!({})))?;
    let files = [("token", token.trim()), ("ca.crt", text(&root["data"]["ca.crt"])), ("namespace", namespace)];
    files.into_iter().try_for_each(|(name, content)| Ok(fs::write(folder.join(name), content)?))
}
