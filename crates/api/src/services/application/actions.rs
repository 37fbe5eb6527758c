//! Lists and runs an object's actions.

use serde_json::{Value, json};
use wharf_argo::Application;
use wharf_manifest::ObjectKey;
use wharf_view::{Arguments, Member, ResourceAction, right_to_run};

use super::find::find;
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code, without_blanks};

pub async fn list(call: Call) -> Reply {
    let app = find(&call, "get").await?;
    let actions = match member(&call, &app).await? {
        Some(member) => call.view.resource_actions(&member).await?,
        // The `argocd` program asks about all that Git declares, another app's objects too, and stops at an error.
        None if call.is_grpc => Vec::new(),
        None => return Err(stranger(&call, &app)),
    };
    Ok(json!({"actions": actions.iter().map(describe).collect::<Vec<_>>()}))
}

/// Both versions of the method. Only the second has parameters.
pub async fn run(call: Call) -> Reply {
    let action = call.text("action");
    let app = find(&call, &right_to_run(&key(&call), action)).await?;
    let member = member(&call, &app).await?.ok_or_else(|| stranger(&call, &app))?;
    let argument = |it: &Value| ["name", "value"].map(|field| it[field].as_str().unwrap_or_default().to_owned()).into();
    let arguments: Arguments =
        call.request["resourceActionParameters"].as_array().into_iter().flatten().map::<(_, _), _>(argument).collect();
    call.view.run_action(&member, action, &arguments, &call.user.name).await?;
    Ok(json!({}))
}

/// As in Argo CD, `version` is passed over: a script gets the one that the tree has.
fn key(call: &Call) -> ObjectKey {
    ObjectKey::new(call.text("group"), call.text("kind"), call.text("namespace"), call.text("resourceName"))
}

async fn member(call: &Call, app: &Application) -> Result<Option<Member>, ApiError> {
    let key = key(call);
    if key == app.object.key() {
        return Ok(Some(call.view.itself(app).await?));
    }
    Ok(call.view.lens(&call.user).await?.member(app, &key).await?)
}

fn stranger(call: &Call, app: &Application) -> ApiError {
    Code::InvalidArgument.saying(format!(
        "{} is not one of the objects of {1}: `argocd app resources {1}` lists them, with their groups",
        key(call),
        call.view.name_of(app)
    ))
}

fn describe(action: &ResourceAction) -> Value {
    let parameters: Vec<Value> = action.parameters.iter().map(|it| json!({"name": it.name})).collect();
    without_blanks(json!({
        "name": action.name, "params": parameters, "disabled": action.disabled,
        "iconClass": action.icon_class, "displayName": action.display_name,
    }))
}
