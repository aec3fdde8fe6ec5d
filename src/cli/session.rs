//! Where a command finds records and the cloud.

use std::sync::{Arc, OnceLock};

use super::args::Common;
use super::error::CliError;
use super::output::Output;
use crate::bus::LocalBus;
use crate::engine::Engine;
use crate::record::{Driver, Key, Record, RequestBody};
use crate::setup::Setup;
use crate::spec::{Name, ProjectId};
use crate::store::{Preparation, refuse_if_moved};

#[derive(Clone, Copy, PartialEq)]
pub enum Access {
    Read,
    /// Works in a cluster, and changes no record.
    Cluster,
    Watch,
    Change,
    /// A change that is made in this process, whatever service there is.
    Step,
    /// Moves or replaces a record, which may not be readable.
    Mend,
    /// Reads for a long time, during which other commands may share its rehearsal.
    Host,
}

pub struct Session {
    pub setup: Setup,
    /// The service's request topic. Without one, the handlers run in this process.
    pub topic: Option<String>,
    /// What later commands need in order to find the same records.
    pub flags: String,
    /// The rehearsal is another command's, and ends with that.
    pub is_guest: bool,
    pub access: Access,
    pub out: Output,
    /// The project that the command is about, once that is known.
    pub project: OnceLock<ProjectId>,
}

impl Session {
    pub fn select(&self, project: &ProjectId) {
        self.project.get_or_init(|| project.clone());
        self.setup.default_store.iter().for_each(|store| store.select(project));
    }

    /// Turns to one deployment, and looks out for other records of it.
    pub async fn open(&self, key: &Key) -> Result<(), CliError> {
        self.select(&key.project);
        let Setup { records, default_store, provider, .. } = &self.setup;
        if let Some(store) = default_store {
            let hidden = store.hidden(Some(&key.project)).await?;
            for (_, clash) in hidden.into_iter().filter(|(other, _)| other == key) {
                if clash.blocks && matches!(self.access, Access::Change | Access::Step) {
                    return Err(clash.error.into());
                }
                self.out.aside(format!("warning: {}", clash.error));
            }
        } else if matches!(self.access, Access::Change | Access::Step)
            && !records.place().starts_with("gs://")
            && let Some(record) = records.get(key).await?
        {
            refuse_if_moved(&provider.google, &record).await?;
        }
        Ok(())
    }

    /// What `prepare` would do, for a plan to show.
    pub async fn preparation(&self, key: &Key) -> Result<Option<Preparation>, CliError> {
        let Some(store) = &self.setup.default_store else { return Ok(None) };
        Ok(store.preparation(&key.project).await?)
    }

    /// Makes the default store ready for writing. It is for after the user has agreed.
    pub async fn prepare(&self, body: &RequestBody) -> Result<(), CliError> {
        if self.setup.default_store.is_none() {
            return Ok(());
        }
        let location = match body {
            RequestBody::Deploy { spec, .. } => spec.location.clone(),
            _ => match self.setup.records.get(&body.key()).await? {
                Some(record) => record.spec().location.clone(),
                None => return Ok(()),
            },
        };
        self.prepare_in(&body.key(), location.region()).await
    }

    pub async fn prepare_in(&self, key: &Key, region: &str) -> Result<(), CliError> {
        let Some(store) = &self.setup.default_store else { return Ok(()) };
        for note in store.prepare(key, region).await? {
            self.out.aside(format!("note: {note}"));
        }
        Ok(())
    }

    /// One whose events go nowhere. Missing credentials get one message here, not one for each resource.
    pub async fn engine(&self, driver: Driver) -> Result<Engine, CliError> {
        self.setup.provider.google.access_token().await?;
        let mut engine =
            self.setup.engine(driver, Arc::new(LocalBus::new(self.setup.clock.clone()).0));
        // A publisher reads only its own projects' records. The service checks against them all.
        let only_plans = match self.access {
            Access::Change => self.topic.is_some(),
            access => access != Access::Step,
        };
        if let Some(project) = self.project.get().filter(|_| only_plans) {
            engine.records = engine.records.or_only_of(project);
        }
        Ok(engine)
    }

    /// `name` is NAME or PROJECT/NAME.
    pub async fn find(&self, name: &str, common: &Common) -> Result<Record, CliError> {
        let key = self.key_of(name, common).await?;
        self.open(&key).await?;
        self.setup.records.get(&key).await?.ok_or_else(|| self.unknown(name, true, common))
    }

    /// It reads no record.
    pub async fn key_of(&self, name: &str, common: &Common) -> Result<Key, CliError> {
        let (records, (project, short)) = (&self.setup.records, split_name(name, common)?);
        let keys: Vec<Key> = match project {
            Some(project) => vec![Key { project, name: short }],
            None => records.keys().await?.into_iter().filter(|key| key.name == short).collect(),
        };
        match &keys[..] {
            [] => Err(self.unknown(name, false, common)),
            [key] => Ok(key.clone()),
            several => {
                let names: Vec<String> = several.iter().map(ToString::to_string).collect();
                let cause = format!("{name} is in more than one project");
                Err(CliError::usage(cause, format!("name one of {}", names.join(", "))))
            }
        }
    }

    fn unknown(&self, name: &str, has_project: bool, common: &Common) -> CliError {
        let place = self.setup.records.place();
        match common.sandbox {
            true => CliError::usage(
                format!("the rehearsal has no deployment {name}"),
                "see `keelway list --sandbox`, or make it first with `keelway deploy --sandbox`",
            ),
            false if self.setup.default_store.is_some() && !has_project => CliError::usage(
                format!("there is no deployment {name} in {place}"),
                "give PROJECT/NAME, or deploy it first; add --state if its record is elsewhere, or --sandbox if it was a rehearsal",
            ),
            false => CliError::usage(
                format!("{place} has no deployment {name}"),
                "see `keelway list`, or deploy it first; add --state if its record is elsewhere, or --sandbox if it was a rehearsal",
            ),
        }
    }
}

/// Reads NAME or PROJECT/NAME. The project may also come from `--project`.
pub fn split_name(name: &str, common: &Common) -> Result<(Option<ProjectId>, Name), CliError> {
    let malformed = |cause: String| {
        CliError::usage(
            cause,
            "give NAME or PROJECT/NAME, as `keelway list` shows, or nothing for that of keelway.yaml",
        )
    };
    let (project, short) = match name.split_once('/') {
        Some((project, name)) => (Some(project.parse().map_err(malformed)?), name),
        None => (common.project.clone(), name),
    };
    if let Some(other) = common.project.as_ref().filter(|given| Some(*given) != project.as_ref()) {
        let cause = format!("{name} is not in {other}, which --project or KEELWAY_PROJECT names");
        return Err(CliError::usage(cause, "give the project only once"));
    }
    Ok((project, short.parse().map_err(malformed)?))
}
