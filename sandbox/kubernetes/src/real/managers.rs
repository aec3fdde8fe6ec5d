//! The real Kueue, JobSet and KubeRay controllers, where they are on `PATH`.
//!
//! Each runs with the arguments and the configuration that its Deployment has. Only what ties it to
//! a pod is changed: ports, folders and leader election.
//!
//! No package has these programs, so they are built from each project's source. Kueue's visibility
//! API is off.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::process::{Process, free_ports};
use crate::object::{Object, merge};
use crate::webhooks::Operator;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Controller {
    Installed(Operator),
    /// GKE's add-on, which has no Deployment to be seen.
    KubeRay,
}

impl Controller {
    pub const ALL: [Self; 3] =
        [Self::Installed(Operator::Kueue), Self::Installed(Operator::JobSet), Self::KubeRay];

    pub fn program(self) -> String {
        match self {
            Self::Installed(operator) => operator.named("manager"),
            Self::KubeRay => "kuberay-manager".to_owned(),
        }
    }
}

pub type Programs = BTreeMap<Controller, PathBuf>;

struct Running {
    process: Process,
    /// Of the pod that it stands for.
    revision: u32,
    webhook_port: u16,
}

/// Those of one cluster.
pub struct Managers {
    programs: Programs,
    dir: PathBuf,
    running: BTreeMap<Controller, Running>,
}

impl Managers {
    pub fn new(programs: Programs, dir: &Path) -> Self {
        Self { programs, dir: dir.to_owned(), running: BTreeMap::new() }
    }

    pub fn has(&self, controller: Controller) -> bool {
        self.programs.contains_key(&controller)
    }

    pub fn stop(&mut self, controller: Controller) {
        self.running.remove(&controller);
    }

    /// Starts it unless this revision runs, and gives its webhook's port.
    pub fn run_operator(
        &mut self,
        operator: Operator,
        revision: u32,
        container: &Value,
        configuration: &Value,
    ) -> anyhow::Result<u16> {
        let controller = Controller::Installed(operator);
        if let Some(port) = self.port_of(controller, revision) {
            return Ok(port);
        }
        let ([port, health], file) = (free_ports()?, operator.named("configuration.json"));
        let mut configuration = configuration.clone();
        let local = json!({
            "webhook": {"host": "127.0.0.1", "port": port, "certDir": operator.named("certificates")},
            "health": {"healthProbeBindAddress": format!("127.0.0.1:{health}")},
            "metrics": {"bindAddress": "0"},
            "leaderElection": {"leaderElect": false},
        });
        merge(&mut configuration, local);
        // Each of these insists on a folder of the container's own.
        let off = match operator {
            Operator::Kueue => json!({"featureGates": {"VisibilityOnDemand": false}}),
            Operator::JobSet => json!({"internalCertManagement": {"enable": false}}),
        };
        merge(&mut configuration, off);
        fs::write(self.dir.join(&file), configuration.to_string())?;
        let own = container.items("/args").iter().map(|argument| argument.text(""));
        let own: Vec<&str> = own.filter(|argument| argument.starts_with("--zap-")).collect();
        self.start(controller, revision, port, &format!("--config={file} {}", own.join(" ")))?;
        Ok(port)
    }

    pub fn run_kuberay(&mut self) -> anyhow::Result<()> {
        // Through the API server's proxy, its calls to a head stay on this host.
        let arguments = "--metrics-addr=0 --health-probe-bind-address=0 \
                         --enable-leader-election=false --use-kubernetes-proxy";
        match self.port_of(Controller::KubeRay, 0) {
            Some(_) => Ok(()),
            None => self.start(Controller::KubeRay, 0, 0, arguments),
        }
    }

    /// Does for the operator's Secret what a kubelet would.
    pub fn mount_certificates(&self, operator: Operator, secret: &Value) -> anyhow::Result<()> {
        let folder = self.dir.join(operator.named("certificates"));
        fs::create_dir_all(&folder)?;
        for name in ["tls.key", "tls.crt"] {
            let (path, content) =
                (folder.join(name), STANDARD.decode(secret["data"][name].text(""))?);
            if !content.is_empty() && fs::read(&path).ok().as_ref() != Some(&content) {
                fs::write(path, content)?;
            }
        }
        Ok(())
    }

    fn port_of(&mut self, controller: Controller, revision: u32) -> Option<u16> {
        let running = self.running.get_mut(&controller)?;
        (running.revision == revision && running.process.is_alive()).then_some(running.webhook_port)
    }

    fn start(
        &mut self,
        controller: Controller,
        revision: u32,
        webhook_port: u16,
        arguments: &str,
    ) -> anyhow::Result<()> {
        self.stop(controller);
        let Some(program) = self.programs.get(&controller) else { return Ok(()) };
        let arguments = format!("--kubeconfig=kubeconfig.json {arguments}");
        let process = Process::spawn(program, &self.dir, &arguments)?;
        self.running.insert(controller, Running { process, revision, webhook_port });
        Ok(())
    }
}
