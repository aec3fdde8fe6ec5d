//! An all-reduce over a pool's network, and what its output shows.

use std::collections::{BTreeSet, VecDeque};

use serde::Serialize;

use super::error::{JobError, refused};
use super::fast_network::names;
use crate::catalog::NcclPlugin;
use crate::spec::wording::one_of;
use crate::spec::{JobFile, Verbatim};
use crate::stages::profiles::Profile;

const LAST_LINES: usize = 20;

/// Makes `job` that test.
pub fn prepare(job: &mut JobFile) {
    let command = ["torchrun", "--no-python", "python3", "-c", include_str!("all_reduce.py")];
    job.command = command.map(|word| Verbatim(word.to_owned())).into();
    job.env.insert("NCCL_DEBUG".to_owned(), Verbatim("INFO".to_owned()));
    job.timeout = job.timeout.take().or("1h".parse().ok());
}

/// The one that is `asked` for, or else the only one with GPUs for two nodes.
pub fn pool(profile: &Profile, asked: Option<&str>) -> Result<String, JobError> {
    let suits =
        profile.pools.iter().filter(|pool| pool.shape.gpus.is_some() && pool.shape.max_nodes > 1);
    match (asked, &Vec::from_iter(suits.map(|pool| &*pool.shape.name))[..]) {
        (None, [only]) => Ok((*only).to_owned()),
        (Some(asked), all) if profile.is_autopilot || all.contains(&asked) => Ok(asked.to_owned()),
        (_, []) => Err(refused(
            "no pool has GPUs and can have two nodes",
            "a TPU slice needs no such test, as it has no slow network to fall back to",
        )),
        (_, all) => Err(refused(
            "the test takes a GPU pool that can have two nodes",
            format!("give --pool {}", one_of(all)),
        )),
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Findings {
    /// In GB/s.
    pub bus_bandwidth: Option<f64>,
    /// As NCCL calls them, over all ranks.
    pub transports: BTreeSet<String>,
    pub nvlink_between_nodes: bool,
    #[serde(skip)]
    pub last_lines: VecDeque<String>,
}

impl Findings {
    pub fn read(&mut self, line: String) {
        let word_after = |start: &str| line.split_once(start)?.1.split_whitespace().next();
        self.transports.extend(word_after("NCCL INFO Using network ").map(str::to_owned));
        self.bus_bandwidth = word_after("keelway bus bandwidth: ")
            .and_then(|figure| figure.parse().ok())
            .or(self.bus_bandwidth);
        self.nvlink_between_nodes |= line.contains("via P2P/MNNVL");
        if self.last_lines.len() == LAST_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines.push_back(line);
    }

    /// Whether every rank that named its network named the fast one, and a sentence that says so.
    pub fn verdict(&self, plugin: Option<NcclPlugin>) -> (bool, String) {
        let used = Vec::from_iter(self.transports.iter().cloned()).join(" and ");
        let Some((fast, start)) = plugin.map(names) else {
            return (false, "This pool has no fast network.".to_owned());
        };
        if self.transports.is_empty() {
            (false, format!("{fast} was NOT used: NCCL named no network."))
        } else if !self.transports.iter().all(|transport| transport.starts_with(start)) {
            (false, format!("{fast} was NOT used by every rank: NCCL took {used}."))
        } else if plugin == Some(NcclPlugin::GibArm) && !self.nvlink_between_nodes {
            (false, format!("{fast} was used, but NVLink between the nodes was NOT."))
        } else {
            (true, format!("{fast} was used: NCCL took {used}."))
        }
    }
}
