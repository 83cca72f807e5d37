//! Clocks that jump.

use anyhow::Result;

use super::Act;
use crate::history::Time;
use crate::rig::{Knob, NODES, ROUTERS};

/// The promises about time assume that a majority of clocks are right. News of a wrong one can be this late.
const REMEMBERED_FOR: Time = 20_000;

impl Act<'_> {
    pub async fn shift_clock(&self, direction: i64) -> Result<()> {
        let (mut last, now) = (self.stage.bad_clock.lock().await, || self.stage.client.now());
        let recent = last.filter(|(_, until)| now() < until + REMEMBERED_FOR).map(|(node, _)| node);
        let (node, router) = (recent.unwrap_or(self.dice.one_of(NODES)), self.dice.one_of(ROUTERS));
        let victims = &[node, router][..self.dice.pick(1..=2) as usize];
        let seconds = self.dice.one_of([2, 60, 86_400, 86_400]);
        let shift = |by| victims.iter().try_for_each(|at| self.rig.servers[*at].turn(Knob::ClockAheadSeconds, by));
        self.note(format_args!("{} by {seconds} s", self.rig.names(victims)));
        shift(direction * seconds)?;
        self.last().await;
        *last = Some((node, now()));
        shift(0)
    }
}
