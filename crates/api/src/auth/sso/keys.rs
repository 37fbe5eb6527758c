//! A provider's public keys, and the signatures that they vouch for. No algorithm with a shared secret is among them.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::signature::{self as algorithm, RsaPublicKeyComponents, UnparsedPublicKey, VerificationAlgorithm};
use serde_json::Value;

use crate::auth::jwt::Jwt;

/// A token that names no key is tried with each.
const MOST_KEYS: usize = 64;

pub struct Keys(Vec<Value>);

impl Keys {
    pub fn read(set: &Value) -> Self {
        let signing = set["keys"].as_array().into_iter().flatten().filter(|key| key["use"] != "enc");
        Self(signing.take(MOST_KEYS).cloned().collect())
    }

    pub fn vouch_for(&self, token: &Jwt) -> bool {
        let fits = |key: &Value, name: &str| {
            [&key[name], &token.header[name]].contains(&&Value::Null) || key[name] == token.header[name]
        };
        // An extension that the token calls critical is one that we do not know.
        token.header["crit"].is_null()
            && self.0.iter().any(|key| fits(key, "kid") && fits(key, "alg") && verify(key, token).is_some())
    }
}

fn verify(key: &Value, token: &Jwt) -> Option<()> {
    let (message, signature) = (token.message.as_bytes(), &token.signature);
    let bytes = |name: &str| URL_SAFE_NO_PAD.decode(key[name].as_str()?.trim_end_matches('=')).ok();
    let rsa = |parameters| {
        let number = |name| Some(bytes(name)?.into_iter().skip_while(|byte| *byte == 0).collect::<Vec<u8>>());
        RsaPublicKeyComponents { n: number("n")?, e: number("e")? }.verify(parameters, message, signature).ok()
    };
    let plain = |algorithm: &'static dyn VerificationAlgorithm, key: Vec<u8>| {
        UnparsedPublicKey::new(algorithm, key).verify(message, signature).ok()
    };
    let point = || Some([vec![4], bytes("x")?, bytes("y")?].concat());
    match (token.header["alg"].as_str()?, key["kty"].as_str()?, key["crv"].as_str().unwrap_or_default()) {
        ("RS256", "RSA", _) => rsa(&algorithm::RSA_PKCS1_2048_8192_SHA256),
        ("RS384", "RSA", _) => rsa(&algorithm::RSA_PKCS1_2048_8192_SHA384),
        ("RS512", "RSA", _) => rsa(&algorithm::RSA_PKCS1_2048_8192_SHA512),
        ("PS256", "RSA", _) => rsa(&algorithm::RSA_PSS_2048_8192_SHA256),
        ("PS384", "RSA", _) => rsa(&algorithm::RSA_PSS_2048_8192_SHA384),
        ("PS512", "RSA", _) => rsa(&algorithm::RSA_PSS_2048_8192_SHA512),
        ("ES256", "EC", "P-256") => plain(&algorithm::ECDSA_P256_SHA256_FIXED, point()?),
        ("ES384", "EC", "P-384") => plain(&algorithm::ECDSA_P384_SHA384_FIXED, point()?),
        ("EdDSA", "OKP", "Ed25519") => plain(&algorithm::ED25519, bytes("x")?),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use ring::rand::SystemRandom;
    use ring::signature::{EcdsaKeyPair, Ed25519KeyPair, KeyPair};
    use serde_json::json;

    use super::*;
    use crate::auth::jwt::sign;

    fn token(header: &Value, sign: impl Fn(&[u8]) -> ring::signature::Signature) -> String {
        let message = format!("{}.e30", URL_SAFE_NO_PAD.encode(header.to_string()));
        format!("{message}.{}", URL_SAFE_NO_PAD.encode(sign(message.as_bytes())))
    }

    fn holds(key: &Value, token: &str) -> bool {
        Keys::read(&json!({"keys": [{"kty": "RSA"}, key]})).vouch_for(&Jwt::parse(token).unwrap())
    }

    #[test]
    fn a_key_vouches_only_under_its_own_name_and_algorithm() {
        let pair = Ed25519KeyPair::from_seed_unchecked(&[7; 32]).unwrap();
        let key = json!({"kty": "OKP", "crv": "Ed25519", "kid": "a", "x": URL_SAFE_NO_PAD.encode(pair.public_key())});
        let signed = |header| token(&header, |message| pair.sign(message));
        let good = signed(json!({"alg": "EdDSA", "kid": "a"}));
        assert!(holds(&key, &good) && holds(&key, &signed(json!({"alg": "EdDSA"}))));
        assert!(!holds(&key, &good.replace(".e30.", ".eyB9.")));
        for header in
            [json!({"alg": "EdDSA", "kid": "b"}), json!({"alg": "none"}), json!({"alg": "EdDSA", "crit": ["x"]})]
        {
            assert!(!holds(&key, &signed(header)));
        }
        assert!(!holds(&key, &sign(&json!({}), pair.public_key().as_ref())));
        assert!(!holds(&json!({"kty": "oct", "k": "a2V5"}), &sign(&json!({}), b"key")));
    }

    #[test]
    fn both_curves_are_known() {
        let random = SystemRandom::new();
        for (name, curve, signing) in [
            ("ES256", "P-256", &algorithm::ECDSA_P256_SHA256_FIXED_SIGNING),
            ("ES384", "P-384", &algorithm::ECDSA_P384_SHA384_FIXED_SIGNING),
        ] {
            let stored = EcdsaKeyPair::generate_pkcs8(signing, &random).unwrap();
            let pair = EcdsaKeyPair::from_pkcs8(signing, stored.as_ref(), &random).unwrap();
            let point = &pair.public_key().as_ref()[1..];
            let [x, y] = <[_; 2]>::from(point.split_at(point.len() / 2)).map(|half| URL_SAFE_NO_PAD.encode(half));
            let mut key = json!({"kty": "EC", "crv": curve, "x": x, "y": y});
            let token = token(&json!({"alg": name}), |message| pair.sign(&random, message).unwrap());
            assert!(holds(&key, &token));
            key["use"] = "enc".into();
            assert!(!holds(&key, &token));
        }
    }
}
