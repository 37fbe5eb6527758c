//! A test for each crate's `fuzz` module: its seeds, and a fixed series of small changes to them.

use std::fs;
use std::path::Path;

const CHANGES: usize = 200;

#[test]
fn seeds_and_their_mutants_keep_the_properties() {
    let home = Path::new(env!("CARGO_MANIFEST_DIR"));
    let folder = home.join("../../fuzz/seeds").join(home.file_name().unwrap());
    let mut seeds: Vec<_> = fs::read_dir(folder).unwrap().map(|file| fs::read(file.unwrap().path()).unwrap()).collect();
    seeds.sort();
    assert!(!seeds.is_empty());
    let mut state = 1_u64;
    let mut below = |bound: usize| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 33) as usize % bound
    };
    for seed in &seeds {
        super::check(seed);
        for _ in 0..CHANGES {
            let (at, from) = (below(seed.len()), below(seed.len()));
            let (cut, pasted) = (seed.len().min(at + below(4)), seed.len().min(from + below(8)));
            let mutant = [&seed[..at], &seed[from..pasted], &seed[cut..]].concat();
            let held = std::panic::catch_unwind(|| super::check(&mutant)).is_ok();
            assert!(held, "on \"{}\"", mutant.escape_ascii());
        }
    }
}
