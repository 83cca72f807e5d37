//! The network between the processes: a relay for each pair, which can hold bytes back.
//!
//! As with TCP over a real partition, nothing is refused and nothing is lost from the middle. What was sent, and the
//! end of the connection too, arrives when the cut heals, however late that is.

use std::collections::BTreeMap;
use std::io;
use std::net::SocketAddr;
use std::time::Duration;

use futures_util::future::join;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::tcp::{OwnedReadHalf, OwnedWriteHalf};
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep_until};

const CHUNK_BYTES: usize = 64 << 10;
const CHUNKS_ON_THE_WAY: usize = 256;

/// From one process to another, by their places in the rig.
pub type Way = (usize, usize);

pub fn ways(from: &[usize], to: &[usize]) -> Vec<Way> {
    from.iter().flat_map(|from| to.iter().map(|to| (*from, *to))).collect()
}

pub fn both_ways(these: &[usize], those: &[usize]) -> Vec<Way> {
    [ways(these, those), ways(those, these)].concat()
}

#[derive(Clone, Copy, PartialEq)]
pub enum Harm {
    Cut,
    Delay(Duration),
}

type Harms = watch::Receiver<Vec<Harm>>;

#[derive(Default)]
pub struct Network {
    ways: BTreeMap<Way, watch::Sender<Vec<Harm>>>,
    relays: JoinSet<()>,
}

/// It heals when it is dropped.
#[must_use]
pub struct Harmed<'a> {
    network: &'a Network,
    ways: Vec<Way>,
    harm: Harm,
}

impl Network {
    /// Gives the address at which `from` reaches `to`, which itself listens at `address`, and is `delay` away.
    pub async fn connect(&mut self, (from, to): Way, address: SocketAddr, delay: Duration) -> io::Result<SocketAddr> {
        let distance = || watch::Sender::new(Vec::from_iter((!delay.is_zero()).then_some(Harm::Delay(delay))));
        let [there, back] =
            [(from, to), (to, from)].map(|way| self.ways.entry(way).or_insert_with(distance).subscribe());
        let listener = TcpListener::bind((address.ip(), 0)).await?;
        let entrance = listener.local_addr()?;
        self.relays.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((caller, _)) = listener.accept().await {
                connections.spawn(relay(caller, address, there.clone(), back.clone()));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(entrance)
    }

    /// Ways that nothing takes, as between two routers, are left out.
    pub fn harm(&self, ways: impl IntoIterator<Item = Way>, harm: Harm) -> Harmed<'_> {
        let ways: Vec<_> = ways.into_iter().filter(|way| self.ways.contains_key(way)).collect();
        ways.iter().for_each(|way| self.ways[way].send_modify(|harms| harms.push(harm)));
        Harmed { network: self, ways, harm }
    }
}

impl Drop for Harmed<'_> {
    fn drop(&mut self) {
        for way in &self.ways {
            self.network.ways[way].send_modify(|harms| _ = harms.extract_if(.., |harm| *harm == self.harm).next());
        }
    }
}

async fn passable(harms: &mut Harms) {
    // It fails only when the network is gone, and the relays with it.
    let _ = harms.wait_for(|harms| !harms.contains(&Harm::Cut)).await;
}

async fn relay(caller: TcpStream, address: SocketAddr, mut there: Harms, mut back: Harms) -> io::Result<()> {
    passable(&mut there).await;
    passable(&mut back).await;
    let called = TcpStream::connect(address).await?;
    caller.set_nodelay(true).and(called.set_nodelay(true))?;
    let ((from_caller, to_caller), (from_called, to_called)) = (caller.into_split(), called.into_split());
    join(carry(from_caller, to_called, there), carry(from_called, to_caller, back)).await;
    Ok(())
}

async fn carry(mut from: OwnedReadHalf, mut to: OwnedWriteHalf, mut harms: Harms) {
    let (sent, mut on_the_way) = mpsc::channel(CHUNKS_ON_THE_WAY);
    let delays = harms.clone();
    let receive = async move {
        let mut buffer = vec![0; CHUNK_BYTES];
        while let Ok(count @ 1..) = from.read(&mut buffer).await {
            let delay = |harm: &Harm| if let Harm::Delay(delay) = harm { Some(*delay) } else { None };
            let due = delays.borrow().iter().filter_map(delay).max().map(|delay| Instant::now() + delay);
            if sent.send((due, buffer[..count].to_vec())).await.is_err() {
                break;
            }
        }
    };
    let deliver = async move {
        while let Some((due, bytes)) = on_the_way.recv().await {
            if let Some(due) = due {
                sleep_until(due).await;
            }
            passable(&mut harms).await;
            if to.write_all(&bytes).await.is_err() {
                break;
            }
        }
        passable(&mut harms).await;
    };
    join(receive, deliver).await;
}
