//! One sale with a queue, which lasts the whole run. Buyers join, ask again and order, and the stock is raised.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use futures_util::future::join;
use futures_util::{StreamExt, stream};
use reqwest::{Method, RequestBuilder};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::client::{Client, Reply, send};
use crate::check::{Promise, Queuer, Violation, check_queue};
use crate::dice::Dice;
use crate::rig::PATIENCE;

const SALE: &str = "queue";
/// These come before the opening, and are shuffled.
const EARLY_BUYERS: usize = 40;
const ARRIVAL_INTERVAL: Duration = Duration::from_millis(50);
const RESTOCK_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// The stock stays so far behind the crowd that the cursor never comes near the back.
const BUYERS_FOR_A_UNIT: usize = 4;
const AT_ONCE: usize = 32;
const DAY_SECONDS: u64 = 86_400;

pub struct Queue<'a> {
    client: &'a Client<'a>,
    queuers: RefCell<Vec<Queuer>>,
    /// How many have been told of their place.
    joined: Cell<usize>,
}

/// Repeats a call until it has an answer that says what happened.
async fn insist(request: impl Fn() -> RequestBuilder) -> (u16, Value) {
    loop {
        match send(request()).await {
            Reply::Answer(status @ ..500, body) => return (status, body),
            _ => sleep(RETRY_PAUSE).await,
        }
    }
}

impl<'a> Queue<'a> {
    /// Before any fault. Neither a hold nor an admission ends during the run.
    pub async fn open(client: &'a Client<'a>) -> Self {
        let queue = Self { client, queuers: RefCell::default(), joined: Cell::default() };
        let terms = json!({
            "starts_at": client.written(DAY_SECONDS as i64 * 1000),
            "hold_seconds": DAY_SECONDS,
            "entry": {"queue": true, "pass_seconds": DAY_SECONDS},
            "items": [{"sku": "A", "stock": 1}],
        });
        insist(|| queue.call(Method::PUT, "", &terms)).await;
        stream::iter(0..EARLY_BUYERS).for_each_concurrent(AT_ONCE, |_| queue.arrive()).await;
        insist(|| queue.call(Method::PATCH, "", &json!({"starts_at": client.written(0)}))).await;
        queue
    }

    fn call(&self, method: Method, rest: &str, body: &Value) -> RequestBuilder {
        self.client.request(method, &format!("sales/{SALE}{rest}")).json(body)
    }

    async fn arrive(&self) {
        let nth = self.queuers.borrow().len();
        self.queuers.borrow_mut().push(Queuer { buyer: format!("queuer-{nth}"), ..Queuer::default() });
        self.ask(nth, false).await;
        self.joined.update(|joined| joined + 1);
    }

    /// Asks for a pass, and orders if there is one. Without a ticket, the answer comes from the buyer's shard.
    async fn ask(&self, nth: usize, with_ticket: bool) {
        let Queuer { buyer, tickets, .. } = self.queuers.borrow()[nth].clone();
        let asking = json!({"buyer": buyer, "ticket": tickets.first().filter(|_| with_ticket)});
        let (_, answer) = insist(|| self.call(Method::POST, "/pass", &asking)).await;
        let pass = answer["pass"].as_str();
        {
            let queuer = &mut self.queuers.borrow_mut()[nth];
            queuer.is_admitted = pass.is_some();
            queuer.was_admitted |= pass.is_some();
            // An answer with neither is no place at all, and shows as a second one.
            let ticket = answer["ticket"].as_str().map_or_else(|| answer.to_string(), String::from);
            queuer.tickets.extend(pass.is_none().then_some(ticket));
        }
        if let Some(pass) = pass {
            let order = json!({"buyer": buyer, "items": [{"sku": "A"}], "channel": "key"});
            let (status, _) = insist(|| self.client.order(SALE, "key", &order).header("Stockade-Pass", pass)).await;
            self.queuers.borrow_mut()[nth].has_order = matches!(status, 200 | 201);
        }
    }

    async fn restock(&self) -> u64 {
        let stock = (self.joined.get() / BUYERS_FOR_A_UNIT) as u64;
        insist(|| self.call(Method::PATCH, "", &json!({"items": [{"sku": "A", "stock": stock}]}))).await;
        stock
    }

    /// For as long as `is_open`.
    pub async fn trade(&self, is_open: &Cell<bool>, dice: Dice) {
        let ticks = |interval| stream::repeat(interval).then(sleep).take_while(|()| std::future::ready(is_open.get()));
        let crowd = ticks(ARRIVAL_INTERVAL).for_each_concurrent(AT_ONCE, async |()| {
            self.arrive().await;
            let anyone = dice.pick(0..=self.queuers.borrow().len() as u64 - 1) as usize;
            self.ask(anyone, dice.one_in(2)).await;
        });
        join(crowd, ticks(RESTOCK_INTERVAL).for_each(async |()| _ = self.restock().await)).await;
    }

    /// Once nothing is broken. Also gives how many joined.
    pub async fn judge(&self) -> (usize, Vec<Violation>) {
        let count = self.queuers.borrow().len();
        let closing = async {
            let stock = self.restock().await;
            while insist(|| self.call(Method::GET, "/queue", &Value::Null)).await.1["waiting"].as_u64()
                > Some(count as u64 - stock)
            {
                sleep(RETRY_PAUSE).await;
            }
            // By then every router has the cursor.
            sleep(3 * RESTOCK_INTERVAL).await;
            stream::iter(0..count).for_each_concurrent(8 * AT_ONCE, |nth| self.ask(nth, false)).await;
            check_queue(&self.queuers.borrow(), stock)
        };
        let stuck = |_| vec![Violation { promise: Promise::Progress, evidence: "the queue did not move".into() }];
        (count, timeout(PATIENCE, closing).await.unwrap_or_else(stuck))
    }
}
