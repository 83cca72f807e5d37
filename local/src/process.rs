//! A child process, which ends when it is dropped.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use rustix::io::retry_on_intr;
use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, kill_process, waitid};

pub struct Process {
    child: Child,
    log: PathBuf,
    /// Earlier processes may have written to the same log.
    log_start: usize,
}

impl Process {
    pub fn start(command: &mut Command, log: &Path) -> Result<Self> {
        let file = File::options().create(true).append(true).open(log)?;
        let log_start = file.metadata()?.len() as usize;
        let child = command.stdin(Stdio::null()).stdout(file.try_clone()?).stderr(file).spawn();
        Ok(Self { child: child.with_context(|| cant_run(command))?, log: log.into(), log_start })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// Does nothing once it has ended, when its id may be another's.
    pub fn signal(&mut self, signal: Signal) {
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), signal).expect("a child can be signalled");
            // One thread takes the signal, and the others work on until it gets a core.
            if signal == Signal::STOP {
                let until = WaitIdOptions::STOPPED | WaitIdOptions::EXITED | WaitIdOptions::NOWAIT;
                retry_on_intr(|| waitid(WaitId::Pid(Pid::from_child(&self.child)), until))
                    .expect("a child can be waited for");
            }
        }
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().expect("a child can be waited for")
    }

    pub fn wait(&mut self) -> ExitStatus {
        self.child.wait().expect("a child can be waited for")
    }

    /// All that it has printed.
    pub fn log(&self) -> String {
        String::from_utf8_lossy(fs::read(&self.log).unwrap_or_default().get(self.log_start..).unwrap_or_default())
            .into()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.signal(Signal::KILL);
        self.wait();
    }
}

fn cant_run(command: &Command) -> String {
    format!("can't run {}", command.get_program().display())
}

/// Runs a command that must succeed, and gives what it printed.
pub fn output_of(command: &mut Command) -> Result<String> {
    let output = command.output().with_context(|| cant_run(command))?;
    let complaint = String::from_utf8_lossy(&output.stderr);
    ensure!(output.status.success(), "{} failed: {complaint}", command.get_program().display());
    Ok(String::from_utf8(output.stdout)?)
}

/// A loopback address that nothing else uses, so that its ports can be fixed and taken again after a kill.
pub fn own_host() -> String {
    static NEXT: AtomicU8 = AtomicU8::new(1);
    let process = std::process::id();
    format!("127.{}.{}.{}", 1 + process % 250, process / 250 % 250, NEXT.fetch_add(1, Relaxed))
}
