//! Measures a release build at sizes that no test should wait for.

mod loads;
mod table;

use std::path::PathBuf;

use anyhow::{Context, Result, bail, ensure};
use wharf_testbed::ControlPlane;
use wharf_testbed::programs::CONTROL_PLANE;

use self::loads::Bench;
use crate::{cargo, programs};

type Load = fn(&mut Bench, usize) -> Result<()>;

pub fn run(arguments: &[&str]) -> Result<()> {
    let mut words = arguments.iter();
    let (load, mut count): (Load, usize) = match words.next() {
        Some(&"apps") => (loads::apps, 10_000),
        Some(&"prunes") => (loads::prunes, 1_000),
        Some(&"objects") => (loads::objects, 10_000),
        Some(&"foreign") => (loads::foreign, 2_000),
        _ => bail!("bench needs a load: apps, prunes, objects or foreign"),
    };
    let mut wharf: Option<PathBuf> = None;
    while let Some(&flag) = words.next() {
        let mut value = || words.next().with_context(|| format!("{flag} needs a value"));
        match flag {
            "--count" => count = value()?.parse().context("--count needs a whole number")?,
            "--wharf" => wharf = Some(value()?.into()),
            _ => bail!("bench has no option {flag}; see `cargo xtask help`"),
        }
    }
    ensure!(count > 0, "--count must be at least 1");
    programs::provide(CONTROL_PLANE)?;
    let wharf = wharf.map_or_else(cargo::build_optimised, Ok)?;
    load(&mut Bench::new(&ControlPlane::start()?, &wharf)?, count)
}
