//! Three times the orders that the cluster can take, sent whatever the answers are, with payments beside them.
//!
//! They come in gRPC batches. Over HTTP, sending that many takes more cores than making the orders does.

use std::cell::Cell;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use futures_util::future::try_join3;
use futures_util::{Stream, StreamExt, TryStreamExt, stream};
use prost::Message;
use prost::bytes::Bytes;
use proto::api::orders_client::OrdersClient;
use proto::api::{Ask, NewOrder};
use tokio::time::{Instant, sleep, sleep_until};
use tonic::transport::Channel;

use crate::Bench;
use crate::cluster::{AMPLE, Cluster};
use crate::measure::median;
use crate::report::{Finding, table_head, thousands};
use crate::usage::resident_bytes;

const BATCH: usize = 1000;
/// Both keep the cluster busy, and are too few to be shed. The better of the two rates is its best.
const CALLS_AT_ONCE: [usize; 2] = [32, 64];
const FACTOR: f64 = 3.0;
const CONFIRMS_A_SECOND: u64 = 200;
const MEMORY_SAMPLES_A_SECOND: f64 = 10.0;
/// How an `OrderResult` begins if it has an order.
const ORDER_TAG: u8 = 0x0A;

struct Crowd<'a> {
    cluster: &'a Cluster,
    client: OrdersClient<Channel>,
    sent: Cell<u64>,
    made: Cell<u64>,
}

/// Each comes when it is due, however late the one before was taken.
fn ticks(per_second: f64, time: Duration) -> impl Stream<Item = Instant> {
    let start = Instant::now();
    stream::iter(0..(per_second * time.as_secs_f64()) as u64).then(move |nth| async move {
        let due = start + Duration::from_secs_f64(nth as f64 / per_second);
        sleep_until(due).await;
        due
    })
}

fn lasting(time: Duration) -> impl Stream {
    stream::repeat(()).take_until(sleep(time))
}

impl<'a> Crowd<'a> {
    async fn warmed_up(cluster: &'a Cluster) -> Result<Self> {
        cluster.open_sale(1, AMPLE).await?;
        let crowd = Self { cluster, client: cluster.grpc().await?, sent: 0.into(), made: 0.into() };
        crowd.rate(lasting(Duration::from_secs(1)), Some(CALLS_AT_ONCE[0])).await.map(|_| crowd)
    }

    /// It writes numbers into copies of one order, so that sending takes little from the cluster's cores.
    fn orders(&self) -> Vec<Bytes> {
        let items = vec![Ask { sku: "A".into(), quantity: None }];
        let order =
            NewOrder { idempotency_key: Some("key".into()), buyer: "#".repeat(12), items, ..NewOrder::default() }
                .encode_to_vec();
        let (at, mut all) = (order.iter().position(|byte| *byte == b'#').expect("it has a buyer"), order.repeat(BATCH));
        for (order, number) in all.chunks_mut(order.len()).zip(self.sent.replace(self.sent.get() + BATCH as u64)..) {
            (0..12).for_each(|digit| order[at + digit] = b'a' + (number >> (4 * digit) & 15) as u8);
        }
        let all = Bytes::from(all);
        all.chunks(order.len()).map(|order| all.slice_ref(order)).collect()
    }

    async fn send(&self) -> Result<()> {
        match self.client.clone().place_orders(self.cluster.batch(self.orders())?).await {
            Ok(answer) => self.made.update(|made| {
                made + answer.get_ref().results.iter().filter(|result| result[0] == ORDER_TAG).count() as u64
            }),
            Err(status) if status.message().starts_with("overloaded") => {}
            Err(status) => bail!("a batch failed: {status}"),
        }
        Ok(())
    }

    /// Gives the orders that were made in a second.
    async fn rate(&self, calls: impl Stream, at_once: Option<usize>) -> Result<f64> {
        let (start, before) = (Instant::now(), self.made.get());
        calls.map(Ok).try_for_each_concurrent(at_once, |_| self.send()).await?;
        Ok((self.made.get() - before) as f64 / start.elapsed().as_secs_f64())
    }
}

async fn best_rate(bench: &Bench, time: Duration) -> Result<f64> {
    let mut best = 0.0;
    for at_once in CALLS_AT_ONCE {
        let cluster = Cluster::start(&bench.stockade, 3).await?;
        best = Crowd::warmed_up(&cluster).await?.rate(lasting(time), Some(at_once)).await?.max(best);
    }
    Ok(best)
}

/// The best rate, that under overload, the failed confirms, their median and slowest, and the router's memory in each half.
async fn round(bench: &Bench) -> Result<[f64; 7]> {
    let time = Duration::from_secs(2 * bench.seconds);
    let (best, cluster) = (best_rate(bench, time).await?, Cluster::start(&bench.stockade, 3).await?);
    let (crowd, mut held) = (Crowd::warmed_up(&cluster).await?, Vec::new());
    cluster.fill(0..CONFIRMS_A_SECOND * time.as_secs(), |order| held.push(order.id)).await?;

    let confirm = async |(due, order): (Instant, &String)| (cluster.confirm(order).await.is_ok(), due.elapsed());
    let confirms =
        ticks(CONFIRMS_A_SECOND as f64, time).zip(stream::iter(&held)).map(confirm).buffer_unordered(held.len());
    let memory = ticks(MEMORY_SAMPLES_A_SECOND, time).map(|_| resident_bytes(cluster.routers[0].id()));
    let flood = crowd.rate(ticks(FACTOR * best / BATCH as f64, time), None);
    let (flooded, confirms, memory): (_, Vec<_>, Vec<_>) =
        try_join3(flood, confirms.map(Ok).try_collect(), memory.try_collect()).await?;

    let failed = confirms.iter().filter(|(is_done, _)| !is_done).count() as u64;
    let (units, made) = (cluster.held_units().await?, crowd.made.get());
    ensure!((made..=made + failed).contains(&units), "{made} orders were answered, and {units} units are held");
    let waits = || confirms.iter().map(|(_, time)| time.as_secs_f64() * 1000.0);
    let peak = |half: &[u64]| half.iter().max().map_or(0.0, |bytes| (bytes >> 20) as f64);
    let (early, late) = memory.split_at(memory.len() / 2);
    Ok([best, flooded, failed as f64, median(waits()), waits().fold(0.0, f64::max), peak(early), peak(late)])
}

pub async fn run(bench: &Bench) -> Result<Vec<Finding>> {
    let rounds: Vec<_> = stream::iter(0..bench.rounds).then(|_| round(bench)).try_collect().await?;
    let [best, flooded, _, usual, slowest, early, late] =
        std::array::from_fn(|at| median(rounds.iter().map(|round| round[at])));
    table_head(&["Three times the load, in batches of 1,000", ""]);
    println!("| Orders made | {} a second, against {} at best |", thousands(flooded), thousands(best));
    println!("| Confirms | p50 {usual:.0} ms, and the slowest {slowest:.0} ms |");
    println!("| The router's peak memory | {early:.0} MiB in the first half, and {late:.0} in the second |");
    Ok(vec![
        Finding::at_least("At three times the load, against the best rate", 0.9, flooded / best, "x"),
        Finding::at_most("Confirms that fail meanwhile", 0.0, rounds.iter().map(|round| round[2]).sum(), ""),
        Finding::at_most("The router's memory, second half against first", 1.1, late / early, "x"),
    ])
}
