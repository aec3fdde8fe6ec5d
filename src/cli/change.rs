//! `plan`, `deploy`, `destroy` and `retry`.

use std::io::{IsTerminal, Write, stderr, stdin};

use serde::Serialize;
use serde_json::json;

use super::args::{Allowances, Common, Expectations, Format, Input, RunArgs, SpecArgs};
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use super::{drive, files, render};
use crate::engine::{Action, EngineError, Plan, Refusal};
use crate::ids::{Ids, RandomIds};
use crate::record::{
    Consent, Driver, Failure, Key, Phase, Record, Request, RequestBody, RequestId, ResourceId,
};
use crate::resources::Kind;
use crate::resources::google::pool::Pool;
use crate::settings::Environment;
use crate::spec::{Name, Spec};
use crate::store::Preparation;

#[derive(Serialize)]
struct PlanDocument<'a> {
    #[serde(flatten)]
    plan: &'a Plan,
    #[serde(skip_serializing_if = "Option::is_none")]
    state: Option<Preparation>,
}

pub async fn plan(
    args: &SpecArgs,
    check: bool,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    let spec = read_spec(&args.input, common, out)?;
    Session::with(common, Some(&spec), Access::Read, out, async |session| {
        let request =
            request(session, deploy_body(&spec, args.losses.consent(args.adopt), &args.expected));
        let plan = make_plan(session, &request).await?;
        let state = session.preparation(&Key::of(&spec)).await?;
        let text = match out.format {
            Format::Markdown => render::markdown(&Key::of(&spec), &plan, out),
            _ if plan.problems.is_empty() && !plan.items.is_empty() => {
                let text = render::plan(&Key::of(&spec), &plan, state.as_ref(), &[], out);
                format!("{text}\nTo deploy just this: --expect-plan {}", plan.digest)
            }
            _ => render::plan(&Key::of(&spec), &plan, state.as_ref(), &plan.problems, out),
        };
        let is_other = args
            .expected
            .expect_plan
            .as_ref()
            .is_some_and(|it| *it != plan.digest && !plan.items.is_empty());
        if is_other {
            out.aside(format!("error: {}", Refusal::OtherPlan));
        }
        out.result(text, PlanDocument { plan: &plan, state });
        let unread = plan.items.iter().any(|item| item.action == Action::Unknown);
        Ok(match () {
            () if is_other || !plan.problems.is_empty() || (check && unread) => Exit::Failed,
            () if check && !plan.items.is_empty() => Exit::Differences,
            () => Exit::Done,
        })
    })
    .await
}

pub async fn deploy(
    args: &SpecArgs,
    run: RunArgs,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    let spec = read_spec(&args.input, common, out)?;
    Session::with(common, Some(&spec), Access::Change, out, async |session| {
        let consent = args.losses.consent(args.adopt);
        deploy_spec(session, &spec, consent, &args.expected, run, out).await
    })
    .await
}

pub(super) async fn deploy_spec(
    session: &Session,
    spec: &Spec,
    consent: Consent,
    expected: &Expectations,
    run: RunArgs,
    out: Output,
) -> Result<Exit, CliError> {
    check_run(session, run, out)?;
    let key = Key::of(spec);
    let current = session.setup.records.get(&key).await?;
    // What runs must be what was shown, even if a colleague deploys while the question is open.
    let revision = current.as_ref().map_or(0, |record| record.latest_revision());
    let expect_revision = expected.expect_revision.or(asks_first(run, out).then_some(revision));
    let expected = Expectations { expect_revision, ..expected.clone() };
    let request = request(session, deploy_body(spec, consent, &expected));
    let plan = make_plan(session, &request).await?;
    if expected.expect_plan.is_some_and(|digest| digest != plan.digest)
        && !plan.carries_on(current.as_ref(), &request)
    {
        out.say(render::plan(&key, &plan, None, &plan.problems, out));
        return Err(EngineError::from(Refusal::OtherPlan).into());
    }
    let gains_prices =
        |record: &Record| record.choices.prices.is_none() && plan.cost.after.hourly.is_some();
    let settled = current.filter(|record| {
        record.phase == Phase::Ready && record.spec() == spec && !gains_prices(record)
    });
    let Some(record) = settled.filter(|_| plan.items.is_empty() && plan.problems.is_empty()) else {
        let asks = asks_first(run, out) || asks_about_work(&plan, run);
        return carry_out(session, request, &plan, asks, run, out).await;
    };
    let state = session.preparation(&key).await?;
    out.say(render::plan(&key, &plan, state.as_ref(), &[], out));
    if state.is_some() {
        if asks_first(run, out) && !confirm().await {
            return Err(CliError::failed("not confirmed; nothing was changed"));
        }
        session.prepare(&request.body).await?;
    }
    out.result(render::outcome(&record, &session.flags, out.rehearsal), record.status());
    Ok(Exit::Done)
}

