//! Sending the webhooks that the board has given to this router.
//!
//! Two routers may send one for a moment. That only repeats events: neither sends an event before the one ahead of it
//! has had its 2xx, and neither stores a cursor with an undelivered event before it.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use ledger::catalog::{Command, Webhook};
use ledger::{Order, OrderId, Text};
use metrics::{counter, gauge};
use parking_lot::Mutex;
use reqwest::header::CONTENT_TYPE;
use reqwest::redirect::Policy;
use tokio::sync::{Notify, OnceCell};
use tokio::time::{Instant, sleep};
use tokio_util::task::AbortOnDropHandle;

use super::outbox::Outbox;
use super::{PAGE, Secret, seconds_since};
use crate::api::event_message;
use crate::events::Cursor;
use crate::{Effort, Router};

const PATIENCE: Duration = Duration::from_secs(15);
const MOST_WAITING: usize = 10_000;
const TICK: Duration = Duration::from_millis(100);
const SAVING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub struct Senders {
    running: BTreeMap<Text, (Arc<Sender>, AbortOnDropHandle<()>)>,
}

struct Sender {
    router: Arc<Router>,
    /// Made on first use, since that takes the system's certificates, which a router needs for nothing else.
    http: OnceCell<reqwest::Client>,
    id: Text,
    webhook: Webhook,
    secret: Secret,
    outbox: Mutex<Outbox<OrderId, Arc<Order>, Cursor>>,
    has_news: Notify,
    failure: Mutex<Option<String>>,
}

async fn client() -> reqwest::Result<reqwest::Client> {
    let agent = format!("stockade/{}", proto::version::VERSION);
    reqwest::Client::builder().timeout(PATIENCE).redirect(Policy::none()).user_agent(agent).build()
}

impl Senders {
    pub fn failures(&self) -> BTreeMap<Text, String> {
        self.running.iter().filter_map(|(id, (sender, _))| Some((id.clone(), sender.failure.lock().clone()?))).collect()
    }

    pub fn keep_to(&mut self, router: &Arc<Router>, mut own: BTreeMap<Text, Webhook>) {
        self.running.retain(|id, (sender, _)| own.get(id).is_some_and(|webhook| webhook.run == sender.webhook.run));
        own.retain(|id, _| !self.running.contains_key(id));
        for (id, webhook) in own {
            let Some((cursor, secret)) = router.cursor_of(&webhook).zip(webhook.secret.parse().ok()) else { continue };
            let (router, outbox) = (router.clone(), Mutex::new(Outbox::new(cursor)));
            let (http, has_news, failure) = Default::default();
            let sender = Arc::new(Sender { router, http, id: id.clone(), webhook, secret, outbox, has_news, failure });
            self.running.insert(id, (sender.clone(), AbortOnDropHandle::new(tokio::spawn(sender.run()))));
        }
    }
}

/// Or this router would go on reporting the last lag of a webhook that is removed, or that another has taken over.
impl Drop for Sender {
    fn drop(&mut self) {
        self.report_lag(0);
    }
}

impl Sender {
    fn report_lag(&self, seconds: u64) {
        gauge!("stockade_webhook_lag_seconds", "webhook" => self.id.to_string()).set(seconds as f64);
    }

    async fn run(self: Arc<Self>) {
        let cursor = self.outbox.lock().progress().clone();
        tokio::join!(self.read(cursor.clone()), self.send(), self.save(cursor));
    }

    async fn read(&self, mut cursor: Cursor) {
        loop {
            if self.outbox.lock().waiting() < MOST_WAITING
                && let Ok((orders, next)) =
                    self.router.events(Some(cursor.clone()), PAGE, Instant::now() + SAVING_INTERVAL).await
            {
                let wanted = orders.into_iter().filter(|order| self.webhook.wants(order));
                self.outbox.lock().add(wanted.map(|order| (order.id, order)), next.clone(), Instant::now());
                self.has_news.notify_one();
                cursor = next;
            } else {
                sleep(TICK).await;
            }
        }
    }

    async fn send(&self) {
        let mut attempts = FuturesUnordered::new();
        loop {
            let due = std::iter::from_fn(|| self.outbox.lock().next(Instant::now()).cloned());
            attempts.extend(due.map(|order| self.attempt(order)));
            tokio::select! {
                Some(()) = attempts.next() => {}
                () = self.has_news.notified() => {}
                () = sleep(TICK) => {}
            }
        }
    }

    async fn attempt(&self, order: Arc<Order>) {
        let (id, body) = event_message(&order);
        let posted = self.post(&id, body).await;
        let outcome = if posted.is_ok() { "delivered" } else { "failed" };
        counter!("stockade_webhook_attempts_total", "webhook" => self.id.to_string(), "outcome" => outcome)
            .increment(1);
        let (mut outbox, mut failure) = (self.outbox.lock(), self.failure.lock());
        outbox.settle(order.id, posted.is_ok(), Instant::now());
        match posted {
            // The cause alone, since the URL may have a password.
            Err(error) if failure.replace(format!("event {id}: {}", error.root_cause())).is_none() => {
                tracing::warn!(webhook = %self.id, "a webhook fails, and will keep trying: {}", error.root_cause());
            }
            _ if !outbox.is_failing() => *failure = None,
            _ => {}
        }
    }

    async fn post(&self, id: &str, body: Vec<u8>) -> Result<()> {
        let seconds = self.router.now() / 1000;
        let http = self.http.get_or_try_init(client).await?;
        let request = http.post(&self.webhook.url).header(CONTENT_TYPE, "application/json");
        let request = request.header("webhook-id", id).header("webhook-timestamp", seconds);
        let request = request.header("webhook-signature", self.secret.sign(id, seconds, &body)).body(body);
        let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
        let status = response.status();
        // A short body is read, so that its connection can be used again.
        let _ = response.chunk().await;
        ensure!(status.is_success(), "the endpoint answered {status}");
        Ok(())
    }

    async fn save(&self, mut saved: Cursor) {
        loop {
            sleep(SAVING_INTERVAL).await;
            let (progress, oldest) = {
                let outbox = self.outbox.lock();
                (outbox.progress().clone(), outbox.first_events().map(|order| order.standing.updated_at).min())
            };
            self.report_lag(oldest.map_or(0, |oldest| seconds_since(oldest, self.router.now())));
            let command =
                Command::NoteDelivery { id: self.id.clone(), run: self.webhook.run, cursor: progress.to_string() };
            if progress != saved
                && self.router.catalog.call(command, &mut Effort::lasting(SAVING_INTERVAL)).await.is_ok()
            {
                saved = progress;
            }
        }
    }
}
