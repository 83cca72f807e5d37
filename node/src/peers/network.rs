//! A group's calls to its other replicas, as openraft wants them.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::BoxFuture;
use futures_util::stream::{self, BoxStream};
use futures_util::{FutureExt, Stream, StreamExt};
use ledger::topology::Seat;
use ledger::{GroupId, Moment};
use openraft::errors::{RPCError, ReplicationClosed, StreamingError, Unreachable};
use openraft::impls::EmptyNode;
use openraft::network::RPCOption;
use openraft::raft::{
    AppendEntriesRequest, AppendResult, SnapshotResponse, StreamAppendResult, TransferLeaderRequest,
    TransferLeaderResponse, VoteRequest, VoteResponse,
};
use openraft::{RaftNetworkFactory, RaftNetworkV2};
use serde::de::DeserializeOwned;
use tokio::task::spawn_blocking;

use super::Peers;
use super::calls::Call;
use super::link::Link;
use super::pace::{Follower, Followers};
use crate::raft::{Snapshot, Types, Vote};
use crate::store::Memory;

/// openraft suggests less than a heartbeat interval, which a slow sync or a large entry would overrun.
const PATIENCE: Duration = Duration::from_secs(3);
/// Across an ocean, every router has a dozen entries on the way.
const APPENDS_IN_FLIGHT: usize = 256;

pub struct Network {
    pub group: GroupId,
    pub memory: Arc<dyn Memory>,
    pub peers: Arc<Peers>,
    pub followers: Followers,
}

impl RaftNetworkFactory<Types> for Network {
    type Network = Client;

    async fn new_client(&mut self, target: u64, _: &EmptyNode) -> Client {
        let id = Seat::from(target).node;
        let follower = Follower { id, among: self.followers.clone(), favourites: self.peers.favourites.clone() };
        Client { to: (self.group, target), memory: self.memory.clone(), link: self.peers.link(id), follower }
    }
}

pub struct Client {
    /// The group and the seat.
    to: (GroupId, u64),
    memory: Arc<dyn Memory>,
    link: Arc<Link>,
    follower: Follower,
}

type Rpc<T> = Result<T, RPCError<Types>>;

impl Client {
    fn call<T: DeserializeOwned>(&self, call: &Call) -> impl Future<Output = Rpc<T>> + use<T> {
        self.link.call(self.to, call, PATIENCE).map(|answer| answer.map_err(|error| Unreachable::new(&error).into()))
    }

    fn append(&self, request: AppendEntriesRequest<Types>) -> impl Future<Output = Rpc<AppendResult<Types>>> + use<> {
        let (follower, last) = (self.follower.clone(), request.entries.last().map(|entry| entry.log_id.index));
        self.call::<StreamAppendResult<Types>>(&Call::Append(request)).map(move |answer| {
            if let (Ok(Ok(_)), Some(last)) = (&answer, last) {
                follower.has_answered(last);
            }
            Ok(answer?.map_err(Into::into))
        })
    }

    /// Sends the part of the journal that the replica lacks, a chunk at a time, and then has it catch up.
    async fn send_snapshot(
        &self,
        vote: Vote,
        snapshot: Snapshot,
        patience: Duration,
    ) -> io::Result<SnapshotResponse<Types>> {
        let Snapshot { meta, snapshot: moment } = snapshot;
        let (transfer, mut has): (u64, u64) = self.link.call(self.to, &Call::BeginTransfer, PATIENCE).await?;
        while has < moment.position {
            // Not `block_in_place`: nothing waits for this task, which would go on to a timer after the runtime's end.
            let memory = self.memory.clone();
            let records = spawn_blocking(move || memory.journal().lend(has + 1..=moment.position)).await??;
            let records = records.ok_or_else(|| io::Error::other("the journal needs a later snapshot"))?;
            let count = records.len() as u64;
            self.link.call::<()>(self.to, &Call::Stage { transfer, first: has + 1, records }, 10 * PATIENCE).await?;
            has += count;
        }
        self.link.call(self.to, &Call::Install { transfer, vote, meta, moment }, patience).await
    }
}

impl RaftNetworkV2<Types> for Client {
    type SnapshotData = Moment;

    async fn append_entries(&mut self, request: AppendEntriesRequest<Types>, _: RPCOption) -> Rpc<AppendResult<Types>> {
        self.append(request).await
    }

    fn stream_append<'s, S>(
        &'s mut self,
        requests: S,
        _: RPCOption,
    ) -> BoxFuture<'s, Rpc<BoxStream<'s, Rpc<AppendResult<Types>>>>>
    where
        S: Stream<Item = AppendEntriesRequest<Types>> + Send + Unpin + 'static,
    {
        let answers = self
            .follower
            .clone()
            .paced(requests)
            .map(|request| self.append(request))
            .buffered(APPENDS_IN_FLIGHT)
            .boxed();
        let until_refused = stream::unfold(Some(answers), |answers| async {
            let mut answers = answers?;
            let answer = answers.next().await?;
            let goes_on = matches!(answer, Ok(Ok(_)));
            Some((answer, goes_on.then_some(answers)))
        });
        std::future::ready(Ok(until_refused.boxed())).boxed()
    }

    async fn pre_vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Rpc<VoteResponse<Types>> {
        self.call(&Call::PreVote(request)).await
    }

    async fn vote(&mut self, request: VoteRequest<Types>, _: RPCOption) -> Rpc<VoteResponse<Types>> {
        self.call(&Call::Vote(request)).await
    }

    async fn transfer_leader(
        &mut self,
        request: TransferLeaderRequest<Types>,
        _: RPCOption,
    ) -> Rpc<TransferLeaderResponse<Types>> {
        self.call(&Call::TransferLeader(request)).await
    }

    async fn full_snapshot(
        &mut self,
        vote: Vote,
        snapshot: Snapshot,
        cancel: impl Future<Output = ReplicationClosed> + Send + 'static,
        option: RPCOption,
    ) -> Result<SnapshotResponse<Types>, StreamingError<Types>> {
        tokio::select! {
            sent = self.send_snapshot(vote, snapshot, option.soft_ttl()) => sent.map_err(|error| Unreachable::new(&error).into()),
            closed = cancel => Err(closed.into()),
        }
    }
}
