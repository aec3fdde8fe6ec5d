//! Divides the pools between the teams, so that the parts add up to the whole.

use std::collections::BTreeMap;

use crate::record::PoolShape;
use crate::spec::Team;

/// What one pool has at its maximum.
#[derive(Clone, Debug)]
pub struct Supply {
    pub pool: PoolShape,
    /// The accelerator's resource name. Empty for a CPU pool.
    pub resource: &'static str,
    /// The accelerators that go to one team together: one GPU, or a TPU slice's chips.
    pub unit: u64,
    pub on_node: u64,
    pub whole: Portion,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Portion {
    pub accelerators: u64,
    /// Millicores, MiB of memory and GiB of disk.
    pub general: [u64; 3],
}

/// A portion of each supply: first for the workspace, which gets what no team has, then for each team.
pub fn divide(teams: &[Team], supplies: &[Supply]) -> Vec<Vec<Portion>> {
    let shares: Vec<u64> =
        [0].into_iter().chain(teams.iter().map(|team| team.share.into())).collect();
    let mut portions = vec![Vec::new(); shares.len()];
    let (mut owed, mut given) = (BTreeMap::new(), BTreeMap::new());
    for supply in supplies {
        let owed = owed.entry(supply.resource).or_insert_with(|| vec![0.0; shares.len()]);
        // A quota is for all of a pool's slices together.
        let given = given.entry(supply.pool.stated_name()).or_insert_with(|| vec![0; shares.len()]);
        let accelerators = accelerators(teams, &shares, supply, given, owed);
        given.iter_mut().zip(&accelerators).for_each(|(sum, more)| *sum += more);
        // A team needs the cores and memory that come with its accelerators.
        let weights = if supply.whole.accelerators > 0 { &accelerators } else { &shares };
        let general = supply.whole.general;
        let general =
            general.map(|total| apportion(total, 1, weights, &mut vec![0.0; shares.len()]));
        for (holder, its) in portions.iter_mut().enumerate() {
            let general = general.each_ref().map(|parts| parts[holder]);
            its.push(Portion { accelerators: accelerators[holder], general });
        }
    }
    portions
}

fn accelerators(
    teams: &[Team],
    shares: &[u64],
    supply: &Supply,
    given: &[u64],
    owed: &mut [f64],
) -> Vec<u64> {
    let unit = supply.unit.max(1);
    let (mut left, mut weights) = (supply.whole.accelerators / unit * unit, shares.to_vec());
    let mut counts = vec![0; shares.len()];
    for (holder, team) in (1..).zip(teams) {
        if let Some(quota) = team.quota.get(supply.pool.stated_name()) {
            let unmet = u64::from(*quota).saturating_sub(given[holder]);
            (counts[holder], weights[holder]) = (left.min(unmet / unit * unit), 0);
            left -= counts[holder];
        }
    }
    // In whole nodes, if each team's part comes to one, so that a job of whole nodes can use it all.
    let (node, sum) = (supply.on_node.max(unit), weights.iter().sum::<u64>());
    let has_nodes = weights.iter().all(|weight| *weight == 0 || left / node * weight >= sum);
    for size in [if has_nodes { node } else { unit }, unit] {
        let parts = apportion(left / size, size, &weights, owed);
        counts.iter_mut().zip(parts).for_each(|(count, part)| *count += part * size);
        left %= size;
    }
    // An existing cluster's pool may have part of a slice, which is of no use to a team.
    counts[0] += supply.whole.accelerators % unit;
    counts
}

/// Raises each holder to what it `needs`, out of what the others have beyond theirs.
pub fn cover(amounts: &mut [u64], needs: &[u64]) {
    for taker in 0..amounts.len() {
        for giver in 0..amounts.len() {
            let spare = amounts[giver].saturating_sub(needs[giver]);
            let moved = needs[taker].saturating_sub(amounts[taker]).min(spare);
            amounts[giver] -= moved;
            amounts[taker] += moved;
        }
    }
}

/// Each gets its part rounded down, and the rest goes to those who are `owed` most. That carries over
/// to the next pool, so that equal slices do not all go to one team. With no weights, the first gets all.
fn apportion(total: u64, unit: u64, weights: &[u64], owed: &mut [f64]) -> Vec<u64> {
    let (sum, mut parts) = (u128::from(weights.iter().sum::<u64>()), vec![0; weights.len()]);
    if sum == 0 {
        parts[0] = total;
        return parts;
    }
    let mut rounded_down = Vec::new();
    for (holder, weight) in weights.iter().enumerate() {
        let exact = u128::from(total) * u128::from(*weight);
        parts[holder] = u64::try_from(exact / sum).unwrap_or(total);
        owed[holder] += (exact % sum) as f64 / sum as f64 * unit as f64;
        rounded_down.extend((exact % sum > 0).then_some(holder));
    }
    rounded_down.sort_by(|a, b| owed[*b].total_cmp(&owed[*a]));
    for (holder, _) in rounded_down.into_iter().zip(parts.iter().sum::<u64>()..total) {
        parts[holder] += 1;
        owed[holder] -= unit as f64;
    }
    parts
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};
    use serde_json::json;

    use super::*;

    fn team(share: u32, quota: &[(&str, u32)]) -> Team {
        let quota = quota.iter().map(|(pool, count)| (pool.to_string(), *count)).collect();
        Team { share, quota, ..serde_json::from_value(json!({"name": "team"})).unwrap() }
    }

