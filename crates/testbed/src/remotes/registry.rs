//! The real OCI registry.

use std::fs;
use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::SystemTime;

use anyhow::{Context, Result, anyhow};
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD, Engine};
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{ECDSA_P384_SHA384_FIXED_SIGNING, EcdsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::{Value, json};

use super::web::Clients;
use super::{Response, WebServer, program_or_skip};
use crate::pki::{Authority, Identity};
use crate::port::{free_port, is_listening};
use crate::process::Process;
use crate::scratch::Scratch;

/// `me:hunter2`
const LOGIN: &str = "Basic bWU6aHVudGVyMg==";

/// How a registry asks for the user `me` with the password `hunter2`.
pub enum Guard {
    Password,
    /// Good for pulling this repository.
    Token(&'static str),
}

pub struct Registry {
    /// With the port.
    pub host: String,
    /// The PEM certificate of its private CA, if it has TLS.
    pub authority: String,
    program: PathBuf,
    _process: Process,
    _tokens: Option<WebServer>,
    folder: Arc<Scratch>,
}

impl Registry {
    /// Open to all, over plain HTTP.
    pub fn start_or_skip() -> Result<Option<Self>> {
        let Some(program) = program_or_skip("docker-registry", "docker-registry")? else { return Ok(None) };
        Self::start(program, Arc::new(Scratch::new("registry")?), json!({"http": {}})).map(Some)
    }

    /// Another registry with the same content, behind TLS and a login.
    pub fn guarded(&self, guard: Guard) -> Result<Self> {
        let (authority, folder) = (Authority::new()?, tempfile::tempdir_in(self.folder.path())?.keep());
        let write = |name: &str, text: &str| fs::write(folder.join(name), text).map(|()| folder.join(name));
        let identity = authority.loopback_server()?;
        let tls =
            json!({"certificate": write("certificate", &identity.certificate)?, "key": write("key", &identity.key)?});
        let (auth, tokens) = match guard {
            Guard::Password => {
                let users = write("users", &format!("me:{}\n", bcrypt::hash("hunter2", 4)?))?;
                (json!({"htpasswd": {"realm": "test", "path": users}}), None)
            }
            Guard::Token(repository) => {
                let grant = json!({"token": token(&authority.user("test", "issuers")?, repository)?}).to_string();
                let query = format!("service=test&scope=repository%3A{}%3Apull", repository.replace('/', "%2F"));
                let issue = move |asked: &super::Asked| {
                    if asked.authorization == LOGIN && asked.query == query {
                        Response::ok(&*grant)
                    } else {
                        Response::status(401)
                    }
                };
                let server = WebServer::signed_by(&authority, Clients::Any, Arc::new(issue))?;
                let (realm, roots) = (format!("{}/token", server.url), write("roots", &authority.certificate())?);
                (
                    json!({"token": {"realm": realm, "service": "test", "issuer": "test", "rootcertbundle": roots}}),
                    Some(server),
                )
            }
        };
        let registry =
            Self::start(self.program.clone(), Arc::clone(&self.folder), json!({"http": {"tls": tls}, "auth": auth}))?;
        Ok(Self { authority: authority.certificate(), _tokens: tokens, ..registry })
    }

    /// Pushes layers, each with its media type, to the open registry. Gives the manifest's digest.
    pub fn push(&self, name: &str, tag: &str, layers: &[(&str, &[u8])]) -> Result<String> {
        let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
        let base = format!("http://{}/v2/{name}", self.host);
        let upload = |(kind, bytes): &(&str, &[u8])| -> Result<Value> {
            let started = agent.post(format!("{base}/blobs/uploads/")).send_empty()?;
            let place = started.headers().get("location").context("no place to upload to")?.to_str()?;
            agent.put(format!("{place}&digest={}", sha256(bytes))).send(*bytes)?;
            Ok(json!({"mediaType": kind, "digest": sha256(bytes), "size": bytes.len()}))
        };
        let kind = "application/vnd.oci.image.manifest.v1+json";
        let config = upload(&("application/vnd.oci.empty.v1+json", b"{}"))?;
        let layers = layers.iter().map(upload).collect::<Result<Vec<_>>>()?;
        let manifest = json!({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": layers}).to_string();
        agent.put(format!("{base}/manifests/{tag}")).content_type(kind).send(&manifest)?;
        Ok(sha256(manifest.as_bytes()))
    }

    fn start(program: PathBuf, folder: Arc<Scratch>, mut config: Value) -> Result<Self> {
        let port = free_port()?;
        let (host, file) = (format!("127.0.0.1:{port}"), folder.path().join(format!("{port}.yaml")));
        config["version"] = json!("0.1");
        config["http"]["addr"] = json!(host);
        config["storage"] = json!({"filesystem": {"rootdirectory": folder.path().join("content")}});
        fs::write(&file, config.to_string())?;
        let mut serve = Command::new(&program);
        let mut process = Process::spawn(serve.env_clear().arg("serve").arg(&file), &file.with_extension("log"))?;
        process.await_ready(|| is_listening(port))?;
        Ok(Self { host, authority: String::new(), program, _process: process, _tokens: None, folder })
    }
}

fn sha256(bytes: &[u8]) -> String {
    digest(&SHA256, bytes).as_ref().iter().fold("sha256:".to_owned(), |text, byte| text + &format!("{byte:02x}"))
}

fn token(issuer: &Identity, repository: &str) -> Result<String> {
    let (random, now) = (SystemRandom::new(), SystemTime::UNIX_EPOCH.elapsed()?.as_secs());
    let chain = [BASE64_STANDARD.encode(CertificateDer::from_pem_slice(issuer.certificate.as_bytes())?)];
    let access = json!([{"type": "repository", "name": repository, "actions": ["pull"]}]);
    let claims =
        json!({"iss": "test", "sub": "me", "aud": "test", "nbf": now - 60, "exp": now + 3600, "access": access});
    let parts = [json!({"typ": "JWT", "alg": "ES384", "x5c": chain}), claims];
    let message = parts.map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string())).join(".");
    let key = PrivateKeyDer::from_pem_slice(issuer.key.as_bytes())?;
    let key = EcdsaKeyPair::from_pkcs8(&ECDSA_P384_SHA384_FIXED_SIGNING, key.secret_der(), &random);
    let signature = key.map_err(|error| anyhow!("{error}"))?.sign(&random, message.as_bytes());
    Ok(format!("{message}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature.map_err(|error| anyhow!("{error}"))?)))
}
