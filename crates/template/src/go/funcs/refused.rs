//! Sprig's functions that have no place in an Application. A template may name them, as long as it does not reach them.

use super::Func;
use crate::fail;

pub const CLOCK: &str = "the time of day is not available, as each pass would rewrite or rename the app; \
    give the time as a parameter";
const RANDOM: &str = "its result is random, so each pass would rewrite or rename the app; \
    derive the value from a parameter, as with `sha256sum`";
const SECRET: &str = "it would put a secret in an Application, which all who see the app can read; use a Secret";

pub const FUNCS: &[Func] = &[
    Func("now ago", "a*", |_| fail(CLOCK)),
    Func("randAlphaNum randAlpha randAscii randNumeric randBytes randInt shuffle uuidv4", "a*", |_| fail(RANDOM)),
    Func("bcrypt htpasswd encryptAES genPrivateKey genCA genCAWithKey", "a*", |_| fail(RANDOM)),
    Func("genSelfSignedCert genSelfSignedCertWithKey genSignedCert genSignedCertWithKey", "a*", |_| fail(RANDOM)),
    Func("derivePassword decryptAES buildCustomCert", "a*", |_| fail(SECRET)),
];
