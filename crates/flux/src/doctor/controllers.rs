//! Flux's controllers: which must stop, what would start them again, and what their flags say.

use super::{Note, REVIEW, Setup, Topic};
use crate::rival::{ALL_NAMESPACES_FLAG, CURE, Controller};
use crate::{Kind, condition, inventory};

/// Those that change what Flux does, and that no setting replaces.
const FLAGS: [(&str, &str); 8] = [
    ("insecure-kubeconfig-exec", "a kubeconfig that runs a command is refused"),
    ("insecure-kubeconfig-tls", "a kubeconfig that skips TLS verification is refused"),
    ("sops-age-secret", "each Kustomization must name its keys in decryption.secretRef"),
    ("default-decryption-service-account", "nothing is decrypted through a cloud's key service"),
    ("default-kubeconfig-service-account", "no cluster is reached through a cloud's identity"),
    ("override-manager", "fields that those managers own stay, unless Git declares them"),
    ("custom-apply-stage-kinds", "those kinds are applied in the usual order"),
    (
        "watch-configs-label-selector",
        "only ConfigMaps and Secrets labelled reconcile.fluxcd.io/watch=Enabled are watched",
    ),
];
const GATES: [(&str, &str); 7] = [
    ("StrictPostBuildSubstitutions", "a variable that is not set becomes empty"),
    ("AdditiveCELDependencyCheck", "readyExpr takes the place of the usual check"),
    ("UseHelm3Defaults", "Helm 4's defaults hold"),
    ("DisableChartDigestTracking", "an OCI chart's digest is part of its version, so such releases are upgraded once"),
    ("DefaultToRetryOnFailure", "a release that names no strategy is remediated, not retried"),
    ("AllowDNSLookups", "a chart's getHostByName finds nothing"),
    ("ObjectLevelWorkloadIdentity", "no source or cluster is reached through a cloud's identity"),
];

pub fn notes(controller: &Controller, setup: &Setup) -> Vec<Note> {
    let (key, mut notes) = (|| controller.key.clone(), Vec::new());
    for limit in controller.lost_limits(&setup.settings) {
        let cure = format!(
            "Put {}: {:?} into wharfinger-cm, in Wharfinger's namespace. Until then it leaves Flux's objects alone",
            limit.setting, limit.value
        );
        notes.push(Topic::LimitWouldBeLost.of(key(), format!("it has --{}", limit.flag), cure));
    }
    if controller.has_flag_to_stay_home() {
        let problem = format!("it has --{ALL_NAMESPACES_FLAG}=false, and no setting replaces that");
        let cure = "Keep the stopped Deployment, and objects in other namespaces are left alone. Once it is gone, \
            they are run";
        notes.push(Topic::LimitWouldBeLost.of(key(), problem, cure));
    }
    if controller.keeps_to_labelled() {
        let cure = "It can stay. Scale it to 0 when Wharfinger is to run those too";
        let problem = "it keeps the objects that are labelled for it";
        notes.extend(controller.is_running().then(|| Topic::StaysWithFlux.of(key(), problem, cure)));
        return notes;
    }
    if controller.is_running() {
        let cure = "Scale each to 0 when Wharfinger is to take over. Do not run `flux uninstall`, which deletes the \
            definitions and with them every object of Flux";
        notes.push(Topic::StopsTheMove.of(key(), "while it runs, Flux's objects are left to it", cure));
    }
    notes.extend(bootstrap(controller, setup));

    let gates = controller.flag("feature-gates").unwrap_or_default().split(',').filter_map(|it| it.split_once('='));
    let open: Vec<&str> = gates.filter(|(_, value)| value.trim() == "true").map(|(name, _)| name.trim()).collect();
    let flags = FLAGS.iter().filter(|(flag, _)| controller.flag(flag).is_some());
    let flags = flags.map(|(flag, effect)| format!("--{flag} has no counterpart: {effect}"));
    let gates = GATES.iter().filter(|(gate, _)| open.contains(gate));
    let gates = gates.map(|(gate, effect)| format!("the feature gate {gate} has no counterpart: {effect}"));
    notes.extend(flags.chain(gates).map(|problem| Topic::WorksDifferently.of(key(), problem, REVIEW)));
    notes
}

fn bootstrap(controller: &Controller, setup: &Setup) -> Option<Note> {
    let mut kustomizations = setup.objects.iter().filter(|it| Kind::of(&it.key()) == Some(Kind::Kustomization));
    let deployer = kustomizations.find(|it| {
        it.at(&["spec", "kubeConfig"]).is_null() && inventory::entries(it).any(|(key, _)| key == controller.key)
    })?;
    // Only once Wharfinger has compared it does its status show that Git has the controller stopped too.
    let is_settled = condition(deployer, "Synced").is_some() && condition(deployer, "RivalHeldWarning").is_none();
    let problem = format!(
        "{} deploys it. Once it is stopped, Wharfinger does not start it again, and applies the rest",
        deployer.key()
    );
    (controller.is_running() || !is_settled).then(|| Topic::StopsTheMove.of(controller.key.clone(), problem, CURE))
}