    fn supply(pool: &str, unit: u64, accelerators: u64) -> Supply {
        let whole = Portion { accelerators, general: [1600, 0, 0] };
        Supply { pool: shape(pool), resource: "chips", unit, on_node: 1, whole }
    }

    fn shape(name: &str) -> PoolShape {
        let pool = json!({"name": name, "machineType": "any", "maxNodes": 1, "diskGb": 1, "queued": false, "taints": []});
        serde_json::from_value(pool).unwrap()
    }

    #[test]
    fn teams_get_whole_nodes_where_each_has_a_right_to_one() {
        let of_nodes = |nodes: u64| [Supply { on_node: 8, ..supply("h100", 1, nodes * 8) }];
        let equal = [team(1, &[]), team(1, &[]), team(1, &[])];
        assert_eq!(counts(&equal, &of_nodes(16)), [[0], [48], [40], [40]]);
        assert_eq!(counts(&equal, &of_nodes(2)), [[0], [6], [5], [5]]);
        let fixed = [team(1, &[("h100", 4)]), team(1, &[]), team(1, &[])];
        assert_eq!(counts(&fixed, &of_nodes(5)), [[0], [4], [18], [18]]);
    }

    #[test]
    fn a_need_is_met_from_what_others_can_spare() {
        let mut cores = [0, 1, 10, 3];
        cover(&mut cores, &[0, 4, 8, 0]);
        assert_eq!(cores, [0, 4, 8, 2]);
    }

    fn counts(teams: &[Team], supplies: &[Supply]) -> Vec<Vec<u64>> {
        let of =
            |portions: Vec<Portion>| portions.iter().map(|portion| portion.accelerators).collect();
        divide(teams, supplies).into_iter().map(of).collect()
    }

    #[test]
    fn a_fixed_quota_replaces_the_share_and_brings_its_cores() {
        let (teams, pool) = ([team(3, &[]), team(1, &[("h100", 8)])], [supply("h100", 1, 16)]);
        assert_eq!(counts(&teams, &pool), [[0], [8], [8]]);
        assert_eq!(divide(&teams, &pool)[2][0].general[0], 800);
        assert_eq!(counts(&[team(1, &[("h100", 6)])], &pool), [[10], [6]]);
    }

    #[test]
    fn whole_slices_go_round() {
        let slices = ["a", "b", "c", "d"].map(|name| supply(name, 16, 16));
        let found = counts(&[team(3, &[]), team(1, &[])], &slices);
        assert_eq!(
            found.iter().map(|counts| counts.iter().sum()).collect::<Vec<u64>>(),
            [0, 48, 16]
        );
    }

    fn teams() -> impl Strategy<Value = Vec<Team>> {
        let quota = prop::collection::btree_map("[0-3]", 0..80_u32, 0..3);
        let one = (prop_oneof![0..4_u32, 0..10_000_u32], quota);
        prop::collection::vec(
            one.prop_map(|(share, quota)| Team { quota, ..team(share, &[]) }),
            0..8,
        )
    }

    fn supplies() -> impl Strategy<Value = Vec<Supply>> {
        let kind = prop::sample::select(vec![("", 1), ("gpu", 1), ("tpu", 4), ("tpu", 16)]);
        let one = (kind, 0..70_u64, prop::array::uniform3(0..1_u64 << 40));
        prop::collection::vec(one, 0..6).prop_map(|all| {
            let supply = |(index, ((resource, unit), units, general)): (usize, (_, u64, _))| {
                let accelerators = if str::is_empty(resource) { 0 } else { units * unit };
                Supply {
                    pool: shape(&index.to_string()),
                    on_node: 1,
                    resource,
                    unit,
                    whole: Portion { accelerators, general },
                }
            };
            all.into_iter().enumerate().map(supply).collect()
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(7), failure_persistence: None, ..Config::with_cases(2000) })]

        #[test]
        fn the_quotas_add_up_to_the_pools_in_whole_units(teams in teams(), supplies in supplies()) {
            let portions = divide(&teams, &supplies);
            for (index, Supply { pool, unit, whole, .. }) in supplies.iter().enumerate() {
                let parts = || portions.iter().map(|of_team| of_team[index]);
                let accelerators = parts().map(|part| part.accelerators).sum();
                let general = [0, 1, 2].map(|kind| parts().map(|part| part.general[kind]).sum());
                prop_assert_eq!(Portion { accelerators, general }, *whole);
                prop_assert!(parts().all(|part| part.accelerators % unit == 0));

                let sharing = |team: &Team| !team.quota.contains_key(&pool.name);
                let shares: u64 = teams.iter().filter(|team| sharing(team)).map(|team| u64::from(team.share)).sum();
                if shares == 0 {
                    continue;
                }
                prop_assert_eq!(portions[0][index], Portion::default(), "the teams have it all");
                let shared = || teams.iter().zip(parts().skip(1)).filter(|(team, _)| sharing(team));
                let rest: u64 = shared().map(|(_, part)| part.accelerators).sum();
                for (team, part) in shared() {
                    let error = (part.accelerators * shares).abs_diff(rest * u64::from(team.share));
                    prop_assert!(error < unit * shares, "within one unit of its share");
                }
            }
        }
    }
}
