//! `stockade buyer`.

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use futures_util::{StreamExt, TryStreamExt, stream};
use ledger::input::check_id;
use proto::keys::BUYER_SECRET;
use reqwest::Method;
use serde_json::{Value, json};

use crate::client::{LOAD_KEYS, Target};
use crate::output::{elements, plain, say};

const CALLS_AT_ONCE: usize = 64;

#[derive(Args)]
pub struct Buyer {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Refuse these buyers passes and new orders, in every sale. Their holds stay: see `stockade sale cancel-holds`
    Block {
        #[arg(required = true)]
        buyers: Vec<String>,
    },
    /// Let these buyers order again
    Unblock {
        #[arg(required = true)]
        buyers: Vec<String>,
    },
    /// List the buyers who are blocked
    Blocked,
    /// Take a buyer's id, metadata and payment references out of their orders in ended sales, and out of Postgres
    Erase { buyer: String },
    /// Drop the password of an account, such as stockade:ann@example.com, so that its owner can register again
    Reset { buyer: String },
    /// Print a buyer token, signed with STOCKADE_BUYER_SECRET
    Token {
        buyer: String,
        /// How long it is good for
        #[arg(long, value_name = "S", default_value_t = 3600)]
        seconds: u32,
    },
}

impl Buyer {
    pub async fn run(self) -> Result<()> {
        let Self { action, target } = self;
        match action {
            Action::Block { buyers } => set(&target, "block", &buyers).await,
            Action::Unblock { buyers } => set(&target, "unblock", &buyers).await,
            Action::Blocked => match target.client()?.all("/v1/buyers/blocked", "buyers").await? {
                buyers if target.json => say!("{:#}", json!({"buyers": buyers})),
                buyers => buyers.iter().try_for_each(|buyer| say!("{}", plain(buyer))),
            },
            Action::Erase { buyer } => erase(&target, &buyer).await,
            Action::Reset { buyer } => {
                let client = target.client()?;
                let request = client.request(Method::POST, "/v1/accounts/reset").json(&json!({"buyer": buyer}));
                let done: Value = client.send(request).await?;
                ensure!(
                    done["reset"] == true,
                    "{buyer:?} has no account. An account's id is like stockade:ann@example.com"
                );
                if target.json { say!("{done:#}") } else { say!("{buyer} can register again, and keeps their orders.") }
            }
            Action::Token { buyer, seconds } => {
                check_id("BUYER", &buyer)?;
                let secret = std::env::var(BUYER_SECRET).ok().filter(|secret| !secret.is_empty());
                let secret = secret.with_context(|| format!("{BUYER_SECRET} is not set. {LOAD_KEYS}"))?;
                let token = router::api::sign_token(&secret, &buyer, proto::now() + i64::from(seconds) * 1000)?;
                if target.json { say!("{:#}", json!({"token": token})) } else { say!("{token}") }
            }
        }
    }
}

async fn erase(target: &Target, buyer: &str) -> Result<()> {
    let client = target.client()?;
    let done: Value =
        client.send(client.request(Method::POST, "/v1/buyers/erase").json(&json!({"buyer": buyer}))).await?;
    let list = |field: &str| elements(&done[field]).iter().map(plain).collect::<Vec<_>>().join(", ");
    if target.json {
        say!("{done:#}")?;
    } else {
        match list("erased_in") {
            sales if sales.is_empty() => say!("No ended sale in the cluster has an order of this buyer.")?,
            sales => say!("Erased in: {sales}.")?,
        }
        if !list("kept_in").is_empty() {
            say!("Kept in these sales, which have not ended: {}. Run this again once they have.", list("kept_in"))?;
        }
    }
    let pending = &done["postgres_pending"];
    ensure!(pending.is_null(), "Postgres may still have the buyer: {}. Run this again", plain(pending));
    Ok(())
}

async fn set(target: &Target, verb: &str, buyers: &[String]) -> Result<()> {
    buyers.iter().try_for_each(|buyer| check_id(format_args!("{buyer:?}"), buyer))?;
    let client = target.client()?;
    let call = async |buyer: &String| {
        let request = client.request(Method::POST, &format!("/v1/buyers/{verb}")).json(&json!({"buyer": buyer}));
        client.send::<Value>(request).await.with_context(|| format!("can't {verb} {buyer:?}"))
    };
    let done: Vec<_> = stream::iter(buyers).map(call).buffered(CALLS_AT_ONCE).try_collect().await?;
    if target.json { say!("{:#}", json!({"buyers": done})) } else { say!("Buyers {verb}ed: {}.", done.len()) }
}
