//! Who may do what: accounts, project roles and single sign-on.

mod accounts;
mod single_sign_on;
mod visitor;

use anyhow::Result;
use serde_json::{Value, json};
use wharf_testbed::objects::{self, items, text};

use crate::server::{APPS, Answer, Server, plane};

fn call(server: &Server, token: &str, method: &str, path: &str, body: &Value) -> Result<Answer> {
    server.send(method, &format!("/api/v1/{path}"), &[("token", token)], &body.to_string())
}

/// The apps that are listed for a request with this header, or else the status.
fn listed(server: &Server, header: (&str, &str)) -> Result<String> {
    let answer = server.send("GET", APPS, &[header], "")?;
    let names = items(&answer.body["items"]).iter().map(|app| text(&app["metadata"]["name"]));
    Ok(if answer.status == 200 { names.collect::<Vec<_>>().join(" ") } else { answer.status.to_string() })
}

/// Makes the projects `shop` and `bank`, with an app of that name in each. The first has the role `dev`, for the group
/// `shoppers`, whose policy would take everything if it could. They allow no source, so nothing is fetched.
fn two_projects(server: &Server) -> Result<Value> {
    let object = |kind, name, spec| {
        objects::object("argoproj.io/v1alpha1", kind, server.0.namespace(), name, json!({"spec": spec}))
    };
    let role = json!({"name": "dev", "groups": ["shoppers"], "policies": ["p, proj:shop:dev, *, *, *, allow"]});
    let client = plane()?.client();
    client.create(&object("AppProject", "bank", json!({})))?;
    let shop = client.create(&object("AppProject", "shop", json!({"roles": [role]})))?;
    for name in ["bank", "shop"] {
        let source = json!({"repoURL": format!("{}/none.git", server.0.url()), "path": "."});
        let destination = json!({"name": "in-cluster", "namespace": name});
        client.create(&object(
            "Application",
            name,
            json!({"project": name, "source": source, "destination": destination}),
        ))?;
    }
    Ok(shop)
}

fn set_policy(server: &Server, data: Value) -> Result<()> {
    plane()?.client().apply(&objects::config_map(server.0.namespace(), "argocd-rbac-cm", data)).map(drop)
}
