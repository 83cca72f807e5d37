//! `stockade sale`.

mod changes;
mod export;
mod file;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::{Args, Subcommand};
use jiff::{SignedDuration, Timestamp};
use reqwest::Method;
use reqwest::header::CONTENT_TYPE;
use serde_json::{Value, json};

use crate::client::{Client, Target};
use crate::output::{elements, plain, say, table};

#[derive(Args)]
pub struct Sale {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    target: Target,
}

#[derive(Subcommand)]
enum Action {
    /// Create or update a sale from a TOML or JSON file
    Apply {
        /// The sale's terms and its `id`. It is read as JSON if its name ends in .json
        file: PathBuf,
        /// Check the file and show what would change, without changing it
        #[arg(long)]
        dry_run: bool,
        /// Drop the fields and items that the file leaves out
        #[arg(long)]
        replace: bool,
        /// Take the items from a CSV or xlsx file, whose column titles are the fields' names
        #[arg(long, value_name = "FILE")]
        items: Option<PathBuf>,
    },
    /// List the sales, but for test sales
    List,
    /// Show a sale's terms and what is left
    Show { id: String },
    /// Stop new orders. Holds can still be confirmed
    Pause { id: String },
    /// Take new orders again
    Resume { id: String },
    /// Recount a sale from its orders. Exits with 1 if it does not balance
    Audit { id: String },
    /// Print a sale's orders as CSV, one row for each line of an order
    Export { id: String },
    /// Show how many wait in a sale's queue
    Queue { id: String },
    /// Cancel a buyer's unpaid holds, which puts their units back on sale
    CancelHolds { id: String, buyer: String },
    /// Move the end of every hold, as when the payment provider is down
    ExtendHolds {
        id: String,
        /// A time such as 2027-03-01T11:00+08:00, or a span from now such as 30m
        #[arg(long, value_name = "TIME")]
        until: String,
    },
    /// Delete a test sale, or one that never had an order
    Delete { id: String },
}

impl Sale {
    pub async fn run(self) -> Result<()> {
        let (client, json) = (self.target.client()?, self.target.json);
        let call = async |method, id: &str, rest| client.send::<Value>(client.sale(method, id, rest)?).await;
        let post =
            async |id: &str, rest, body| client.send::<Value>(client.sale(Method::POST, id, rest)?.json(&body)).await;
        let tell = |answer: Value, words: fn(&Value) -> String| {
            say!("{}", if json { format!("{answer:#}") } else { words(&answer) })
        };
        let show = |sale: Value| if json { say!("{sale:#}") } else { print_sale(&sale) };
        match self.action {
            Action::Apply { file, dry_run, replace, items } => {
                apply(&client, &file, items.as_deref(), dry_run, replace, json).await
            }
            Action::List => list(&client, json).await,
            Action::Show { id } => show(call(Method::GET, &id, "").await?),
            Action::Pause { id } => show(call(Method::POST, &id, "/pause").await?),
            Action::Resume { id } => show(call(Method::POST, &id, "/resume").await?),
            Action::Audit { id } => {
                let audit = call(Method::GET, &id, "/audit").await?;
                if json { say!("{audit:#}") } else { print_audit(&audit) }?;
                check_balanced(&id, &audit)
            }
            Action::Export { id } => export::export(&client, &id, json).await,
            Action::Queue { id } => tell(call(Method::GET, &id, "/queue").await?, |queue| {
                format!("Waiting: {}. Admitted, and yet to order: {}.", queue["waiting"], queue["admitted"])
            }),
            Action::CancelHolds { id, buyer } => {
                tell(post(&id, "/cancel-holds", json!({"buyer": buyer})).await?, |done| {
                    format!("Holds cancelled: {}.", done["cancelled"])
                })
            }
            Action::ExtendHolds { id, until } => {
                let from_now = until.parse().and_then(|span: SignedDuration| Timestamp::now().checked_add(span));
                ensure!(
                    from_now.is_ok() || until.contains('-'),
                    "--until must be like 30m, 2h or 2027-03-01T11:00+08:00"
                );
                let expires_at = from_now.map_or(until, |time| time.to_string());
                let done = post(&id, "/extend-holds", json!({"expires_at": expires_at})).await?;
                let unfinished = done["unfinished_shards"].clone();
                tell(done, describe_extension)?;
                ensure!(
                    unfinished.is_null(),
                    "shards {unfinished} can't be reached. Run this again when they are back"
                );
                Ok(())
            }
            Action::Delete { id } => {
                call(Method::DELETE, &id, "").await?;
                if json { say!("{:#}", json!({"deleted": id})) } else { say!("Deleted {id}.") }
            }
        }
    }
}

