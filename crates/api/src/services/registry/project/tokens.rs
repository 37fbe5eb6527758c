//! Issues and revokes the tokens of a project's roles.

use jiff::Timestamp;
use serde_json::{Value, json};
use wharf_argo::project::tokens::{Token, Tokens};
use wharf_controller::projects;
use wharf_manifest::Object;
use wharf_view::Deed;

use super::read::{lookup, not_found};
use crate::User;
use crate::auth::Origin;
use crate::rpc::{Call, Reply};
use crate::services::registry::store;
use crate::wire::{ApiError, Code};

const MOST_CONFLICTS: usize = 8;

pub async fn create(call: Call) -> Reply {
    let (project, role, issued_at) = (call.text("project"), call.text("role"), Timestamp::now().as_second());
    let life = call.request["expiresIn"].as_i64().unwrap_or_default();
    let id = if call.text("id").is_empty() { random_id()? } else { call.text("id").to_owned() };
    let token = Token { id, issued_at, expires_at: (life != 0).then(|| issued_at.saturating_add(life)) };
    // It is good for nothing until its record is stored.
    let signed = call.sessions.project_token(project, role, &token.id, issued_at, token.expires_at).await?;
    let add = |tokens: Option<&mut Vec<Token>>| {
        let tokens =
            tokens.ok_or_else(|| Code::NotFound.saying(format!("the project {project} has no role {role:?}")))?;
        if life < 0 {
            return Err(Code::InvalidArgument.saying("expiresIn must be a number of seconds, or 0 for never"));
        } else if tokens.iter().any(|other| other.id == token.id) {
            return Err(Code::InvalidArgument
                .saying(format!("the role {role} has a token with the ID {:?}: choose another", token.id)));
        }
        tokens.insert(0, token.clone());
        let purpose = Some(call.text("description")).filter(|text| !text.is_empty()).map(|text| format!(": {text}"));
        Ok(Some(format!("created the token {} of the role {role}{}", token.id, purpose.unwrap_or_default())))
    };
    change(&call, Deed::ResourceCreated, add).await?;
    Ok(json!({"token": signed}))
}

/// By its ID or, with none given, all that were issued in that second. It is no error if there is no such token.
pub async fn delete(call: Call) -> Reply {
    let is_meant = |token: &mut Token| match call.text("id") {
        "" => token.issued_at == call.request["iat"].as_i64().unwrap_or_default(),
        id => token.id == id,
    };
    let remove = |tokens: Option<&mut Vec<Token>>| {
        let ids: Vec<String> = tokens.into_iter().flat_map(|it| it.extract_if(.., is_meant)).map(|it| it.id).collect();
        Ok((!ids.is_empty()).then(|| format!("deleted the token {} of the role {}", ids.join(", "), call.text("role"))))
    };
    change(&call, Deed::ResourceDeleted, remove).await?;
    Ok(json!({}))
}

/// `edit` gets the role's tokens, and says what it did, if anything. The rest of the project is not checked, since a
/// fault there must not stand in the way of a revocation.
async fn change(
    call: &Call,
    deed: Deed,
    edit: impl Fn(Option<&mut Vec<Token>>) -> Result<Option<String>, ApiError>,
) -> Result<(), ApiError> {
    let (name, role, mut conflicts) = (call.text("project"), call.text("role"), 0);
    loop {
        let project = lookup(&call.view, name).await?;
        if !project.as_ref().is_some_and(|project| is_member(&call.user, project, role)) {
            call.user.require("projects", "update", name)?;
        }
        let mut project = project.ok_or_else(|| not_found(name))?;
        let mut tokens = Tokens::of(&project);
        let Some(what) = edit(tokens.of_role(role))? else { return Ok(()) };
        tokens.write(&mut project);
        match store::put_as(call, &projects(), project, deed, &what).await {
            Err(error) if error.code == Code::Aborted && conflicts < MOST_CONFLICTS => conflicts += 1,
            outcome => return outcome.map(drop),
        }
    }
}

/// As in Argo CD, the people in a role's groups look after its tokens.
fn is_member(user: &User, project: &Object, role: &str) -> bool {
    let Origin::Provider { groups: own, .. } = &user.pass.origin else { return false };
    let roles = project.items(&["spec", "roles"]).iter().filter(|it| it["name"] == role);
    let mut groups = roles.filter_map(|it| it["groups"].as_array()).flatten().filter_map(Value::as_str);
    groups.any(|group| own.iter().any(|own| own == group.trim_matches('"')))
}

/// A UUID of version 4.
fn random_id() -> Result<String, ApiError> {
    let mut bytes = [0; 16];
    getrandom::fill(&mut bytes).map_err(|error| Code::Unavailable.saying(error))?;
    (bytes[6], bytes[8]) = (bytes[6] & 0x0f | 0x40, bytes[8] & 0x3f | 0x80);
    let hex = format!("{:032x}", u128::from_be_bytes(bytes));
    Ok([0..8, 8..12, 12..16, 16..20, 20..32].map(|part| &hex[part]).join("-"))
}
