//! Every address that the UI answers. The list and the router are made from one table, so neither can lack one.

use axum::Router;
use axum::middleware::from_fn_with_state;
use axum::routing::{MethodFilter, on};

use crate::pages::{action, app, approve, apps, flux, history, object, plan, progress, session, sets, tree, unmanaged};
use crate::{Ui, assets, guard, page};

macro_rules! routes {
    (open { $($open_verb:ident $open_path:literal $open:path,)* } signed_in { $($verb:ident $path:literal $page:path,)* }) => {
        /// The verb and the path of each route. Only `/login` and `/static/{file}` answer without a token.
        pub const ROUTES: &[(&str, &str)] = &[$((stringify!($open_verb), $open_path),)* $((stringify!($verb), $path),)*];

        pub fn router(ui: &Ui) -> Router<Ui> {
            let signed_in = Router::new()
                $(.route($path, on(MethodFilter::$verb, $page)))*
                .fallback(page::not_found)
                .layer(from_fn_with_state(ui.clone(), guard::require_user));
            Router::new()$(.route($open_path, on(MethodFilter::$open_verb, $open)))*.merge(signed_in)
        }
    };
}

routes! {
    open {
        GET "/login" session::form,
        POST "/login" session::sign_in,
        GET "/static/{file}" assets::serve,
    }
    signed_in {
        GET "/" apps::show,
        GET "/apps/{name}" tree::show,
        GET "/apps/{name}/plan" plan::show,
        GET "/apps/{name}/sync" progress::show,
        POST "/apps/{name}/sync" plan::sync,
        POST "/apps/{name}/terminate" progress::terminate,
        POST "/apps/{name}/refresh" app::refresh,
        POST "/apps/{name}/reconcile" flux::reconcile,
        POST "/apps/{name}/suspend" flux::suspend,
        POST "/apps/{name}/resume" flux::resume,
        GET "/apps/{name}/approve" approve::show,
        POST "/apps/{name}/approve" approve::grant,
        GET "/apps/{name}/history" history::show,
        GET "/apps/{name}/actions/{action}/{kind}/{namespace}/{object}" action::confirm,
        POST "/apps/{name}/actions/{action}/{kind}/{namespace}/{object}" action::run,
        GET "/sets" sets::list,
        GET "/sets/{name}" sets::show,
        GET "/objects/{kind}/{namespace}/{name}" object::show,
        GET "/unmanaged" unmanaged::show,
        POST "/theme" session::choose_theme,
        POST "/logout" session::sign_out,
    }
}