async fn apply(
    client: &Client,
    path: &Path,
    items: Option<&Path>,
    dry_run: bool,
    replace: bool,
    json: bool,
) -> Result<()> {
    let in_file = || format!("can't apply {}", path.display());
    let (id, body) = file::read(client, path, items).await.with_context(in_file)?;
    let request = client.sale(Method::PUT, &id, "").with_context(in_file)?;
    let request = request.query(&[("dry_run", dry_run), ("replace", replace)]).header(CONTENT_TYPE, "application/json");
    let before = client.find_sale(&id).await?;
    let mut sale: Value = client.send(request.body(body)).await.with_context(in_file)?;
    let changes = before.as_ref().map(|before| changes::between(before, &sale));
    if json {
        sale["created"] = changes.is_none().into();
        sale["changes"] = json!(changes.unwrap_or_default());
        sale["dry_run"] = dry_run.into();
        return say!("{sale:#}");
    }
    print_sale(&sale)?;
    match (changes.as_deref(), dry_run) {
        (None, false) => say!("\nCreated {id}."),
        (None, true) => say!("\nThis would create {id}."),
        (Some([]), _) => say!("\nNo term in force differs from before."),
        (Some(changes), _) => {
            say!("\n{}:", if dry_run { "This would change" } else { "Changed" })?;
            changes.iter().try_for_each(|change| say!("  {change}"))
        }
    }
}

async fn list(client: &Client, json: bool) -> Result<()> {
    let mut sales = client.all("/v1/sales", "sales").await?;
    if json {
        return say!("{:#}", json!({"sales": sales}));
    }
    if sales.is_empty() {
        return say!("There are no sales. Create one with `stockade sale apply FILE`.");
    }
    for sale in &mut sales {
        for field in ["stock", "available"] {
            sale[field] = elements(&sale["items"]).iter().map(|item| item[field].as_u64()).sum::<Option<u64>>().into();
        }
    }
    table(&sales, &["id", "name", "status", "starts_at", "ends_at", "stock", "available"])
}

fn describe_extension(done: &Value) -> String {
    let extended = format!("Holds extended: {}.", done["extended"]);
    match &done["at_maximum"] {
        stopped if stopped == 0 => extended,
        stopped => format!(
            "{extended} Stopped short by the sale's `max_hold_seconds`: {stopped}. Raise it, and run this again."
        ),
    }
}

fn print_sale(sale: &Value) -> Result<()> {
    for (field, value) in sale.as_object().into_iter().flatten().filter(|(_, value)| !value.is_array()) {
        say!("{field:<19}{}", plain(value))?;
    }
    say!("")?;
    let mut columns = vec!["sku", "name", "price", "list_price", "per_buyer", "stock", "carried", "available"];
    columns.retain(|column| {
        *column != "carried" || elements(&sale["items"]).iter().any(|item| item.get(column).is_some())
    });
    table(elements(&sale["items"]), &columns)?;
    if elements(&sale["items"]).iter().any(|item| item.get("available") == Some(&Value::Null)) {
        say!("\nWhat is available is not known, because a shard can't be reached.")?;
    }
    match &sale["pending_shards"] {
        Value::Null => Ok(()),
        shards => say!("\nShards {shards} can't be reached. They get this change when they return."),
    }
}

pub fn print_audit(audit: &Value) -> Result<()> {
    table(elements(&audit["items"]), &["sku", "stock", "available", "held", "sold", "in_transit"])?;
    let verdict = if audit["balanced"] == true { "balances" } else { "DOES NOT BALANCE" };
    say!("\nThe audit {verdict}. Events not yet in Postgres: {}.", audit["feed_pending"])
}

pub fn check_balanced(id: &str, audit: &Value) -> Result<()> {
    ensure!(
        audit["balanced"] == true,
        "the stock does not add up. Run `stockade sale pause {id}`, and keep the nodes' data and logs"
    );
    Ok(())
}
