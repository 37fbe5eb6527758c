//! A packaged chart, read and repacked in memory.

use std::io::{self, Read};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde_json::Value;
use wharf_manifest::yaml;

use super::as_yaml;
use crate::{Error, Problem};

/// Helm's own limit.
const MAX_MIB: u64 = 100;
const MAX_DEPTH: usize = 10;
const CHART_FILE: &str = "Chart.yaml";

/// Paths from the chart's root, and contents.
type Files = Vec<(String, Vec<u8>)>;

/// The chart's `Chart.yaml`.
pub fn metadata(archive: &[u8]) -> Result<Value, Error> {
    described(&unpack(archive, &mut (MAX_MIB << 20))?)
}

pub(super) fn with_version(archive: &[u8], version: &str) -> Result<Vec<u8>, Error> {
    let mut files = unpack(archive, &mut (MAX_MIB << 20))?;
    let mut metadata = described(&files)?;
    metadata["version"] = version.into();
    files.iter_mut().filter(|(path, _)| path == CHART_FILE).for_each(|(_, content)| *content = as_yaml(&metadata));
    pack(&files)
}

/// The chart and its subcharts without their templates, or `None` if none has a file in `crds/`.
pub(super) fn only_definitions(archive: &[u8]) -> Result<Option<Vec<u8>>, Error> {
    let mut has_definitions = false;
    let files = without_templates(archive, 0, &mut (MAX_MIB << 20), &mut has_definitions)?;
    has_definitions.then(|| pack(&files)).transpose()
}

fn without_templates(archive: &[u8], depth: usize, room: &mut u64, has_definitions: &mut bool) -> Result<Files, Error> {
    if depth > MAX_DEPTH {
        return Err(unusable(format!("its subcharts are nested more than {MAX_DEPTH} deep")));
    }
    let mut kept = Files::new();
    for (path, mut content) in unpack(archive, room)? {
        let mut own = path.as_str();
        while let Some((_, rest)) = own.strip_prefix("charts/").and_then(|rest| rest.split_once('/')) {
            own = rest;
        }
        *has_definitions |= own.starts_with("crds/");
        if own.strip_prefix("charts/").is_some_and(|name| name.ends_with(".tgz") && !name.starts_with(['_', '.'])) {
            content = pack(&without_templates(&content, depth + 1, room, has_definitions)?)?;
        }
        if !own.starts_with("templates/") {
            kept.push((path, content));
        }
    }
    Ok(kept)
}

fn described(files: &Files) -> Result<Value, Error> {
    let (_, content) =
        files.iter().rfind(|(path, _)| path == CHART_FILE).ok_or_else(|| unusable("it has no Chart.yaml"))?;
    let parsed = yaml::decode(content).and_then(|text| yaml::parse(&text));
    let metadata = parsed.map_err(|error| Problem::in_yaml(CHART_FILE, error))?;
    if metadata.is_object() { Ok(metadata) } else { Err(unusable("its Chart.yaml is not a map")) }
}

/// `room` is how many bytes may still be unpacked.
fn unpack(archive: &[u8], room: &mut u64) -> Result<Files, Error> {
    let (mut stream, mut files) = (GzDecoder::new(archive).take(*room), Files::new());
    let read = tar::Archive::new(&mut stream).entries().and_then(|mut entries| {
        entries.try_for_each(|entry| {
            let mut entry = entry?;
            let path = String::from_utf8_lossy(&entry.path_bytes()).replace('\\', "/");
            if let Some((_, path)) = path.split_once('/').filter(|_| entry.header().entry_type().is_file()) {
                let mut content = Vec::new();
                entry.read_to_end(&mut content)?;
                files.push((path.to_owned(), content));
            }
            Ok(())
        })
    });
    *room = stream.limit();
    if *room == 0 {
        return Err(Error::TooLarge { what: "the unpacked chart".to_owned(), mib: MAX_MIB });
    }
    read.map(|()| files).map_err(unusable)
}

fn pack(files: &Files) -> Result<Vec<u8>, Error> {
    let write = || -> io::Result<_> {
        let mut builder = tar::Builder::new(GzEncoder::new(Vec::new(), Compression::fast()));
        for (path, content) in files {
            let mut header = tar::Header::new_gnu();
            header.set_mode(0o644);
            header.set_size(content.len() as u64);
            builder.append_data(&mut header, format!("chart/{path}"), &content[..])?;
        }
        builder.into_inner()?.finish()
    };
    write().map_err(unusable)
}

fn unusable(why: impl std::fmt::Display) -> Error {
    Problem::new("the chart", format!("{why}; package it again with helm package")).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn chart(files: &[(&str, &[u8])]) -> Vec<u8> {
        pack(&files.iter().map(|(path, content)| ((*path).to_owned(), content.to_vec())).collect()).unwrap()
    }

    fn files_of(archive: &[u8]) -> Files {
        unpack(archive, &mut { u64::MAX }).unwrap()
    }

    #[test]
    fn only_the_top_charts_version_is_replaced() {
        let archive = chart(&[("Chart.yaml", b"name: a\nversion: 1.0.0"), ("charts/b/Chart.yaml", b"version: 2.0.0")]);
        let changed = with_version(&archive, "1.0.0+abc").unwrap();
        assert_eq!(metadata(&changed).unwrap(), serde_json::json!({"name": "a", "version": "1.0.0+abc"}));
        assert_eq!(files_of(&changed)[1], files_of(&archive)[1]);
    }

    #[test]
    fn templates_go_at_every_depth() {
        assert_eq!(only_definitions(&chart(&[("templates/crds/a.yaml", b"")])), Ok(None));
        let inner = chart(&[("templates/a.yaml", b""), ("crds/a.yaml", b"")]);
        let outer = chart(&[("charts/a/templates/a.yaml", b""), ("charts/a/charts/b.tgz", &inner)]);
        let [(_, inner)] = &files_of(&only_definitions(&outer).unwrap().unwrap())[..] else { panic!() };
        assert_eq!(files_of(inner), [("crds/a.yaml".to_owned(), Vec::new())]);
    }

    #[test]
    fn a_bad_archive_is_an_error() {
        let whole = chart(&[("Chart.yaml", &[b'#'; 5000])]);
        assert!(matches!(unpack(&whole, &mut 4000), Err(Error::TooLarge { .. })));
        let nested = (0..=MAX_DEPTH).fold(whole.clone(), |inner, _| chart(&[("charts/a.tgz", &inner)]));
        assert!(only_definitions(&nested).unwrap_err().to_string().contains("nested"));
        for archive in [&b"text"[..], &whole[..whole.len() / 2], &whole, &chart(&[]), &chart(&[("Chart.yaml", b"[a]")])]
        {
            assert!(with_version(archive, "1.0.0").is_err());
        }
    }
}
