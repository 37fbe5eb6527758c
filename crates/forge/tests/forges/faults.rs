//! An answer is whole or it is an error.

use std::sync::Mutex;
use std::time::SystemTime;

use super::*;

/// Its first page is fine.
fn failing_later(second: impl Fn() -> Response + Send + Sync + 'static) -> WebServer {
    let pulls: Vec<_> = (1..=150).map(pull).collect();
    forge(move |asked| if page_number(asked) == 1 { page(asked, &pulls) } else { second() })
}

#[tokio::test]
async fn a_bad_page_fails_the_whole_list() {
    for (status, header, body, words) in [
        (500, "", "", "status 500"),
        (401, "", "", "has expired"),
        (404, "", "", "was not found"),
        (204, "", "", "status 204"),
        (200, "", "<html>", "did not answer as GitHub does"),
        (200, "", r#"{"message": "s3cret-token"}"#, "did not answer as GitHub does"),
        (200, "", r#"[{"number": 900}]"#, "did not answer as GitHub does"),
        (200, "X-GitHub-SSO: partial-results; organizations=1", "[]", "answered in part"),
        (200, "X-Next-Page: 2", "[]", "lead in a circle"),
    ] {
        let header = Some(header).filter(|it| !it.is_empty());
        let server = failing_later(move || Response { status, header: header.map(Into::into), body: body.into() });
        let mut generator = github_pulls(&server);
        generator["continueOnRepoNotFoundError"] = json!(true);
        assert_eq!(assert_fails(run(Request::pull_requests(&generator)).await, words).retry_after(), None);
    }
}

#[tokio::test]
async fn a_proxy_that_drops_or_keeps_the_links_hides_no_page() {
    for (count, keeps_links) in [(100, false), (200, false), (230, false), (230, true)] {
        let pulls: Vec<_> = (1..=count).map(pull).collect();
        let server = forge(move |asked| {
            let answer = page(asked, &pulls);
            let header = answer.header.filter(|_| keeps_links).map(|it| it.replace(&asked.host, "github.invalid"));
            Response { header, ..answer }
        });
        assert_eq!(run(Request::pull_requests(&github_pulls(&server))).await.unwrap().len(), count);
    }
    let stuck = forge(|_| Response::ok(Value::from_iter((1..=100).map(pull)).to_string()));
    assert_fails(run(Request::pull_requests(&github_pulls(&stuck))).await, "the same page again");
}

#[tokio::test]
async fn a_missing_repository_is_empty_only_on_request_and_an_empty_token_never_is() {
    let server = forge(|_| Response::status(404));
    let mut generator = github_pulls(&server);
    assert_fails(run(Request::pull_requests(&generator)).await, "that the token may read it");
    generator["continueOnRepoNotFoundError"] = json!(true);
    assert_eq!(run(Request::pull_requests(&generator)).await, Ok(vec![]));
    assert_fails(Request::pull_requests(&generator).unwrap().run(Access::default()).await, "Secret s is empty");
}

#[tokio::test]
async fn the_token_goes_to_no_other_host() {
    let other = WebServer::plain(|_| Response::ok("[]")).unwrap();
    let url = other.url.clone();
    let linking =
        failing_later(move || Response { header: Some(format!("Link: <{url}/a>; rel=next")), ..Response::ok("[]") });
    assert_fails(run(Request::pull_requests(&github_pulls(&linking))).await, "goes on at another host");
    assert!(other.log().is_empty());

    let url = other.url.clone();
    let redirecting = failing_later(move || Response::redirect(&url));
    assert_fails(run(Request::pull_requests(&github_pulls(&redirecting))).await, "redirects to another host");
    assert_eq!(other.log().iter().map(|it| &*it.authorization).collect::<Vec<_>>(), [""]);
}

#[tokio::test]
async fn a_rate_limit_is_an_error_and_nothing_is_sent_until_it_ends() {
    let reset = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 600;
    // A pause goes by address, so each server keeps its port from later tests.
    static SERVERS: Mutex<Vec<WebServer>> = Mutex::new(Vec::new());
    for (status, header, seconds) in [
        (403, format!("X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: {reset}"), 570..=600),
        (403, "Retry-After: 90".to_owned(), 90..=90),
        (429, format!("RateLimit-Remaining: 0\r\nRateLimit-Reset: {reset}"), 570..=600),
        (429, "Server: any".to_owned(), 60..=60),
    ] {
        let server = failing_later(move || Response { header: Some(header.clone()), ..Response::status(status) });
        let error = assert_fails(run(Request::pull_requests(&github_pulls(&server))).await, "rate limit");
        assert!(seconds.contains(&error.retry_after().unwrap().as_secs()), "{error:?}");
        let again = assert_fails(run(Request::pull_requests(&github_pulls(&server))).await, "rate limit");
        assert!(again.retry_after().is_some() && server.log().len() == 2);
        SERVERS.lock().unwrap().push(server);
    }
}

#[tokio::test]
async fn no_open_pull_request_is_missed_when_others_come_and_go_between_pages() {
    let mut answers = 0;
    for seed in 0..12 {
        // Those with even numbers stay open.
        let state = Mutex::new((fastrand::Rng::with_seed(seed), (1..=220).map(pull).collect::<Vec<_>>()));
        let server = forge(move |asked| {
            let (random, pulls) = &mut *state.lock().unwrap();
            let number = random.usize(..50) * 2 + 1;
            match random.u8(..5) {
                0 => pulls.retain(|it| it["number"] != number),
                1 => pulls.insert(0, pull(1000 + pulls.len() * 200 + number)),
                _ => {}
            }
            page(asked, pulls)
        });
        match run(Request::pull_requests(&github_pulls(&server))).await {
            Ok(rows) => {
                let numbers = column(&rows, "number");
                let count = |number: usize| numbers.iter().filter(|it| **it == number.to_string()).count();
                assert!((2..=220).step_by(2).all(|it| count(it) == 1), "seed {seed}");
                answers += 1;
            }
            error => drop(assert_fails(error, "kept changing")),
        }
    }
    assert!(answers > 6, "{answers}");
}
