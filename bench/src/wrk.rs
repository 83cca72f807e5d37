//! HTTP load, from `wrk`.

use std::fs;
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use local::output_of;
use serde::Deserialize;

pub enum Requests {
    /// Each from a new buyer with a new key, for this many lines among this many items.
    Orders {
        prefix: String,
        items: u32,
        lines: u32,
    },
    /// An order from each of these.
    Buyers(Vec<String>),
    /// A call on each of these orders.
    Each {
        method: &'static str,
        path: &'static str,
        ids: Vec<String>,
    },
    /// New buyers who join the queue, through the shop.
    Joins(String),
    /// These as they are, over and over.
    Whole(Vec<String>),
    Get(&'static str),
}

impl Requests {
    pub fn plain(prefix: &str) -> Self {
        Self::Orders { prefix: prefix.into(), items: 1, lines: 1 }
    }
}

#[derive(Debug, Deserialize)]
pub struct Run {
    pub requests: u64,
    pub seconds: f64,
    /// Answered with an error.
    pub refused: u64,
    /// Not answered within 2 s, or cut off.
    broken: u64,
    pub p50_ms: f64,
    pub p99_ms: f64,
}

pub struct Wrk<'a> {
    pub url: &'a str,
    pub key: &'a str,
    pub scratch: &'a Path,
    pub connections: u32,
}

impl Wrk<'_> {
    pub fn run(&self, requests: &Requests, seconds: u64) -> Result<Run> {
        let (script, list) = (self.scratch.join("load.lua"), self.scratch.join("list"));
        fs::write(&script, include_str!("load.lua"))?;
        let mut wrk = Command::new("wrk");
        wrk.args(["-t1", &format!("-c{}", self.connections), &format!("-d{seconds}s"), "-s"]).arg(script);
        wrk.args([self.url, "--", self.key]);
        let list = |lines: &[String]| fs::write(&list, lines.join("\n")).map(|()| &list);
        match requests {
            Requests::Orders { prefix, items, lines } => {
                wrk.args(["orders", prefix, &items.to_string(), &lines.to_string()])
            }
            Requests::Buyers(buyers) => wrk.arg("buyers").arg(list(buyers)?),
            Requests::Each { method, path, ids } => wrk.args(["each", method, path]).arg(list(ids)?),
            Requests::Joins(prefix) => wrk.args(["joins", prefix]),
            Requests::Whole(all) => {
                wrk.arg("whole").arg(list(&[all.iter().map(|one| format!("{:04}{one}", one.len())).collect()])?)
            }
            Requests::Get(path) => wrk.args(["get", path]),
        };
        let report = output_of(&mut wrk).context("wrk is missing, or has come to the end of its list")?;
        let run: Run = serde_json::from_str(report.rsplit_once("RESULT ").context("wrk gave no result")?.1)?;
        ensure!(run.broken == 0, "some requests got no answer: {run:?}");
        Ok(run)
    }
}
