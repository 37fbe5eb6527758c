//! Hands libFuzzer's input to the `fuzz` module of the crate that `WHARF_FUZZ` names. Start it with `fuzz/run`.
#![no_main]

use std::sync::LazyLock;

static CHECK: LazyLock<fn(&[u8])> = LazyLock::new(|| match &*std::env::var("WHARF_FUZZ").unwrap_or_default() {
    "api" => wharf_api::fuzz::check,
    "argo" => wharf_argo::fuzz::check,
    "engine" => wharf_engine::fuzz::check,
    "manifest" => wharf_manifest::fuzz::check,
    "plugin" => wharf_plugin::fuzz::check,
    "script" => wharf_script::fuzz::check,
    "source" => wharf_source::fuzz::check,
    other => panic!("there is no target {other:?}; the folders in fuzz/seeds name them"),
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| CHECK(bytes));
