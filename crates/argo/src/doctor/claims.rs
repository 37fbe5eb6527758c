//! Claims from which Argo CD's next apply would try to remove a field that cannot be unset.
//!
//! Argo CD's own entry in `managedFields` stands in for Git. That is evidence and no proof, so each finding says
//! "unless Git declares".

use wharf_engine::guard::list;
use wharf_manifest::{FieldSet, LAST_APPLIED, Manager, Object, Path, managers};

use super::protections::{app_option, object_option};
use super::{Census, Check, Finding};
use crate::application::Application;
use crate::takeover::listed_as_declared;

/// The fields of a claim's spec that something other than Git tends to set, and that can never be unset.
pub const STUCK_FIELDS: [&str; 4] = ["volumeName", "storageClassName", "dataSource", "dataSourceRef"];
const CLIENT_SIDE: &str = "kubectl-client-side-apply";
const CURE: &str = "Take the app over: Wharfinger keeps these fields with no setting. Or declare them in Git with their \
    live values. Do not sync with Force, which deletes the claim";

pub fn findings(app: &Application, census: &Census) -> Vec<Finding> {
    let keys = listed_as_declared(app);
    let claims = keys.iter().filter(|key| key.is("", "PersistentVolumeClaim")).filter_map(|key| census.get(key));
    let finding = |claim: &Object| {
        let (fields, cause) = doomed_fields(claim, app)?;
        let fields = list(fields.iter().map(|field| format!("spec.{field}")));
        let problem = format!("{cause} {fields}, which a sync will try to unset unless Git declares the same");
        Some(Finding { holds_data: true, ..Check::ClaimWouldFail.finds(claim.key(), problem, CURE).within(app) })
    };
    claims.filter_map(finding).collect()
}

/// The fields, and the start of a sentence that says why.
fn doomed_fields(claim: &Object, app: &Application) -> Option<(Vec<&'static str>, &'static str)> {
    let option = |name| object_option(claim, name).or_else(|| app_option(app, name));
    let fields_of = |test: &dyn Fn(Manager) -> bool| -> FieldSet {
        managers(claim).filter(|entry| test(*entry)).map(Manager::fields).collect()
    };
    let lists = |set: &FieldSet, field: &str| !set.at(&Path::of_fields(&["spec", field])).is_empty();
    let stuck = |cause, test: &dyn Fn(&str) -> bool| {
        let live = STUCK_FIELDS.into_iter().filter(|field| !claim.at(&["spec", field]).is_null());
        let fields: Vec<&str> = live.filter(|field| test(field)).collect();
        (!fields.is_empty()).then_some((fields, cause))
    };
    let argo_cds = fields_of(&is_argo_cd);
    // Most manifests name a class, so only an entry that shows the rest of the spec can speak against that.
    let is_undeclared =
        |field: &str| !lists(&argo_cds, field) && (field != "storageClassName" || lists(&argo_cds, "accessModes"));

    if option("Replace") == Some("true") {
        return stuck("Replace=true sends a whole new spec, and the live one has", &is_undeclared);
    }
    if option("ServerSideApply") != Some("true") {
        let manifest = Object::new(serde_json::from_str(claim.annotation(LAST_APPLIED)?).ok()?);
        let by_hand = fields_of(&|entry| entry.name().starts_with("kubectl"));
        let is_by_hand = by_hand.at(&Path::of_fields(&["metadata", "annotations", LAST_APPLIED])).is_member();
        return stuck("a kubectl apply recorded", &|field| {
            is_by_hand && !manifest.at(&["spec", field]).is_null() && is_undeclared(field)
        });
    }
    let applied = fields_of(&|entry| is_argo_cd(entry) && entry.applied());
    // No manifest declares this annotation, so an entry that lists it took on all of the claim's fields at some time.
    let bound = Path::of_fields(&["metadata", "annotations", "pv.kubernetes.io/bind-completed"]);
    let inherited = stuck("Argo CD's field manager has inherited", &|field| {
        applied.at(&bound).is_member() && field != "storageClassName" && lists(&applied, field)
    });
    let migrating = fields_of(&|entry| entry.is(CLIENT_SIDE) && option("ClientSideApplyMigration") != Some("false"));
    inherited.or_else(|| {
        stuck("Argo CD will inherit from a kubectl apply", &|field| lists(&migrating, field) && is_undeclared(field))
    })
}

fn is_argo_cd(entry: Manager) -> bool {
    entry.is(crate::MANAGER) || entry.is("argocd-application-controller")
}
