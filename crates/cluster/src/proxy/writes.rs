//! Creates, changes and deletes, each after the questions that it calls for.

use http::{Method, StatusCode};
use serde_json::{Value, json};
use wharf_manifest::Object;

use super::route::{Place, parameter};
use super::upstream::{Answer, Ask};
use super::{MANAGER, Question, Role, State, Verdict, marks, storage};
use crate::call::{JSON, encoded};
use crate::resource::encode;
use crate::{Error, lock};

const APPLY: &str = "application/apply-patch+yaml";
const UNANSWERED: &str = "the run was called off";

impl State {
    pub(super) async fn write(&self, mut place: Place, ask: Ask) -> Result<Answer, Answer> {
        if self.rules.permit.is_none() || parameter(&ask.query, "dryRun").is_some() {
            return Err(Answer::forbidden("this run of Helm may only read"));
        }
        if place.name.is_empty() != (ask.method == Method::POST) {
            return Err(Answer::forbidden("a release may write only one object at a time"));
        }
        let is_storage = storage::is_asked_for(&self.rules, &place, &ask);
        if is_storage {
            place.namespace.clone_from(&self.rules.storage_namespace);
        }
        match ask.method {
            Method::DELETE => self.delete(&place, &ask, is_storage).await,
            Method::POST | Method::PUT if is_storage => self.send(&place, ask, Role::Storage).await,
            Method::POST => self.create(&place, ask).await,
            Method::PATCH if ask.content_type == APPLY => self.apply(&place, ask).await,
            Method::PATCH | Method::PUT => {
                let live = self.live(&place).await?.ok_or_else(|| Answer::absent(&place))?;
                self.change(&place, ask, &live).await
            }
            _ => Err(Answer::forbidden("a release may not use this method")),
        }
    }

    async fn create(&self, place: &Place, ask: Ask) -> Result<Answer, Answer> {
        let body = body_of(&ask)?;
        let named = Place { name: body.name().to_owned(), ..place.clone() };
        // The right to create does not need the right to read.
        if !named.name.is_empty()
            && let Ok(Some(live)) = self.live(&named).await
        {
            if lock(&self.hidden).contains(&named.unversioned()) {
                // A hook whose delete was held is applied over, as it would be on the server's side.
                let (query, content_type) = ("force=true".to_owned(), APPLY.to_owned());
                return self.change(&named, Ask { method: Method::PATCH, query, content_type, ..ask }, &live).await;
            }
            return Err(Answer::failure(
                409,
                "AlreadyExists",
                &format!("{} {:?} already exists", named.plural, named.name),
            ));
        }
        self.may_create(place, &body).await?;
        self.send(place, ask, Role::of(&body)).await
    }

    async fn apply(&self, place: &Place, ask: Ask) -> Result<Answer, Answer> {
        let mut body = body_of(&ask)?;
        let live = match self.live(place).await? {
            Some(live) => live,
            None => {
                self.may_create(place, &body).await?;
                // The server ignores this when it creates, and otherwise finds it stale.
                body.set(&["metadata", "resourceVersion"], "1");
                let create = Ask { body: encoded(body.json()).into(), ..ask.clone() };
                let answer = self.send(place, create, Role::of(&body)).await?;
                if answer.code != StatusCode::CONFLICT {
                    return Ok(answer);
                }
                self.live(place).await?.ok_or(answer)?
            }
        };
        // Told to create the release's namespace, Helm applies a bare one whether or not it exists.
        let is_bare = body.at(&["metadata", "annotations"]).is_null();
        if is_bare && place.is_core("namespaces") && place.name == self.rules.namespace {
            return Ok(Answer::of(StatusCode::OK, live.json()));
        }
        // The apply would make it a hook, which Helm may then delete as its own.
        if !self.has_made(&live) && (Role::of(&body), Role::of(&live)) == (Role::Hook, Role::Managed) {
            let key = live.key();
            return Err(Answer::forbidden(&format!("{key} exists and is no hook; rename one of the two")));
        }
        self.change(place, ask, &live).await
    }

    fn has_made(&self, live: &Object) -> bool {
        live.annotation("meta.helm.sh/release-name") == Some(&self.rules.release)
            && live.annotation("meta.helm.sh/release-namespace") == Some(&self.rules.namespace)
    }

    async fn may_create(&self, place: &Place, body: &Object) -> Result<(), Answer> {
        let (mut object, role) = (body.clone(), Role::of(body));
        object.remove(&["metadata", "namespace"]);
        if !place.namespace.is_empty() {
            object.set(&["metadata", "namespace"], place.namespace.as_str());
        }
        self.may_write(&object)?;
        let answer = self.ask(|reply| Question::Create { object, role, reply }).await;
        answer.unwrap_or_else(|| Err(UNANSWERED.to_owned())).map_err(|why| Answer::forbidden(&why))
    }

    fn may_write(&self, object: &Object) -> Result<(), Answer> {
        (self.rules.forbids)(&object.key()).map_or(Ok(()), |why| Err(Answer::forbidden(&why)))
    }

