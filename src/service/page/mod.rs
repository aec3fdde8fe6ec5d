//! The status page. It only reads records, and loads nothing from anywhere else.

mod billing;
mod deployment;
mod layout;
mod timeline;

use std::sync::{Arc, LazyLock, PoisonError, RwLock};

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::join_all;
use maud::Markup;

use super::access::Projects;
use crate::clock::Clock;
use crate::ids::sha256;
use crate::record::{Key, Record};
use crate::store::{Records, StoreError};

/// Each costs a read at every refresh. The others are a click away.
const SHOWN_IN_FULL: usize = 10;

/// Where the page reads. A rehearsal's store comes and goes, so it can be exchanged.
pub struct Source {
    /// With the flags that a command needs in order to find them.
    records: RwLock<Option<(Records, String)>>,
    clock: Arc<dyn Clock>,
    is_rehearsal: bool,
}

impl Source {
    pub fn new(clock: Arc<dyn Clock>, is_rehearsal: bool) -> Arc<Self> {
        Arc::new(Self { records: RwLock::new(None), clock, is_rehearsal })
    }

    pub fn read_from(&self, records: Records, flags: &str) {
        *self.records.write().unwrap_or_else(PoisonError::into_inner) =
            Some((records, flags.to_owned()));
    }

    fn records(&self) -> Result<(Records, String), StoreError> {
        let records = self.records.read().unwrap_or_else(PoisonError::into_inner).clone();
        let (place, reason) = ("the store".to_owned(), "it is being opened".to_owned());
        records.ok_or(StoreError::Unavailable { place, reason })
    }

    fn card(&self, record: &Record, flags: &str) -> Markup {
        deployment::card(record, flags, self.clock.now(), self.is_rehearsal)
    }

    fn reply(&self, title: &str, content: Result<(StatusCode, Markup), StoreError>) -> Response {
        let (status, content) = content.unwrap_or_else(|error| {
            (StatusCode::SERVICE_UNAVAILABLE, layout::alert(&error.to_string()))
        });
        let page = layout::page(title, self.is_rehearsal, self.clock.now(), &content);
        let headers = [
            (header::CONTENT_SECURITY_POLICY, POLICY.as_str()),
            (header::CACHE_CONTROL, "no-store"),
            (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
            (header::REFERRER_POLICY, "no-referrer"),
        ];
        (status, headers, Html(page.into_string())).into_response()
    }
}

/// A second lock behind the escaping: no script or style but the page's own can run.
static POLICY: LazyLock<String> = LazyLock::new(|| {
    let [style, script] =
        [layout::STYLE, layout::SCRIPT].map(|text| BASE64_STANDARD.encode(sha256(text)));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    )
});

/// A guard in front of it must say which `Projects` the caller may see.
pub fn router<S>(source: Arc<Source>) -> Router<S> {
    Router::new()
        .route("/", get(all))
        .route("/deployments/{project}/{name}", get(one))
        .fallback(nowhere)
        .with_state(source)
}

/// It shows no record, so it needs no guard.
async fn nowhere(State(source): State<Arc<Source>>) -> Response {
    source.reply("Not found", Ok((StatusCode::NOT_FOUND, layout::missing("page at this address"))))
}

async fn all(
    State(source): State<Arc<Source>>,
    Extension(allowed): Extension<Projects>,
) -> Response {
    let content = async {
        let (records, flags) = source.records()?;
        let (listing, (mut rejections, _)) =
            futures::try_join!(records.list(None), records.rejections())?;
        let (mut deployments, mut unreadable) = (listing.deployments, listing.unreadable);
        deployments.retain(|summary| allowed.has(&summary.key.project));
        rejections.retain(|rejection| allowed.has_all(&rejection.projects));
        // Their names would tell of other projects.
        unreadable.retain(|_| matches!(allowed, Projects::Any));
        // By name, so that nothing moves when a state changes.
        deployments.sort_by(|one, other| one.key.cmp(&other.key));
        let foremost = deployments.iter().take(SHOWN_IN_FULL);
        let mut cards = Vec::new();
        for read in
            join_all(foremost.map(|summary| records.get(&summary.key)).collect::<Vec<_>>()).await
        {
            match read {
                Ok(record) => cards.extend(record.map(|record| source.card(&record, &flags))),
                Err(error) => unreadable.push(error),
            }
        }
        Ok((
            StatusCode::OK,
            layout::overview(&deployments, &cards, &unreadable, &rejections, &flags),
        ))
    };
    source.reply("Deployments", content.await)
}

async fn one(
    State(source): State<Arc<Source>>,
    Extension(allowed): Extension<Projects>,
    Path(key): Path<Key>,
) -> Response {
    let content = async {
        if !allowed.has(&key.project) {
            return Ok((
                StatusCode::FORBIDDEN,
                layout::alert("You may not read about this project."),
            ));
        }
        let (records, flags) = source.records()?;
        Ok(match records.get(&key).await? {
            Some(record) => (StatusCode::OK, source.card(&record, &flags)),
            None => (StatusCode::NOT_FOUND, layout::missing(&format!("deployment {key}"))),
        })
    };
    source.reply(&key.to_string(), content.await)
}
