//! Puts every method on its routes.

use std::sync::Arc;

use axum::Router;
use axum::extract::Request;
use axum::middleware::{from_fn_with_state, map_response};
use axum::response::IntoResponse;
use axum::routing::{MethodFilter, any, on, post};
use wharf_argo::control::Mode;
use wharf_controller::Doorbell;
use wharf_proto::SIGNATURES;
use wharf_view::Observatory;

use crate::Sessions;
use crate::rpc::{Backend, Method, Route, gate, grpc, rest};
use crate::services::methods;
use crate::webhook::{self, Webhook};
use crate::wire::Code;

/// Answers gRPC and everything under `/api/`, and leaves the rest to `others`.
pub fn router(view: Observatory, sessions: Sessions, doorbell: Doorbell, mode: Mode, others: Router) -> Router {
    let methods: Arc<[Method]> = methods().into();
    let mut api =
        Router::new().route(webhook::PATH, post(webhook::receive).with_state(Webhook::start(&view, doorbell, mode)));
    let backend = Backend { view, sessions };
    for method in methods.iter().cloned().map(Arc::new) {
        let Some(signature) = SIGNATURES.iter().find(|signature| signature.name == method.name) else { continue };
        for (route, verb) in method.routes.iter().filter_map(|route| Some((*route, verb(route)?))) {
            let (backend, target) = (backend.clone(), (method.clone(), signature, route));
            api = api.route(&pattern(&route), on(verb, move |request: Request| rest::answer(backend, target, request)));
        }
    }
    let refusal = |code: Code, message: &'static str| {
        let sessions = backend.sessions.clone();
        async move |request: Request| {
            let admitted = gate::admit(&sessions, &request.into_parts().0, false).await;
            admitted.err().unwrap_or_else(|| code.saying(message)).into_response()
        }
    };
    api.route("/api/{*rest}", any(refusal(Code::NotFound, "there is no such route")))
        .method_not_allowed_fallback(refusal(Code::Unimplemented, "this route does not take that method"))
        .route_layer(map_response(gate::seal))
        .merge(others)
        .layer(from_fn_with_state((backend, methods), grpc::intercept))
}

fn verb(route: &Route) -> Option<MethodFilter> {
    route.verb.parse::<axum::http::Method>().ok()?.try_into().ok()
}

/// Routes that share a path may fill different fields from it, so its parts go by their places.
fn pattern(route: &Route) -> String {
    let part =
        |(place, part): (usize, &str)| if part.starts_with('{') { format!("{{p{place}}}") } else { part.to_owned() };
    route.path.split('/').enumerate().map(part).collect::<Vec<_>>().join("/")
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn the_methods_are_those_of_the_proto_files_and_their_routes_fit() {
        let served: BTreeSet<&str> = methods().iter().map(|method| method.name).collect();
        assert_eq!(served, SIGNATURES.iter().map(|signature| signature.name).collect());
        assert_eq!(served.len(), methods().len());
        for method in methods() {
            let request = SIGNATURES.iter().find(|signature| signature.name == method.name).unwrap().request;
            for route in &method.routes {
                assert!(
                    verb(route).is_some() && (["", "*"].contains(&route.body) || request.has(route.body)),
                    "{route:?}"
                );
                for field in route.path.split('/').filter_map(|part| part.strip_prefix('{')?.strip_suffix('}')) {
                    assert_eq!(request.assign(&mut serde_json::json!({}), field, "1"), Ok(()), "{route:?}");
                }
            }
        }
    }
}
