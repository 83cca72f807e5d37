//! A deterministic simulation of one sale: real routers and real ledgers, on a network that loses, doubles, delays and
//! reorders, under a clock that jumps from one event to the next. A seed replays exactly.
//!
//! Raft is not simulated. Each group is one ledger, behind replicas of which one at most leads.

mod groups;
mod network;
mod workload;

use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

use ledger::Millis;
use parking_lot::Mutex;
use rand::SeedableRng;
use rand::rngs::Xoshiro256PlusPlus;
use tokio::time::{Instant, timeout};

use crate::history::{History, Time};

/// What the nodes' clocks show at the start.
const START: Millis = 1_800_000_000_000;

const LONGEST_SCHEDULE: Duration = Duration::from_secs(300);

type Random = Xoshiro256PlusPlus;

/// All that is outside the routers.
struct World {
    began: Instant,
    random: Random,
    groups: groups::Groups,
    weather: network::Weather,
    history: History,
}

type Shared = Arc<Mutex<World>>;

impl World {
    fn now(&self) -> Time {
        self.began.elapsed().as_millis() as Time
    }
}

pub fn run(seed: u64) -> History {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime with no I/O needs nothing that can fail").block_on(async {
        let mut random = Random::seed_from_u64(seed);
        let (groups, weather) = (groups::Groups::new(&mut random), network::Weather::new(&mut random));
        let world =
            Arc::new(Mutex::new(World { began: Instant::now(), random, groups, weather, history: History::default() }));
        tokio::spawn(groups::expire_holds(world.clone()));
        let workload = workload::Workload { world: world.clone(), routers: RefCell::default() };
        // One that hangs leaves a history with no last audit, which does not pass.
        let _ = timeout(LONGEST_SCHEDULE, workload.run()).await;
        std::mem::take(&mut world.lock().history)
    })
}
