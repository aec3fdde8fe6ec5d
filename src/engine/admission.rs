//! Turns a request into a revision, or refuses it.

use serde_json::json;

use super::borrowers::borrowed_by;
use super::{Engine, EngineError, Refusal, stage_order};
use crate::clock::Time;
use crate::ids::json_digest;
use crate::record::{
    Admitted, Choices, Class, Driver, FORMAT, Intent, Lifetime, Origin, Phase, Prices, Record,
    Request, RequestBody, Retention, Revision, Revisions, StageRecord, Uid,
};
use crate::resources::Ownership;
use crate::spec::Spec;
use crate::stages::{Inputs, can_be_forced, graph};

const REQUESTS_REMEMBERED: usize = 100;

impl Engine {
    /// `None` for a request that was admitted before.
    pub(super) fn admit(
        &self,
        record: Option<Record>,
        request: &Request,
    ) -> Result<Option<Record>, Refusal> {
        let digest = json_digest(&json!(request.body));
        match record.iter().flat_map(|record| &record.requests).find(|seen| seen.is(request)) {
            Some(seen) if seen.digest == digest => return Ok(None),
            Some(_) => return Err(Refusal::IdReused),
            None => {}
        }
        let now = self.clock.now();
        // A sender's clock that runs ahead must not lock out everyone else.
        let sent_at = match request.origin {
            Origin::Message { sent_at: Some(time) } => time.min(now),
            _ => now,
        };
        // Extensions add up in any order.
        if let Some(record) = &record
            && !matches!(request.body, RequestBody::Extend { .. })
        {
            check_origin(record, &request.origin, sent_at)?;
        }
        check(record.as_ref(), request)?;
        let mut record = match (record, &request.body) {
            (Some(record), _) => record,
            (None, RequestBody::Deploy { spec, .. }) => unborn(spec, request, now),
            (None, body) => return Err(Refusal::Unknown(body.key())),
        };
        let resumes = is_under_way(&record, &request.body);
        let revision = revision_of(&record, request, now).filter(|_| !resumes);
        let forgotten = record.requests.len().saturating_sub(REQUESTS_REMEMBERED - 1);
        record.requests.drain(..forgotten);
        let number =
            revision.as_ref().map(|new| new.number).or(resumes.then_some(record.revision()));
        let (id, source) = (request.id.clone(), request.source.clone());
        record.place = self.records.place();
        record.requests.push(Admitted { id, source, digest, revision: number });
        if let RequestBody::Extend { by, .. } = &request.body {
            record.extend(by.duration(), now);
            return Ok(Some(record));
        }
        (record.driver, record.last_sent_at) = (request.driver, Some(sent_at));
        match &request.origin {
            Origin::Object { object, .. } => record.intake_object = Some(object.clone()),
            _ if record.phase == Phase::Destroyed => record.intake_object = None,
            _ => {}
        }
        match revision {
            Some(revision) => {
                take_up_safeguards(&mut record, &revision);
                record.revisions.enqueue(revision);
            }
            // Nobody may have been watching for hours, so retries start afresh.
            None => {
                for stage in record.stages.values_mut() {
                    (stage.deadline, stage.retry, stage.lost_leases) = (None, None, 0);
                    stage.work.values_mut().for_each(|progress| progress.retry = None);
                }
            }
        }
        Ok(Some(record))
    }

    /// Until there is a record to tell which of two messages was sent first, a note does.
    pub(super) async fn order_before_birth(
        &self,
        request: &Request,
        early_destroy: Option<Time>,
    ) -> Result<(), EngineError> {
        let Origin::Message { sent_at: Some(sent_at) } = request.origin else { return Ok(()) };
        let (key, sent_at) = (request.body.key(), sent_at.min(self.clock.now()));
        match request.body {
            RequestBody::Destroy { expect_uid: None, .. } => {
                Ok(self.records.note_early_destroy(&key, sent_at).await?)
            }
            RequestBody::Deploy { .. } if Some(sent_at) < early_destroy => {
                Err(Refusal::Overtaken.into())
            }
            _ => Ok(()),
        }
    }

    /// Starts the waiting request once no handler of the old revision can still be making calls.
    pub(super) fn promote(&self, record: &mut Record, now: Time) {
        if !record.is_leased(now) {
            self.start_next(record, now);
        }
    }

