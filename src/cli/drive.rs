//! Hands a request over, to a service or to handlers in this process, and follows its record.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::mpsc::UnboundedReceiver;
use tokio::task::JoinSet;

use super::error::{CliError, Exit};
use super::output::Output;
use super::render::{self, Progress};
use super::session::Session;
use super::signals::stop_signal;
use crate::bus::{LocalBus, Topic};
use crate::engine::{Engine, EngineError};
use crate::events::{StageEvent, request_message};
use crate::record::{Driver, Key, Record, Request, RequestBody};
use crate::setup::Setup;
use crate::store::StoreError;

/// How long a service may take to pick a request up, cold start included.
const PICKUP_LIMIT: Duration = Duration::from_mins(3);
/// How long the store may be unavailable before following gives up.
const OUTAGE_LIMIT: Duration = Duration::from_mins(5);
/// In polls. Makes up for a failed delivery, or for another process that died in mid-step.
const SWEEP_EVERY: u32 = 5;

/// The record once the request's revision has ended or, without `wait`, begun.
pub async fn run(
    session: &Session,
    request: &Request,
    wait: bool,
    out: Output,
) -> Result<Record, CliError> {
    session.prepare(&request.body).await?;
    let (setup, stop) = (&session.setup, stop_signal()?);
    let mut last_seen = None;
    let Some(topic) = &session.topic else {
        return match run_here(setup, request, stop, &mut last_seen, out).await {
            Err(error) => Err(with_stakes(session, &request.body.key(), last_seen, error).await),
            ended => ended,
        };
    };
    Topic::connect(&setup.provider.google, topic).await?.send(request_message(request)).await?;
    let what_now = match out.rehearsal {
        true => "run the same command again to carry on",
        false => "the service carries on; `keelway status --watch` follows it",
    };
    tokio::select! {
        result = follow(setup, request, wait, &mut last_seen, out) => result,
        () = stop => Err(CliError::Message(Exit::Interrupted, what_now.to_owned())),
    }
}

/// When the store fails, the work stops half-way, so the error also says what is billing.
pub async fn with_stakes(
    session: &Session,
    key: &Key,
    last_seen: Option<Record>,
    error: CliError,
) -> CliError {
    let CliError::Store(cause) = &error else { return error };
    let record = match (session.setup.records.get(key).await, last_seen) {
        (Ok(Some(record)), _) | (_, Some(record)) => Some(record),
        (Ok(None), None) => None,
        (Err(_), None) => return error,
    };
    CliError::failed(format!("{cause}\n{}", render::at_stake(key, record.as_ref(), &session.flags)))
}

/// Follows whatever is happening to a deployment until it stops.
pub async fn watch(session: &Session, key: &Key, out: Output) -> Result<Record, CliError> {
    let (setup, mut progress, mut was_abandoned) = (&session.setup, Progress::new(out), false);
    let watching = until(setup, key, async |record| {
        let Some(record) = record else { return Ok(None) };
        progress.show(&record, setup.clock.now());
        let is_abandoned = setup.records.is_abandoned(&record.summary(), setup.clock.now()).await;
        if is_abandoned && !was_abandoned {
            progress.say(render::abandoned(&record, &session.flags));
        }
        was_abandoned = is_abandoned;
        Ok((!record.phase.is_in_flight()).then_some(record))
    });
    tokio::select! {
        result = watching => result,
        () = stop_signal()? => Err(CliError::Message(Exit::Interrupted, "stopped watching".to_owned())),
    }
}

async fn run_here(
    setup: &Setup,
    request: &Request,
    stop: impl Future<Output = ()>,
    last_seen: &mut Option<Record>,
    out: Output,
) -> Result<Record, CliError> {
    let (bus, inbox) = LocalBus::new(setup.clock.clone());
    let engine = Arc::new(setup.engine(Driver::Direct, Arc::new(bus)));
    engine.submit(request).await?;
    let (key, mut deliveries) = (request.body.key(), JoinSet::new());
    let result = tokio::select! {
        result = follow(setup, request, true, last_seen, out) => result,
        error = dispatch(&engine, &key, inbox, &mut deliveries) => Err(error),
        never = setup.records.send_heartbeats(&key, &*setup.clock) => match never {},
        () = stop => {
            out.aside("Stopping once the calls in hand are recorded. Interrupt again to stop at once.");
            let what_now = "nothing is lost, and what exists is billing; run the same command again to carry on";
            Err(CliError::Message(Exit::Interrupted, what_now.to_owned()))
        }
    };
    // A delivery that is cut off leaves its lease, which the next run would have to wait out.
    engine.waits.stop.cancel();
    let wind_down = async {
        deliveries.join_all().await;
        if matches!(result, Err(CliError::Message(Exit::Interrupted, _))) {
            setup.records.set_driven_until(&key, setup.clock.now()).await;
        }
    };
    tokio::select! {
        () = wind_down => {}
        () = stop_signal()? => {}
    }
    result
}

