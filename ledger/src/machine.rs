//! What the catalog and a shard have in common: commands are decided into events, and only events change state.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Few, Millis};

/// An entry takes no more commands once its work has come to this many lines of orders or items of sales. An order can
/// be a thousand times the size of another, so a count of commands bounds neither memory nor a journal record.
/// Replicas must agree on it, so it is part of the stored format.
pub const LINES_PER_ENTRY: usize = 4096;
/// The most commands that [`Rules::expect`] is shown at once.
pub(crate) const LOOKAHEAD: usize = 32;

pub trait Rules: Send + Sync + 'static {
    type Command: Serialize + DeserializeOwned + Send + Sync;
    type Reply: Serialize + DeserializeOwned + Send;
    type Event: Serialize + DeserializeOwned + Send + Sync;

    /// Must give the same decision on every replica and in every later version, since logs are applied again.
    fn decide(&self, command: &Self::Command, now: Millis) -> Decision<Self>;

    fn evolve(&mut self, event: &Self::Event, moment: Moment);

    /// The size of a command, towards [`LINES_PER_ENTRY`]. Its decision may be larger.
    fn lines_of(command: &Self::Command) -> usize;

    /// The size of a decision, towards [`LINES_PER_ENTRY`].
    fn lines_in(decision: &Decision<Self>) -> usize;

    /// A chance to fetch from memory, all at once, what these commands will need one after the other.
    fn expect(&self, _commands: &[Self::Command]) {}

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
    /// For the commands that were carried out. The rest did nothing: the entry was full, or past its deadline.
    pub replies: Vec<R::Reply>,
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
        let (mut replies, mut events) = (Vec::new(), Vec::new());
        self.apply_each(stamp, batch, |decision| {
            replies.push(decision.reply);
            events.extend(decision.events);
        });
        Applied { replies, record: (!events.is_empty()).then_some(Record { time: self.moment.time, events }) }
    }

    /// The same, handing over each decision as it is carried out, while it is still in the processor's cache.
    pub fn apply_each(&mut self, stamp: Millis, batch: &Batch<R::Command>, mut carried_out: impl FnMut(Decision<R>)) {
        let time = self.moment.time.max(stamp);
        self.moment.time = time;
        if time > batch.deadline {
            return;
        }
        let (next, mut lines) = (Moment { time, position: self.moment.position + 1 }, 0);
        for commands in batch.commands.chunks(LOOKAHEAD) {
            self.state.expect(commands);
            for command in commands {
                if lines >= LINES_PER_ENTRY {
                    return;
                }
                let decision = self.state.decide(command, time);
                lines += R::lines_in(&decision);
                for event in &decision.events {
                    self.state.evolve(event, next);
                    self.moment = next;
                }
                carried_out(decision);
            }
        }
    }

    /// The replies that `apply` would give, if the commands need no log entry.
    ///
    /// A sale's opening or end needs one even to refuse, or a later leader with a slower clock could undo it.
    pub fn answer(&self, stamp: Millis, commands: &[R::Command]) -> Option<Vec<R::Reply>> {
        let time = self.moment.time.max(stamp);
        let decisions = commands.iter().map(|command| (command, self.state.decide(command, time)));
        let reply = |(command, decision): (_, Decision<R>)| {
            let unchanged = decision.events.is_empty() && !self.state.turns_between(command, self.moment.time, time);
            unchanged.then_some(decision.reply)
        };
        until_lines(LINES_PER_ENTRY, decisions, |(_, decision)| R::lines_in(decision)).map(reply).collect()
    }

    /// Takes in the journal's next record.
    pub fn replay(&mut self, record: &Record<R::Event>) {
        self.moment = Moment { time: record.time, position: self.moment.position + 1 };
        for event in &record.events {
            self.state.evolve(event, self.moment);
        }
    }
}

/// The first of some things, up to the one that brings their lines to `most`.
pub fn until_lines<T>(
    most: usize,
    mut things: impl Iterator<Item = T>,
    lines_of: impl Fn(&T) -> usize,
) -> impl Iterator<Item = T> {
    let mut lines = 0;
    std::iter::from_fn(move || (lines < most).then(|| things.next())?.inspect(|thing| lines += lines_of(thing)))
}
