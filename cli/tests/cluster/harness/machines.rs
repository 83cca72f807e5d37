//! Containers and services as local processes: each has a host name, a loopback address and folders of its own.

use std::collections::BTreeMap;
use std::env::{join_paths, split_paths, var_os};
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use tempfile::TempDir;

use super::{Process, fetched, own_host};

pub struct Machines {
    pub folder: TempDir,
    addresses: BTreeMap<String, String>,
}

#[derive(Default)]
pub struct Machine {
    pub host: String,
    pub command: Vec<String>,
    pub variables: Vec<(String, String)>,
    /// What stands here for each of its paths.
    pub paths: Vec<(String, PathBuf)>,
}

impl Machines {
    pub fn new() -> Self {
        Self { folder: TempDir::new().unwrap(), addresses: BTreeMap::new() }
    }

    pub fn folder(&self, name: &str) -> PathBuf {
        let folder = self.folder.path().join(name);
        fs::create_dir_all(&folder).map(|()| folder).unwrap()
    }

    pub fn address(&self, host: &str) -> &str {
        &self.addresses[host]
    }

    /// Gives a host a new address, or this one.
    pub fn assign(&mut self, host: &str, address: Option<&str>) {
        self.addresses.insert(host.into(), address.map_or_else(own_host, Into::into));
        let lines: String = self.addresses.iter().map(|(host, address)| format!("{address} {host}\n")).collect();
        let (new, hosts) = (self.folder.path().join("hosts.new"), self.folder.path().join("hosts"));
        fs::write(&new, lines).and_then(|()| fs::rename(new, hosts)).unwrap();
    }

    /// With the binary under test and the tools that `scripts/setup` fetches on its PATH.
    pub fn program(&self, name: &str) -> Command {
        let tools = fetched("deploy-tools/bin");
        let (own, path) = (Path::new(env!("CARGO_BIN_EXE_stockade")).parent().unwrap(), var_os("PATH").unwrap());
        let path = join_paths([own.into(), tools, "/usr/sbin".into()].into_iter().chain(split_paths(&path))).unwrap();
        let mut command = Command::new(name);
        command.current_dir(&self.folder).env_clear().env("PATH", path).env("HOME", self.folder.path());
        command
    }

    /// The text as it must be here, for a command or a config of this machine.
    pub fn localize(&self, machine: &Machine, text: &str) -> String {
        let marked = machine
            .paths
            .iter()
            .enumerate()
            .fold(text.to_owned(), |text, (at, (path, _))| text.replace(path, &format!("<{at}>")));
        let text = machine
            .paths
            .iter()
            .enumerate()
            .fold(marked, |text, (at, (_, here))| text.replace(&format!("<{at}>"), here.to_str().unwrap()));
        ["0.0.0.0:", "127.0.0.1:"]
            .iter()
            .fold(text, |text, any| text.replace(any, &format!("{}:", self.address(&machine.host))))
    }

    pub fn command(&self, machine: &Machine) -> Command {
        let mut command = self.program(&self.localize(machine, &machine.command[0]));
        command.args(machine.command[1..].iter().map(|argument| self.localize(machine, argument)));
        command.envs(machine.variables.iter().map(|(name, value)| (name, self.localize(machine, value))));
        command.env("LD_PRELOAD", "libnss_wrapper.so").env("NSS_WRAPPER_HOSTS", self.folder.path().join("hosts"));
        // Go has a resolver of its own, and the binary an allocator.
        command.env("GODEBUG", "netdns=cgo").env("NSS_WRAPPER_DISABLE_DEEPBIND", "1");
        command
    }

    pub fn start(&self, machine: &Machine) -> Process {
        Process::start(&mut self.command(machine), self.folder.path().join(format!("{}.log", machine.host)))
    }
}
