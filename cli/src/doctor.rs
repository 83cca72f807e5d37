//! `stockade doctor`.

use anyhow::{Result, ensure};
use clap::Args;
use reqwest::Method;
use serde_json::Value;

use crate::client::Target;
use crate::output::{elements, plain, say};

#[derive(Args)]
pub struct Doctor {
    #[command(flatten)]
    target: Target,
}

fn print(findings: &[Value]) -> Result<()> {
    for finding in findings {
        let level = plain(&finding["level"]).replace("warning", "WARN").replace("failure", "FAIL");
        say!("{level:<6}{:<14}{}", plain(&finding["check"]), plain(&finding["detail"]))?;
        finding["remedy"].as_str().iter().try_for_each(|remedy| say!("{:<20}{remedy}", ""))?;
    }
    let count = |level: &str| findings.iter().filter(|finding| finding["level"] == level).count();
    say!("\nFailures: {}. Warnings: {}.", count("failure"), count("warning"))
}

impl Doctor {
    pub async fn run(self) -> Result<()> {
        let client = self.target.client()?;
        let diagnosis: Value = client.send(client.request(Method::GET, "/v1/doctor")).await?;
        if self.target.json { say!("{diagnosis:#}") } else { print(elements(&diagnosis["findings"])) }?;
        ensure!(diagnosis["healthy"] == true, "the cluster is not fit for a sale");
        Ok(())
    }
}
