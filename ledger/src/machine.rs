//! What the catalog and a shard have in common: commands are decided into events, and only events change state.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Few, Millis};

pub trait Rules: Send + Sync + 'static {
    type Command: Serialize + DeserializeOwned + Send + Sync;
    type Reply: Serialize + DeserializeOwned + Send;
    type Event: Serialize + DeserializeOwned + Send + Sync;

    /// Must give the same decision on every replica and in every later version, since logs are applied again.
    fn decide(&self, command: &Self::Command, now: Millis) -> Decision<Self>;

    fn evolve(&mut self, event: &Self::Event, moment: Moment);

    /// Whether the passing of time alone turns this command's reply for good, as the end of a sale does.
    fn turns_between(&self, _command: &Self::Command, _from: Millis, _to: Millis) -> bool {
        false
    }
}

pub struct Decision<R: Rules + ?Sized> {
    pub reply: R::Reply,
    pub events: Few<R::Event>,
}

impl<R: Rules> Decision<R> {
    pub(crate) fn only(reply: R::Reply) -> Self {
        Self { reply, events: Few::new() }
    }

    pub(crate) fn with(reply: R::Reply, event: R::Event) -> Self {
        Self { reply, events: Few::from_buf([event]) }
    }
}

/// Where an event stands in its group's history.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Moment {
    pub time: Millis,
    /// The number of its journal record. Records are numbered from 1, without gaps.
    pub position: u64,
}

/// The commands of one Raft entry, applied in order.
#[derive(Debug, Serialize, Deserialize)]
pub struct Batch<C> {
    /// In the group's own time. It is what bounds how late an unanswered command can take effect.
    pub deadline: Millis,
    pub commands: Vec<C>,
}

/// One value of the journal: everything that one entry changed.
#[derive(Debug, Serialize, Deserialize)]
pub struct Record<E> {
    pub time: Millis,
    pub events: Vec<E>,
}

pub struct Applied<R: Rules> {
    /// One for each command, or `None` if the batch came after its deadline and nothing was done.
    pub replies: Option<Vec<R::Reply>>,
    /// `None` if nothing changed. Otherwise it belongs in the journal at the ledger's new position.
    pub record: Option<Record<R::Event>>,
}

/// One replica's state, and how far it has come.
pub struct Ledger<R> {
    pub state: R,
    pub moment: Moment,
}

impl<R: Rules> Ledger<R> {
    pub fn new(state: R) -> Self {
        Self { state, moment: Moment::default() }
    }

    pub fn apply(&mut self, stamp: Millis, batch: &Batch<R::Command>) -> Applied<R> {
        let time = self.moment.time.max(stamp);
        self.moment.time = time;
        if time > batch.deadline {
            return Applied { replies: None, record: None };
        }
        let next = Moment { time, position: self.moment.position + 1 };
        let mut replies = Vec::with_capacity(batch.commands.len());
        let mut events = Vec::with_capacity(batch.commands.len());
        for command in &batch.commands {
            let decision = self.state.decide(command, time);
            replies.push(decision.reply);
            for event in decision.events {
                self.state.evolve(&event, next);
                events.push(event);
            }
        }
        let record = (!events.is_empty()).then(|| {
            self.moment = next;
            Record { time, events }
        });
        Applied { replies: Some(replies), record }
    }

    /// The replies that `apply` would give, if the commands need no log entry.
    ///
    /// A sale's opening or end needs one even to refuse, or a later leader with a slower clock could undo it.
    pub fn answer(&self, stamp: Millis, commands: &[R::Command]) -> Option<Vec<R::Reply>> {
        let time = self.moment.time.max(stamp);
        let reply = |command| {
            let decision = self.state.decide(command, time);
            let unchanged = decision.events.is_empty() && !self.state.turns_between(command, self.moment.time, time);
            unchanged.then_some(decision.reply)
        };
        commands.iter().map(reply).collect()
    }

    /// Takes in the journal's next record.
    pub fn replay(&mut self, record: &Record<R::Event>) {
        self.moment = Moment { time: record.time, position: self.moment.position + 1 };
        for event in &record.events {
            self.state.evolve(event, self.moment);
        }
    }
}
