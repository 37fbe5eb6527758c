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
use wharf_manifest::Object;

use crate::output::ObjectFormat;

#[derive(clap::Args)]
pub struct Args {
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: ObjectFormat,
}

pub fn run(args: &Args) -> Result<ExitCode> {
    let definitions = definitions();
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
    } else if schema["type"] == "object" {
        result[PRESERVE] = true.into();
    }
    result
}
