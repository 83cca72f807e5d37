//! `stockade webhook`.

use anyhow::Result;
use clap::{ArgGroup, Args, Subcommand};
use ledger::input::check_slug;
use reqwest::Method;
use serde_json::{Value, json};

use crate::client::Target;
use crate::output::{elements, plain, say, table};

#[derive(Args)]
pub struct Webhook {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Send the events from now on to an endpoint, or change where they go. Prints the secret
    Set {
        id: String,
        /// Such as https://shop.example/webhooks/stockade
        endpoint: String,
        /// Only these, such as order.confirmed,order.refunded [default: all]
        #[arg(long, value_name = "TYPE", value_delimiter = ',')]
        types: Option<Vec<String>>,
        /// Sign with this one [default: the one it has, or a new one]
        #[arg(long, env = "STOCKADE_WEBHOOK_SECRET", hide_env_values = true)]
        secret: Option<String>,
    },
    /// List the webhooks, each with its backlog and last failure
    List,
    /// Send events again
    #[command(group = ArgGroup::new("from").required(true))]
    Replay {
        id: String,
        /// Those from this time on, such as 2026-11-11T10:00+08:00, and none from before it
        #[arg(long, value_name = "TIME", group = "from")]
        since: Option<String>,
        /// All that are kept
        #[arg(long, group = "from")]
        all: bool,
    },
    /// Stop sending, and forget the backlog
    Remove { id: String },
}

impl Webhook {
    pub async fn run(self) -> Result<()> {
        let client = self.target.client()?;
        let call = async |method, id: &str, rest: &str, body: Value| {
            check_slug("ID", id)?;
            client.send::<Value>(client.request(method, &format!("/v1/webhooks/{id}{rest}")).json(&body)).await
        };
        let tell = |answer: &Value, words: String| if self.target.json { say!("{answer:#}") } else { say!("{words}") };
        match self.action {
            Action::Set { id, endpoint, types, secret } => {
                let set =
                    call(Method::PUT, &id, "", json!({"url": endpoint, "types": types, "secret": secret})).await?;
                tell(&set, format!("{id} sends to {endpoint}. Verify with this secret:\n{}", plain(&set["secret"])))
            }
            Action::Replay { id, since, .. } => {
                tell(&call(Method::POST, &id, "/replay", json!({"since": since})).await?, format!("Replaying {id}."))
            }
            Action::Remove { id } => {
                call(Method::DELETE, &id, "", json!({})).await?;
                tell(&json!({"removed": id}), format!("Removed {id}."))
            }
            Action::List => {
                let list: Value = client.send(client.request(Method::GET, "/v1/webhooks")).await?;
                match elements(&list["webhooks"]) {
                    webhooks if webhooks.is_empty() || self.target.json => {
                        tell(&list, "There are no webhooks. Add one with `stockade webhook set`.".into())
                    }
                    webhooks => table(webhooks, &["id", "url", "stopped", "backlog", "lag_seconds", "failure"]),
                }
            }
        }
    }
}
