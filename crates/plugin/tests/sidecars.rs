//! Our client against our sidecar, and against Argo CD's where that is installed.
#![cfg(test)]

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use tokio_util::sync::CancellationToken;
use wharf_plugin::{Archive, Config, Error, Request, Server, Sidecar, Sidecars, StartError};

const PATIENT: Duration = Duration::from_secs(60);

struct Pod {
    folder: TempDir,
    archive: Archive,
    variables: Vec<(String, String)>,
    sidecars: Sidecars,
    stop: CancellationToken,
}

impl Pod {
    fn new(spec: Value) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let at = |path: &str| folder.path().join(path);
        ["repo/app", "repo/other", "sockets", "tmp"].into_iter().for_each(|it| fs::create_dir_all(at(it)).unwrap());
        let config = json!({"kind": "ConfigManagementPlugin", "metadata": {"name": "demo"}, "spec": spec});
        fs::write(at("plugin.yaml"), config.to_string()).unwrap();
        let script =
            "#!/bin/sh\necho \"{apiVersion: v1, kind: ConfigMap, metadata: {name: $(cat name)-$ARGOCD_ENV_A}}\"";
        fs::write(at("repo/app/make.sh"), script).unwrap();
        fs::set_permissions(at("repo/app/make.sh"), fs::Permissions::from_mode(0o755)).unwrap();
        fs::write(at("repo/other/name"), "linked").unwrap();
        symlink("../other/name", at("repo/app/name")).unwrap();
        // It does not compress, and so takes several chunks.
        let noise =
            std::iter::successors(Some(1_u64), |n| Some(n.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1)));
        fs::write(at("repo/noise"), noise.take(700_000).map(|n| n.to_be_bytes()[0]).collect::<Vec<_>>()).unwrap();
        let paths = ["app", "app/make.sh", "app/name", "noise", "other", "other/name"].map(String::from);
        let archive = Archive::pack(&at("repo"), &paths, &at("repo.tgz")).unwrap();
        let (sidecars, variables) =
            (Sidecars::new(at("sockets"), &[]), vec![("ARGOCD_ENV_A".into(), "hunter2".into())]);
        Self { folder, archive, variables, sidecars, stop: CancellationToken::new() }
    }

    fn at(&self, path: &str) -> PathBuf {
        self.folder.path().join(path)
    }

    fn bind(&self) -> Result<Server, StartError> {
        Server::bind(Config::read(self.folder.path()).unwrap(), &self.at("sockets"), &self.at("tmp"))
    }

    async fn start(&self) -> Sidecar {
        tokio::spawn(self.bind().unwrap().serve(self.stop.clone()));
        self.sidecars.named(&self.sidecars.roster().unwrap().names()[0]).await.unwrap()
    }

    fn request<'a>(&'a self, folder: &'a str) -> Request<'a> {
        Request { archive: &self.archive, folder, variables: &self.variables, deadline: PATIENT }
    }

    fn is_tidy(&self) -> bool {
        fs::read_dir(self.at("tmp/wharf-plugin-demo")).unwrap().next().is_none()
    }
}

fn shell(script: &str) -> Value {
    json!({"command": ["sh", "-c"], "args": [script]})
}

async fn until(mut holds: impl AsyncFnMut() -> bool) {
    let wait = async {
        while !holds().await {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    };
    tokio::time::timeout(PATIENT, wait).await.unwrap();
}

fn whole_plugin() -> Pod {
    Pod::new(json!({
        "version": "v1",
        "preserveFileMode": true,
        "init": shell("test -e make.sh || { echo warming >&2; echo no script here >&2; exit 3; }; echo noise; touch ready"),
        "generate": shell("test -e ready && ./make.sh"),
        "discover": {"find": {"glob": "**/*.sh"}},
        "parameters": {
            "static": [{"name": "a", "required": true, "collectionType": "map", "map": {"b": "c"}}],
            "dynamic": shell(r#"echo '[{"name": "found", "array": ["x"]}]'"#),
        },
    }))
}

async fn behaves_as_documented(pod: &Pod, sidecar: &Sidecar) {
    assert_eq!((sidecar.name(), sidecar.discovers()), ("demo-v1", true));
    for (folder, expected) in [("app", true), ("", true), ("other", false)] {
        assert_eq!(sidecar.claims(&pod.request(folder)).await, Ok(expected), "{folder}");
    }
    let manifests = sidecar.generate(&pod.request("app")).await.unwrap();
    let objects: Vec<Value> = manifests.iter().map(|it| serde_json::from_str(it).unwrap()).collect();
    assert_eq!(objects, [json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "linked-hunter2"}})]);
    let [found, fixed] = &sidecar.parameters(&pod.request("app")).await.unwrap()[..] else { panic!("not two") };
    assert_eq!((&*found.name, &*found.array[0]), ("found", "x"));
    assert_eq!((fixed.required, &*fixed.collection_type, &*fixed.map["b"]), (true, "map", "c"));
    let Err(Error::Failed { summary, stderr, .. }) = sidecar.generate(&pod.request("other")).await else {
        panic!("no failure")
    };
    assert!(summary.ends_with("ended with exit status 3"), "{summary}");
    assert_eq!(stderr.0, "warming\nno script here");
}

#[tokio::test]
async fn our_sidecar_runs_a_whole_plugin() {
    let pod = whole_plugin();
    behaves_as_documented(&pod, &pod.start().await).await;
    assert!(matches!(pod.bind(), Err(StartError::Taken(_))));
}

