//! Lists and runs an object's actions.

use serde_json::{Value, json};
use wharf_manifest::ObjectKey;
use wharf_view::{Arguments, Member, ResourceAction, right_to_run};

use super::find::find;
use crate::rpc::{Call, Reply};
use crate::wire::{ApiError, Code, without_blanks};

pub async fn list(call: Call) -> Reply {
    let actions = call.view.resource_actions(&member(&call, "get").await?).await?;
    Ok(json!({"actions": actions.iter().map(describe).collect::<Vec<_>>()}))
}

/// Both versions of the method. Only the second has parameters.
pub async fn run(call: Call) -> Reply {
    let action = call.text("action");
    let member = member(&call, &right_to_run(&key(&call), action)).await?;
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

async fn member(call: &Call, right: &str) -> Result<Member, ApiError> {
    let (app, key) = (find(call, right).await?, key(call));
    let member = call.view.lens(&call.user).await?.member(&app, &key).await?;
    member.ok_or_else(|| {
        Code::InvalidArgument.saying(format!(
            "{key} is not one of the objects of {0}: `argocd app resources {0}` lists them, with their groups",
            call.view.name_of(&app)
        ))
    })
}

fn describe(action: &ResourceAction) -> Value {
    let parameters: Vec<Value> = action.parameters.iter().map(|it| json!({"name": it.name})).collect();
    without_blanks(json!({
        "name": action.name, "params": parameters, "disabled": action.disabled,
        "iconClass": action.icon_class, "displayName": action.display_name,
    }))
}
