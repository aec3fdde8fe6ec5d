//! scripts/install, with stand-ins for the commands that it runs.

use std::fs;

use super::copy_module;
use crate::harness::{Ended, Shell, repo};

/// Every product is in us-central1, and all but `$LACKING` in us-south1 too.
const GCLOUD: &str = r#"
case $* in
  "config get-value account") echo "$ACCOUNT" ;;
  *" locations list "* | "run regions list "*)
    if [[ -f $HOME/disabled ]]; then
      rm "$HOME/disabled"
      echo "SERVICE_DISABLED" >&2 && exit 1
    fi
    echo us-central1
    [[ $1 == "${LACKING:-}" ]] || echo us-south1
    ;;
esac"#;

pub struct Installer(pub Shell);

impl Installer {
    /// On a copy of the checkout. `terraform` is the body of that command's stand-in.
    pub fn new(shell: &Shell, terraform: &str) -> Self {
        for module in ["service", "target"] {
            copy_module(module, &shell.path(&format!("infra/{module}")));
        }
        fs::create_dir(shell.path("scripts")).unwrap();
        fs::copy(repo("scripts/install"), shell.path("scripts/install")).unwrap();
        let mut shell = shell.with("ACCOUNT", "ada@example.com");
        for (name, body) in [("gcloud", GCLOUD), ("terraform", terraform), ("sleep", "")] {
            let log = format!(r#"echo "{name} $*" >>"$HOME/commands""#);
            shell = shell.with_program(name, &format!("#!/usr/bin/env bash\n{log}\n{body}\n"));
        }
        Self(shell)
    }

    pub fn with(&self, variable: &str, value: &str) -> Self {
        Self(self.0.with(variable, value))
    }

    pub fn run(&self, flags: &str) -> Ended {
        self.0.write("commands", "");
        let line = format!("scripts/install --project acme-keelway --target acme-ml --yes {flags}");
        self.0.start_program("bash", &line.split(' ').collect::<Vec<_>>()).wait()
    }

    /// The last run's first command that starts like this.
    pub fn ran(&self, start: &str) -> Option<String> {
        let commands = fs::read_to_string(self.0.path("commands")).unwrap();
        commands.lines().find(|line| line.starts_with(start)).map(str::to_owned)
    }
}

#[test]
fn a_region_that_lacks_a_product_is_refused_before_anything_is_put_there() {
    let installer = Installer::new(&Shell::new(), "");
    for (command, product) in [
        ("tasks", "Cloud Tasks"),
        ("scheduler", "Cloud Scheduler"),
        ("run", "Cloud Run"),
        ("artifacts", "Artifact Registry"),
    ] {
        let refused = installer.with("LACKING", command).run("--region us-south1");
        refused.exits(2).says(&[&format!("us-south1 has no {product}"), "us-central1"]);
        for start in ["gcloud storage", "gcloud builds", "terraform"] {
            assert_eq!(installer.ran(start), None);
        }
    }
    installer.with("LACKING", "tasks").run("--region us-central1").exits(0);
}

#[test]
fn the_check_of_the_region_waits_for_an_api_that_was_just_enabled() {
    let installer = Installer::new(&Shell::new(), "");
    installer.0.write("disabled", "");
    installer.run("--region us-south1").exits(0);
    assert!(installer.ran("sleep").is_some());
}

#[test]
fn the_build_takes_the_default_machine_unless_one_is_named() {
    let installer = Installer::new(&Shell::new(), "");
    let build = |flags| {
        installer.run(flags).exits(0);
        installer.ran("gcloud builds submit").unwrap()
    };
    assert!(!build("--region us-central1").contains("--machine-type"));
    let named = build("--region us-central1 --machine e2-highcpu-32");
    assert!(named.contains("--machine-type=e2-highcpu-32"), "{named}");
    let both = installer.run("--region us-central1 --machine e2-highcpu-32 --tag old");
    both.exits(2).says(&["--tag builds nothing"]);
}
