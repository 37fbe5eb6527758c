//! The files that pages load, all from inside the binary.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use axum::extract::Path;
use axum::response::{IntoResponse, Response};
use http::StatusCode;
use http::header::{CACHE_CONTROL, CONTENT_TYPE};

const STYLE: &str = concat!(
    include_str!("../assets/base.css"),
    include_str!("../assets/parts.css"),
    include_str!("../assets/graph.css")
);
const FILES: [(&str, &str, &str); 3] = [
    ("wharf.css", "text/css; charset=utf-8", STYLE),
    ("wharf.js", "text/javascript; charset=utf-8", include_str!("../assets/wharf.js")),
    ("icon.svg", "image/svg+xml", include_str!("../assets/icon.svg")),
];

/// The address changes with the content, so browsers may keep a file for good.
pub fn link(file: &str) -> String {
    static EDITION: LazyLock<u64> = LazyLock::new(|| {
        let mut hasher = DefaultHasher::new();
        FILES.hash(&mut hasher);
        hasher.finish()
    });
    format!("/static/{file}?v={:x}", *EDITION)
}

pub async fn serve(Path(file): Path<String>) -> Response {
    match FILES.into_iter().find(|(name, ..)| *name == file) {
        Some((_, kind, body)) => {
            ([(CONTENT_TYPE, kind), (CACHE_CONTROL, "max-age=31536000, immutable")], body).into_response()
        }
        None => StatusCode::NOT_FOUND.into_response(),
    }
}
