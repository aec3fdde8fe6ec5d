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

pub const SPEC_FILE: &str = "keelway.yaml";

const AFTER_HELP: &str = "\
Start here. It needs no account, and nothing is billed:
  keelway init
  keelway deploy --sandbox
  keelway run --sandbox --wait -- nvidia-smi
  keelway ui --sandbox

Exit status: 0 done; 1 the run or a check failed; 2 bad input or usage;
3 `plan --check` or `drift` found differences; 130 interrupted.";

// `state` and `topic` read their variables later, because a rehearsal must not see the real ones.
#[derive(Args, Clone)]
#[command(next_help_heading = "Common options")]
pub struct Common {
    /// The project. It must agree with the spec's
    #[arg(long, global = true, env = "KEELWAY_PROJECT")]
    pub project: Option<ProjectId>,
    /// Where deployments' records (their state) are kept [env: KEELWAY_STATE] [default: a bucket in the project]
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
    ///
    /// It also writes the spec's JSON Schema beside it, for your editor.
    #[command(after_help = examples(&["init", "init vision.yaml --name vision --project acme-ml"]))]
    Init(InitArgs),
    /// Check specs, without the network
    ///
    /// It reports up to 100 problems at once, each with its line, cause and remedy. A syntax error
    /// comes alone. With --output json, it prints the spec with its defaults.
    #[command(after_help = examples(&["validate keelway.yaml", "validate keelway.yaml --output json"]))]
    Validate(Input),
    /// List the images that a spec runs, for a mirror or an allow-list
    ///
    /// With `imageMirror`, each line also has the image's place in the mirror, so that the two can
    /// be passed to a tool such as `crane copy`.
    #[command(after_help = examples(&["images keelway.yaml", "images keelway.yaml --output json"]))]
    Images(Input),
    /// Turn a Terraform stack's variables into a spec, printed on stdout
    ///
    /// It reads no Terraform state and makes no network call. Notes go to stderr, and give the
    /// reason for each variable that is not used. One that you leave out takes the stack's default.
    /// A later file replaces a variable whole, as in Terraform. A name that the stack does not
    /// declare gets a note in a file, and is an error in --set.
    #[command(after_help = examples(&["import platform.tfvars --set project_id=acme-ml > keelway.yaml"]))]
    #[command(mut_arg("files", |files| files.default_value(None).required(true)))]
    Import(Input),
    /// Show what a deploy would change, and change nothing
    ///
    /// In a long plan, new resources that hold no data and bill nothing are only counted, unless
    /// you give --verbose. The plan's digest covers the spec, each change and the running work that
    /// would stop, but not prices or consent flags.
    #[command(after_help = examples(&["plan keelway.yaml", "plan keelway.yaml --check --output json", "plan base.yaml --overlay prod.yaml --output markdown"]))]
    Plan {
        #[command(flatten)]
        change: SpecArgs,
        /// Exit with 3 if anything would change
        #[arg(long)]
        check: bool,
    },
    /// Make the cloud match a spec. If interrupted, run it again to carry on
    ///
    /// It shows the plan and asks first. Without a terminal it needs --yes. After you agree it
    /// plans again, and changes nothing if the plan has grown. Of several requests for one
    /// deployment, the latest wins. A deploy is refused while a destroy runs.
    #[command(after_help = examples(&["deploy keelway.yaml --sandbox", "deploy keelway.yaml --allow-replace pool/l4", "deploy keelway.yaml --yes --state gs://acme-ml-keelway"]))]
    Deploy {
        #[command(flatten)]
        change: SpecArgs,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Show a deployment's stages and outputs
    ///
    /// Each accepted request is a numbered revision. In JSON, `revision` is the one that is being
    /// carried out or ran last, `requestedRevision` the latest that was accepted, and
    /// `appliedRevision` the latest that passed its checks and so could change the cloud.
    #[command(after_help = examples(&["status research", "status acme-ml/research --watch"]))]
    Status {
        #[command(flatten)]
        named: Named,
        /// Follow it until it ends
        #[arg(long)]
        watch: bool,
    },
    /// List deployments
    ///
    /// Without --state or --project, it covers the projects that this machine has changed something
    /// in. Each is a file in `KEELWAY_HOME/projects`; delete the file to forget the project.
    #[command(after_help = examples(&["list --state gs://acme-ml-keelway"]))]
    List,
    /// Print the spec that was last applied to a deployment
    #[command(after_help = examples(&["get research > research.yaml", "get research --revision 3"]))]
    Get {
        #[command(flatten)]
        named: Named,
        /// Print that revision's spec instead
        #[arg(long, value_name = "N")]
        revision: Option<u64>,
    },
    /// List a deployment's revisions: who asked, what changed, and how each ended
    #[command(after_help = examples(&["history research"]))]
    History {
        #[command(flatten)]
        named: Named,
    },
    /// Deploy an earlier spec again, as a new revision with the usual plan and consent
    ///
    /// A second rollback therefore undoes the first. It brings back no deleted data, and does not
    /// lower GKE's version. Change your file too, or its next deploy undoes the rollback.
    #[command(after_help = examples(&["rollback research", "rollback research --to 3 --allow-delete pool/l4"]))]
    Rollback {
        #[command(flatten)]
        named: Named,
        /// The revision whose spec to deploy [default: the latest that reached ready with another spec]
        #[arg(long, value_name = "N")]
        to: Option<u64>,
        #[command(flatten)]
        losses: Losses,
        #[command(flatten)]
        expected: Expectations,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Move a deployment's record and history to another bucket or folder
    ///
    /// You must be able to write to both stores. The old one keeps a pointer to the new place. If
    /// the move is interrupted, run it again: the record is never in both. A deployment that is
    /// under way is not moved. Keelway sees what deployments share only within one store, so move
    /// those that share something together.
    #[command(after_help = examples(&["move research --to gs://acme-ml-keelway --topic projects/acme-keelway/topics/keelway-requests"]))]
    Move {
        #[command(flatten)]
        named: Named,
        /// The new store. With --topic, that service takes the deployment over
        #[arg(long, value_name = "gs://BUCKET|DIR")]
        to: String,
    },
    /// Rebuild a lost or damaged record from its spec and the cloud
    ///
    /// If the bucket has an earlier version of the record, restore that instead. This command looks
    /// for what the spec names, takes what is labelled as this deployment's, and asks before it
    /// saves. It changes nothing in the cloud, and keeps a damaged record under `damaged/`.
    ///
    /// It cannot find what the spec no longer names, or what was adopted without a label: deploy
    /// with --adopt again. It warns of project grants whose author it cannot tell, and a destroy
    /// leaves those. An expiry counts from the recovery.
    #[command(after_help = examples(&["recover keelway.yaml"]))]
    Recover {
        #[command(flatten)]
        input: Input,
        /// Do not ask before going ahead
        #[arg(long, short)]
        yes: bool,
    },
    /// Remove a deployment, and keep its data
    ///
    /// Buckets, volumes, registries and users' disks stay, unless the spec or --delete-data says
    /// otherwise. In JSON, the `receipt` lists what is `removed`, `kept`, `left` because others
    /// made or use it, `remaining` after a failure, and `stillBilling`.
    #[command(after_help = examples(&["destroy research", "destroy research --delete-data --yes"]))]
    Destroy {
        #[command(flatten)]
        named: Named,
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
    ///
    /// Only the fields that Keelway sets count, so server defaults, an autoscaled pool's size and
    /// GKE's own upgrades are not drift. Additions count only if they widen access: to Keelway's
    /// Roles, RoleBindings, NetworkPolicies, Ingresses, Services, queues or firewall rules, to the
    /// IAM policy of its workload accounts or of a site behind IAP, or to who can reach a bucket
    /// that it made. Any deploy undoes those, except that only --repair removes IAM members. To let
    /// someone in, name them in the spec or make your own RoleBinding.
    ///
    /// It exits with 1 if something could not be read.
    #[command(after_help = examples(&["drift research", "drift research --repair"]))]
    Drift {
        #[command(flatten)]
        named: Named,
        /// Put it back as the applied spec has it. It asks only if that would stop running work
        #[arg(long)]
        repair: bool,
        #[command(flatten)]
        losses: Losses,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Carry on with a deploy or destroy that failed or was interrupted
    ///
    /// It uses the spec and consent of the original request. After a `kill -9`, a stage that was
    /// making calls first waits up to two minutes for its lease to run out.
    #[command(after_help = examples(&["retry research", "retry research --reacquire h100"]))]
    Retry {
        #[command(flatten)]
        named: Named,
        /// Give up this pool's nodes, and try for its first choice of capacity and zone again
        #[arg(long, value_name = "POOL")]
        reacquire: Vec<Name>,
        #[command(flatten)]
        allowances: Allowances,
        #[command(flatten)]
        run: RunArgs,
    },
    /// Move a deployment's expiry
    ///
    /// If the expiry has passed already, the duration counts from now.
    #[command(allow_missing_positional = true, after_help = examples(&["extend research 24h --state gs://acme-ml-keelway"]))]
    Extend {
        #[command(flatten)]
        named: Named,
        /// How much later, such as 24h or 7d
        #[arg(value_name = "DURATION")]
        by: Span,
    },
    /// Run a job in a queue, on its pool's fast network
    ///
    /// The job is a JobSet with a pod for each node. A job that could never run is refused with
    /// exit status 2, and with the nearest request that would work.
    #[command(after_help = examples(&["run research --nodes 2 --workdir . --wait -- torchrun train.py", "run research --team vision --file job.yaml"]))]
    Run(JobArgs),
    /// List queued, running and recent jobs, and why each waits
    ///
    /// It covers every team that you can see, jobs made with kubectl, and those that ended in the
    /// last 7 days. A job is queued, starting, running, succeeded, failed or cancelled. Its place
    /// in line goes by priority and then age, but Kueue lets a smaller job pass one that does not
    /// fit.
    #[command(after_help = examples(&["jobs research", "jobs research train-4f2a --output json"]))]
    Jobs {
        #[command(flatten)]
        whose: Whose,
        /// Show only this job
        job: Option<String>,
    },
    /// Print a job's output, also after its pods are gone
    ///
    /// The output of deleted pods comes from Cloud Logging, which keeps it for 30 days. For a pod
    /// that still exists, only what its node keeps is shown: about the last 10 MB. Colours are left
    /// out. --follow covers 64 ranks at a time, and can miss a start that fails within seconds.
    #[command(allow_missing_positional = true, after_help = examples(&["logs research train-4f2a --follow", "logs research train-4f2a --rank 0"]))]
    Logs {
        #[command(flatten)]
        whose: Whose,
        /// The job's name
        job: String,
        /// Go on until the job ends
        #[arg(long, short)]
        follow: bool,
        /// Print only this pod's output. Ranks count from 0
        #[arg(long, value_name = "N")]
        rank: Option<u64>,
    },
    /// Stop a job, and free its quota
    ///
    /// It deletes the job, and leaves a ConfigMap so that `jobs` still lists it.
    #[command(allow_missing_positional = true, after_help = examples(&["cancel research train-4f2a"]))]
    Cancel {
        #[command(flatten)]
        whose: Whose,
        /// The job's name
        job: String,
    },
    /// Time an all-reduce between GPU nodes, and check that it used the fast network
    ///
    /// It reduces 1 GiB, reports the bus bandwidth and NCCL's transport, and exits with 1 if that
    /// was not the pool's fast one. It waits in the queue and bills like any job.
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
        /// The local port; 0 takes any free one [default: the site's usual port]
        #[arg(long)]
        port: Option<u16>,
    },
    /// Print a kubeconfig for a deployment's cluster. It holds no secret
    ///
    /// kubectl then asks this program for each token. You must be able to read the deployment's
    /// record; others can use the gcloud command that `deploy` prints. In a rehearsal, keep
    /// `keelway ui --sandbox` running, and give kubectl --validate=false.
    #[command(after_help = examples(&["kubeconfig research > kubeconfig", "kubeconfig research --team vision > kubeconfig"]))]
    Kubeconfig {
        #[command(flatten)]
        named: Named,
        /// Start in this team's namespace
        #[arg(long)]
        team: Option<Name>,
    },
    /// Print an access token for kubectl
    #[command(hide = true)]
    Token,
    /// Serve the status page on loopback
    ///
    /// With --sandbox it also keeps the rehearsal running, and other --sandbox commands share that.
    #[command(after_help = examples(&["ui --sandbox", "ui --state gs://acme-ml-keelway --port 8000"]))]
    Ui {
        /// The local port; 0 takes any free one
        #[arg(long, default_value_t = 7070)]
        port: u16,
        /// Listen on $PORT, and admit only what IAP has signed for KEELWAY_IAP_AUDIENCE
        #[arg(long, conflicts_with_all = ["port", "sandbox"])]
        behind_iap: bool,
    },
    /// Print a script that completes commands and flags
    #[command(after_help = examples(&["completions bash > ~/.local/share/bash-completion/completions/keelway", "completions fish > ~/.config/fish/completions/keelway.fish"]))]
    Completions {
        /// The shell that will read it
        shell: clap_complete::Shell,
    },
    /// Run one stage of a deploy and no other, as a step of a build
    ///
    /// The first stage, `apis`, accepts the spec and takes the consent flags, without asking. A
    /// build that cannot add a flag may set `KEELWAY_STAGE_ALLOW_INTERRUPT=true`. A later stage is
    /// refused if it gets another spec, or if a stage that it waits for is not done. No service
    /// advances such a deployment, and `retry`, `deploy` or `destroy` takes it over.
    #[command(after_help = examples(&["stage apis keelway.yaml", "stage preflight keelway.yaml"]))]
    Stage {
        /// The stage to run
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
    /// The file to write, which must not exist; - is standard output
    #[arg(default_value = SPEC_FILE)]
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
    #[arg(default_value = SPEC_FILE, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    /// Merge this file over the spec: mappings by key, lists of named things by name, and any other value by replacing it. Later files win, and none can remove a key
    #[arg(long, value_name = "FILE")]
    pub overlay: Vec<PathBuf>,
    #[command(flatten)]
    pub import: import::Options,
}

#[derive(Args)]
pub struct Named {
    /// NAME, PROJECT/NAME or a spec's file [default: keelway.yaml]
    pub name: Option<String>,
}

#[derive(Args)]
pub struct Losses {
    /// Consent to delete this resource and make it again. --yes never implies it
    #[arg(long, value_name = "KIND/NAME")]
    pub allow_replace: Vec<ResourceId>,
    /// Consent to delete this resource because the spec drops it. --yes never implies it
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
    /// Go ahead although this check finds a problem, as the refusal names it
    #[arg(long, value_name = "CHECK", hide_possible_values = true)]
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
    /// Take over resources that have the spec's names and belong to no deployment, such as a Terraform stack's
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
