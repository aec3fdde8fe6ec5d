//! An operator's settings, read from environment variables.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

#[derive(Debug, thiserror::Error)]
#[error("{variable} {problem}\n  remedy: {remedy}")]
pub struct SettingError {
    pub variable: String,
    pub problem: String,
    pub remedy: String,
}

/// A snapshot of variables. A rehearsal uses the sandbox's in place of the process's own.
#[derive(Clone, Default)]
pub struct Environment(BTreeMap<String, String>);

impl From<BTreeMap<String, String>> for Environment {
    fn from(variables: BTreeMap<String, String>) -> Self {
        Self(variables)
    }
}

impl Environment {
    pub fn of_process() -> Self {
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Self(std::env::vars_os().filter_map(text).collect())
    }

    /// An empty value counts as unset.
    pub fn get(&self, variable: &str) -> Option<&str> {
        self.0.get(variable).map(|value| value.trim()).filter(|value| !value.is_empty())
    }

    pub fn list(&self, variable: &str) -> impl Iterator<Item = &str> {
        let items = self.get(variable).unwrap_or_default().split(',');
        items.map(str::trim).filter(|item| !item.is_empty())
    }

    pub fn require(&self, variable: &str, meaning: &str) -> Result<&str, SettingError> {
        self.get(variable).ok_or_else(|| SettingError {
            variable: variable.to_owned(),
            problem: "is not set".to_owned(),
            remedy: format!("set it to {meaning}"),
        })
    }

    /// The folder for what stays on this machine, such as the rehearsal's world.
    pub fn home(&self) -> Result<PathBuf, SettingError> {
        let under = |variable, path| self.get(variable).map(|dir| PathBuf::from(dir).join(path));
        let usual =
            under("XDG_STATE_HOME", "keelway").or_else(|| under("HOME", ".local/state/keelway"));
        match (self.require("KEELWAY_HOME", "a folder for Keelway's own files"), usual) {
            (Ok(dir), _) => Ok(dir.into()),
            (Err(_), Some(dir)) => Ok(dir),
            (Err(error), None) => Err(error),
        }
    }

    fn count(&self, variable: &str, default: usize) -> Result<usize, SettingError> {
        let Some(text) = self.get(variable) else { return Ok(default) };
        text.parse().ok().filter(|count| *count > 0).ok_or_else(|| SettingError {
            variable: variable.to_owned(),
            problem: format!("is {text:?}, which is not a whole number above 0"),
            remedy: format!("write it like {default}"),
        })
    }

    fn duration(&self, variable: &str, default: Duration) -> Result<Duration, SettingError> {
        const LONGEST: Duration = Duration::from_hours(24);
        let Some(text) = self.get(variable) else { return Ok(default) };
        humantime::parse_duration(text)
            .ok()
            .filter(|span| (Duration::from_millis(1)..=LONGEST).contains(span))
            .ok_or_else(|| SettingError {
                variable: variable.to_owned(),
                problem: format!("is {text:?}, which is not a duration between 1ms and 24h"),
                remedy: format!("write it like {}", humantime::format_duration(default)),
            })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Timing {
    /// How often a waiting stage looks again.
    pub poll: Duration,
    /// Cloud Storage takes one write a second to one object.
    pub write_spacing: Duration,
    /// How long a handler that is making calls keeps others out of its stage.
    pub lease: Duration,
    /// How long a new API, account or grant may take to work everywhere.
    pub propagation: Duration,
    /// The time over which Google counts calls against a rate quota.
    pub quota_window: Duration,
    /// How many long-running operations one stage has open at once.
    pub operations: usize,
    /// How often the service looks at each deployment for drift, if at all.
    pub drift_interval: Option<Duration>,
}

const DRIFT_INTERVAL: Duration = Duration::from_hours(6);

impl Default for Timing {
    fn default() -> Self {
        Self {
            poll: Duration::from_secs(3),
            write_spacing: Duration::from_secs(1),
            lease: Duration::from_secs(120),
            propagation: Duration::from_mins(10),
            quota_window: Duration::from_mins(1),
            operations: 100,
            drift_interval: Some(DRIFT_INTERVAL),
        }
    }
}

impl Timing {
    pub fn read(env: &Environment) -> Result<Self, SettingError> {
        let usual = Self::default();
        Ok(Self {
            poll: env.duration("KEELWAY_POLL_INTERVAL", usual.poll)?,
            write_spacing: env.duration("KEELWAY_WRITE_SPACING", usual.write_spacing)?,
            lease: env.duration("KEELWAY_LEASE", usual.lease)?,
            propagation: env.duration("KEELWAY_PROPAGATION_WINDOW", usual.propagation)?,
            quota_window: env.duration("KEELWAY_QUOTA_WINDOW", usual.quota_window)?,
            operations: env.count("KEELWAY_OPERATIONS_AT_ONCE", usual.operations)?,
            drift_interval: match env.get("KEELWAY_DRIFT_INTERVAL") {
                Some("off") => None,
                _ => Some(env.duration("KEELWAY_DRIFT_INTERVAL", DRIFT_INTERVAL)?),
            },
        })
    }

    /// One delivery's time for cloud calls. It ends well inside the lease, so that a slow handler
    /// has stopped calling before another takes over.
    pub fn budget(&self) -> Duration {
        Duration::from_secs(45).min(self.lease * 3 / 4)
    }
}