    /// The record as it will be when `request` has its turn. Nothing is written.
    pub(super) fn foresee(
        &self,
        record: Option<Record>,
        request: &Request,
    ) -> Result<Option<Record>, Refusal> {
        let mut admitted = self.admit(record, request)?;
        admitted.iter_mut().for_each(|record| self.start_next(record, self.clock.now()));
        Ok(admitted)
    }

    fn start_next(&self, record: &mut Record, now: Time) {
        let (was_destroy, was_destroyed) = (record.is_destroy(), record.phase == Phase::Destroyed);
        if !record.revisions.start_waiting() {
            return;
        }
        // The stand-in for the time before the first revision.
        record.revisions.forget(0);
        if !(was_destroy && !was_destroyed && record.is_destroy()) {
            record.departed.clear();
            record.left_billing.clear();
            record.warnings.clear();
        }
        if record.is_destroy() {
            record.phase = Phase::Destroying;
            record.apply();
        } else {
            if was_destroyed {
                record.uid = Uid(self.ids.fresh());
                record.inventory.retain(|_, entry| entry.class == Class::Kept);
                // Kept data bills meanwhile.
                let prices = record.choices.prices.take();
                let prices = prices.map(|prices| Prices { accepted: 0.0, ..prices });
                record.choices = Choices { prices, ..Choices::default() };
                record.lifetime = Lifetime { created_at: Some(now), ..Lifetime::default() };
            }
            record.phase = Phase::Deploying;
            disown_kept_data(record);
        }
        let stages = stage_order::stages(record.is_destroy());
        record.stages = stages.map(|stage| (stage, StageRecord::default())).collect();
        (record.started_at, record.finished_at) = (now, None);
        record.replacing.clear();
        record.drift = None;
    }
}

/// None for an extension.
fn revision_of(record: &Record, request: &Request, now: Time) -> Option<Revision> {
    let (intent, spec) = request.body.revision_over(record.applied_spec())?;
    let is_destroy = matches!(intent, Intent::Destroy { .. });
    let failed = record.failed_destroy().filter(|_| is_destroy);
    let is_repeat = failed.is_some() && *record.intent() == intent;
    Some(Revision {
        number: record.latest_revision().saturating_add(1),
        borrows: Some(if is_destroy { Default::default() } else { borrowed_by(record, &spec) }),
        intent,
        spec,
        request: request.id.clone(),
        requested_by: request.sender.clone().unwrap_or_else(|| request.source.clone()),
        requested_at: now,
        agreed_at: if is_repeat { record.revisions.current().agreed_at } else { now },
        earlier_tries: failed.map_or(0, |failed| failed.tries),
        outcome: None,
    })
}

fn take_up_safeguards(record: &mut Record, revision: &Revision) {
    if revision.is_destroy() {
        return;
    }
    for desired in graph(&Inputs { spec: &revision.spec, ..Inputs::of(record) }).iter() {
        // Even if its entry says so now: the revision under way may be about to change that.
        if desired.meta.retention == Retention::Keep && record.inventory.contains_key(&desired.id) {
            record.safeguards.keep.insert(desired.id.clone());
        }
    }
    record.safeguards.deletion_protection |= revision.spec.deletion_protection;
    record.drop_stale_announcement();
}

/// Kept data that a spec calls existing is never deleted again, even if that revision gets no further.
fn disown_kept_data(record: &mut Record) {
    for desired in graph(&Inputs::of(record)).iter() {
        if let Some(entry) = record.inventory.get_mut(&desired.id)
            && desired.ownership == Ownership::Borrow
            && entry.class == Class::Kept
            && entry.locator == desired.locator
        {
            entry.class = Class::Borrowed;
        }
    }
}

fn check_origin(record: &Record, origin: &Origin, sent_at: Time) -> Result<(), Refusal> {
    match origin {
        Origin::Message { sent_at: Some(_) } if Some(sent_at) < record.last_sent_at => {
            Err(Refusal::Overtaken)
        }
        Origin::Object { after, .. }
            if after.as_ref() != record.requests.last().map(|last| &last.id) =>
        {
            Err(Refusal::Overtaken)
        }
        Origin::Object { object, .. }
            if record.phase != Phase::Destroyed
                && record.intake_object.as_ref().is_none_or(|stored| stored.url != object.url) =>
        {
            Err(Refusal::NotThisObject(record.key()))
        }
        _ => Ok(()),
    }
}

