//! Partitions and delay.

use std::time::Duration;

use anyhow::Result;

use super::Act;
use crate::rig::{Harm, NODES, ROUTERS, Way, both_ways, ways};

impl Act<'_> {
    async fn harm(&self, ways: Vec<Way>, harm: Harm, details: String) -> Result<()> {
        self.note(details);
        let _harmed = self.rig.network.harm(ways, harm);
        self.last().await;
        // The others must have elected a leader, and routers moved to it, for a deposed one to do harm.
        self.dice.dawdle(0..=1500).await;
        Ok(())
    }

    async fn cut(&self, these: &[usize], those: &[usize]) -> Result<()> {
        let details = format!("between {} and {}", self.rig.names(these), self.rig.names(those));
        self.harm(both_ways(these, those), Harm::Cut, details).await
    }

    pub async fn partition(&self) -> Result<()> {
        let (nodes, routers) = (self.dice.shuffled(NODES), self.dice.shuffled(ROUTERS));
        match self.dice.pick(1..=6) {
            1 | 2 => self.cut(&nodes[..1], &nodes[1..]).await,
            3 | 4 => self.cut(&[nodes[0], routers[0]], &[nodes[1], nodes[2], routers[1]]).await,
            5 => self.cut(&nodes[..1], &nodes[1..2]).await,
            _ => self.harm(ways(&NODES, &NODES), Harm::Cut, "between all nodes".into()).await,
        }
    }

    pub async fn cut_one_way(&self) -> Result<()> {
        let nodes = self.dice.shuffled(NODES);
        let others = [&nodes[1..self.dice.pick(2..=3) as usize], &ROUTERS[..self.dice.pick(0..=2) as usize]].concat();
        let (from, to) = if self.dice.one_in(2) { (&nodes[..1], &others[..]) } else { (&others[..], &nodes[..1]) };
        self.harm(ways(from, to), Harm::Cut, format!("from {} to {}", self.rig.names(from), self.rig.names(to))).await
    }

    pub async fn cut_router(&self) -> Result<()> {
        let (router, nodes) = ([self.dice.one_of(ROUTERS)], self.some_of(NODES, 3));
        if self.dice.one_in(2) {
            return self.cut(&router, &nodes).await;
        }
        // Its requests take effect, and it never hears so before it has to answer them.
        self.note(format_args!("from {} to {}", self.rig.names(&nodes), self.rig.names(&router)));
        let _harmed = self.rig.network.harm(ways(&nodes, &router), Harm::Cut);
        self.dice.dawdle(4000..=5500).await;
        Ok(())
    }

    pub async fn delay(&self) -> Result<()> {
        let everyone = [&NODES[..], &ROUTERS].concat();
        let (slow, millis) = ([*self.dice.one_of(&everyone)], self.dice.one_of([20, 100, 400]));
        let details = format!("{millis} ms to and from {}", self.rig.names(&slow));
        self.harm(both_ways(&slow, &everyone), Harm::Delay(Duration::from_millis(millis)), details).await
    }
}
