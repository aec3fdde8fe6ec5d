//! Runs programs in an environment that holds nothing of the developer's own.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::Arc;

use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};

use super::eventually;

#[derive(Clone)]
pub struct Shell {
    home: Arc<TempDir>,
    pub env: BTreeMap<String, String>,
}

impl Shell {
    pub fn new() -> Self {
        let home = tempfile::tempdir().unwrap();
        // Without credentials, Google's library would ask the real metadata address.
        let no_metadata = ("GCE_METADATA_HOST", "127.0.0.1:1".to_owned());
        let env = [("HOME", home.path().display().to_string()), ("PATH", env_path()), no_metadata];
        Self { env: env.map(|(name, value)| (name.into(), value)).into(), home: home.into() }
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.home.path().join(name)
    }

    /// Writes a file where commands run, and returns its name.
    pub fn write<'a>(&self, name: &'a str, content: impl ToString) -> &'a str {
        fs::write(self.path(name), content.to_string()).unwrap();
        name
    }

    pub fn without(&self, variable: &str) -> Self {
        let mut shell = self.clone();
        shell.env.remove(variable);
        shell
    }

    pub fn with(&self, variable: &str, value: &str) -> Self {
        let mut shell = self.clone();
        shell.env.insert(variable.into(), value.into());
        shell
    }

    /// A shell in which the command `name` runs `script`.
    pub fn with_program(&self, name: &str, script: &str) -> Self {
        let folder = self.path("programs");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join(name), script).unwrap();
        fs::set_permissions(folder.join(name), PermissionsExt::from_mode(0o755)).unwrap();
        self.with("PATH", &format!("{}:{}", folder.display(), self.env["PATH"]))
    }

    pub fn start_program(&self, program: &str, args: &[&str]) -> Running {
        let [stdout, stderr] = [(); 2].map(|()| NamedTempFile::new().unwrap());
        let mut command = Command::new(program);
        command.args(args).env_clear().envs(&self.env).current_dir(self.home.path());
        command.stdin(Stdio::null());
        command.stdout(stdout.reopen().unwrap()).stderr(stderr.reopen().unwrap());
        let child = command.spawn().unwrap_or_else(|error| panic!("{program}: {error}"));
        Running { child, line: format!("{program} {}", args.join(" ")), stdout, stderr }
    }

    pub fn start(&self, args: &[&str]) -> Running {
        self.start_program(env!("CARGO_BIN_EXE_keelway"), args)
    }

    #[track_caller]
    pub fn keelway(&self, args: &[&str]) -> Ended {
        self.start(args).wait()
    }

    /// The JSON output of a command that must succeed.
    #[track_caller]
    pub fn json(&self, args: &[&str]) -> Value {
        self.keelway(&[args, &["--output", "json"]].concat()).exits(0).json()
    }
}

fn env_path() -> String {
    std::env::var("PATH").unwrap_or_default()
}

pub struct Running {
    child: Child,
    line: String,
    stdout: NamedTempFile,
    stderr: NamedTempFile,
}

impl Running {
    pub fn stdout(&self) -> String {
        fs::read_to_string(&self.stdout).unwrap()
    }

    pub fn signal(&self, name: &str) {
        let kill = format!("kill -s {name} {}", self.child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
    }

    /// In bytes, on Linux.
    pub fn peak_memory(&self) -> Option<u64> {
        let status = fs::read_to_string(format!("/proc/{}/status", self.child.id())).ok()?;
        let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
        Some(kib.trim().strip_suffix(" kB")?.parse::<u64>().ok()? << 10)
    }

    pub fn has_ended(&mut self) -> bool {
        self.child.try_wait().unwrap().is_some()
    }

    #[track_caller]
    pub fn wait(&mut self) -> Ended {
        let status = eventually(&self.line, || self.child.try_wait().unwrap());
        let stderr = fs::read_to_string(&self.stderr).unwrap();
        Ended { line: self.line.clone(), code: status.code(), stdout: self.stdout(), stderr }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if std::thread::panicking() {
            let stderr = fs::read_to_string(&self.stderr).unwrap_or_default();
            eprintln!("--- {}\n{}{stderr}", self.line, self.stdout());
        }
        self.child.kill().ok();
        self.child.wait().ok();
    }
}

pub struct Ended {
    line: String,
    code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Ended {
    fn transcript(&self) -> String {
        format!("{}\n{}{}", self.line, self.stdout, self.stderr)
    }

    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "{}", self.transcript());
        self
    }

    #[track_caller]
    pub fn says(self, phrases: &[&str]) -> Self {
        for phrase in phrases {
            let said = self.stdout.contains(phrase) || self.stderr.contains(phrase);
            assert!(said, "no {phrase:?} from {}", self.transcript());
        }
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("{}", self.transcript()))
    }
}
