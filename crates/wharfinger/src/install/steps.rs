//! What to do after an install, in this cluster's own names.

use wharf_flux::rival::{Controller, Program};
use wharf_manifest::Object;

use super::choices::{Choices, VERSION};
use super::manifests::{NAME, selector};
use super::site::{Site, helm_release};
use crate::output::{Report, Tone};

struct Steps<'a>(&'a mut Report);

impl Steps<'_> {
    fn say(&mut self, text: impl ToString) {
        self.0.item(0, Tone::Plain, text);
    }

    fn run(&mut self, command: impl ToString) {
        self.0.item(1, Tone::Good, command);
    }
}

/// What somebody may not expect of these choices.
pub fn notes(choices: &Choices, site: &Site) -> Vec<String> {
    let Choices { image, .. } = choices;
    let earlier = site.deployment.as_ref();
    let mut notes = Vec::new();
    if choices.has_default_image() {
        notes.push(format!(
            "No image is published. Build the Dockerfile, and load it into the nodes as {image}, or push it and pass --image."
        ));
    } else if earlier.is_some_and(|earlier| Choices::of(earlier).image == *image) {
        notes.push(format!("The image stays {image}. These manifests are for {VERSION}; --image changes the program."));
    }
    if choices.replicas == 0 {
        notes.push("It has no replicas, so nothing is synced until you pass --replicas 1.".to_owned());
    }
    if let Some(app) = earlier.and_then(|earlier| site.app_that_deploys(earlier)) {
        notes.push(format!("The app {} deploys Wharfinger, and its syncs put back what Git says.", app.name()));
    }
    notes
}

pub fn tell(report: &mut Report, choices: &Choices, site: &Site) {
    let (namespace, mut steps) = (&choices.namespace, Steps(report));
    let kubectl = format!("kubectl -n {namespace}");
    let (scheme, port) = if choices.insecure { ("http", 80) } else { ("https", 443) };
    steps.0.heading(1, "Next");
    steps.say("Wait until it runs:");
    steps.run(format!("{kubectl} rollout status deployment/{NAME}"));
    steps.say(format!("The UI is then at {scheme}://localhost:8080, through:"));
    steps.run(format!("{kubectl} port-forward service/{NAME} 8080:{port}"));
    if choices.alongside || site.argo_cds_controllers().next().is_some() {
        steps.say("Sign in as admin, with the password that Argo CD has.");
    } else {
        steps.say("Sign in as admin. The first password:");
        steps.run(format!(
            "{kubectl} get secret argocd-initial-admin-secret -o jsonpath='{{.data.password}}' | base64 -d"
        ));
    }
    if choices.alongside {
        steps.0.heading(1, "Take over, one app at a time");
        steps.say("Argo CD goes on with every app that you have not handed over.");
        for command in ["doctor", "plan --all", "takeover APP --dry-run", "takeover APP"] {
            steps.run(format!("wharf {command} -n {namespace}"));
        }
        steps.say("`wharf handback APP` gives one back.");
    }
    if choices.alongside || site.argo_cds_controllers().next().is_some() {
        retire(&mut steps, choices, site);
    }
}

pub fn tell_of_flux(report: &mut Report, choices: &Choices, controllers: &[Controller]) {
    let running: Vec<_> = controllers.iter().filter(|it| it.wants_pods && !it.keeps_to_labelled()).collect();
    if running.is_empty() || choices.alongside {
        return;
    }
    let (namespace, mut steps) = (&choices.namespace, Steps(report));
    steps.0.heading(1, "To take over from Flux");
    steps.say("Its objects are left to it while its controllers run. See what would change:");
    steps.run(format!("wharf doctor -n {namespace}"));
    steps.say("Then stop them, kustomize-controller first, as it may start the others again:");
    let (first, rest): (Vec<_>, Vec<_>) = running.into_iter().partition(|it| it.program == Program::Kustomize);
    for Controller { key, .. } in first.into_iter().chain(rest) {
        steps.run(format!("kubectl -n {} scale deployment/{} --replicas=0", key.namespace, key.name));
    }
    let warning = "Do not run `flux uninstall`: it deletes the definitions, and with them every object of Flux.";
    steps.0.item(0, Tone::Warning, warning);
}

fn retire(steps: &mut Steps, choices: &Choices, site: &Site) {
    let (namespace, controller) = (&choices.namespace, site.argo_cds_controllers().next());
    let kubectl = format!("kubectl -n {namespace}");
    let server = site.workloads.iter().find(|it| it.label("app.kubernetes.io/name") == Some("argocd-server"));
    let server = server.map_or("argocd-server", Object::name);
    let address = |it: &Object| format!("{}/{}", it.kind().to_lowercase(), it.name());
    steps.0.heading(1, "At the end, retire Argo CD");
    steps.0.item(
        0,
        Tone::Warning,
        "Do not uninstall it: `helm uninstall` and `kubectl delete -f` take along argocd-cm, argocd-secret and the \
         Ingress, and may take the definitions and with them every app.",
    );
    if let Some(app) = controller.and_then(|controller| site.app_that_deploys(controller)) {
        let name = app.name();
        steps.say(format!(
            "The app {name} deploys Argo CD. Take it over, then make these changes in Git, not by kubectl."
        ));
    } else if let Some(release) = controller.and_then(helm_release) {
        steps.say("Make Helm forget the release, which leaves its objects as they are:");
        steps.run(format!("{kubectl} delete secret -l owner=helm,name={release}"));
    }
    if choices.alongside {
        let controller = controller.map_or("statefulset/argocd-application-controller".to_owned(), address);
        steps.say("Stop its application controller, and let Wharfinger run every app:");
        steps.run(format!("{kubectl} scale {controller} --replicas=0"));
        steps.run(format!("wharf install --alone -n {namespace}"));
    }
    steps.say("Point its Service, and so its Ingress and webhooks, at Wharfinger, and stop its server:");
    steps.run(format!("{kubectl} set selector service {server} {}", selector()));
    steps.run(format!("{kubectl} scale deployment/{server} --replicas=0"));
    steps.say("If a NetworkPolicy selects every Pod here, allow ports 8080 and 8082 to Wharfinger's first.");
    if let Some(of_sets) = site.workloads.iter().find(|it| wharf_appset::rival::runs_in(it)) {
        steps.say("Once `wharf doctor` refuses no ApplicationSet, let Wharfinger run the sets:");
        steps.run(format!("{kubectl} scale {} --replicas=0", address(of_sets)));
    }
    steps.say("If you use them, keep Dex, and the notifications controller with the repo server and Redis.");
}
