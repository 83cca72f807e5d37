//! A deterministic simulation of one sale: real routers and real ledgers, on a network that loses, doubles, delays and
//! reorders, under a clock that jumps from one event to the next. A seed replays exactly.
//!
//! Raft is not simulated. Each group is one ledger, behind replicas of which one at most leads.

mod groups;
mod network;
mod routers;

use std::sync::Arc;
use std::time::Duration;

use futures_util::future::{join, join_all};
use ledger::{GroupId, Millis};
use parking_lot::Mutex;
use routers::Routers;
use tokio::time::{Instant, sleep, timeout};

use crate::check::{Violation, check, check_punctuality};
use crate::dice::Dice;
use crate::history::{History, Time};
use crate::workload::{MAX_HOLD_SECONDS, RUSH_MILLIS, Workload, any_terms};

/// What the nodes' clocks show at the start.
const START: Millis = 1_800_000_000_000;
/// Longer than a stray message lives, and then a sweep takes.
const SETTLING: Duration = Duration::from_secs(16);
const LONGEST_SCHEDULE: Duration = Duration::from_secs(300);

/// All that is outside the routers.
struct World {
    began: Instant,
    dice: Dice,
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

#[derive(PartialEq, Eq)]
pub struct Schedule {
    pub history: History,
    /// From here on nothing was broken, and everything had had time to settle.
    pub calm_from: Time,
}

impl Schedule {
    pub fn violations(&self) -> Vec<Violation> {
        [check(&self.history), check_punctuality(&self.history, self.calm_from)].concat()
    }
}

pub fn run(seed: u64) -> Schedule {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_time().start_paused(true).build();
    runtime.expect("a runtime with no I/O needs nothing that can fail").block_on(async {
        let dice = Dice::new(seed);
        let (groups, weather) = (groups::Groups::new(&dice), network::Weather::new(&dice));
        let world = World { began: Instant::now(), dice: dice.fork(), groups, weather, history: History::default() };
        let world = Arc::new(Mutex::new(world));
        tokio::spawn(groups::expire_holds(world.clone()));
        let workload = Workload::new(Routers::start(world.clone(), dice.fork()), any_terms(&dice, 1, 0), 1);
        let mut calm_from = 0;
        let schedule = async {
            workload.front.open_sale(&workload.terms).await;
            if dice.one_in(4) {
                workload.rush(&dice).await;
                sleep(Duration::from_secs(MAX_HOLD_SECONDS + 2)).await;
            } else {
                join(workload.rush(&dice), storm(&world, &workload.front, dice.fork())).await;
                sleep(SETTLING).await;
                calm_from = world.lock().now();
            }
            workload.sell_the_rest().await
        };
        // One that hangs leaves a history with no last audit, which does not pass.
        let audit = timeout(LONGEST_SCHEDULE, schedule).await.ok().flatten();
        let commits = std::mem::take(&mut world.lock().history);
        Schedule {
            history: History { terms: workload.terms, calls: workload.calls.take(), audit, ..commits },
            calm_from,
        }
    })
}

async fn storm(world: &Shared, routers: &Routers, dice: Dice) {
    world.lock().weather.loses_one_in = dice.one_of([None, Some(50), Some(10), Some(4)]);
    let mishap = async |_| {
        dice.dawdle(0..=dice.one_of([100, RUSH_MILLIS])).await;
        if dice.one_in(3) {
            routers.replace_one();
        } else {
            let group = GroupId(dice.pick(0..=world.lock().groups.cluster.shards.into()) as u16);
            network::hold_election(world.clone(), group, Duration::from_millis(dice.pick(0..=5000))).await;
        }
    };
    join(join_all((0..dice.pick(0..=4)).map(mishap)), sleep(Duration::from_millis(RUSH_MILLIS))).await;
    world.lock().weather.loses_one_in = None;
}
