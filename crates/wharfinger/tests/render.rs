//! `wharf render` and `wharf health` on files as people save them, and on files past the limits. No cluster is needed.
#![cfg(test)]

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;
use wharf_manifest::yaml;

const MANIFEST: &str =
    "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: shop\ndata:\n  text: |\n    café\n    open\n";
const CHART: &str = "apiVersion: v2\nname: shop\nversion: 1.0.0\n";
const TEMPLATE: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: {{ .Release.Name }}\n  \
    namespace: {{ .Release.Namespace }}\ndata: {{ toJson .Values }}\n";

/// A folder outside any Git repository.
struct Desk(TempDir);

impl Desk {
    fn with(files: &[(&str, &str)]) -> Self {
        let desk = Self(TempDir::new().unwrap());
        files.iter().for_each(|(path, text)| desk.save(path, text));
        desk
    }

    fn save(&self, path: &str, bytes: impl AsRef<[u8]>) {
        let path = self.0.path().join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, bytes).unwrap();
    }

    fn command(&self, words: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_wharf"));
        command.args(words).current_dir(&self.0).env("XDG_CACHE_HOME", self.0.path().join(".cache"));
        command
    }

    /// What is printed, read back, and the notes.
    fn render(&self, words: &[&str]) -> (Vec<Value>, String) {
        printed(self.command(&["render"]).args(words))
    }

    fn refusal(&self, words: &[&str]) -> String {
        refusal(self.command(&["render"]).args(words))
    }
}

#[track_caller]
fn printed(command: &mut Command) -> (Vec<Value>, String) {
    let output = command.output().unwrap();
    let ((objects, errors), notes) = (yaml::read_objects(&output.stdout), String::from_utf8(output.stderr).unwrap());
    assert!(output.status.success() && errors.is_empty(), "{notes}{errors:?}");
    (objects.into_iter().map(|found| found.object.into_json()).collect(), notes)
}

#[track_caller]
fn refusal(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert_eq!((output.status.code(), &*String::from_utf8_lossy(&output.stdout)), (Some(2), ""));
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in: {text}");
}

fn shop() -> Value {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "shop"}, "data": {"text": "café\nopen\n"}})
}

/// Clean, with a byte order mark, with CRLF, and in UTF-16 as PowerShell and as Java write it.
fn savings(text: &str) -> [Vec<u8>; 5] {
    let (marked, crlf) = (format!("\u{feff}{text}"), text.replace('\n', "\r\n"));
    let little = format!("\u{feff}{crlf}").encode_utf16().flat_map(u16::to_le_bytes).collect();
    let big = marked.encode_utf16().flat_map(u16::to_be_bytes).collect();
    [text.into(), marked.into(), crlf.into(), little, big]
}

#[test]
fn a_manifest_gives_the_same_object_however_it_is_saved() {
    let desk = Desk::with(&[("in/values.yaml", "replicas: 2\n"), ("in/README.md", "# Shop\n"), ("in/empty.yml", "")]);
    desk.save("in/editor.json", "{\n  // Other data may have comments.\n  \"tabs\": 2\n}");
    let (padded, tabbed) =
        (format!("---\n# soon\n---\n---\n{MANIFEST}...\n---\n"), format!("{:#}", shop()).replace("  ", "\t"));
    for bytes in [MANIFEST, &padded, &tabbed].into_iter().flat_map(savings) {
        desk.save("in/a.yaml", bytes);
        assert_eq!(desk.render(&["in"]), (vec![shop()], String::new()));
    }
    for (number, name) in ["A.YAML", "a.Yml", "a.JSON", "my café [1] {2}*.yaml"].into_iter().enumerate() {
        desk.save(&format!("{number}/{name}"), MANIFEST);
        assert_eq!(desk.render(&[&number.to_string()]).0, [shop()]);
        desk.save(&format!("{number}/other.yaml"), "[");
        assert_eq!(desk.render(&[&format!("{number}/{name}"), "-o", "json"]).0, [shop()]);
    }
    let input = fs::File::open(desk.0.path().join("in/a.yaml")).unwrap();
    assert_eq!(printed(desk.command(&["render", "-"]).stdin(input)).0, [shop()]);
}

