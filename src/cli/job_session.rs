//! Finds the deployment that a job command is about, with or without its record.

use super::args::Common;
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session, split_name};
use super::target::Target;
use crate::jobs::{LogReader, Platform};
use crate::record::Key;
use crate::stages::profiles::Profile;

pub struct JobSession<'a> {
    pub session: &'a Session,
    pub platform: Platform,
}

impl JobSession<'_> {
    pub async fn with(
        name: Option<&str>,
        common: &Common,
        access: Access,
        out: Output,
        work: impl AsyncFnOnce(&JobSession) -> Result<Exit, CliError>,
    ) -> Result<Exit, CliError> {
        let Target { name, ref common } = Target::new(name, common)?;
        let (project, short) = split_name(&name, common)?;
        Session::with(common, None, access, out, async |session| {
            let provider = &session.setup.provider;
            let platform = match (session.find(&name, common).await, project) {
                (Ok(record), _) => Platform::of_record(provider, &record.as_applied()).await?,
                (Err(error), None) => return Err(error),
                // A team's member may not read the records.
                (Err(error), Some(project)) => match Platform::search(provider, &Key { project, name: short }).await {
                    Ok(Some(platform)) => platform,
                    Err(fault) if !common.sandbox => return Err(fault.into()),
                    _ if matches!(error, CliError::Message(Exit::BadInput, _)) => return Err(error),
                    _ => {
                        let cause = format!("you can read no record of {name}, and no cluster of that project shows it to you");
                        return Err(CliError::usage(cause, "check the name, and that you are among a team's `members`"));
                    }
                },
            };
            work(&JobSession { session, platform }).await
        })
        .await
    }

    /// A command about that job, to be pasted.
    pub fn command(&self, verb: &str, profile: &Profile, job: &str) -> String {
        let team =
            profile.tenant.team.as_ref().map(|team| format!(" --team {team}")).unwrap_or_default();
        format!("keelway {verb} {} {job}{team}{}", self.platform.key, self.session.flags)
    }

    pub fn log_reader<'a>(
        &'a self,
        profile: &'a Profile,
        name: &'a str,
        rank: Option<u64>,
    ) -> LogReader<'a> {
        let setup = &self.session.setup;
        LogReader { platform: &self.platform, profile, name, rank, clock: &*setup.clock }
    }
}
