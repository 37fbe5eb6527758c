//! Tells the requests for a release's own Secrets from all others.

use http::Method;

use super::Rules;
use super::route::{Place, parameter};
use super::upstream::Ask;

pub(super) fn is_asked_for(rules: &Rules, place: &Place, ask: &Ask) -> bool {
    if !place.is_core("secrets") || place.namespace != rules.namespace {
        return false;
    }
    let is_revision = |name: &str| {
        let number = name.strip_prefix(&format!("sh.helm.release.v1.{}.v", rules.release));
        number.is_some_and(|it| it.parse::<u64>().is_ok())
    };
    if !place.name.is_empty() {
        return is_revision(&place.name);
    }
    if ask.method == Method::POST {
        return name_in(&ask.body).is_some_and(|name| is_revision(&name));
    }
    let selector = parameter(&ask.query, "labelSelector").unwrap_or_default();
    ["owner=helm", &format!("name={}", rules.release)].iter().all(|term| selector.split(',').any(|it| it == *term))
}

/// The name of an object that is written in protobuf or in JSON.
fn name_in(body: &[u8]) -> Option<String> {
    let Some(envelope) = body.strip_prefix(b"k8s\0") else {
        let json: serde_json::Value = serde_json::from_slice(body).ok()?;
        return json["metadata"]["name"].as_str().map(str::to_owned);
    };
    let (object, metadata, name) = (2, 1, 1);
    let bytes = [object, metadata, name].into_iter().try_fold(envelope, field)?;
    String::from_utf8(bytes.to_vec()).ok()
}

/// A field of a protobuf message, if it and all before it are of the kind that has a length.
fn field(mut message: &[u8], number: usize) -> Option<&[u8]> {
    loop {
        let tag = varint(&mut message).filter(|tag| tag & 7 == 2)?;
        let length = varint(&mut message)?;
        let value = message.split_off(..length)?;
        if tag >> 3 == number {
            return Some(value);
        }
    }
}

fn varint(bytes: &mut &[u8]) -> Option<usize> {
    let last = bytes.iter().take(4).position(|byte| *byte < 0x80)?;
    Some(bytes.split_off(..=last)?.iter().rev().fold(0, |sum, byte| sum << 7 | usize::from(byte & 0x7f)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_read_from_either_encoding_and_from_no_fragment() {
        let object = [&b"\x0a\x05\x0a\x03web\x12\x7f"[..], &[0; 127]].concat();
        let body = [&b"k8s\0\x0a\x04\x0a\x02v1\x12\x88\x01"[..], &object].concat();
        assert_eq!(name_in(&body).as_deref(), Some("web"));
        assert!((0..body.len()).all(|end| name_in(&body[..end]).is_none()));
        assert_eq!(name_in(br#"{"metadata": {"name": "web"}}"#).as_deref(), Some("web"));
    }
}