/// Plays the parts of Pub/Sub and the sweep. Returns only if the record cannot be used at all.
async fn dispatch(
    engine: &Arc<Engine>,
    key: &Key,
    mut inbox: UnboundedReceiver<StageEvent>,
    deliveries: &mut JoinSet<Result<(), EngineError>>,
) -> CliError {
    let next_sweep = || engine.clock.now() + engine.timing.poll * SWEEP_EVERY;
    let mut sweep_at = next_sweep();
    loop {
        let (engine, key) = (engine.clone(), key.clone());
        tokio::select! {
            Some(event) = inbox.recv() => {
                deliveries.spawn(async move { engine.deliver(&event).await });
            }
            () = engine.clock.sleep_until(sweep_at) => {
                sweep_at = next_sweep();
                deliveries.spawn(async move { engine.resume(&key).await });
            }
            Some(ended) = deliveries.join_next() => match ended {
                Ok(Ok(()) | Err(EngineError::Store(StoreError::Conflict | StoreError::Unavailable { .. }))) => {}
                Ok(Err(error)) => return error.into(),
                Err(error) => return CliError::failed(error),
            },
        }
    }
}

async fn follow(
    setup: &Setup,
    request: &Request,
    wait: bool,
    last_seen: &mut Option<Record>,
    out: Output,
) -> Result<Record, CliError> {
    let (id, pickup_by) = (&request.id, setup.clock.now() + PICKUP_LIMIT);
    let mut progress = Progress::new(out);
    until(setup, &request.body.key(), async |record| {
        last_seen.clone_from(&record);
        let admitted = record.iter().flat_map(|record| &record.requests).find(|seen| seen.is(request));
        let (Some(revision), Some(record)) = (admitted.map(|request| request.revision), record) else {
            return match setup.records.reason_for_rejecting(&request.body.key().project, id).await {
                Ok(Some(reason)) => Err(CliError::failed(reason)),
                _ if setup.clock.now() < pickup_by => Ok(None),
                _ => Err(CliError::failed(format!(
                    "no service has taken request {id} up, though one still may\n  remedy: check that \
                     it is running, and that it keeps its records in {}",
                    setup.records.place()
                ))),
            };
        };
        if matches!(request.body, RequestBody::Extend { .. }) {
            return Ok(Some(record));
        }
        if record.waiting().is_some_and(|waiting| waiting.request == *id) {
            return Ok((!wait).then_some(record));
        }
        if revision != Some(record.revision()) {
            let remedy = "`keelway status --watch` follows that one";
            return Err(CliError::failed(format!("a later request took over\n  remedy: {remedy}")));
        }
        progress.show(&record, setup.clock.now());
        Ok((!wait || !record.phase.is_in_flight()).then_some(record))
    })
    .await
}

/// Reads the record again and again until `look` is content.
async fn until(
    setup: &Setup,
    key: &Key,
    mut look: impl AsyncFnMut(Option<Record>) -> Result<Option<Record>, CliError>,
) -> Result<Record, CliError> {
    let mut last_answer = setup.clock.now();
    loop {
        match setup.records.get(key).await {
            Ok(record) => {
                last_answer = setup.clock.now();
                if let Some(record) = look(record).await? {
                    return Ok(record);
                }
            }
            Err(StoreError::Unavailable { .. })
                if setup.clock.now() < last_answer + OUTAGE_LIMIT => {}
            Err(error) => return Err(error.into()),
        }
        setup.clock.sleep(setup.timing.poll.min(Duration::from_secs(1))).await;
    }
}
