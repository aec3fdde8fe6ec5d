//! Chooses each pool's zones and capacity type, and what it falls back to. A choice that quota or
//! a reservation already rules out is skipped, so that nobody waits for it to fail.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use futures::{FutureExt, join};
use google_cloud_compute_v1::model::Region;

use super::own_usage::{self, Footprint, PoolUsage};
use super::quota::{NETWORKS, Quotas};
use super::reservations::{self, Found};
use super::{locality, machines, permissions, zones};
use crate::cloud::{Fault, Google, short_name};
use crate::record::{
    Attempt, AttemptOutcome, CapacityChoice, Check, CheckResult, Failure, Record, ResourceId,
    Source,
};
use crate::resources::Kind;
use crate::resources::google::network::Network;
use crate::resources::google::pool::Pool;
use crate::spec::{Capacity, NodePool, Nodes, Zone};
use crate::stages::parts::pools::asked_pools;
use crate::stages::{Inputs, Report, fabric, fallback, node_pools};

/// A pool, and where it could run.
struct Candidate {
    id: ResourceId,
    pool: NodePool,
    /// The zones that are allowed, and that offer its machine.
    usable: Vec<Zone>,
    /// What it runs on, or is being made with, if the spec still allows that.
    standing: Option<Source>,
}

struct Chooser<'a> {
    record: &'a Record,
    report: &'a mut Report,
    quotas: Quotas,
    /// By reference. One that could not be read is left out.
    reservations: BTreeMap<String, Found>,
    /// By reference: the nodes that this deployment runs on it, less those that pools now claim.
    spare: BTreeMap<String, i64>,
    /// By pool: its nodes now.
    running: BTreeMap<String, u32>,
}

pub async fn choose(google: &Google, record: &Record, report: &mut Report) {
    // It takes two reads in a row, so it starts with the first of the others.
    let own_usage = own_usage::read(google, record).boxed().shared();
    join!(own_usage.clone(), choose_with(google, record, own_usage, report)).1
}

type Usage = Result<Vec<PoolUsage>, Fault>;

async fn choose_with(
    google: &Google,
    record: &Record,
    own_usage: impl Future<Output = Usage>,
    report: &mut Report,
) {
    let (project, region) = (&*record.spec().project, record.spec().location.region());
    let described = report.read(
        Check::Quota,
        "the region's quotas",
        self::region(google, project, region).await,
    );
    let links = described.iter().flat_map(|region| &region.zones);
    let mut all_zones: Vec<Zone> = links.filter_map(|link| short_name(link).parse().ok()).collect();
    if all_zones.is_empty() {
        all_zones = machines::likely_zones(region);
    }
    let Some(mut candidates) = candidates(google, record, &all_zones, report).await else {
        return report.note(Check::Quota, CheckResult::Unchecked);
    };

    let mut machines = record.choices.machines.clone();
    machines.extend(report.choices.machines.clone());
    let quotas = Quotas::new(region, described.map(|region| region.quotas), machines);
    let (reservations, spare, running) = Default::default();
    let mut chooser = Chooser { record, report, quotas, reservations, spare, running };
    chooser.read(google, own_usage, &candidates, &all_zones).await;

    // Those with the least freedom choose first.
    // No choice is revisited, so a mix that would fit can be missed. One capacity type for each
    // pool avoids that.
    candidates.sort_by_key(|Candidate { pool, standing, .. }| {
        let size = u64::from(Footprint::of(pool).accelerators) * u64::from(pool.nodes.min());
        (standing.is_none(), pool.capacity.len(), Reverse(size))
    });
    let choices = &mut chooser.report.choices;
    (choices.zones, choices.capacity) = Default::default();
    let chosen: Vec<_> = candidates
        .iter()
        .filter_map(|candidate| Some((candidate, chooser.choose(candidate)?)))
        .collect();
    // All zones first, so that no RDMA zone loses its name for a moment.
    let choices = &mut chooser.report.choices;
    choices.zones.extend(
        chosen
            .iter()
            .map(|(candidate, its)| (candidate.pool.name.to_string(), its.current.zones.clone())),
    );
    for (candidate, choice) in chosen {
        fallback::choose(record.spec(), choices, &candidate.pool.name, choice);
    }
    fabric::name_rdma_zones(record.spec(), choices);
    chooser.count_networks();
    chooser.quotas.judge(chooser.report);
}

async fn region(google: &Google, project: &str, name: &str) -> Result<Region, Fault> {
    Ok(google.regions().await?.get().set_project(project).set_region(name).send().await?)
}

