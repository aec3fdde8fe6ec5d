//! The command line's grammar. Doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::job_args::{JobArgs, Launch, Whose};
use crate::import;
use crate::record::{Check, Consent, ResourceId, Stage};
use crate::spec::{Location, Name, ProjectId, Span};

/// Turns one request into a machine-learning platform on GKE.
#[derive(Parser)]
#[command(name = "keelway", version, after_help = AFTER_HELP)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub common: Common,
}

const AFTER_HELP: &str = "\
Start here. It needs no account, and nothing is billed:
  keelway init
  keelway deploy keelway.yaml --sandbox
  keelway run --sandbox --wait -- nvidia-smi
  keelway ui --sandbox

Exit status: 0 done; 1 the run or a check failed; 2 bad input or usage;
3 `plan --check` or `drift` found differences; 130 interrupted.";

// `state` and `topic` read their variables later, because a rehearsal must not see the real ones.
#[derive(Args)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The project. It must agree with the spec's
    #[arg(long, global = true, env = "KEELWAY_PROJECT")]
    pub project: Option<ProjectId>,
    /// Where records are kept [env: KEELWAY_STATE] [default: a bucket in the project]
    #[arg(long, global = true, value_name = "gs://BUCKET|DIR")]
    pub state: Option<String>,
    /// Publish to a running service's request topic and follow its record [env: KEELWAY_TOPIC]
    #[arg(long, global = true)]
    pub topic: Option<String>,
    /// With json, stdout is one JSON document. Only plan has markdown
    #[arg(long, global = true, env = "KEELWAY_OUTPUT", default_value = "text")]
    pub output: Format,
    /// Rehearse against a local stand-in for Google Cloud. Its world is kept between commands
    #[arg(long, global = true, conflicts_with = "topic")]
    pub sandbox: bool,
    /// Show every line of a plan or a history
    #[arg(long, global = true)]
    pub verbose: bool,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Format {
    Text,
    Json,
    Markdown,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented spec to start from
    #[command(after_help = examples(&["init", "init vision.yaml --name vision --project acme-ml"]))]
    Init(InitArgs),
    /// Check specs, without the network
    #[command(after_help = examples(&["validate keelway.yaml", "validate keelway.yaml --output json"]))]
    #[command(mut_arg("files", with_usual_file))]
    Validate(Input),
    /// List the images that a spec runs, for a mirror or an allow-list
    #[command(after_help = examples(&["images keelway.yaml", "images keelway.yaml --output json"]))]
    #[command(mut_arg("files", with_usual_file))]
    Images(Input),
    /// Turn a Terraform stack's variables into a spec, printed on stdout
    #[command(after_help = examples(&["import platform.tfvars --set project_id=acme-ml > keelway.yaml"]))]
    Import(Input),
    /// Show what a deploy would change, and change nothing
    #[command(after_help = examples(&["plan keelway.yaml", "plan keelway.yaml --check --output json", "plan base.yaml --overlay prod.yaml --output markdown"]))]
    Plan {
        #[command(flatten)]
        change: SpecArgs,
        /// Exit with 3 if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Make the cloud match a spec. If interrupted, run it again to carry on
    #[command(after_help = examples(&["deploy keelway.yaml --sandbox", "deploy keelway.yaml --allow-replace pool/l4", "deploy keelway.yaml --yes --state gs://acme-ml-keelway"]))]
    Deploy {
        #[command(flatten)]
        change: SpecArgs,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Show a deployment's stages and outputs
    #[command(after_help = examples(&["status research", "status acme-ml/research --watch"]))]
    Status {
        /// NAME or PROJECT/NAME
        name: String,
        /// Follow it until it ends
        #[arg(long)]
        watch: bool,
    },
    /// List deployments
    #[command(after_help = examples(&["list --state gs://acme-ml-keelway"]))]
    List,
    /// Print the spec that was last applied to a deployment
    #[command(after_help = examples(&["get research > keelway.yaml", "get research --revision 3"]))]
    Get {
        /// NAME or PROJECT/NAME
        name: String,
        /// That revision's instead
        #[arg(long, value_name = "N")]
        revision: Option<u64>,
    },
    /// List a deployment's revisions: who asked, what changed, and how each ended
    #[command(after_help = examples(&["history research"]))]
    History {
        /// NAME or PROJECT/NAME
        name: String,
    },
    /// Deploy an earlier spec again, as a new revision with the usual plan and consent
    #[command(after_help = examples(&["rollback research", "rollback research --to 3 --allow-delete pool/l4"]))]
    Rollback {
        /// NAME or PROJECT/NAME
        name: String,
        /// [default: the latest that reached ready with another spec]
        #[arg(long, value_name = "N")]
        to: Option<u64>,
        #[command(flatten)]
        losses: Losses,
        #[command(flatten)]
        expected: Expectations,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Take a deployment's record to another store. With --topic, that service takes it over
    #[command(after_help = examples(&["move research --to gs://acme-ml-keelway --topic projects/acme-keelway/topics/keelway-requests"]))]
    Move {
        /// NAME or PROJECT/NAME
        name: String,
        #[arg(long, value_name = "gs://BUCKET|DIR")]
        to: String,
    },
    /// Rebuild a lost or damaged record from its spec and the marks in the cloud. It changes nothing there
    #[command(after_help = examples(&["recover keelway.yaml"]))]
    Recover {
        #[command(flatten)]
        input: Input,
        /// Do not ask before going ahead
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove a deployment. Buckets, volumes, registries and users' disks stay unless the spec or --delete-data says otherwise
    #[command(after_help = examples(&["destroy research", "destroy research --delete-data --yes"]))]
    Destroy {
        /// NAME or PROJECT/NAME
        name: String,
        /// Also delete buckets, volumes, registries and users' disks, even those that an earlier destroy kept
        #[arg(long)]
        delete_data: bool,
        /// Consent to remove this peering by force if Google says that a service still uses it
        #[arg(long, value_name = "KIND/NAME")]
        allow_delete: Vec<ResourceId>,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Show what was edited or deleted outside Keelway. Exits with 3 if anything was
    #[command(after_help = examples(&["drift research", "drift research --repair"]))]
    Drift {
        /// NAME or PROJECT/NAME
        name: String,
        /// Put it back as the applied spec has it. It asks only if that would stop running work
        #[arg(long)]
        repair: bool,
        #[command(flatten)]
        losses: Losses,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Carry on with a deploy or destroy that failed or was left behind, as it was asked for
    #[command(after_help = examples(&["retry research", "retry research --reacquire h100"]))]
    Retry {
        /// NAME or PROJECT/NAME
        name: String,
        /// Give up this pool's nodes, and try for its first choice of capacity and zone again
        #[arg(long, value_name = "POOL")]
        reacquire: Vec<Name>,
        #[command(flatten)]
        allowances: Allowances,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Move a deployment's expiry
    #[command(after_help = examples(&["extend research 24h --state gs://acme-ml-keelway"]))]
    Extend {
        /// NAME or PROJECT/NAME
        name: String,
        /// How much later, such as 24h or 7d
        #[arg(value_name = "DURATION")]
        by: Span,
    },
    /// Run a job in a queue, on its pool's fast network
    #[command(after_help = examples(&["run research --nodes 2 --workdir . --wait -- torchrun train.py", "run research --team vision --file job.yaml"]))]
    Run(JobArgs),
    /// List queued, running and recent jobs, and why each waits
    #[command(after_help = examples(&["jobs research", "jobs research train-4f2a --output json"]))]
    Jobs {
        #[command(flatten)]
        whose: Whose,
        /// Only this one
        job: Option<String>,
    },
    /// Print a job's output, also after its pods are gone
    #[command(allow_missing_positional = true, after_help = examples(&["logs research train-4f2a --follow", "logs research train-4f2a --rank 0"]))]
    Logs {
        #[command(flatten)]
        whose: Whose,
        job: String,
        /// Go on until the job ends
        #[arg(long, short)]
        follow: bool,
        /// Only that pod's, counted from 0
        #[arg(long, value_name = "N")]
        rank: Option<u64>,
    },
    /// Stop a job, and free its quota
    #[command(allow_missing_positional = true, after_help = examples(&["cancel research train-4f2a"]))]
    Cancel {
        #[command(flatten)]
        whose: Whose,
        job: String,
    },
    /// Time an all-reduce over two or more nodes of a GPU pool, and say whether it used the fast network
    #[command(after_help = examples(&["test-network research --pool h100"]))]
    TestNetwork {
        #[command(flatten)]
        whose: Whose,
        #[command(flatten)]
        launch: Launch,
    },
    /// Forward a port on loopback to Ray's dashboard, TensorBoard or Grafana, until interrupted
    #[command(allow_missing_positional = true, after_help = examples(&["open research ray/main", "open research tensorboard --port 0"]))]
    Open {
        #[command(flatten)]
        whose: Whose,
        /// ray/CLUSTER, tensorboard or grafana
        site: String,
        /// 0 takes any free one [default: its usual one]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Print a kubeconfig for a deployment's cluster. It holds no secret
    #[command(after_help = examples(&["kubeconfig research > kubeconfig", "kubeconfig research --team vision > kubeconfig"]))]
    Kubeconfig {
        /// NAME or PROJECT/NAME
        name: String,
        /// Start in this team's namespace
        #[arg(long)]
        team: Option<Name>,
    },
    /// Print an access token for kubectl
    #[command(hide = true)]
    Token,
    /// Serve the status page on loopback
    #[command(after_help = examples(&["ui --sandbox", "ui --state gs://acme-ml-keelway --port 8000"]))]
    Ui {
        /// 0 takes any free one
        #[arg(long, default_value_t = 7070)]
        port: u16,
        /// Listen on $PORT, and admit only what IAP has signed for KEELWAY_IAP_AUDIENCE
        #[arg(long, conflicts_with_all = ["port", "sandbox"])]
        behind_iap: bool,
    },
    /// Print a script that completes commands and flags
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/keelway", "completions fish > ~/.config/fish/completions/keelway.fish"]))]
    Completions { shell: clap_complete::Shell },
    /// Run one stage to its end and start no other, as a step of a build. Stage apis admits the spec
    #[command(after_help = examples(&["stage apis keelway.yaml", "stage preflight keelway.yaml"]))]
    Stage {
        stage: Stage,
        #[command(flatten)]
        change: SpecArgs,
    },
    /// Run the service on $PORT
    #[command(after_help = examples(&["serve --state gs://acme-ml-keelway"]))]
    Serve,
    /// Run the stand-in for Google Cloud until stopped. DIR/env points other programs at it
    #[cfg(feature = "sandbox")]
    #[command(after_help = examples(&["sandbox --dir cloud", "sandbox --dir cloud --speed 10 --kube real"]))]
    Sandbox(crate::cli::sandbox_args::SandboxArgs),
    /// List the IAM permissions that Keelway may need in a target project
    #[command(after_help = examples(&["permissions"]))]
    Permissions,
    /// Write the schemas of the spec, the events and the routes
    #[command(hide = true)]
    Schemas { dir: PathBuf },
}

fn examples(lines: &[&str]) -> String {
    lines.iter().fold("Examples:".to_owned(), |text, line| format!("{text}\n  keelway {line}"))
}

#[derive(Args)]
pub struct InitArgs {
    /// It must not exist; - is standard output
    #[arg(default_value = "keelway.yaml")]
    pub file: PathBuf,
    /// The deployment's name
    #[arg(long, default_value = "research")]
    pub name: Name,
    /// A region or a zone
    #[arg(long, default_value = "us-central1")]
    pub location: Location,
}

#[derive(Args)]
pub struct Input {
    /// A spec in YAML or JSON, or the .tfvars files of one stack, of which later ones win; - is standard input
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Merge this file over the spec. Lists of named things merge by name, and later files win
    #[arg(long, value_name = "FILE")]
    pub overlay: Vec<PathBuf>,
    #[command(flatten)]
    pub import: import::Options,
}

fn with_usual_file(files: clap::Arg) -> clap::Arg {
    files.required(false).default_value("keelway.yaml")
}

#[derive(Args)]
pub struct Losses {
    /// Consent to delete this and make it again. --yes never implies it
    #[arg(long, value_name = "KIND/NAME")]
    pub allow_replace: Vec<ResourceId>,
    /// Consent to delete this because the spec drops it. --yes never implies it
    #[arg(long, value_name = "KIND/NAME")]
    pub allow_delete: Vec<ResourceId>,
    #[command(flatten)]
    pub allowances: Allowances,
}

#[derive(Args)]
pub struct Allowances {
    /// Consent to stop running work. --yes never implies it
    #[arg(long)]
    pub allow_interrupt: bool,
    /// Go ahead although this preflight check finds a problem
    #[arg(long, value_name = "CHECK")]
    pub waive: Vec<Check>,
}

impl Losses {
    pub fn consent(&self, adopt: bool) -> Consent {
        let [allow_replace, allow_delete] =
            [&self.allow_replace, &self.allow_delete].map(|ids| ids.iter().cloned().collect());
        let Allowances { allow_interrupt, ref waive } = self.allowances;
        let waive = waive.iter().copied().collect();
        Consent { allow_replace, allow_delete, allow_interrupt, adopt, waive, ..Consent::default() }
    }
}

#[derive(Args)]
pub struct SpecArgs {
    #[command(flatten)]
    pub losses: Losses,
    /// Take over what has the spec's names and belongs to no deployment, such as a Terraform stack's resources
    #[arg(long)]
    pub adopt: bool,
    #[command(flatten)]
    pub expected: Expectations,
    #[command(flatten)]
    pub input: Input,
}

#[derive(Args, Clone)]
pub struct Expectations {
    /// Refuse unless the deployment is at this revision (0: it must not exist)
    #[arg(long, value_name = "N")]
    pub expect_revision: Option<u64>,
    /// Refuse unless the plan still has the digest that `plan` printed
    #[arg(long, value_name = "DIGEST")]
    pub expect_plan: Option<String>,
}

#[derive(Args, Clone, Copy)]
pub struct RunArgs {
    /// Do not ask before going ahead
    #[arg(long, short)]
    pub yes: bool,
    /// With --topic, return once the service has accepted the request
    #[arg(long)]
    pub no_wait: bool,
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn every_command_has_examples_that_parse() {
        for command in Cli::command().get_subcommands().filter(|command| !command.is_hide_set()) {
            let help = command.get_after_help().unwrap().to_string();
            for line in help.lines().skip(1) {
                let words: Vec<&str> =
                    line.split_whitespace().take_while(|word| *word != ">").collect();
                assert_eq!(words[1], command.get_name());
                assert!(Cli::try_parse_from(words).is_ok(), "{line}");
            }
        }
    }
}
