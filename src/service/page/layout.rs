//! The page's frame, and its overview of all deployments.

use std::collections::BTreeSet;

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::clock::{Time, to_the_minute};
use crate::record::{Key, Phase, Rejection, Summary};
use crate::store::StoreError;

pub const STYLE: &str = include_str!("page.css");
pub const SCRIPT: &str = include_str!("page.js");
const PHASES: [Phase; 5] =
    [Phase::Deploying, Phase::Ready, Phase::Failed, Phase::Destroying, Phase::Destroyed];

pub fn page(title: &str, is_rehearsal: bool, now: Time, content: &Markup) -> Markup {
    html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Keelway" }
                link rel="icon" href="data:,";
                style { (PreEscaped(STYLE)) }
                noscript { meta http-equiv="refresh" content="15"; }
            }
            body {
                header {
                    h1 { a href="/" { "Keelway" } }
                    @if is_rehearsal { span.pill { "rehearsal" } }
                    span #as-of .quiet { "as of " (now.format("%H:%M:%S UTC")) }
                }
                p #stale .problem role="status" hidden { "This page has stopped updating, and shows what it last read. It keeps trying; if you were signed out, reload it." }
                div #filter role="search" hidden {
                    label { "Name or project " input #text type="search"; }
                    label {
                        "State "
                        select #phase {
                            option value="" { "any" }
                            @for phase in PHASES { option { (phase) } }
                        }
                    }
                    span #no-match .quiet role="status" hidden { "No deployment matches." }
                }
                main { (content) }
                script { (PreEscaped(SCRIPT)) }
            }
        }
    }
}

pub fn alert(text: &str) -> Markup {
    html! { p.problem.lines { (text) } }
}

pub fn missing(what: &str) -> Markup {
    html! { section { p { "There is no " (what) "." } p { a href="/" { "See all deployments" } } } }
}

/// It wraps between words, and not at a flag's hyphen.
pub fn command(line: &str) -> Markup {
    html! { code { @for word in line.split(' ') { span { (word) } " " } } }
}

pub fn link(key: &Key) -> Markup {
    html! { a href={ "/deployments/" (key) } { (key) } }
}

pub fn state(summary: &Summary, is_abandoned: bool) -> Markup {
    html! {
        span.pill.(summary.phase) { (summary.state()) }
        @if is_abandoned { " " span.pill.failed { "not driven" } }
    }
}

pub fn overview(
    all: &[Summary],
    abandoned: &BTreeSet<Key>,
    cards: &[Markup],
    unreadable: &[StoreError],
    rejections: &[Rejection],
    flags: &str,
) -> Markup {
    html! {
        @for error in unreadable { (alert(&error.to_string())) }
        section #deployments {
            h2 { "Deployments" }
            @if all.is_empty() { p.quiet { "None yet. Write a spec with " (command("keelway init")) "and then run " (command(&format!("keelway deploy keelway.yaml{flags}"))) } }
            ul.rows {
                @for summary in all {
                    li id={ "row/" (summary.key) } data-key=(summary.key) data-phase=(summary.phase) {
                        (link(&summary.key)) (state(summary, abandoned.contains(&summary.key)))
                        @if summary.has_drifted { span.pill { "drifted" } }
                        @if let Some(cost) = summary.cost.as_ref().filter(|cost| cost.hourly.max > 0.0) { span { "each hour " (cost) } }
                        span.quiet {
                            (summary.location) " · updated " (to_the_minute(summary.updated_at))
                            @if let Some(time) = summary.expires_at { " · expires " (to_the_minute(time)) }
                        }
                    }
                }
            }
            @if !rejections.is_empty() { p { a href="#rejected" { "Rejected requests (" (rejections.len()) ")" } } }
        }
        @for card in cards { (card) }
        @if !rejections.is_empty() {
            section #rejected {
                h2 { "Recently rejected requests" }
                @for rejection in rejections {
                    h3 { code { (rejection.id) } " " span.quiet { (to_the_minute(rejection.at)) } }
                    (alert(&rejection.reason))
                }
            }
        }
    }
}