async fn candidates(
    google: &Google,
    record: &Record,
    all_zones: &[Zone],
    report: &mut Report,
) -> Option<Vec<Candidate>> {
    let inputs = Inputs { choices: &report.choices, ..Inputs::of(record) };
    let types = node_pools::shapes(&inputs).into_iter().map(|pool| pool.machine_type).collect();
    let (pools, project, region) = (asked_pools(&inputs), inputs.project(), inputs.region());
    let offers = machines::offers(google, &project, all_zones, types).await;
    let offers = report.settle_for(Check::Machines, &ResourceId::new("region", &region), offers)?;
    let sizes =
        offers.iter().filter_map(|(name, zones)| Some((name.clone(), *zones.values().next()?)));
    report.choices.machines = sizes.collect();

    let mut candidates = Vec::new();
    for pool in pools {
        let id = ResourceId::new(Pool::KIND, &pool.name);
        let with_machine: Vec<Zone> =
            offers.get(&pool.machine_type).into_iter().flat_map(BTreeMap::keys).cloned().collect();
        let offered = machines::with_its_gpus(google, &project, &pool, with_machine.clone()).await;
        let offered = report
            .read(Check::Machines, &format!("the GPUs of {id}"), offered)
            .unwrap_or(with_machine);
        let allowed = zones::allowed(&pool, record.spec().location.zone(), all_zones);
        let mut usable: Vec<Zone> =
            allowed.iter().filter(|zone| offered.contains(zone)).cloned().collect();
        if zones::options(&pool, &usable).is_empty() {
            report.refuse(
                Check::Machines,
                machines::not_offered(&id, &pool, &region, &allowed, &offered),
            );
            usable = allowed;
        }
        locality::narrow(
            &Inputs { choices: &report.choices, ..Inputs::of(record) },
            &pool,
            &mut usable,
        );
        let standing = standing(record, report, &id, &pool, &usable);
        candidates.push(Candidate { id, pool, usable, standing });
    }
    Some(candidates)
}

fn standing(
    record: &Record,
    report: &Report,
    id: &ResourceId,
    pool: &NodePool,
    usable: &[Zone],
) -> Option<Source> {
    let consent = record.consent()?;
    let exists = record.inventory.contains_key(id) || consent.adopt;
    let zones = report.choices.zones.get(&*pool.name).filter(|_| exists)?.clone();
    let source = match report.choices.capacity.get(&*pool.name) {
        _ if consent.reacquire.contains(&pool.name) => return None,
        Some(choice) if choice.is_exhausted() || choice.machine_type != pool.machine_type => {
            return None;
        }
        Some(choice) => Source { zones, ..choice.current.clone() },
        None => Source { capacity: pool.capacity.first()?.clone(), zones, policy: None },
    };
    if !pool.capacity.contains(&source.capacity) {
        return None;
    }
    if zones::still_fit(pool, usable, &source.zones) {
        return Some(source);
    }
    // A pool that is spread changes its zones in place, and so keeps its capacity type.
    let zones = zones::options(pool, usable).into_iter().next()?;
    (pool.zone_policy() == crate::spec::ZonePolicy::Spread).then_some(Source { zones, ..source })
}

