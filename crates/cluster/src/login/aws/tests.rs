//! Each test gives the whole environment, so nothing but its stand-in on loopback can be reached.

use std::sync::{Arc, Mutex};

use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::net::TcpListener;

use super::*;

const SERVER: &str = "https://ABC.gr7.eu-west-1.eks.amazonaws.com";

fn environment(pairs: &[(&str, &str)]) -> Environment {
    Environment(pairs.iter().map(|(name, value)| ((*name).to_owned(), (*value).to_owned())).collect())
}

/// Stands in for STS and the Pod Identity agent. The keys that it gives are numbered.
async fn stand_in() -> (String, Arc<Mutex<Vec<String>>>) {
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let (url, requests) = (format!("http://{}", listener.local_addr().unwrap()), Arc::<Mutex<Vec<_>>>::default());
    let seen = requests.clone();
    tokio::spawn(async move {
        for number in 1.. {
            let (mut stream, mut request) = (BufReader::new(listener.accept().await.unwrap().0), String::new());
            while stream.read_line(&mut request).await.unwrap() > 2 {}
            let length = request.lines().find_map(|line| line.strip_prefix("content-length: ")?.parse().ok());
            (&mut stream).take(length.unwrap_or(0)).read_to_string(&mut request).await.unwrap();
            let (code, body) = if request.contains("denied") {
                (403, format!("<Error><Code>AccessDenied</Code><Message>{request}</Message></Error>"))
            } else if request.starts_with("GET /agent") {
                (200, format!(r#"{{"AccessKeyId": "ID{number}", "SecretAccessKey": "s", "Token": "t"}}"#))
            } else {
                let secret = "<SecretAccessKey>s</SecretAccessKey><SessionToken>t</SessionToken>";
                (200, format!("<Credentials><AccessKeyId>ID{number}</AccessKeyId>{secret}</Credentials>"))
            };
            seen.lock().unwrap().push(request);
            let answer = format!("HTTP/1.1 {code} X\r\ncontent-length: {}\r\n\r\n{body}", body.len());
            stream.write_all(answer.as_bytes()).await.unwrap();
        }
    });
    (url, requests)
}

/// The URL inside the token.
async fn signed(sts: &str, pairs: &[(&str, &str)], role: &str, profile: &str) -> Result<String, String> {
    let cluster = Aws { cluster_name: "prod".into(), role_arn: role.into(), profile: profile.into(), ..Aws::default() };
    let environment = environment(&[pairs, &[("AWS_ENDPOINT_URL_STS", sts)]].concat());
    let token = token_in(&environment, &cluster, SERVER).await?.token;
    Ok(String::from_utf8(URL_SAFE_NO_PAD.decode(token.strip_prefix("k8s-aws-v1.").unwrap()).unwrap()).unwrap())
}

fn file(text: &str) -> tempfile::TempPath {
    let path = tempfile::NamedTempFile::new().unwrap().into_temp_path();
    std::fs::write(&path, text).unwrap();
    path
}

#[test]
fn the_signature_is_the_one_that_botocore_makes() {
    let (id, secret, session_token) = ("AKIDTEST".into(), "not/a+secret".into(), "session/token+=".into());
    let (keys, now) = (Keys { id, secret, session_token, expires: None }, "2026-03-01T12:00Z".parse().unwrap());
    let environment = environment(&[]);
    let sts = sts::Sts::new(&environment, "eu-west-1").unwrap();
    let url = sts.presign(&keys, &[("Action", "GetCallerIdentity")], Some("prod"), now).unwrap();
    assert!(url.starts_with("https://sts.eu-west-1.amazonaws.com/?Action=GetCallerIdentity&"));
    assert!(
        url.ends_with("&X-Amz-Signature=8e77f132b3efdec62c677de739c11b749ae89ab0e7fb97d8cfe457fd67ff72ae"),
        "{url}"
    );
}

#[tokio::test]
async fn a_web_identity_is_traded_for_keys_and_those_for_the_role() {
    let ((sts, requests), token) = (stand_in().await, file("jwt\n"));
    let pairs = [("AWS_WEB_IDENTITY_TOKEN_FILE", token.to_str().unwrap()), ("AWS_ROLE_ARN", "arn:pod")];
    let url = signed(&sts, &pairs, "arn:far", "").await.unwrap();
    assert!(url.contains("Credential=ID2%2F") && url.contains("%2Feu-west-1%2Fsts%2F"), "{url}");
    let requests = requests.lock().unwrap();
    assert!(requests[0].contains("\r\n\r\nAction=AssumeRoleWithWebIdentity&RoleArn=arn%3Apod&WebIdentityToken=jwt&"));
    assert!(requests[1].contains("RoleArn=arn%3Afar") && requests[1].contains("Credential=ID1%2F"));
}

#[tokio::test]
async fn the_pod_identity_agent_is_asked_with_its_token() {
    let ((url, requests), token) = (stand_in().await, file("jwt"));
    let agent = format!("{url}/agent");
    let pairs = [
        ("AWS_CONTAINER_CREDENTIALS_FULL_URI", &*agent),
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", token.to_str().unwrap()),
    ];
    assert!(signed(&url, &pairs, "", "").await.unwrap().contains("Credential=ID1%2F"));
    assert!(requests.lock().unwrap()[0].contains("authorization: jwt\r\n"));
}

#[tokio::test]
async fn a_named_profile_wins_over_the_environment() {
    let (sts, requests) = stand_in().await;
    let config = file(
        "[profile far]\r\nregion = us-west-2\nrole_arn=arn:far\nsource_profile = base\n\
         [base]\naws_access_key_id = BASE\naws_secret_access_key = s\n\
         [a]\nrole_arn=a\nsource_profile=b\n[b]\nrole_arn=b\nsource_profile=a\n",
    );
    let pairs =
        [("AWS_CONFIG_FILE", config.to_str().unwrap()), ("AWS_ACCESS_KEY_ID", "ENV"), ("AWS_SECRET_ACCESS_KEY", "s")];
    assert!(signed(&sts, &pairs, "", "").await.unwrap().contains("Credential=ENV%2F"));
    assert!(signed(&sts, &pairs, "", "far").await.unwrap().contains("us-west-2"));
    assert!(requests.lock().unwrap()[0].contains("Credential=BASE%2F"));
    assert!(signed(&sts, &pairs, "", "a").await.unwrap_err().contains("circle"));
    assert!(signed(&sts, &pairs, "", "gone").await.unwrap_err().contains("gone does not exist"));
}

#[tokio::test]
async fn a_failure_tells_the_cure_and_no_credential() {
    let (sts, _) = stand_in().await;
    assert!(signed(&sts, &[], "", "").await.unwrap_err().contains("IRSA or Pod Identity"));
    let pairs = [("AWS_ACCESS_KEY_ID", "a"), ("AWS_SECRET_ACCESS_KEY", "s"), ("AWS_SESSION_TOKEN", "llama")];
    let fault = signed(&sts, &pairs, "denied", "").await.unwrap_err();
    assert!(fault.contains("403, AccessDenied") && !fault.contains("llama"), "{fault}");
}