#[tokio::test]
#[ignore = "needs the argocd program on PATH"]
async fn argo_cds_sidecar_does_the_same() {
    struct Running(Child);
    impl Drop for Running {
        fn drop(&mut self) {
            let _ = self.0.kill().and_then(|()| self.0.wait());
        }
    }
    let pod = whole_plugin();
    let mut command = Command::new("argocd");
    command.env("ARGOCD_BINARY_NAME", "argocd-cmp-server").arg("--config-dir-path").arg(pod.folder.path());
    command.env("ARGOCD_PLUGINSOCKFILEPATH", pod.at("sockets")).env("ARGOCD_CMP_WORKDIR", pod.at("tmp"));
    let running = Running(command.stderr(Stdio::null()).spawn().unwrap());
    until(async || pod.sidecars.named("demo-v1").await.is_ok()).await;
    behaves_as_documented(&pod, &pod.sidecars.named("demo-v1").await.unwrap()).await;
    drop(running);
    assert!(matches!(pod.sidecars.named("demo-v1").await, Err(Error::Down { .. })));
}

#[tokio::test]
async fn a_failure_names_the_plugin_and_the_step_and_leaves_no_files() {
    for (spec, expected) in [
        (json!({"generate": {"command": ["./make.sh"]}}), "needs preserveFileMode"),
        (json!({"generate": {"command": ["no-such-program"]}}), "generate cannot start no-such-program"),
        (json!({"generate": shell("echo 'kind: [hunter2'")}), "generate printed a bad manifest, at line"),
        (
            json!({"generate": shell("echo $ARGOCD_ENV_A >&2; chmod 500 .; exit 1")}),
            "generate ended with exit status 1",
        ),
        (json!({"generate": {"command": ["yes"]}}), "generate printed more than 64 MiB"),
        (json!({"generate": shell("true"), "provideGitCreds": true}), "sets provideGitCreds"),
    ] {
        let pod = Pod::new(spec);
        let error = pod.start().await.generate(&pod.request("app")).await.unwrap_err();
        let text = error.to_string();
        assert!(text.starts_with("the plugin demo ") && text.contains(expected) && !text.contains("hunter2"), "{text}");
        assert!(!matches!(error, Error::Failed { stderr, .. } if stderr.0.contains("hunter2")));
        assert!(pod.is_tidy());
    }
}

#[tokio::test]
async fn a_discovery_command_claims_by_printing() {
    let pod = Pod::new(json!({"generate": shell("true"), "discover": {"find": shell("find . -name '*.sh'")}}));
    let sidecar = pod.start().await;
    assert_eq!(sidecar.claims(&pod.request("app")).await, Ok(true));
    assert_eq!(sidecar.claims(&pod.request("other")).await, Ok(false));
    let outside = sidecar.claims(&pod.request("..")).await.unwrap_err();
    assert_eq!(outside.to_string(), "the plugin demo failed: the app's folder is not in the archive");
}

#[tokio::test]
async fn a_deadline_or_a_caller_that_leaves_ends_every_process() {
    let mut pod = Pod::new(json!({"generate": shell("(trap '' TERM; exec sleep 600) & echo $! > $NOTE; wait")}));
    let note = pod.at("pid");
    pod.variables.push(("NOTE".into(), note.display().to_string()));
    let sidecar = pod.start().await;
    let pid = || fs::read_to_string(&note).ok().filter(|pid| pid.ends_with('\n'));
    let request = pod.request("app");
    tokio::select! {
        outcome = sidecar.generate(&request) => panic!("{outcome:?}"),
        () = until(async || pid().is_some()) => {}
    }
    let stat = format!("/proc/{}/stat", pid().unwrap().trim());
    until(async || fs::read_to_string(&stat).map_or(true, |stat| stat.contains(") Z ")) && pod.is_tidy()).await;

    let late = sidecar.generate(&Request { deadline: Duration::from_secs(1), ..request }).await.unwrap_err();
    assert!(late.to_string().ends_with("was stopped after 1 seconds"), "{late}");
    assert!(pod.is_tidy());
}

#[tokio::test]
async fn a_plugin_that_was_seen_or_is_expected_is_down_and_not_absent() {
    let pod = Pod::new(json!({"generate": shell("true"), "discover": {"fileName": "*.sh"}}));
    assert!(matches!(pod.sidecars.named("demo").await, Err(Error::Unknown { .. })));
    assert_eq!(pod.sidecars.candidates(), Ok(vec![]));
    let expecting = Sidecars::new(pod.at("sockets"), &["demo".to_owned()]);
    assert!(matches!(expecting.named("demo").await, Err(Error::Down { .. })));

    pod.start().await;
    pod.stop.cancel();
    until(async || matches!(pod.sidecars.named("demo").await, Err(Error::Down { .. }))).await;
    assert_eq!(Sidecars::new(pod.at("sockets"), &[]).candidates(), Ok(vec!["demo".to_owned()]));
    fs::remove_file(pod.at("sockets/demo.sock")).unwrap();
    assert_eq!(pod.sidecars.candidates(), Ok(vec!["demo".to_owned()]));
}

#[tokio::test]
async fn a_plugin_that_claims_nothing_is_not_waited_for() {
    let pod = Pod::new(json!({"generate": shell("true")}));
    assert!(!pod.start().await.discovers());
    pod.stop.cancel();
    assert_eq!(pod.sidecars.candidates(), Ok(vec![]));
}