    async fn change(&self, place: &Place, ask: Ask, live: &Object) -> Result<Answer, Answer> {
        self.may_write(live)?;
        let mut body = body_of(&ask)?;
        if let Value::Array(steps) = body.json_mut() {
            for step in steps {
                match step["path"].as_str() {
                    Some("/metadata/managedFields") => step.get_mut("value").into_iter().for_each(marks::swap_managers),
                    Some("/metadata/resourceVersion") => {}
                    _ => return Err(Answer::forbidden("a release may use a JSON patch only for managedFields")),
                }
            }
        } else if ask.method == Method::PUT || ask.content_type == APPLY {
            marks::keep_in_body(&mut body, live);
        } else {
            marks::keep_in_patch(&mut body, live);
        }
        let answer = self.send(place, Ask { body: encoded(body.json()).into(), ..ask }, Role::of(live)).await?;
        if answer.code.is_success() {
            lock(&self.hidden).remove(&place.unversioned());
        }
        Ok(answer)
    }

    async fn delete(&self, place: &Place, ask: &Ask, is_storage: bool) -> Result<Answer, Answer> {
        let is_hidden = lock(&self.hidden).contains(&place.unversioned());
        let live = self.live(place).await?.filter(|_| !is_hidden).ok_or_else(|| Answer::absent(place))?;
        let role = if is_storage { Role::Storage } else { Role::of(&live) };
        let (key, uid, is_its_own) = (live.key(), live.uid().to_owned(), self.has_made(&live));
        match self.ask(|reply| Question::Delete { live, role, reply }).await {
            Some(Verdict::Warranted(warrant)) if *warrant.key() == key && warrant.uid() == uid => {}
            Some(Verdict::Own) if role != Role::Managed => {}
            Some(Verdict::Hook) if role == Role::Hook || is_its_own => {}
            Some(Verdict::Warranted(_) | Verdict::Own | Verdict::Hook) => {
                return Err(Answer::forbidden(&format!("{key} is not in the ledger, and so is not deleted")));
            }
            Some(Verdict::Refuse(why)) => return Err(Answer::forbidden(&why)),
            None => return Err(Answer::forbidden(UNANSWERED)),
            Some(Verdict::Pretend) => {
                lock(&self.hidden).insert(place.unversioned());
                return Ok(Answer::of(
                    StatusCode::OK,
                    &json!({"apiVersion": "v1", "kind": "Status", "status": "Success"}),
                ));
            }
        }
        let asked = serde_json::from_slice::<Value>(&ask.body).unwrap_or_default();
        let propagation = asked["propagationPolicy"].as_str().unwrap_or("Background");
        let options = json!({"preconditions": {"uid": uid}, "propagationPolicy": propagation});
        let (accept, content_type, body) = (JSON.to_owned(), JSON.to_owned(), options.to_string().into());
        let ask = Ask { method: Method::DELETE, query: String::new(), accept, content_type, body };
        let answer = self.fetch(&place.path(), &place.plural, &ask).await?;
        if answer.code == StatusCode::CONFLICT {
            // Another object has its name by now, which is none of Helm's business.
            lock(&self.hidden).insert(place.unversioned());
            return Err(Answer::absent(place));
        }
        Ok(discreet(place, answer))
    }

    /// Writes under our field manager, and reports what that created.
    async fn send(&self, place: &Place, ask: Ask, role: Role) -> Result<Answer, Answer> {
        let kept =
            ["force", "fieldValidation"].map(|name| Some(format!("&{name}={}", encode(&parameter(&ask.query, name)?))));
        let query = format!("fieldManager={MANAGER}{}", kept.into_iter().flatten().collect::<String>());
        let answer = self.fetch(&place.path(), &place.plural, &Ask { query, accept: JSON.to_owned(), ..ask }).await?;
        if answer.code == StatusCode::CREATED {
            let object = Object::new(answer.json());
            lock(&self.hidden).remove(&Place { name: object.name().to_owned(), ..place.unversioned() });
            self.ask(|reply| Question::Created { object, role, reply }).await;
        }
        Ok(discreet(place, answer))
    }
}

fn body_of(ask: &Ask) -> Result<Object, Answer> {
    let unreadable = |_| Answer::failure(400, "BadRequest", "a release must write its objects as JSON");
    serde_json::from_slice(&ask.body).map(Object::new).map_err(unreadable)
}

/// The refusal of a Secret may quote its values, and Helm would repeat them.
fn discreet(place: &Place, answer: Answer) -> Answer {
    if answer.code.is_success() || answer.code == StatusCode::TOO_MANY_REQUESTS || !place.is_core("secrets") {
        return answer;
    }
    let (code, status) = (answer.code.as_u16(), answer.json());
    let message = Error::from_status(code, &status, "secrets").to_string();
    Answer::failure(code, status["reason"].as_str().unwrap_or_default(), &message)
}