fn check(record: Option<&Record>, Request { body, driver, .. }: &Request) -> Result<(), Refusal> {
    let destroying = record.is_some_and(|record| {
        record.phase == Phase::Destroying || record.waiting().is_some_and(Revision::is_destroy)
    });
    if let RequestBody::Destroy { allow_delete, .. } = body
        && let Some(id) = allow_delete.iter().find(|id| !can_be_forced(id))
    {
        return Err(Refusal::NeedsNoConsent(id.clone()));
    }
    match (body, record) {
        (RequestBody::Deploy { spec, .. }, _)
            if spec.expiry.is_some() && *driver != Driver::Service =>
        {
            Err(Refusal::NothingToExpireIt)
        }
        (RequestBody::Deploy { expect_revision, .. }, record) => {
            if destroying {
                return Err(Refusal::BeingDestroyed(body.key()));
            }
            let actual = record.map_or(0, Record::latest_revision);
            match expect_revision.filter(|expected| *expected != actual) {
                Some(expected) => Err(Refusal::OtherRevision { expected, actual }),
                None => Ok(()),
            }
        }
        (RequestBody::Destroy { .. }, Some(record)) if record.safeguards.deletion_protection => {
            Err(Refusal::Protected(body.key()))
        }
        (
            RequestBody::Destroy { expect_uid: Some(expected), .. }
            | RequestBody::Extend { expect_uid: Some(expected), .. },
            Some(record),
        ) if *expected != record.uid => {
            Err(Refusal::OtherUid { expected: expected.clone(), actual: record.uid.clone() })
        }
        // The same destroy, asked for by someone else in the meantime, changes nothing that was shown.
        (RequestBody::Destroy { expect_revision: Some(expected), .. }, Some(record))
            if *expected != record.latest_revision()
                && Some(&record.revisions.requested().intent) != body.destroy_intent().as_ref() =>
        {
            Err(Refusal::OtherRevision { expected: *expected, actual: record.latest_revision() })
        }
        (RequestBody::Extend { .. }, Some(record)) if destroying || record.expiry().is_none() => {
            Err(Refusal::DoesNotExpire(body.key()))
        }
        (RequestBody::Destroy { .. } | RequestBody::Extend { .. }, _) => Ok(()),
    }
}

/// Whether the current revision is already doing just this, and may yet succeed.
fn is_under_way(record: &Record, body: &RequestBody) -> bool {
    let is_same = match body {
        RequestBody::Deploy { spec, consent, .. } => {
            **spec == *record.spec() && record.consent() == Some(consent)
        }
        RequestBody::Destroy { .. } => Some(record.intent()) == body.destroy_intent().as_ref(),
        RequestBody::Extend { .. } => false,
    };
    is_same
        && record.phase.is_in_flight()
        && record.waiting().is_none()
        && record.failures().next().is_none()
}

/// A deployment that never existed is like one that was destroyed. This form is never stored.
fn unborn(spec: &Spec, request: &Request, now: Time) -> Record {
    let before = Revision {
        number: 0,
        intent: Intent::Destroy { delete_data: false, allow_delete: Default::default() },
        spec: spec.clone(),
        request: request.id.clone(),
        requested_by: String::new(),
        requested_at: now,
        agreed_at: now,
        borrows: None,
        earlier_tries: 0,
        outcome: None,
    };
    Record {
        format: FORMAT,
        uid: Uid(String::new()),
        place: String::new(),
        moves: Vec::new(),
        drift: None,
        revisions: Revisions::starting_with(before),
        safeguards: Default::default(),
        phase: Phase::Destroyed,
        driver: request.driver,
        requests: Vec::new(),
        last_sent_at: None,
        intake_object: None,
        started_at: now,
        finished_at: None,
        updated_at: now,
        access_changed_at: None,
        lifetime: Default::default(),
        choices: Default::default(),
        replacing: Default::default(),
        needed_by: Default::default(),
        stages: Default::default(),
        inventory: Default::default(),
        departed: Default::default(),
        left_billing: Default::default(),
        warnings: Vec::new(),
        outputs: Default::default(),
    }
}
