//! From a token to a user with their rights.

use std::sync::Arc;
use std::time::Duration;

use axum::http::HeaderMap;
use jiff::Timestamp;
use wharf_controller::projects;
use wharf_rbac::{ADMIN, Caller, Project, Projects, Rights};

use super::account::switch;
use super::jwt::Jwt;
use super::token::{self, Bearer};
use super::user::{Origin, Pass};
use super::{AuthError, Config, FRESHNESS, ISSUER, Sessions, User, headers, sign_out};

/// A token this young may have been stored since we last looked, by another replica.
const YOUNG_SECONDS: u64 = 10;

impl Sessions {
    /// By the header `token`, a bearer token or the cookie, whichever comes first.
    pub async fn identify(&self, headers: &HeaderMap) -> Result<User, AuthError> {
        self.verify(&headers::token(headers).ok_or(AuthError::NoToken)?).await
    }

    pub async fn verify(&self, token: &str) -> Result<User, AuthError> {
        let token = Jwt::parse(token).ok_or(AuthError::BadToken("the token is not a JWT"))?;
        let (mut config, now) = (self.config(FRESHNESS).await?, Timestamp::now().as_second());
        if sign_out::is_listed(&config, &token) {
            return Err(AuthError::BadToken("the session has been signed out"));
        }
        if token.text("iss") != ISSUER {
            return self.verify_outsider(&token, &config, now).await;
        }
        let issued = token.time("iat").unwrap_or_default();
        let is_young = issued.abs_diff(now) <= YOUNG_SECONDS && token.is_signed_with(config.key()?);
        if is_young && token::check(&token, &config, now).is_err() {
            config = self.config(Duration::ZERO).await?;
        }
        let (name, origin) = match token::check(&token, &config, now)? {
            Bearer::SignedIn(name) => (name, Origin::SignedIn),
            Bearer::ApiKey(name) => (name, Origin::ApiKey),
            Bearer::RoleIn(name) => {
                let subject = token.text("sub");
                let lists = |project: &Arc<Project>| project.lists_token(subject, token.text("jti"), issued);
                let mut project = self.projects().await?.get(name).cloned().filter(lists);
                if project.is_none() && is_young {
                    let live = self.0.api.get(&projects(), &self.0.namespace, name).await?;
                    project = live.map(|object| Arc::new(Project::read(&object))).filter(lists);
                }
                let own = [project.ok_or(AuthError::BadToken("the token has been revoked"))?].into_iter().collect();
                return Ok(self.user(subject, Origin::ProjectRole, Caller::ProjectRole(subject), &config, &own));
            }
        };
        // No project can add to the admin's rights, and none may stand in their way.
        let projects = if name == ADMIN { Arc::default() } else { self.projects().await? };
        Ok(self.user(name, origin, Caller::Account(name), &config, &projects))
    }

    pub(super) async fn projects(&self) -> Result<Arc<Projects>, AuthError> {
        Ok(self.0.roles.current(&self.0.api, &self.0.namespace).await?)
    }

    pub(super) fn user(
        &self,
        name: &str,
        origin: Origin,
        caller: Caller,
        config: &Config,
        projects: &Projects,
    ) -> User {
        let is_strict = switch(config.setting("server.rbac.disableApplicationFineGrainedRBACInheritance"));
        let pass = Pass {
            origin,
            rights: Rights::of(caller, &config.policy, projects),
            home: self.0.namespace.clone(),
            extends_to_objects: is_strict == Some(false),
        };
        User { name: name.to_owned(), pass: Arc::new(pass) }
    }
}
