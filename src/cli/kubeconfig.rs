//! `keelway kubeconfig`, and the command from which kubectl then gets its token.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use super::args::{Common, Format};
use super::error::{CliError, Exit};
use super::output::Output;
use super::session::{Access, Session};
use crate::cloud::Route;
use crate::jobs::DEPLOY_THE_TEAM;
use crate::record::Record;
use crate::resources::Kind;
use crate::spec::Name;
use crate::stages::Inputs;

const EXEC_VERSION: &str = "client.authentication.k8s.io/v1";

pub async fn kubeconfig(
    name: &str,
    team: Option<&Name>,
    common: &Common,
    out: Output,
) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Read, out.for_a_file(), async |session| {
        let record = session.find(name, common).await?.as_applied();
        let (namespace, cluster) = (namespace(&record, team)?, Inputs::of(&record).cluster());
        if !record.inventory.contains_key(&cluster.id()) {
            let cause = format!("{} has no cluster", record.key());
            return Err(CliError::failed(format!("{cause}\n  remedy: `keelway status {name}` shows how far it is")));
        }
        let route = Route::of(&record.spec().cluster);
        let (server, roots) = session.setup.provider.kubernetes.locate(&cluster, &route).await?;
        let mut endpoint = json!({"server": server});
        if let Some(roots) = roots {
            endpoint["certificate-authority-data"] = json!(BASE64_STANDARD.encode(roots));
        }
        let context = format!("gke_{}_{}_{}", cluster.project, cluster.location, cluster.name);
        let config = json!({
            "apiVersion": "v1",
            "kind": "Config",
            "current-context": context,
            "clusters": [{"name": context, "cluster": endpoint}],
            "users": [{"name": context, "user": {"exec": token_command(common)?}}],
            "contexts": [{"name": context, "context": {"cluster": context, "user": context, "namespace": namespace}}],
        });
        let yaml = serde_saphyr::to_string(&config).map_err(CliError::failed)?;
        out.unmarked().result(yaml, config);
        Ok(Exit::Done)
    })
    .await
}

fn namespace<'a>(record: &'a Record, team: Option<&Name>) -> Result<&'a str, CliError> {
    let spec = record.spec();
    let Some(team) = team else {
        return Ok(if spec.has_workspace() { spec.namespace() } else { "default" });
    };
    spec.teams.iter().find(|known| known.name == *team).map(|team| team.namespace()).ok_or_else(
        || {
            let known: Vec<&str> = spec.teams.iter().map(|team| &*team.name).collect();
            let remedy = match known.is_empty() {
                true => "leave --team out".to_owned(),
                false => format!("name one of: {}", known.join(", ")),
            };
            CliError::usage(
                format!("{} has no team {team}", record.key()),
                format!("{DEPLOY_THE_TEAM}; or else {remedy}"),
            )
        },
    )
}

/// So the file holds no secret, and works without gcloud's plugin.
fn token_command(common: &Common) -> Result<Value, CliError> {
    let program = std::env::current_exe().map_err(CliError::failed)?;
    let mut args = vec!["token".to_owned()];
    if common.sandbox {
        args.push("--sandbox".to_owned());
        for state in common.state.iter() {
            let folder = std::path::absolute(state).map_err(CliError::failed)?;
            args.push(format!("--state={}", folder.display()));
        }
    }
    Ok(
        json!({"apiVersion": EXEC_VERSION, "command": program.to_string_lossy(), "args": args, "interactiveMode": "Never"}),
    )
}

pub async fn token(common: &Common, out: Output) -> Result<Exit, CliError> {
    Session::with(common, None, Access::Read, out.for_a_file(), async |session| {
        let token = session.setup.provider.google.access_token().await?;
        let credential = json!({"apiVersion": EXEC_VERSION, "kind": "ExecCredential", "status": {"token": token}});
        Output { format: Format::Json, rehearsal: false, verbose: false }.json(credential);
        Ok(Exit::Done)
    })
    .await
}