pub async fn destroy(
    name: &str,
    delete_data: bool,
    allow_delete: &[ResourceId],
    run: RunArgs,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Change, out, async |session| {
        check_run(session, run, out)?;
        let record = session.find(name, common).await?;
        if record.phase == Phase::Destroyed && !(delete_data && record.kept().next().is_some()) {
            out.result(render::outcome(&record, &session.flags, out.rehearsal), record.status());
            return Ok(Exit::Done);
        }
        let (key, expect_revision) = (record.key(), Some(record.latest_revision()));
        let allow_delete = allow_delete.iter().cloned().collect();
        let body = RequestBody::Destroy {
            key,
            delete_data,
            allow_delete,
            expect_uid: Some(record.uid),
            expect_revision,
        };
        let request = request(session, body);
        let plan = make_plan(session, &request).await?;
        carry_out(session, request, &plan, asks_first(run, out), run, out).await
    })
    .await
}

/// It does not ask unless it would stop running work, because it only repeats what was agreed to.
pub async fn retry(
    name: &str,
    reacquire: &[Name],
    allowances: &Allowances,
    run: RunArgs,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Change, out, async |session| {
        let record = session.find(name, common).await?;
        let again = || {
            let spec = Box::new(record.spec().clone());
            let consent = Consent { repair: record.is_repair(), ..Consent::default() };
            let body =
                RequestBody::Deploy { spec, consent, expect_revision: Some(record.revision()) };
            (record.phase == Phase::Ready && !reacquire.is_empty()).then_some(body)
        };
        let mut body = record.unfinished_request().or_else(again);
        check_pools(reacquire, body.as_ref())?;
        if let Some(RequestBody::Deploy { consent, .. }) = &mut body {
            consent.waive.extend(&allowances.waive);
            consent.allow_interrupt |= allowances.allow_interrupt;
            consent.reacquire.extend(reacquire.iter().cloned());
            consent
                .allow_replace
                .extend(reacquire.iter().map(|pool| ResourceId::new(Pool::KIND, pool)));
        }
        let Some(body) = body else {
            out.say("There is nothing to retry.");
            out.result(render::outcome(&record, &session.flags, out.rehearsal), record.status());
            return Ok(Exit::Done);
        };
        repair(session, body, !reacquire.is_empty(), run, out).await
    })
    .await
}

fn check_pools(names: &[Name], body: Option<&RequestBody>) -> Result<(), CliError> {
    let all = match body {
        Some(RequestBody::Deploy { spec, .. }) => &spec.node_pools[..],
        _ => &[],
    };
    let is_known = |name: &Name| {
        all.iter()
            .any(|pool| pool.name == *name || pool.slices.and(pool.slice_number(name)).is_some())
    };
    let Some(unknown) = names.iter().find(|name| !is_known(name)) else { return Ok(()) };
    let pools = Vec::from_iter(all.iter().map(|pool| &*pool.name));
    let remedy = match &pools[..] {
        [] => "deploy a spec that has it".to_owned(),
        pools => format!("name one of: {}", pools.join(", ")),
    };
    Err(CliError::usage(format!("the deployment has no pool {unknown}"), remedy))
}

/// It asks only if it would stop running work. `is_new`: what the request gives up is asked about
/// too, as nobody has seen its plan before.
pub(super) async fn repair(
    session: &Session,
    body: RequestBody,
    is_new: bool,
    run: RunArgs,
    out: Output,
) -> Result<Exit, CliError> {
    check_run(session, RunArgs { yes: true, ..run }, out)?;
    let request = request(session, body);
    let mut plan = make_plan(session, &request).await?;
    // `--reacquire` is consent to replace a pool, but says nothing of the work on it.
    if let RequestBody::Deploy { consent, .. } = &request.body
        && is_new
        && !consent.reacquire.is_empty()
        && !consent.allow_interrupt
    {
        let work = plan.interruptions.iter().filter(|found| found.is_work);
        plan.unconsented =
            work.map(|found| Failure::of_stopping(&found.cause, &found.what)).collect();
    }
    let interrupts = is_new && !plan.interruptions.is_empty();
    let asks = asks_about_work(&plan, run)
        || (interrupts && asks_first(run, out) && stdin().is_terminal());
    carry_out(session, request, &plan, asks, run, out).await
}

pub fn read_spec(input: &Input, common: &Common, out: Output) -> Result<Spec, CliError> {
    let Ok([(_, mut spec)]) = <[_; 1]>::try_from(files::read_specs(input, common, out)?) else {
        return Err(CliError::usage(
            "these files hold more than one spec",
            "run the command for each",
        ));
    };
    // A rehearsal has a state bucket of its own.
    spec.state = spec.state.filter(|_| !common.sandbox);
    Ok(spec)
}

