//! The soak: commits and strangers arrive while things go wrong, and afterwards nothing may be lost.

mod disk;
mod mishaps;
mod oracle;
mod replica;
mod seed;
mod sight;
mod story;
mod strangers;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::thread;
use std::time::Instant;

use anyhow::{Context, Result, bail, ensure};
use wharf_testbed::ControlPlane;
use wharf_testbed::programs::CONTROL_PLANE;

use self::seed::{Outcome, Seed};
use crate::{cargo, programs};

/// How often each kind of fault was injected.
type Tally = BTreeMap<&'static str, usize>;

#[derive(Debug, PartialEq)]
struct Options {
    seeds: Vec<u64>,
    /// At least so many, in all.
    faults: usize,
    /// Seeds that run at the same time.
    jobs: usize,
    wharf: Option<PathBuf>,
    fills_disk: bool,
}

impl Options {
    fn read(arguments: &[&str]) -> Result<Self> {
        let (mut first, mut count, mut faults, mut jobs) = (None, None, None, 5);
        let (mut wharf, mut fills_disk, mut words) = (None, true, arguments.iter());
        while let Some(&flag) = words.next() {
            let mut value = || words.next().with_context(|| format!("{flag} needs a value"));
            let mut number = || value()?.parse::<u32>().with_context(|| format!("{flag} needs a whole number"));
            match flag {
                "--seed" => first = Some(u64::from(number()?)),
                "--seeds" => count = Some(number()? as usize),
                "--faults" => faults = Some(number()? as usize),
                "--jobs" => jobs = number()? as usize,
                "--wharf" => wharf = Some(value()?.into()),
                "--no-full-disk" => fills_disk = false,
                _ => bail!("soak has no option {flag}; see `cargo xtask help`"),
            }
        }
        let count = count.unwrap_or(if first.is_some() { 1 } else { 10 });
        ensure!(count > 0 && jobs > 0, "--seeds and --jobs must be at least 1");
        let seeds = (first.unwrap_or(1)..).take(count).collect();
        Ok(Self { seeds, faults: faults.unwrap_or(100 * count), jobs, wharf, fills_disk })
    }
}

pub fn run(arguments: &[&str]) -> Result<()> {
    let options = Options::read(arguments)?;
    programs::provide(&[CONTROL_PLANE, &["helm", "kustomize"]].concat())?;
    let wharf = options.wharf.clone().map_or_else(cargo::build_wharf, Ok)?;
    if options.fills_disk {
        disk::enter_own_namespace(arguments, &wharf)?;
    }
    let (began, plane) = (Instant::now(), ControlPlane::start()?);
    let quota = options.faults.div_ceil(options.seeds.len());
    let (mut total, mut failed) = (Tally::new(), Vec::new());
    // In rounds, because a dead API troubles the whole cluster, and seeds must settle with all faults off.
    for round in options.seeds.chunks(options.jobs) {
        let soak = |number| Seed::set(&plane, &wharf, number, options.fills_disk)?.soak(quota);
        let outcomes: Vec<_> = thread::scope(|scope| {
            let threads: Vec<_> = round.iter().map(|&number| scope.spawn(move || soak(number))).collect();
            threads.into_iter().map(|thread| thread.join().ok().context("the soak panicked")?).collect()
        });
        for (number, outcome) in round.iter().zip(outcomes) {
            let outcome: Outcome = outcome.with_context(|| format!("seed {number} could not be run"))?;
            print(*number, &outcome);
            add(&mut total, &outcome.injected);
            failed.extend((!outcome.findings.is_empty()).then(|| number.to_string()));
        }
    }
    println!("total: {} seeds in {} s, {}", options.seeds.len(), began.elapsed().as_secs(), describe(&total));
    ensure!(failed.is_empty(), "failed seeds: {}. Run one again with `cargo xtask soak --seed N`", failed.join(", "));
    let missing: Vec<_> = mishaps::kinds(options.fills_disk).filter(|kind| !total.contains_key(kind)).collect();
    if !missing.is_empty() {
        println!("never injected: {}", missing.join(", "));
    }
    ensure!(missing.is_empty() || options.seeds.len() < 10, "a full soak must inject every kind of fault");
    println!("Nothing was lost.");
    Ok(())
}

fn print(number: u64, outcome: &Outcome) {
    let Outcome { injected, summary, findings, history } = outcome;
    let verdict = if findings.is_empty() { "ok" } else { "FAILED" };
    println!("seed {number}: {verdict}; {summary}; {}", describe(injected));
    if !findings.is_empty() {
        println!("  history:\n    {}\n  what differs:\n    {}", history.join("\n    "), findings.join("\n    "));
    }
}

fn add(total: &mut Tally, more: &Tally) {
    for (kind, count) in more.iter().filter(|(_, count)| **count > 0) {
        *total.entry(kind).or_default() += count;
    }
}

fn describe(tally: &Tally) -> String {
    let kinds: Vec<_> = tally.iter().map(|(kind, count)| format!("{kind}: {count}")).collect();
    format!("{} faults ({})", tally.values().sum::<usize>(), kinds.join(", "))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_a_thousand_faults_over_ten_seeds() {
        let read = |arguments| Options::read(arguments).map(|options| (options.seeds, options.faults));
        assert_eq!(read(&[]).unwrap(), ((1..=10).collect(), 1000));
        assert_eq!(read(&["--seed", "7"]).unwrap(), (vec![7], 100));
        assert_eq!(read(&["--seed", "7", "--seeds", "2", "--faults", "50"]).unwrap(), (vec![7, 8], 50));
        assert!(read(&["--seeds", "0"]).is_err() && read(&["--seed"]).is_err() && read(&["--sed", "1"]).is_err());
    }
}
