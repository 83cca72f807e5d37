//! Webhooks: the event stream, pushed. The catalog has each one's cursor, so any router can go on where another stopped.

mod outbox;
mod secret;
mod sender;

use std::collections::BTreeMap;
use std::time::Duration;

use ledger::catalog::{Command, MAX_WEBHOOKS, Reply, Webhook};
use ledger::input::{Invalid, MAX_URL_BYTES, check_text};
use ledger::shard::Refusal;
use ledger::topology::Objection;
use ledger::{Millis, Text};
use proto::query::ReadWebhooks;
use reqwest::Url;
pub use secret::Secret;
pub use sender::Senders;
use tokio::time::Instant;

use crate::events::Cursor;
use crate::sales::BUDGET;
use crate::{Effort, Failure, Router};

const PAGE: usize = 1000;
const BACKLOG_COUNTED: usize = 10_000;
const COUNTING_PATIENCE: Duration = Duration::from_secs(2);

/// What the operator says of a webhook.
pub struct Endpoint {
    pub url: String,
    pub secret: Option<String>,
    pub names: Option<Vec<Text>>,
}

#[derive(Default)]
pub struct Backlog {
    pub events: usize,
    pub lag_seconds: u64,
}

fn seconds_since(time: Millis, now: Millis) -> u64 {
    (now - time).max(0).cast_unsigned() / 1000
}

impl Endpoint {
    fn check(&self) -> Result<(), Invalid> {
        check_text("url", &self.url, MAX_URL_BYTES)?;
        if !Url::parse(&self.url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(Invalid::new("url", "must be a whole URL that begins with https:// or http://"));
        }
        if self.names.as_ref().is_some_and(Vec::is_empty) {
            return Err(Invalid::new("types", "must list at least one. Leave it out for all"));
        }
        self.secret.iter().try_for_each(|secret| secret.parse::<Secret>().map(drop))
    }
}

impl Router {
    /// Each with its last failure.
    pub(crate) async fn webhooks(
        &self,
        deadline: Instant,
    ) -> Result<BTreeMap<Text, (Webhook, Option<String>)>, Failure> {
        self.catalog.ask(ReadWebhooks {}, deadline).await
    }

    /// `None` for one that was restored, until it is replayed.
    pub(crate) fn cursor_of(&self, webhook: &Webhook) -> Option<Cursor> {
        webhook.cursor.parse().ok().filter(|cursor| self.can_follow(cursor))
    }

    /// `None` if it can't be told now.
    pub(crate) async fn backlog(&self, webhook: &Webhook) -> Option<Backlog> {
        let (mut cursor, mut backlog, start) = (self.cursor_of(webhook)?, Backlog::default(), Instant::now());
        while backlog.events < BACKLOG_COUNTED {
            let (orders, next) = self.events(Some(cursor), PAGE, start).await.ok()?;
            for order in orders.iter().filter(|order| webhook.wants(order)).take(BACKLOG_COUNTED - backlog.events) {
                backlog.events += 1;
                backlog.lag_seconds = backlog.lag_seconds.max(seconds_since(order.standing.updated_at, self.now()));
            }
            if orders.is_empty() {
                break;
            }
            cursor = (start.elapsed() < COUNTING_PATIENCE).then_some(next)?;
        }
        Some(backlog)
    }

    /// Says whether it is new.
    pub(crate) async fn set_webhook(&self, id: &str, endpoint: Endpoint) -> Result<bool, Failure> {
        endpoint.check()?;
        let deadline = Instant::now() + BUDGET;
        // One that exists can be changed while a shard is down.
        let end = self.end_of_events(deadline).await;
        let next = |known: Option<Webhook>| {
            let (secret, since, cursor) = match known {
                Some(known) => (known.secret, known.since, known.cursor),
                None => (Secret::generate(), 0, end.clone()?.to_string()),
            };
            let (url, names, secret) =
                (endpoint.url.clone(), endpoint.names.clone(), endpoint.secret.clone().unwrap_or(secret));
            Ok(Some(Webhook { run: rand::random(), url, secret, names, since, cursor }))
        };
        self.change_webhook(id, next).await
    }

    pub(crate) async fn replay_webhook(&self, id: &str, since: Millis) -> Result<(), Failure> {
        if since > self.now() {
            return Err(Invalid::new("since", "is in the future, so the events until then would never be sent").into());
        }
        let next = |known: Option<Webhook>| {
            let (known, cursor) = (known.ok_or(Failure::WebhookNotFound)?, self.start_of_events().to_string());
            Ok(Some(Webhook { run: rand::random(), since, cursor, ..known }))
        };
        self.change_webhook(id, next).await.map(drop)
    }

    pub(crate) async fn remove_webhook(&self, id: &str) -> Result<(), Failure> {
        self.change_webhook(id, |known| known.map(|_| None).ok_or(Failure::WebhookNotFound)).await.map(drop)
    }

    /// Says whether there was none with this id.
    async fn change_webhook(
        &self,
        id: &str,
        next: impl Fn(Option<Webhook>) -> Result<Option<Webhook>, Failure>,
    ) -> Result<bool, Failure> {
        let mut effort = Effort::lasting(BUDGET);
        let changing = async {
            loop {
                let known = self.webhooks(effort.deadline).await?.remove(id).map(|(webhook, _)| webhook);
                let run = known.as_ref().map(|known| known.run);
                let command = Command::SetWebhook { id: id.into(), run, next: next(known)?.map(Box::new) };
                match self.catalog.call(command, &mut effort).await? {
                    Reply::Done => return Ok(run.is_none()),
                    Reply::Restoring => return Err(Refusal::Restoring.into()),
                    Reply::Full => {
                        return Err(Objection(format!("a cluster has at most {MAX_WEBHOOKS} webhooks")).into());
                    }
                    _ => {}
                }
            }
        };
        let changed = changing.await;
        effort.conclude(changed)
    }
}
