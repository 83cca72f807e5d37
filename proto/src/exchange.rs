//! Calls that share one stream, matched to their answers by number.

use std::collections::HashMap;

use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::UnboundedReceiverStream;

/// Dropping it ends the stream of calls, and fails those that wait.
pub struct Exchange<Call, Answer> {
    /// Callers bound what they have in flight, and keep-alive ends a stream whose other end has stopped reading.
    outbox: mpsc::UnboundedSender<(u64, Call)>,
    waiting: HashMap<u64, oneshot::Sender<Answer>>,
    last_id: u64,
}

impl<Call, Answer> Exchange<Call, Answer> {
    /// With the numbered calls, to be sent.
    pub fn new() -> (Self, UnboundedReceiverStream<(u64, Call)>) {
        let (outbox, calls) = mpsc::unbounded_channel();
        (Self { outbox, waiting: HashMap::new(), last_id: 0 }, calls.into())
    }

    pub fn call(&mut self, call: Call) -> oneshot::Receiver<Answer> {
        let (done, answer) = oneshot::channel();
        self.last_id += 1;
        self.waiting.insert(self.last_id, done);
        let _ = self.outbox.send((self.last_id, call));
        answer
    }

    pub fn answer(&mut self, id: u64, answer: Answer) {
        if let Some(done) = self.waiting.remove(&id) {
            let _ = done.send(answer);
        }
    }
}
