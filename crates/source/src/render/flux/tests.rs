use std::io::{Seek, Write};
use std::process::Command;

use super::envsubst::{Fault, Substitution};

const VARIABLES: [(&str, &str); 6] =
    [("a", "one.two/one.Two"), ("b", "one"), ("n", "-3"), ("word", "hunter2"), ("unused", "hunter3"), ("none", "")];

fn run(text: &str) -> (Result<String, Fault>, Vec<String>) {
    let variables = VARIABLES.map(|(name, value)| (name.to_owned(), value.to_owned())).into();
    let secret = ["word", "unused", "none"].map(str::to_owned).into();
    let mut substitution = Substitution::new(&variables, &secret);
    (substitution.run(text), Vec::from_iter(substitution.into_confidential()))
}

/// It takes each line by itself, and stops at the first that it refuses.
fn flux_envsubst(text: &str) -> Option<String> {
    let mut input = tempfile::tempfile().unwrap();
    input.write_all(text.as_bytes()).and_then(|()| input.rewind()).unwrap();
    let mut flux = Command::new(wharf_testbed::programs::find("flux").unwrap());
    let output = flux.arg("envsubst").env_clear().envs(VARIABLES).stdin(input).output().unwrap();
    output.status.success().then(|| String::from_utf8(output.stdout).unwrap())
}

/// Mostly an expression, and now and then a broken one.
fn invent(random: &mut fastrand::Rng, depth: usize) -> String {
    let mut pick = |choices: &str| (*random.choice(&choices.split('|').collect::<Vec<_>>()).unwrap()).to_owned();
    let mut text = pick("${|${|${|${|${|${|${#|$${|$$${|$|\\${") + &pick("a|a|a|a|b|n|none|x|é1|");
    text += &pick("||=|:=|:-|:?|:+|:|:|-|#|##|%|%%|/|//|/#|/%|,|,,|^|^^|,^");
    for _ in 0..random.usize(..5) {
        let pieces = "one|Two|.|*|*|?|/|/|:|0|2|+1|40| |$|$$|\\|\\/|[m-p]|[^o]|]p-m[|[|}|#|%|=";
        text += &match random.usize(..8) {
            0 if depth < 2 => invent(random, depth + 1),
            1 => "${n}".to_owned(),
            _ => (*random.choice(&pieces.split('|').collect::<Vec<_>>()).unwrap()).to_owned(),
        };
    }
    text + "}"
}

#[test]
fn substitution_agrees_with_flux() {
    let mut random = fastrand::Rng::with_seed(1);
    let texts = (0..30_000).map(|_| invent(&mut random, 0)).map(|text| (run(&text).0, text));
    let (accepted, refused): (Vec<_>, Vec<_>) = texts.partition(|(ours, _)| ours.is_ok());
    let lines: String = accepted.iter().map(|(_, text)| format!("{text}\n")).collect();
    let theirs = flux_envsubst(&lines).expect("flux refuses a text that we accept");
    assert!(accepted.len() > 10_000 && theirs.lines().count() == accepted.len());
    for ((ours, text), theirs) in accepted.iter().zip(theirs.lines()) {
        assert_eq!(ours.as_deref(), Ok(theirs), "{text}");
    }
    for (_, text) in &refused[..10] {
        assert_eq!(flux_envsubst(text), None, "{text}");
    }
}

#[test]
fn what_is_made_of_a_secret_is_confidential() {
    let (text, confidential) = run("${b} ${none:=plain} ${#word} ${word^^} ${x:=x${word:0:4}}");
    assert_eq!(text.unwrap(), "one plain 7 HUNTER2 xhunt");
    assert_eq!(confidential, ["HUNTER2", "hunt", "hunter2", "xhunt"]);
}

#[test]
fn nothing_grows_or_nests_without_bound() {
    let nested = |start: &str, count| format!("{}${{a}}{}", start.repeat(count), "}".repeat(count));
    assert_eq!(run(&nested("${a//o/", 40)).0, Err(Fault::TooLarge));
    assert!(matches!(run(&nested("${x:=", 100_000)).0, Err(Fault::Malformed { .. })));
    assert_eq!(run("${a:9223372036854775807:9223372036854775807}").0.unwrap(), "");
    assert!(matches!(run("${a:2:-1}").0, Err(Fault::Malformed { name, .. }) if name == "a"));
}