impl Chooser<'_> {
    async fn read(
        &mut self,
        google: &Google,
        own_usage: impl Future<Output = Usage>,
        candidates: &[Candidate],
        all_zones: &[Zone],
    ) {
        let project = &*self.record.spec().project;
        let needed =
            candidates.iter().filter_map(|candidate| candidate.pool.family()?.quota).collect();
        let ((), own_usage) =
            join!(self.quotas.read(google, project, needed, self.report), own_usage);
        let desired: BTreeMap<String, _> =
            (candidates.iter().flat_map(|candidate| &candidate.pool.capacity))
                .filter_map(Capacity::reservation)
                .map(|reservation| (reservation.reference(), reservation))
                .collect();
        for (reference, desired) in desired {
            let found = reservations::find(google, project, desired, all_zones).await;
            let what = format!("reservation {reference}");
            let Some(mut found) = self.report.read(Check::Reservation, &what, found) else {
                continue;
            };
            if desired.block.is_some() {
                if !found.values().all(reservations::has_blocks) {
                    self.report.cannot_check(Check::Reservation, &what, "it reports no blocks");
                }
                let narrowed = reservations::narrow(google, project, desired, found.clone()).await;
                found = self.report.read(Check::Reservation, &what, narrowed).unwrap_or(found);
            }
            self.reservations.insert(reference, found);
        }
        let Some(own_usage) = self.report.read(Check::Quota, "what the pools use now", own_usage)
        else {
            // Their own use would be held against them.
            self.quotas = Quotas::new("", None, BTreeMap::new());
            if !std::mem::take(&mut self.reservations).is_empty() {
                self.report.note(Check::Reservation, CheckResult::Unchecked);
            }
            return;
        };
        for PoolUsage { pool, footprint, nodes } in own_usage {
            self.running.insert(pool, nodes);
            self.quotas.hold(&footprint, nodes);
            if let Some(reference) = footprint.reservation {
                *self.spare.entry(reference).or_default() += i64::from(nodes);
            }
        }
    }

    /// Every source that the spec allows, in its order, each with what rules it out.
    fn sources(&self, candidate: &Candidate) -> Vec<(Source, Option<Failure>)> {
        let Candidate { id, pool, usable, .. } = candidate;
        let mut sources = Vec::new();
        for capacity in &pool.capacity {
            let source = |zones| Source { capacity: capacity.clone(), zones, policy: None };
            let options = zones::options(pool, usable).into_iter();
            let known = capacity.reservation().and_then(|reservation| {
                Some((reservation, self.reservations.get(&reservation.reference())?))
            });
            let Some((desired, found)) = known else {
                sources.extend(options.map(|zones| (source(zones), None)));
                continue;
            };
            let count = sources.len();
            for zones in options {
                let Some(reserved) = zones.first().and_then(|zone| found.get(zone)) else {
                    continue;
                };
                let misfit = reservations::misfit(
                    id,
                    pool,
                    reserved,
                    self.room_in(&desired.reference(), reserved, pool),
                );
                sources.push((
                    Source { policy: reservations::policy(reserved), ..source(zones) },
                    misfit,
                ));
            }
            if sources.len() == count {
                let absent = reservations::absent(id, desired, usable, found);
                sources.push((source(usable.iter().take(1).cloned().collect()), Some(absent)));
            }
        }
        sources
    }

    fn room_in(
        &self,
        reference: &str,
        found: &google_cloud_compute_v1::model::Reservation,
        pool: &NodePool,
    ) -> u64 {
        let lies_in = |part: &str, whole: &str| {
            part.strip_prefix(whole).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let bearing = |(other, spare): (&String, &i64)| match *spare {
            spare if lies_in(other, reference) => spare,
            // Nodes of ours on the whole may be in this block, but claims on it need not be.
            spare if lies_in(reference, other) => spare.max(0),
            _ => 0,
        };
        let spare = self.spare.iter().map(bearing).sum();
        reservations::free_nodes(found, pool).saturating_add_signed(spare)
    }

    fn shortage(&self, candidate: &Candidate, source: &Source) -> Option<Failure> {
        let pool = candidate.pool.bought(&source.capacity);
        let shortage = self.quotas.shortage(&candidate.id, &Footprint::of(&pool), pool.nodes);
        shortage.filter(|_| !self.report.is_waived(Check::Quota))
    }

    /// A reservation that can never serve the pool is a mistake in the spec, and no cause to fall
    /// back. One that the deployed spec named already may have ended, which must not block an edit.
    fn refuse_mistaken_reservations(&mut self, Candidate { id, pool, usable, .. }: &Candidate) {
        let deployed = self.record.deployed_spec().into_iter().flat_map(|spec| &spec.node_pools);
        let is_same = |old: &&NodePool| {
            (&old.name, &old.machine_type, &old.zones)
                == (&pool.name, &pool.machine_type, &pool.zones)
        };
        let earlier = deployed.filter(is_same).flat_map(|old| &old.capacity);
        let earlier: Vec<&Capacity> = earlier.collect();
        let new = pool.capacity.iter().filter(|capacity| !earlier.contains(capacity));
        for desired in new.filter_map(Capacity::reservation) {
            let Some(found) = self.reservations.get(&desired.reference()) else { continue };
            let within_reach = usable.iter().filter_map(|zone| found.get(zone));
            let mismatches: Option<Vec<Failure>> =
                within_reach.map(|found| reservations::mismatch(id, pool, found)).collect();
            if let Some(mismatches) = mismatches {
                let absent = || reservations::absent(id, desired, usable, found);
                let problem = mismatches.into_iter().next().unwrap_or_else(absent);
                self.report.refuse(Check::Reservation, problem);
            }
        }
    }

    fn choose(&mut self, candidate: &Candidate) -> Option<CapacityChoice> {
        self.refuse_mistaken_reservations(candidate);
        let sources = self.sources(candidate);
        let choice = match &candidate.standing {
            Some(current) => self.stay(candidate, current, sources),
            None => self.start(candidate, sources)?,
        };
        let (id, mut pool) = (&candidate.id, candidate.pool.bought(&choice.current.capacity));
        // What the autoscaler has started is not free for another pool.
        let running = self.running.get(&*pool.name).filter(|_| candidate.standing.is_some());
        if let (Nodes::Autoscaled { min, max }, Some(running)) = (&mut pool.nodes, running) {
            *min = (*running).min(*max).max(*min);
        }
        self.quotas.count(id, &Footprint::of(&pool), pool.nodes, self.report);
        if let Some(reference) = pool.reservation().map(|reservation| reservation.reference()) {
            let zone = choice.current.zones.first();
            let found = zone.and_then(|zone| self.reservations.get(&reference)?.get(zone));
            let room = found.map(|found| self.room_in(&reference, found, &pool));
            let range = u64::from(pool.nodes.min())..u64::from(pool.nodes.max());
            if let Some(room) = room.filter(|room| range.contains(room)) {
                let warning = format!(
                    "{id}: reservation {reference} has room for {room} of its {} nodes",
                    range.end
                );
                self.report.warn(Check::Reservation, warning);
            }
            *self.spare.entry(reference).or_default() -= i64::from(pool.nodes.min());
        }
        Some(choice)
    }

    fn stay(
        &mut self,
        candidate: &Candidate,
        current: &Source,
        sources: Vec<(Source, Option<Failure>)>,
    ) -> CapacityChoice {
        let Candidate { id, pool, .. } = candidate;
        let earlier = self.record.choices.capacity.get(&*pool.name);
        let attempts = earlier.map(|choice| choice.attempts.clone()).unwrap_or_default();
        let entry = self.record.inventory.get(id).filter(|entry| entry.was_ready);
        let is_current =
            |source: &Source| source.capacity == current.capacity && source.zones == current.zones;
        let own = sources.iter().find(|(source, _)| is_current(source));
        let own = own.or(sources.iter().find(|(source, _)| source.capacity == current.capacity));
        if let Some(misfit) = own.and_then(|(_, misfit)| misfit.clone()) {
            // A reservation that has ended must not block every other change.
            let had = entry
                .and_then(|entry| entry.meta.amounts.get("nodes"))
                .map_or(0, |nodes| nodes.min);
            match u64::from(pool.nodes.min()) > had {
                true => self.report.refuse(Check::Reservation, misfit),
                false => self.report.warn(Check::Reservation, misfit.in_brief()),
            }
        }
        // Should a pool that works be replaced, what failed before it came up is worth another try.
        let has_failed =
            |source: &Source| entry.is_none() && attempts.iter().any(|x| x.source == *source);
        let is_open = |source: &Source| !is_current(source) && !has_failed(source);
        let untried =
            sources.into_iter().filter(|(source, misfit)| misfit.is_none() && is_open(source));
        let untried = untried.map(|(source, _)| source).collect();
        CapacityChoice {
            machine_type: pool.machine_type.clone(),
            current: current.clone(),
            untried,
            attempts,
        }
    }

    fn start(
        &mut self,
        candidate: &Candidate,
        sources: Vec<(Source, Option<Failure>)>,
    ) -> Option<CapacityChoice> {
        let is_waived = self.report.is_waived(Check::Reservation);
        let fits = |misfit: &Option<Failure>| is_waived || misfit.is_none();
        let viable = sources.iter().position(|(source, misfit)| {
            fits(misfit) && self.shortage(candidate, source).is_none()
        });
        // With none, the totals report the quota that is short.
        let chosen = viable.or(sources.iter().position(|(_, misfit)| fits(misfit))).unwrap_or(0);
        let (mut attempts, mut untried): (Vec<Attempt>, _) = (Vec::new(), Vec::new());
        for (index, (source, misfit)) in sources.iter().enumerate() {
            let is_skipped = viable.is_some() && index < chosen;
            let shortage = || self.shortage(candidate, source).map(|reason| (Check::Quota, reason));
            let obstacle =
                misfit.clone().map(|reason| (Check::Reservation, reason)).or_else(shortage);
            match obstacle {
                Some((check, why)) if is_skipped => {
                    let reason = why.reason_with_gap();
                    if attempts.iter().all(|attempt| attempt.reason != reason) {
                        self.report.warn(
                            check,
                            format!("{}: {} is skipped: {reason}", candidate.id, source.capacity),
                        );
                        attempts.push(Attempt {
                            source: source.clone(),
                            outcome: AttemptOutcome::Skipped,
                            reason,
                        });
                    }
                }
                Some((Check::Reservation, why)) if viable.is_none() || is_waived => {
                    self.report.refuse(Check::Reservation, why);
                }
                Some((Check::Reservation, why)) => {
                    self.report.warn(Check::Reservation, why.in_brief())
                }
                _ => {}
            }
            untried.extend((index > chosen && fits(misfit)).then(|| source.clone()));
        }
        let (current, machine_type) =
            (sources.get(chosen)?.0.clone(), candidate.pool.machine_type.clone());
        Some(CapacityChoice { machine_type, current, untried, attempts })
    }

    fn count_networks(&mut self) {
        if self.record.adopts() {
            return;
        }
        let inputs = Inputs { choices: &self.report.choices, ..Inputs::of(self.record) };
        for desired in
            permissions::to_be_made(&inputs).filter(|desired| desired.locator.kind == Network::KIND)
        {
            self.quotas.demand(&desired.id, NETWORKS, 1, 1);
        }
    }
}
