//! The arguments of the job commands. Doc comments here are the text of `--help`.

use std::path::PathBuf;

use clap::Args;

use crate::spec::{Name, Priority, Quantity, Span};

#[derive(Args)]
pub struct Whose {
    /// NAME, PROJECT/NAME or a spec's file [default: keelway.yaml]
    pub name: Option<String>,
    /// The team whose namespace and queue are meant
    #[arg(long)]
    pub team: Option<Name>,
}

/// What `run` and `test-network` have in common.
#[derive(Args)]
pub struct Launch {
    /// The node pool [default: the only one that fits]
    #[arg(long)]
    pub pool: Option<String>,
    /// How many pods
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=65_000))]
    pub nodes: Option<u32>,
    /// The container image [default: NVIDIA's PyTorch image on GPUs, or else Python's]
    #[arg(long)]
    pub image: Option<String>,
    /// An environment variable
    #[arg(long, value_name = "KEY=VALUE")]
    pub env: Vec<String>,
    /// Its priority among the jobs of its own queue
    #[arg(long)]
    pub priority: Option<Priority>,
    /// How long it may hold its quota, such as 12h
    #[arg(long, value_name = "DURATION")]
    pub timeout: Option<Span>,
    /// Print the objects, and make nothing
    #[arg(long)]
    pub dry_run: bool,
}

#[derive(Args)]
pub struct JobArgs {
    #[command(flatten)]
    pub whose: Whose,
    /// A job file. Flags override its fields
    #[arg(long, value_name = "JOB.yaml")]
    pub file: Option<PathBuf>,
    /// The job's name [default: its script's, and four random characters]
    #[arg(long)]
    pub job: Option<String>,
    #[command(flatten)]
    pub launch: Launch,
    /// GPUs for each pod. With 0, it runs on a CPU pool [default: all of a node's]
    #[arg(long, value_name = "N")]
    pub gpus: Option<u32>,
    /// How many TPU slices
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub slices: Option<u32>,
    /// Cores for each pod [default: its accelerators' part of the node, or else 1]
    #[arg(long, value_name = "CORES")]
    pub cpu: Option<Quantity>,
    /// Memory for each pod [default: its accelerators' part of the node, or else 4Gi]
    #[arg(long, value_name = "SIZE")]
    pub memory: Option<Quantity>,
    /// A variable from a Kubernetes Secret in the team's namespace
    #[arg(long, value_name = "KEY=SECRET:ENTRY")]
    pub secret: Vec<String>,
    /// A folder to ship and start in: up to 100 MiB, without what .gitignore matches
    #[arg(long, value_name = "DIR")]
    pub workdir: Option<String>,
    /// How often an error in the command may restart it. Preemptions do not count [default: 0]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(..=1000))]
    pub max_restarts: Option<u32>,
    /// Show its output, and exit with its container's status, or 1 if it is stopped. Interrupting leaves it running
    #[arg(long, conflicts_with = "dry_run")]
    pub wait: bool,
    /// The program and its arguments. No shell reads them
    #[arg(last = true)]
    pub command: Vec<String>,
}