#[test]
fn what_cannot_be_read_is_named_with_its_cause() {
    let desk = Desk::with(&[("cased/Kustomization.YAML", "resources: [a.yaml]"), ("cased/a.yaml", MANIFEST)]);
    let unmarked: Vec<u8> = "kind: Pod\n".encode_utf16().flat_map(u16::to_le_bytes).collect();
    for (bytes, cause) in [
        (MANIFEST.replace("  name", "\tname").as_bytes(), "a.txt:4: YAML allows no tab here"),
        (format!("---\n{MANIFEST}").replace('\n', "\r").as_bytes(), "a.txt:1: lines end in a bare carriage return"),
        (b"kind: caf\xe9", "save the file as UTF-8"),
        (&unmarked, "save the file as UTF-8"),
        (b"```yaml\nkind: Pod\n```", "a.txt:1: this line is a Markdown fence"),
        (b"// mine\n{\"kind\": \"Pod\"}", "a.txt:1: JSON has no comments"),
        (b"{// a\n\"apiVersion\": \"v1\", // b\n\"kind\": \"Pod\"}", "a.txt:1: JSON has no comments"),
        (format!("{:#}", shop()).replace("\"data", "/* a */ \"data").as_bytes(), "a.txt:3: JSON has no comments"),
        (b"{\"kind\":/*old*/\"Pod\"}", "a.txt:1: JSON has no comments"),
        (b"# it's\n{\"a\": 1, # \"\n// b\n\"kind\": \"Pod\"}", "a.txt:3: JSON has no comments"),
        (b"replicas: 2", "a.txt holds no object"),
    ] {
        desk.save("a.txt", bytes);
        assert_has(&desk.refusal(&["a.txt"]), cause);
    }
    assert_has(
        &desk.refusal(&["cased"]),
        "cased/Kustomization.YAML: this is read only under the name kustomization.yaml",
    );
    assert_has(&desk.refusal(&["absent"]), "cannot read absent");
    assert_has(&desk.render(&["."]).1, "--recurse");
}

#[test]
fn what_is_printed_reads_back_as_it_was() {
    let texts =
        ["on", "n", "0644", "0o7", "1_000", "1e3", "0x_1", "~", "", " a", "<<", "a\n---\nb", "\n a\n\n", "a\r\nb"];
    let odd = ["\u{85}", "a \u{2028} b", "\u{feff}", "\u{1b}[2J", "\u{7f}", "a: b #c", &"long ".repeat(60)];
    let object = |(number, text): (usize, &str)| json!({"apiVersion": "v1", "kind": "A", "metadata": {"name": format!("a{number}")}, "spec": {text: [text, 1.5, null, {}]}});
    let objects: Vec<Value> = texts.into_iter().chain(odd).enumerate().map(object).collect();
    let desk = Desk::with(&[("a.json", &json!({"kind": "List", "items": objects}).to_string())]);
    assert_eq!(desk.render(&["a.json"]).0, objects);
    assert_eq!(desk.render(&["a.json", "-o", "json"]).0, objects);
}

#[test]
fn secrets_are_masked_unless_they_are_asked_for() {
    let desk =
        Desk::with(&[("a.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: a}, stringData: {key: llama}}")]);
    let (masked, shown) = (desk.render(&["."]), desk.render(&[".", "--show-secrets"]));
    assert_eq!(masked.0[0]["stringData"], json!({"key": "++++++++"}));
    assert_has(&masked.1, "masked in 1 object");
    assert_eq!((&shown.0[0]["stringData"], &*shown.1), (&json!({"key": "llama"}), ""));
}

