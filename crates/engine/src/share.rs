//! Which replica runs which app.
//!
//! A cluster is cut into slices by its part of all apps, and each slice goes to a replica by rendezvous hashing. The
//! cut does not depend on the replicas, so one that joins or leaves moves only its own share. The hashes must stay the
//! same from release to release, or replicas would disagree during an upgrade.

/// A cluster with at most this fraction of the apps is not cut, so that one replica alone watches it.
const GRAIN: usize = 64;

/// How finely a cluster's apps are shared out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cut {
    /// A power of two, so that a cluster's growth seldom changes it, and then leaves half of the apps in place.
    Slices(u64),
    EachApp,
}

impl Cut {
    pub fn of(apps_in_cluster: usize, all_apps: usize) -> Self {
        if apps_in_cluster * 2 > all_apps {
            return Self::EachApp;
        }
        Self::Slices((apps_in_cluster * GRAIN).div_ceil(all_apps.max(1)).next_power_of_two() as u64)
    }
}

/// None only without replicas.
pub fn replica_for<'a>(app: &str, cluster: &str, cut: Cut, replicas: &'a [String]) -> Option<&'a str> {
    let slice = match cut {
        Cut::Slices(count) => hash(0, app) % count.max(1),
        Cut::EachApp => hash(0, app),
    };
    let seed = hash(slice, cluster);
    replicas.iter().map(String::as_str).max_by_key(|replica| (hash(seed, replica), *replica))
}

/// FNV-1a, then SplitMix64's finaliser, as names differ in few bits.
fn hash(seed: u64, text: &str) -> u64 {
    let bytes = seed.to_le_bytes().into_iter().chain(text.bytes());
    let sum = bytes.fold(0xcbf2_9ce4_8422_2325_u64, |sum, byte| (sum ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
    let sum = (sum ^ (sum >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let sum = (sum ^ (sum >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    sum ^ (sum >> 31)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn replicas(count: usize) -> Vec<String> {
        (0..count).map(|number| format!("wharfinger-{number}:8080")).collect()
    }

    /// For each app: its cluster and its replica.
    fn deal(clusters: usize, apps: usize, replicas: &[String]) -> Vec<(usize, &str)> {
        let cut = Cut::of(apps / clusters, apps);
        let place = |app| replica_for(&format!("cd/app-{app}"), &format!("c{}", app % clusters), cut, replicas);
        (0..apps).map(|app| (app % clusters, place(app).unwrap())).collect()
    }

    #[test]
    fn a_replica_that_joins_takes_its_share_and_moves_nothing_else() {
        for (clusters, count) in [(1, 1), (1, 4), (3, 2), (10, 3), (200, 5)] {
            let (few, more) = (replicas(count), replicas(count + 1));
            let (before, after) = (deal(clusters, 3000, &few), deal(clusters, 3000, &more));
            let moved: Vec<_> = before.iter().zip(&after).filter(|(old, new)| old != new).map(|it| it.1.1).collect();
            assert!(moved.iter().all(|replica| *replica == more[count]));
            let fair = 3000 / (count + 1);
            assert!((fair / 2..fair * 3 / 2).contains(&moved.len()), "{clusters} clusters: {} of {fair}", moved.len());
        }
    }

    #[test]
    fn a_small_cluster_has_one_replica_and_a_lone_one_has_all() {
        let replicas = replicas(7);
        assert_eq!(BTreeSet::from_iter(deal(100, 3000, &replicas)).len(), 100);
        assert_eq!(BTreeSet::from_iter(deal(1, 100, &replicas)).len(), 7);
    }

    #[test]
    fn the_hash_stays_what_it_is() {
        assert_eq!(hash(1, "argocd/shop"), 0xe0a5_072c_046d_4e7d);
    }
}
