//! `wharf crds`: definitions generated from our types.

use std::process::ExitCode;

use anyhow::Result;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Value, json};
use wharf_appset::spec::Spec as SetSpec;
use wharf_appset::status::Status as SetStatus;
use wharf_argo::operation::Operation;
use wharf_argo::project::ProjectSpec;
use wharf_argo::spec::Spec;
use wharf_argo::status::Status;
use wharf_cluster::{Ledgers, Resource};
use wharf_engine::ledger::format::Chunk;
use wharf_flux::source::{chart, git, oci, repository};
use wharf_flux::{Kind, kustomization, release};
use wharf_manifest::Object;

use crate::output::ObjectFormat;

#[derive(clap::Args)]
pub struct Args {
    /// Print those of Flux's kinds instead, for a cluster that has never had Flux
    #[arg(long)]
    flux: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ObjectFormat,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let definitions = if args.flux { Kind::ALL.map(of_flux).to_vec() } else { definitions().to_vec() };
    let text = match args.output {
        ObjectFormat::Json => args.output.text(&definitions),
        // Unlike other objects, these have their long descriptions folded.
        ObjectFormat::Yaml => {
            definitions.iter().map(serde_saphyr::to_string).collect::<Result<Vec<_>, _>>()?.join("---\n")
        }
    };
    crate::output::print(&text)?;
    Ok(ExitCode::SUCCESS)
}

/// Application has no status subresource, as in Argo CD: clients write `operation` and `status` in one patch.
pub fn definitions() -> [Value; 4] {
    let column = |name: &str, path: &str, priority: u8| json!({"name": name, "type": "string", "jsonPath": path, "priority": priority});
    let mut sets = definition(
        &wharf_controller::application_sets(),
        &["appset", "appsets"],
        json!({"spec": schema::<SetSpec>(), "status": schema::<SetStatus>()}),
        &[
            column("Health Status", ".status.health.status", 0),
            json!({"name": "Apps", "type": "integer", "jsonPath": ".status.resourcesCount"}),
        ],
    );
    sets["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    [
        definition(
            &wharf_controller::applications(),
            &["app", "apps"],
            json!({"spec": schema::<Spec>(), "operation": schema::<Operation>(), "status": schema::<Status>()}),
            &[
                column("Sync Status", ".status.sync.status", 0),
                column("Health Status", ".status.health.status", 0),
                column("Revision", ".status.sync.revision", 10),
                column("Project", ".spec.project", 10),
            ],
        ),
        definition(
            &wharf_controller::projects(),
            &["appproj", "appprojs"],
            json!({"spec": schema::<ProjectSpec>()}),
            &[],
        ),
        sets,
        definition(
            &Ledgers::resource(),
            &[],
            json!({"spec": schema::<Chunk>()}),
            &[
                column("App", ".spec.app.name", 0),
                json!({"name": "Chunk", "type": "integer", "jsonPath": ".spec.index"}),
            ],
        ),
    ]
}

fn of_flux(kind: Kind) -> Value {
    fn both<Spec: JsonSchema, Status: JsonSchema>() -> Value {
        json!({"spec": schema::<Spec>(), "status": schema::<Status>()})
    }
    let url = &[("URL", ".spec.url")][..];
    let of_chart = &[
        ("Chart", ".spec.chart"),
        ("Version", ".spec.version"),
        ("Source Kind", ".spec.sourceRef.kind"),
        ("Source Name", ".spec.sourceRef.name"),
    ];
    let (short_name, mut properties, columns) = match kind {
        Kind::Kustomization => ("ks", both::<kustomization::Spec, kustomization::Status>(), &[][..]),
        Kind::HelmRelease => ("hr", both::<release::Spec, release::Status>(), &[][..]),
        Kind::GitRepository => ("gitrepo", both::<git::Spec, git::Status>(), url),
        Kind::OciRepository => ("ocirepo", both::<oci::Spec, oci::Status>(), url),
        Kind::HelmRepository => ("helmrepo", both::<repository::Spec, repository::Status>(), url),
        Kind::HelmChart => ("hc", both::<chart::Spec, chart::Status>(), &of_chart[..]),
    };
    // Without it, the `flux` command and kstatus take a new object for one that is done.
    properties["status"]["default"] = json!({"observedGeneration": -1});
    let column = |name: &str, kind: &str, path: &str| json!({"name": name, "type": kind, "jsonPath": path});
    let ready = |name, field| column(name, "string", &format!(".status.conditions[?(@.type==\"Ready\")].{field}"));
    let mut columns: Vec<Value> = columns.iter().map(|(name, path)| column(name, "string", path)).collect();
    columns.extend([
        column("Age", "date", ".metadata.creationTimestamp"),
        ready("Ready", "status"),
        ready("Status", "message"),
    ]);
    let mut definition = definition(&wharf_controller::flux::resource(kind), &[short_name], properties, &columns);
    definition["spec"]["versions"][0]["subresources"] = json!({"status": {}});
    definition
}

fn definition(resource: &Resource, short_names: &[&str], properties: Value, columns: &[Value]) -> Value {
    let (group, kind, plural) = (&resource.kind.group, &resource.kind.kind, &resource.plural);
    let schema = json!({"description": SIGNATURE, "type": "object", "required": ["spec"], "properties": properties, PRESERVE: true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group,
            "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "singular": kind.to_lowercase(), "shortNames": short_names},
            "versions": [{
                "name": resource.version, "served": true, "storage": true,
                "additionalPrinterColumns": columns, "schema": {"openAPIV3Schema": schema},
            }],
        },
    })
}

/// It stands in the schema, which whoever overwrites a definition replaces whole. A label could outlast that.
const SIGNATURE: &str = "Defined by Wharfinger.";

/// Whether a live definition is ours to upgrade.
pub fn is_ours(live: &Object) -> bool {
    let is_signed = |version: &Value| version["schema"]["openAPIV3Schema"]["description"] == SIGNATURE;
    live.text(&["spec", "group"]) == Ledgers::resource().kind.group
        || live.items(&["spec", "versions"]).iter().all(is_signed)
}

const PRESERVE: &str = "x-kubernetes-preserve-unknown-fields";

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| settings.inline_subschemas = true);
    structural(settings.into_generator().into_root_schema_for::<T>().as_value())
}

/// The part of a schema that a definition takes. It sets no defaults, which would change users' objects, and drops no
/// field, so that what we do not know survives and can be reported.
fn structural(schema: &Value) -> Value {
    let kept = ["type", "description", "required"].into_iter().filter_map(|key| Some((key, schema.get(key)?.clone())));
    let mut result: Value = kept.collect();
    if let Some(items) = schema.get("items") {
        result["items"] = structural(items);
    }
    if let Some(properties) = schema["properties"].as_object() {
        result["properties"] = properties.iter().map(|(name, property)| (name, structural(property))).collect();
    }
    if schema["additionalProperties"]["type"].is_string() {
        result["additionalProperties"] = structural(&schema["additionalProperties"]);
    } else if schema["type"] == "object" || schema["type"].is_null() {
        result[PRESERVE] = true.into();
    }
    result
}