#[test]
fn a_chart_takes_its_values_from_flags_and_files_however_those_are_saved() {
    let desk = Desk::with(&[("repo/.git", ""), ("repo/c/Chart.yaml", CHART), ("repo/c/templates/a.yaml", TEMPLATE)]);
    let flags = ["repo/c", "-f", "my $values.yaml", "--set", "b=$x,y", "--release-name", "web", "-n", "prod"];
    for (values, overrides) in savings("a: café\n").into_iter().zip(savings("helm:\n  releaseName: mine\n")) {
        desk.save("repo/c/values.yaml", &values);
        desk.save("my $values.yaml", values);
        desk.save("repo/c/.argocd-source-shop.yaml", overrides);
        let (objects, notes) = desk.render(&[&flags[..], &["--app", "shop"]].concat());
        assert_eq!(objects[0]["data"], json!({"a": "café", "b": "$x,y"}));
        assert_eq!(objects[0]["metadata"], json!({"name": "mine", "namespace": "prod"}));
        assert_has(&notes, "repo/c/.argocd-source-shop.yaml is merged in");
    }
    assert_eq!(desk.render(&flags).0[0]["metadata"]["name"], "web");
    desk.save("my $values.yaml", "a:\n\tb: c\n");
    assert_has(&desk.refusal(&flags), "error: my $values.yaml:2: YAML allows no tab here");
}

#[test]
fn a_kustomization_reaches_the_bases_above_it_but_not_above_the_root() {
    let desk = Desk::with(&[("base/kustomization.yaml", "resources: [a.yaml]")]);
    for (manifest, overlay) in savings(MANIFEST).into_iter().zip(savings("namePrefix: my-\nresources:\n- ../base\n")) {
        desk.save("base/a.yaml", manifest);
        desk.save("prod/kustomization.yaml", overlay);
        let object = &desk.render(&["prod"]).0[0];
        assert_eq!((&object["metadata"]["name"], &object["data"]), (&json!("my-shop"), &shop()["data"]));
    }
    assert_has(&desk.refusal(&["prod", "--root", "prod"]), "leads out of the repository");
    assert_has(&desk.refusal(&["prod/kustomization.yaml"]), "name the folder");
}

#[test]
fn jsonnet_imports_from_above() {
    let desk = Desk::with(&[("app/a.jsonnet", "import '../shop.json'"), ("shop.json", &shop().to_string())]);
    assert_eq!(desk.render(&["app"]).0, [shop()]);
    assert_eq!(desk.render(&["app/a.jsonnet"]).0, [shop()]);
}

#[test]
fn a_missing_program_is_named_with_its_cure() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let desk = Desk::with(&[
        ("helm/Chart.yaml", CHART),
        ("kustomize/kustomization.yaml", "namePrefix: a"),
        ("git/kustomization.yaml", &format!("resources: ['http://{}/a.git//base']", server.local_addr().unwrap())),
        ("sops/a.yaml", &format!("{MANIFEST}  key: ENC[AES256_GCM,data:a]\nsops: {{}}\n")),
        ("key", "none"),
    ]);
    for program in ["helm", "kustomize", "git", "sops"] {
        let error = refusal(desk.command(&["render", program, "--sops-key", "key"]).env("PATH", "/nowhere"));
        assert!(
            error.contains(&format!("{program} is not installed; get it from")) || error.contains("Landlock"),
            "{error}"
        );
    }
}

