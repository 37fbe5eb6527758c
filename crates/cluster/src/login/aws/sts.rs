//! The calls to AWS that trade one credential for another.

use http::header::{AUTHORIZATION, CONTENT_TYPE};
use http::{Request, Uri};
use http_body_util::{BodyExt, Limited};
use hyper_util::client::proxy::matcher::Matcher;
use jiff::Timestamp;
use kube::client::Body;
use serde_json::Value;

use super::{Environment, Keys, sign};
use crate::api::innermost;
use crate::login::{client, url_with};

const VERSION: (&str, &str) = ("Version", "2011-06-15");
const SESSION: (&str, &str) = ("RoleSessionName", "wharfinger");
const LARGEST_ANSWER: usize = 1 << 20;

pub struct Sts<'a> {
    environment: &'a Environment,
    region: &'a str,
    endpoint: Uri,
}

impl<'a> Sts<'a> {
    pub fn new(environment: &'a Environment, region: &'a str) -> Result<Self, String> {
        let service = if environment.get("AWS_USE_FIPS_ENDPOINT") == Some("true") { "sts-fips" } else { "sts" };
        let suffix = if region.starts_with("cn-") { ".cn" } else { "" };
        let regional = format!("https://{service}.{region}.amazonaws.com{suffix}");
        let named = environment.get("AWS_ENDPOINT_URL_STS").or(environment.get("AWS_ENDPOINT_URL"));
        let endpoint = url_with(named.unwrap_or(&regional), &["https", "http"]);
        Ok(Self { environment, region, endpoint: endpoint.ok_or("AWS_REGION or AWS_ENDPOINT_URL_STS is malformed")? })
    }

    /// A URL that makes the call. With a cluster's name, it works only for that cluster.
    pub fn presign(
        &self,
        keys: &Keys,
        call: &[(&str, &str)],
        cluster: Option<&str>,
        now: Timestamp,
    ) -> Result<String, String> {
        let host = self.endpoint.authority().map_or("", |authority| authority.as_str());
        let headers: Vec<_> = [("host", host)].into_iter().chain(cluster.map(|name| ("x-k8s-aws-id", name))).collect();
        let parameters = [call, &[VERSION, ("X-Amz-Expires", "60")]].concat();
        let request = sign::Request { region: self.region, service: "sts", parameters: &parameters, headers: &headers };
        Ok(format!("{}/?{}", origin(&self.endpoint), sign::query(&request, keys, now)?))
    }

    pub async fn assume_role(&self, keys: &Keys, role: &str, external_id: Option<&str>) -> Result<Keys, String> {
        let mut call = vec![("Action", "AssumeRole"), ("RoleArn", role), SESSION];
        call.extend(external_id.map(|id| ("ExternalId", id)));
        let request = Request::get(self.presign(keys, &call, None, Timestamp::now())?).body(Body::empty());
        self.keys_from(request, role).await
    }

    pub async fn assume_role_with_web_identity(&self, role: &str, token: &str) -> Result<Keys, String> {
        let session = (SESSION.0, self.environment.get("AWS_ROLE_SESSION_NAME").unwrap_or(SESSION.1));
        let call =
            [("Action", "AssumeRoleWithWebIdentity"), ("RoleArn", role), ("WebIdentityToken", token), session, VERSION];
        let request = Request::post(&self.endpoint).header(CONTENT_TYPE, "application/x-www-form-urlencoded");
        self.keys_from(request.body(sign::form(&call).into_bytes().into()), role).await
    }

    async fn keys_from(&self, request: http::Result<Request<Body>>, role: &str) -> Result<Keys, String> {
        let (code, answer) = exchange(request, self.proxy()).await.map_err(|fault| format!("STS {fault}"))?;
        let element = |name: &str| answer.split_once(&format!("<{name}>"))?.1.split_once('<').map(|(text, _)| text);
        keys(element, "SessionToken").ok_or_else(|| {
            // Only the code is shown: the message may quote the request.
            let reason = element("Code").filter(|code| code.len() < 64).unwrap_or("no reason");
            format!("STS refused the role {role} ({code}, {reason}): check its ARN and its trust policy")
        })
    }

    fn proxy(&self) -> Option<Uri> {
        let variable = |name: &str| self.environment.get(name).or(self.environment.get(&name.to_lowercase()));
        let proxy = variable("HTTPS_PROXY")?;
        let rules = Matcher::builder().https(proxy).no(variable("NO_PROXY").unwrap_or_default()).build();
        // The matcher's URL lacks the password, so it serves only where the variable has no scheme.
        let found = rules.intercept(&self.endpoint)?;
        url_with(proxy, &["http", "https", "socks5"]).or_else(|| Some(found.uri().clone()))
    }
}

/// Asks the agent of EKS Pod Identity.
pub async fn from_agent(url: &str, token: Option<&str>) -> Result<Keys, String> {
    let request = token.into_iter().fold(Request::get(url), |request, token| request.header(AUTHORIZATION, token));
    let answer = exchange(request.body(Body::empty()), None).await;
    let (code, answer) = answer.map_err(|fault| format!("the Pod Identity agent {fault}"))?;
    let answer: Value = serde_json::from_str(&answer).unwrap_or_default();
    keys(|name| answer[name].as_str(), "Token").ok_or_else(|| {
        format!(
            "the Pod Identity agent gave no keys ({code}): check the association of the controller's service account"
        )
    })
}

fn keys<'a>(field: impl Fn(&str) -> Option<&'a str>, token_field: &str) -> Option<Keys> {
    let text = |name| field(name).map(|text| text.trim().to_owned());
    Some(Keys {
        id: text("AccessKeyId")?,
        secret: text("SecretAccessKey")?,
        session_token: text(token_field).unwrap_or_default(),
        expires: text("Expiration").and_then(|time| time.parse().ok()),
    })
}

fn origin(url: &Uri) -> String {
    format!("{}://{}", url.scheme_str().unwrap_or_default(), url.authority().map_or("", |host| host.as_str()))
}

/// The status and the body. kube's client serves, as it has TLS and proxies already.
async fn exchange(request: http::Result<Request<Body>>, proxy: Option<Uri>) -> Result<(u16, String), String> {
    let malformed = || "has a malformed address or token".to_owned();
    let request = request.map_err(|_| malformed())?;
    let mut config = kube::Config::new(url_with(&origin(request.uri()), &["https", "http"]).ok_or_else(malformed)?);
    config.proxy_url = proxy;
    if request.uri().scheme_str() == Some("http") {
        config.root_cert = Some(Vec::new());
    }
    let client = client(config).map_err(|_| "cannot be trusted, as the system has no certificate authorities")?;
    let response = client.send(request).await.map_err(|error| format!("did not answer: {}", innermost(&error)))?;
    let code = response.status().as_u16();
    let body =
        Limited::new(response.into_body(), LARGEST_ANSWER).collect().await.map_err(|_| "broke off its answer")?;
    Ok((code, String::from_utf8_lossy(&body.to_bytes()).into_owned()))
}