pub(super) fn deploy_body(spec: &Spec, consent: Consent, expected: &Expectations) -> RequestBody {
    let Expectations { expect_revision, expect_plan } = expected.clone();
    let consent = Consent { expect_plan, ..consent };
    RequestBody::Deploy { spec: Box::new(spec.clone()), consent, expect_revision }
}

pub(super) fn request(session: &Session, body: RequestBody) -> Request {
    let driver = if session.topic.is_some() { Driver::Service } else { Driver::Direct };
    request_for(driver, body)
}

pub(super) fn request_for(driver: Driver, body: RequestBody) -> Request {
    let sender = Environment::of_process().get("USER").map(str::to_owned);
    Request { sender, ..Request::of_command(RequestId(RandomIds.fresh()), driver, body) }
}

async fn make_plan(session: &Session, request: &Request) -> Result<Plan, CliError> {
    Ok(session.engine(request.driver).await?.plan(request).await?)
}

fn asks_first(run: RunArgs, out: Output) -> bool {
    !run.yes && !out.rehearsal
}

fn asks_about_work(plan: &Plan, run: RunArgs) -> bool {
    !plan.unconsented.is_empty() && !run.yes && stdin().is_terminal()
}

fn check_run(session: &Session, run: RunArgs, out: Output) -> Result<(), CliError> {
    if run.no_wait && (session.topic.is_none() || out.rehearsal) {
        let cause = "--no-wait would stop the only process that does the work";
        return Err(CliError::usage(
            cause,
            "leave it out, or hand the work to a service with --topic",
        ));
    }
    must_ask(run.yes, out).map(drop)
}

/// Fails if it must, and cannot.
pub(super) fn must_ask(yes: bool, out: Output) -> Result<bool, CliError> {
    let asks = asks_first(RunArgs { yes, no_wait: false }, out);
    if asks && !stdin().is_terminal() {
        let remedy = "review `keelway plan`, then add --yes";
        return Err(CliError::usage(
            "there is no terminal on which to ask before going ahead",
            remedy,
        ));
    }
    Ok(asks)
}

async fn carry_out(
    session: &Session,
    mut request: Request,
    plan: &Plan,
    asks: bool,
    run: RunArgs,
    out: Output,
) -> Result<Exit, CliError> {
    // Consent to delete or replace a resource also covers the work on it.
    let is_covered = |stop: &Failure| {
        let flag = |problem: &Failure| problem.remedy.ends_with(&format!(" {}", stop.resource));
        plan.problems.iter().any(|problem| problem.resource == stop.resource && flag(problem))
    };
    let unconsented = plan.unconsented.iter().filter(|stop| !asks && !is_covered(stop));
    let problems: Vec<Failure> = plan.problems.iter().chain(unconsented).cloned().collect();
    let state = session.preparation(&request.body.key()).await?;
    out.say(render::plan(&request.body.key(), plan, state.as_ref(), &problems, out));
    if !problems.is_empty() {
        return Ok(refuse(&problems, out));
    }
    if asks {
        if !confirm().await {
            return Err(CliError::failed("not confirmed; nothing was changed"));
        }
        if let RequestBody::Deploy { consent, .. } = &mut request.body
            && !plan.unconsented.is_empty()
        {
            consent.allow_interrupt_of.extend(plan.work());
        }
        // The question may have been open for hours.
        let again = make_plan(session, &request).await?;
        if !again.problems.is_empty() {
            out.say(render::plan(&request.body.key(), &again, None, &again.problems, out));
            return Ok(refuse(&again.problems, out));
        }
        let unshown = again.beyond(plan);
        if !unshown.is_empty() {
            return Err(CliError::failed(format!(
                "the plan changed while the question was open, and would now also {}; nothing was \
                 changed\n  remedy: run the command again, and review the new plan",
                unshown.join(", ")
            )));
        }
    }
    out.say("");
    let record = drive::run(session, &request, !run.no_wait, out).await?;
    out.say(format!("\n{}", render::outcome(&record, &session.flags, out.rehearsal)));
    out.json(record.status());
    Ok(if record.phase == Phase::Failed { Exit::Failed } else { Exit::Done })
}

fn refuse(problems: &[Failure], out: Output) -> Exit {
    out.json(json!({"error": render::count(problems.len(), "problem"), "problems": problems}));
    Exit::Failed
}

pub(super) async fn confirm() -> bool {
    let ask = || {
        write!(stderr(), "\nGo ahead? [y/N] ").ok();
        let mut answer = String::new();
        stdin().read_line(&mut answer).is_ok()
            && matches!(&*answer.trim().to_lowercase(), "y" | "yes")
    };
    tokio::task::spawn_blocking(ask).await.unwrap_or(false)
}