#[test]
fn ten_thousand_objects_render_and_each_limit_is_named() {
    let many = |from: usize, count: usize| -> String {
        (from..from + count).map(|n| format!("---\napiVersion: v1\nkind: A\nmetadata:\n  name: a{n}\n")).collect()
    };
    let desk = Desk::with(&[("many/a.yaml", &many(0, 10_000)), ("many/b.yaml", &many(10_000, 40_001))]);
    assert_eq!(desk.render(&["many/a.yaml"]).0.len(), 10_000);
    assert_has(&desk.refusal(&["many"]), "the limit of 50000 objects");
    let bomb: String = (0..9).map(|n| format!("l{0}: &l{0} [{1}]\n", n + 1, format!("*l{n},").repeat(10))).collect();
    for (text, limit) in [
        ("[".repeat(102) + &"]".repeat(102), "the limit of 100 levels"),
        (format!("l0: &l0 x\n{bomb}"), "the limit of 16 MiB"),
        ("-\n".repeat(2_000_000), "the limit of 2000000 keys and values"),
    ] {
        desk.save("a.yaml", text);
        assert_has(&desk.refusal(&["a.yaml"]), limit);
    }
    for name in ["large.yaml", "large.txt"] {
        fs::File::create(desk.0.path().join(name)).unwrap().set_len((64 << 20) + 1).unwrap();
        assert_has(&desk.refusal(&[name]), "the limit of 64 MiB");
    }
}

#[test]
fn health_refuses_a_count_in_quotes() {
    let desk = Desk::with(&[(
        "a.yaml",
        "{apiVersion: apps/v1, kind: Deployment, metadata: {name: a}, spec: {replicas: '3'}}",
    )]);
    assert_has(&refusal(&mut desk.command(&["health", "a.yaml"])), "spec.replicas of Deployment a is no count");
}

#[test]
fn a_flux_kustomization_renders_what_flux_builds() {
    let kustomization = |name: &str, spec: &str| {
        let head = "apiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization";
        format!("---\n{head}\nmetadata: {{name: {name}, namespace: team}}\nspec: {{path: ./app, patches: , {spec}}}\n")
    };
    let own = "targetNamespace: shop, commonMetadata: {labels: {a: b}, annotations: {c: d}}, \
        postBuild: {substitute: {word: plain}}";
    let fed = "sourceRef: {kind: GitRepository, name: main}, postBuild: {substituteFrom: [{kind: Secret, name: vars}]}";
    let others = "{apiVersion: v1, kind: Secret, metadata: {name: vars}, stringData: {word: hunter2}}\n---\n\
        {apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: main}, spec: {ignore: b.yaml}}";
    let desk = Desk::with(&[
        ("apps.yaml", &(kustomization("own", own) + &kustomization("fed", fed))),
        ("others.yaml", others),
        ("repo/app/a.yaml", &MANIFEST.replace("open", "${word}")),
        ("repo/app/b.yaml", &MANIFEST.replace("shop", "store")),
        ("repo/app/deep/values.yaml", "replicas: 2"),
        ("repo/app/.sourceignore", "values.yaml"),
    ]);
    let mut flux = Command::new(wharf_testbed::programs::find("flux").unwrap());
    flux.args(["build", "ks", "own", "-n", "team", "--dry-run", "--path=repo/app", "--kustomization-file=apps.yaml"]);
    let (theirs, _) = printed(flux.current_dir(&desk.0));
    assert_eq!(desk.render(&["repo", "--flux=apps.yaml", "--app=own"]), (theirs, String::new()));

    assert_has(&desk.refusal(&["repo", "--flux=apps.yaml"]), "--app and --namespace: team/own, team/fed");
    assert_has(&desk.refusal(&["repo", "--flux=others.yaml"]), "others.yaml: there is no Kustomization");
    assert_has(&desk.refusal(&["repo/app", "--flux=apps.yaml", "--app=own"]), "repo/app/app: kustomization path not");
    let fed = ["repo", "--flux=apps.yaml", "--app=kustomization:fed", "--with=others.yaml", "--show-secrets"];
    assert_has(&desk.refusal(&fed[..3]), "the Secret vars of substituteFrom is needed");
    let text = |words| desk.render(words).0.iter().map(|object| object["data"].to_string()).collect::<String>();
    assert_eq!(text(&fed), r#"{"text":"café\nhunter2\n"}"#);
    assert!(!text(&fed[..4]).contains("hunter2"));
}
