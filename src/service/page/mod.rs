//! The status page. It only reads, and loads nothing from anywhere else.

mod billing;
mod cache;
mod deployment;
mod history;
mod layout;
mod teams;
mod timeline;

use std::sync::{Arc, LazyLock, PoisonError, RwLock};
use std::time::Duration;

use axum::extract::{Path, State};
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Response};
use axum::routing::get;
use axum::{Extension, Router};
use base64::prelude::{BASE64_STANDARD, Engine};
use futures::future::{OptionFuture, join_all};
use maud::Markup;

use super::access::Projects;
use crate::clock::Clock;
use crate::ids::sha256;
use crate::record::Key;
use crate::resources::Provider;
use crate::store::{Records, StoreError};
use cache::Cache;
use deployment::{Context, card};
use history::History;
use teams::Usage;

/// Each costs a read at every refresh. The others are a click away.
const SHOWN_IN_FULL: usize = 10;

/// Where the page reads. A rehearsal's store comes and goes, so it can be exchanged.
pub struct Source {
    backend: RwLock<Option<Arc<Backend>>>,
    histories: Cache<History>,
    usage: Cache<Usage>,
    clock: Arc<dyn Clock>,
    is_rehearsal: bool,
}

struct Backend {
    records: Records,
    provider: Provider,
    /// What a command needs in order to find the same records.
    flags: String,
}

impl Source {
    pub fn new(clock: Arc<dyn Clock>, is_rehearsal: bool) -> Arc<Self> {
        let histories =
            Cache::new(|read: &History| Duration::from_secs(if read.is_ok() { 60 } else { 2 }));
        let usage = Cache::new(|_| Duration::from_secs(10));
        Arc::new(Self { backend: RwLock::new(None), histories, usage, clock, is_rehearsal })
    }

    pub fn read_from(&self, records: Records, provider: Provider, flags: String) {
        *self.backend.write().unwrap_or_else(PoisonError::into_inner) =
            Some(Arc::new(Backend { records, provider, flags }));
    }

    fn backend(&self) -> Result<Arc<Backend>, StoreError> {
        let backend = self.backend.read().unwrap_or_else(PoisonError::into_inner).clone();
        let (place, reason) = ("the store".to_owned(), "it is being opened".to_owned());
        backend.ok_or(StoreError::Unavailable { place, reason })
    }

    /// None if there is no such deployment.
    async fn card(&self, backend: &Backend, key: &Key) -> Result<Option<Markup>, StoreError> {
        let Backend { records, provider, flags } = backend;
        let Some(record) = &records.get(key).await? else { return Ok(None) };
        let (clock, now, summary) = (&*self.clock, self.clock.now(), record.summary());
        let usage = teams::has_queues(record).then(|| {
            self.usage.get(record, clock, teams::read(provider.clone(), record.clone(), now))
        });
        let (is_abandoned, history, usage) = futures::join!(
            records.is_abandoned(&summary, now),
            self.histories.get(record, clock, history::read(records.clone(), record.clone())),
            OptionFuture::from(usage),
        );
        let (usage, is_rehearsal) = (usage.flatten(), self.is_rehearsal);
        let (history, usage) = (history.as_deref(), usage.as_deref());
        Ok(Some(card(record, &Context { flags, now, is_rehearsal, is_abandoned, history, usage })))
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
        let backend = source.backend()?;
        let Backend { records, flags, .. } = &*backend;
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
        let reads = Vec::from_iter(foremost.map(|summary| source.card(&backend, &summary.key)));
        let (reads, abandoned) =
            futures::join!(join_all(reads), records.abandoned(&deployments, source.clock.now()));
        let mut cards = Vec::new();
        for read in reads {
            match read {
                Ok(card) => cards.extend(card),
                // The browser then keeps what it last read.
                Err(error @ StoreError::Unavailable { .. }) => return Err(error),
                Err(error) => unreadable.push(error),
            }
        }
        let page =
            layout::overview(&deployments, &abandoned, &cards, &unreadable, &rejections, flags);
        Ok((StatusCode::OK, page))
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
        let backend = source.backend()?;
        Ok(match source.card(&backend, &key).await? {
            Some(card) => (StatusCode::OK, card),
            None => (StatusCode::NOT_FOUND, layout::missing(&format!("deployment {key}"))),
        })
    };
    source.reply(&key.to_string(), content.await)
}
