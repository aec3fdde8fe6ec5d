//! A copy of one team's container logs: a log bucket, and the sink that fills it. A role in the
//! project would show every team's, and Logging's API promises no view by namespace.

use async_trait::async_trait;
use http::Method;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::cloud::{Api, Fault, FaultClass, OrAbsent};
use crate::record::{ResourceId, Uid};
use crate::resources::{
    Change, Context, Declaration, Found, Kind, Mark, ObservedState, Permissions, Started, When,
};

#[derive(Clone, Serialize, Deserialize)]
pub struct TeamLogs {
    pub project: String,
    pub region: String,
    pub team: String,
}

/// Which entries the sink copies.
#[derive(Serialize, Deserialize)]
pub struct Filter(pub String);

pub struct LiveLogs {
    has_bucket: bool,
    sink: Option<Value>,
}

async fn call(
    cx: &Context,
    method: Method,
    path: &str,
    body: Option<Value>,
) -> Result<Value, Fault> {
    cx.google().rest(Api::Logging, method, &format!("v2/{path}"), body.as_ref()).await
}

impl TeamLogs {
    /// Of both. A deleted bucket keeps its name and its entries for a week, so the uid is in it.
    fn name(&self, uid: &Uid) -> String {
        format!("keelway-{}-{uid}", self.team)
    }

    fn buckets(&self) -> String {
        format!("projects/{}/locations/{}/buckets", self.project, self.region)
    }

    fn bucket(&self, uid: &Uid) -> String {
        format!("{}/{}", self.buckets(), self.name(uid))
    }

    pub fn view(&self, uid: &Uid) -> String {
        format!("{}/views/_AllLogs", self.bucket(uid))
    }

    fn sink(&self, uid: &Uid) -> String {
        format!("projects/{}/sinks/{}", self.project, self.name(uid))
    }

    fn destination(&self, uid: &Uid) -> String {
        format!("logging.googleapis.com/{}", self.bucket(uid))
    }

    async fn make_bucket(&self, cx: &Context) -> Result<Value, Fault> {
        let (owner, uid) = (&cx.call.owner, &cx.call.owner.uid);
        let path = format!("{}?bucketId={}", self.buckets(), self.name(uid));
        match call(cx, Method::POST, &path, Some(json!({"description": owner.description()}))).await
        {
            // The team was dropped less than a week ago.
            Err(fault) if fault.class == FaultClass::AlreadyExists => {
                call(cx, Method::POST, &format!("{}:undelete", self.bucket(uid)), Some(json!({})))
                    .await
            }
            reply => reply,
        }
    }
}

#[async_trait]
impl Kind for TeamLogs {
    const KIND: &'static str = "logs";
    const PERMISSIONS: Permissions = &[
        ("logging.buckets", "create delete get undelete"),
        ("logging.sinks", "create delete get update"),
    ];
    type Config = Filter;
    type Live = LiveLogs;

    fn id(&self) -> ResourceId {
        ResourceId::new(Self::KIND, &self.team)
    }

    fn declare(&self, _: Option<&Filter>) -> Declaration {
        Declaration::in_project(Api::Logging, &self.project)
            .checks(When::ToCreate, "logging.sinks.create", "roles/logging.admin")
            .bills_by_use("a copy of the team's logs")
    }

    async fn observe(&self, cx: &Context, _: Option<&Filter>) -> Found<LiveLogs> {
        let uid = &cx.call.owner.uid;
        let get = async |path: String| call(cx, Method::GET, &path, None).await.or_absent();
        let (bucket, sink) = futures::try_join!(get(self.bucket(uid)), get(self.sink(uid)))?;
        let bucket = bucket.filter(|bucket| bucket["lifecycleState"] != "DELETE_REQUESTED");
        let Some(part) = bucket.as_ref().or(sink.as_ref()) else { return Ok(None) };
        let mark = Mark::from_description(part["description"].as_str().unwrap_or_default());
        let live = LiveLogs { has_bucket: bucket.is_some(), sink };
        Ok(Some((live, ObservedState { mark, ..ObservedState::default() })))
    }

    fn diff(&self, cx: &Context, Filter(filter): &Filter, live: &LiveLogs) -> Vec<Change> {
        let of_sink = |field| live.sink.as_ref().and_then(|sink| sink[field].as_str());
        Change::all([
            Change::in_place("hasBucket", live.has_bucket, true),
            Change::in_place("filter", of_sink("filter"), Some(filter)),
            Change::in_place(
                "destination",
                of_sink("destination"),
                Some(&self.destination(&cx.call.owner.uid)),
            ),
        ])
    }

    async fn create(&self, cx: &Context, filter: &Filter) -> Started {
        self.update(cx, filter, &LiveLogs { has_bucket: false, sink: None }).await
    }

    async fn update(&self, cx: &Context, Filter(filter): &Filter, live: &LiveLogs) -> Started {
        let (owner, uid) = (&cx.call.owner, &cx.call.owner.uid);
        if !live.has_bucket {
            self.make_bucket(cx).await?;
        }
        let sink = json!({
            "name": self.name(uid),
            "description": owner.description(),
            "destination": self.destination(uid),
            "filter": filter,
        });
        let (method, path) = match live.sink {
            Some(_) => (Method::PUT, self.sink(uid)),
            None => (Method::POST, format!("projects/{}/sinks", self.project)),
        };
        call(cx, method, &path, Some(sink)).await.map(|_| None)
    }

    async fn delete(&self, cx: &Context, live: &LiveLogs) -> Started {
        let uid = &cx.call.owner.uid;
        for (exists, path) in
            [(live.sink.is_some(), self.sink(uid)), (live.has_bucket, self.bucket(uid))]
        {
            if exists {
                call(cx, Method::DELETE, &path, None).await.or_absent()?;
            }
        }
        Ok(None)
    }
}
