//! The real helm behind the proxy, with this test in the place of the app's task.

use std::fs;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use serde_json::{Value, json};
use tempfile::TempDir;
use wharf_cluster::proxy::{Question, Role, Rules, Verdict};
use wharf_cluster::{Api, Connection, Permit, Proxy};
use wharf_engine::ledger::{AppId, Ledger};
use wharf_manifest::Object;
use wharf_source::release::{Chart, Filter, Helm, Kustomize, Options, PostRender, Release};
use wharf_source::{Config, Error, Secrets, Sources};
use wharf_testbed::{objects, programs};

use crate::stage::Stage;

const MARK: &str = "helm.toolkit.fluxcd.io/name";
const MAPS: &str = "
{{- range $name, $data := .Values.maps }}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: {{ $name }}}, data: {{ toJson $data }}}
{{- end }}
{{- range .Values.extra }}
---
{{ toYaml . }}
{{- end }}";
const HOOKS: &str = "
{{- range list \"pre-install\" \"test\" }}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: {{ . }}, annotations: {helm.sh/hook: {{ . }}, helm.sh/hook-delete-policy: hook-succeeded}}
{{- end }}";

struct Rig {
    /// Its namespace has the storage.
    stage: Stage<'static>,
    target: String,
    api: Api,
    sources: Sources,
    chart: Chart,
    /// The questions of the last run, sorted.
    asked: Vec<String>,
    _folder: TempDir,
}

impl Rig {
    async fn start(name: &'static str) -> Result<Self> {
        let (stage, folder) = (Stage::new(name)?, tempfile::tempdir()?);
        let definition = |kind| objects::definition("example.com", kind).to_string();
        let dependency = "dependencies: [{name: part, version: 1.0.0, condition: part.enabled}]";
        for (path, text) in [
            ("Chart.yaml", format!("apiVersion: v2\nname: web\nversion: 1.0.0\n{dependency}")),
            ("values.yaml", "part: {enabled: false}".to_owned()),
            ("templates/maps.yaml", MAPS.to_owned()),
            ("templates/hooks.yaml", HOOKS.to_owned()),
            ("crds/widgets.yaml", definition("Widget")),
            ("charts/part/Chart.yaml", "{apiVersion: v2, name: part, version: 1.0.0}".to_owned()),
            ("charts/part/crds/gadgets.yaml", definition("Gadget")),
        ] {
            let file = folder.path().join("web").join(path);
            fs::create_dir_all(file.parent().context("no folder")?)?;
            fs::write(file, text)?;
        }
        std::process::Command::new(programs::find("helm")?).args(["package", "web"]).current_dir(&folder).output()?;
        let post = PostRender { marks: [(MARK.to_owned(), "web".to_owned())].into(), ..PostRender::default() };
        let chart = Chart { archive: fs::read(folder.path().join("web-1.0.0.tgz"))?.into(), post, ..Chart::default() };
        let api =
            Api::connect(&Connection { kubeconfig: Some(stage.plane.kubeconfig().to_owned()), context: None }).await?;
        let sources = Sources::new(Config { cache: folder.path().join("cache"), allow_local: false })?;
        Ok(Self { stage, target: format!("{name}-target"), api, sources, chart, asked: Vec::new(), _folder: folder })
    }

    /// The delete of `held` is pretended, and that of `refused` is claimed for Helm's own.
    async fn run<T>(&mut self, action: impl AsyncFnOnce(&Helm, &Chart) -> Result<T, Error>) -> Result<T> {
        let rules = Rules {
            release: "web".to_owned(),
            namespace: self.target.clone(),
            storage_namespace: self.stage.name.to_owned(),
            permit: Some(Permit::for_command()),
            forbids: Arc::new(|key| (key.name == "foreign").then(|| "it is another app's".to_owned())),
        };
        let mut proxy = Proxy::open(self.api.clone(), rules).await?;
        let (name, namespace, sources) = ("web".to_owned(), self.target.clone(), self.sources.clone());
        let helm = Helm { sources, name, namespace, server: proxy.url(), secrets: Secrets::default() };
        let mut work = std::pin::pin!(action(&helm, &self.chart));
        self.asked.clear();
        loop {
            let question = tokio::select! {
                outcome = &mut work => return Ok(outcome?),
                question = proxy.next() => question,
            };
            let (verb, object, role) = match question {
                Question::Create { object, role, reply } => reply.send(Ok(())).ok().map(|()| ("create", object, role)),
                Question::Created { object, role, .. } => Some(("created", object, role)),
                Question::Delete { live, role, reply } => {
                    reply.send(verdict(&live, role)).ok().map(|()| ("delete", live, role))
                }
            }
            .context("helm did not wait")?;
            self.asked.push(format!("{role:?} {} {verb}", object.name()));
            self.asked.sort();
        }
    }

    async fn upgrade(&mut self, values: Value, options: &Options) -> Result<()> {
        self.chart.values = values;
        self.run(async |helm, chart| helm.upgrade(chart, options).await).await
    }

    fn map(&self, name: &str) -> Result<Object> {
        Ok(self.stage.client.get(&objects::config_map(&self.target, name, json!({})))?.unwrap_or_default().into())
    }

    fn history(&self) -> Result<Vec<Release>> {
        let secrets = self.stage.client.list("v1", "Secret", self.stage.name)?;
        secrets.into_iter().map(|secret| Ok(Release::decode(&secret.into())?)).collect()
    }
}

fn verdict(live: &Object, role: Role) -> Verdict {
    let mut ledger = Ledger::new(AppId::default(), "");
    ledger.created(&live.key(), live.uid());
    ledger.condemn(&live.key());
    match (live.name(), role) {
        ("held", _) => Verdict::Pretend,
        ("refused", _) | (_, Role::Hook | Role::Storage) => Verdict::Own,
        _ => ledger.warrant(&live.key()).map_or(Verdict::Own, Verdict::Warranted),
    }
}

fn options(server_side: bool) -> Options {
    Options { timeout: Duration::from_secs(120), server_side, create_namespace: true, ..Options::default() }
}

#[tokio::test]
async fn a_release_lives_and_ends_under_the_proxys_rules() -> Result<()> {
    let (mut rig, options) = (Rig::start("proxied").await?, options(true));
    let patch = json!({"patch": "- {op: add, path: /data/patched, value: 'yes'}", "target": {"kind": "ConfigMap"}});
    rig.chart.post.kustomize = vec![Kustomize { patches: vec![patch], images: Vec::new() }, Kustomize::default()];
    rig.chart.post.annotations.insert("team".to_owned(), "on".to_owned());
    rig.chart.version = Some("1.0.0+abc".to_owned());
    rig.chart.values = json!({"maps": {"held": {"a": "1\u{85}\n\n"}, "plain": {"a": "1"}}});

    for (is_enabled, count) in [(true, 2), (false, 1)] {
        rig.chart.values["part"] = json!({"enabled": is_enabled});
        let found = rig.run(async |helm, chart| helm.definitions(chart).await).await?;
        assert_eq!(found.iter().filter(|it| it.label(MARK) == Some("web")).count(), count);
    }
    let rendered = rig.run(async |helm, chart| helm.render(chart, &options, false).await).await?;
    assert!(rig.asked.is_empty());

    rig.run(async |helm, chart| helm.install(chart, &options).await).await?;
    let expected = [
        "Hook pre-install create",
        "Hook pre-install created",
        "Hook pre-install delete",
        "Managed held create",
        "Managed held created",
        "Managed plain create",
        "Managed plain created",
        "Managed proxied-target create",
        "Managed proxied-target created",
        "Storage sh.helm.release.v1.web.v1 created",
    ];
    assert_eq!(rig.asked, expected);
    let (first, plain) = (rig.history()?.remove(0), rig.map("plain")?);
    assert_eq!(
        (&*first.status, &first.chart["version"], first.is_server_side),
        ("deployed", &json!("1.0.0+abc"), true)
    );
    assert_eq!((&first.config, first.objects()?), (&rig.chart.values, rendered));
    assert!(!first.json["hooks"].to_string().contains(MARK) && first.manifest.contains(MARK));
    assert_eq!((plain.label(MARK), plain.annotation("team")), (Some("web"), Some("on")));
    assert_eq!(plain.at(&["data"]), &json!({"a": "1", "patched": "yes"}));
    assert_eq!(plain.items(&["metadata", "managedFields"])[0]["manager"], "helm-controller");

    for exclude in [true, false] {
        let options = Options { filters: vec![Filter { name: "test".to_owned(), exclude }], ..options.clone() };
        rig.run(async |helm, _| helm.test(&options).await).await?;
        assert_eq!(rig.history()?[0].hooks.iter().any(|it| it.name == "test" && it.phase == "Succeeded"), !exclude);
    }

    rig.chart.post.kustomize.clear();
    rig.upgrade(json!({}), &options).await?;
    assert_eq!(rig.asked[..2], ["Managed held delete", "Managed plain delete"]);
    assert_eq!((rig.map("held")?.name(), rig.map("plain")?.name()), ("held", ""));

    let pruning = Options { max_history: 2, ..options.clone() };
    rig.run(async |helm, _| helm.rollback(1, &pruning).await).await?;
    assert_eq!(rig.history()?.iter().map(|it| it.version).collect::<Vec<_>>(), [2, 3]);

    rig.run(async |helm, _| helm.uninstall(&options).await).await?;
    assert_eq!((rig.map("held")?.name(), rig.map("plain")?.name(), rig.history()?.len()), ("held", "", 0));
    Ok(())
}

#[tokio::test]
async fn marks_stay_however_helm_writes_and_refusals_give_nothing_away() -> Result<()> {
    let (mut rig, patching, applying) = (Rig::start("proxied-marks").await?, options(false), options(true));
    let maps = |data: Value| json!({"maps": {"marked": data, "refused": data}});
    let local = "config.kubernetes.io/local-config";
    let annotated = json!({"metadata": {"annotations": {local: "true"}}});
    let annotated = objects::merged(objects::config_map(&rig.target, "local", json!({})), annotated);
    rig.chart.values = objects::merged(maps(json!({"a": "1"})), json!({"extra": [annotated]}));
    rig.run(async |helm, chart| helm.install(chart, &patching).await).await?;
    assert_eq!(rig.map("local")?.annotation(local), Some("true"));
    rig.stage.client.patch(rig.map("refused")?.json(), json!({"metadata": {"labels": {MARK: null}}}))?;
    rig.chart.post.marks.insert(MARK.to_owned(), "renamed".to_owned());
    let replacing = Options { force: true, ..patching.clone() };
    for (key, options) in [("b", &patching), ("c", &replacing), ("d", &applying)] {
        rig.upgrade(maps(json!({key: "1"})), options).await?;
        let (marked, bare) = (rig.map("marked")?, rig.map("refused")?);
        assert_eq!((marked.label(MARK), bare.label(MARK)), (Some("web"), None), "{key}");
        assert_eq!(marked.at(&["data"]), &json!({key: "1"}));
    }

    let target = &rig.target.clone();
    let mistyped = objects::secret(target, "login", json!({"password": {"hunter2": 1}}));
    for (extra, words) in [
        (objects::config_map(target, "foreign", json!({})), "it is another app's"),
        (objects::object("wharfinger.dev/v1", "Ledger", target, "a", json!({})), "may not touch a Ledger"),
        (mistyped, "withheld"),
        (objects::config_map(target, "other", json!({})), "refused is not in the ledger"),
    ] {
        let error = rig.upgrade(json!({"extra": [extra]}), &applying).await.err().context(words)?.to_string();
        assert!(error.contains(words) && !error.contains("hunter2") && !error.contains("127.0.0.1"), "{error}");
    }
    assert_eq!(rig.map("refused")?.name(), "refused");

    rig.chart.post.kustomize = vec![Kustomize { patches: vec![json!({"patch": "[hunter2"})], images: Vec::new() }];
    let error = rig.upgrade(maps(json!({})), &applying).await.err().context("it was patched")?.to_string();
    assert!(error.contains("in post-renderer 1, a patch") && !error.contains("hunter2"), "{error}");

    rig.api = rig.api.impersonating("system:serviceaccount:shop:weak");
    let error = rig.upgrade(json!({}), &applying).await.err().context("it had the right")?.to_string();
    assert!(error.contains("\"system:serviceaccount:shop:weak\" cannot list"), "{error}");
    Ok(())
}
