//! What one replica asks of another, and how that one answers.

use anyhow::{Result, ensure};
use bytes::Bytes;
use ledger::Moment;
use openraft::raft::{AppendEntriesRequest, StreamAppendResult, TransferLeaderRequest, VoteRequest};
use proto::codec::{decode, encode};
use serde::{Deserialize, Serialize};
use tokio::sync::OwnedMutexGuard;

use crate::group::Group;
use crate::raft::{Snapshot, SnapshotMeta, Types, Vote};

#[derive(Serialize, Deserialize)]
pub enum Call {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// The first step of a snapshot: it gets a number, and how much of the journal the replica has.
    BeginTransfer,
    Stage {
        transfer: u64,
        first: u64,
        records: Vec<Bytes>,
    },
    Install {
        transfer: u64,
        vote: Vote,
        meta: SnapshotMeta,
        moment: Moment,
    },
}

pub async fn answer(group: &Group, call: &[u8]) -> Result<Vec<u8>> {
    let (raft, journal) = (&group.raft, group.memory.journal());
    Ok(match decode(call)? {
        Call::Append(request) => {
            let result: StreamAppendResult<Types> = raft.append_entries(request).await?.map_err(Into::into);
            encode(&result)
        }
        Call::PreVote(request) => encode(&raft.pre_vote(request).await?),
        Call::Vote(request) => encode(&raft.vote(request).await?),
        Call::TransferLeader(request) => {
            ensure!(!group.peers.is_stopping(), "this node is stopping");
            encode(&raft.handle_transfer_leader(request).await?)
        }
        Call::BeginTransfer => {
            tracing::info!(group = group.id.0, "{} is too far behind for the log, and is getting a snapshot", group.id);
            let mut transfer = group.transfer.lock().await;
            *transfer = rand::random();
            // Synced, so that a crash in mid-snapshot leaves no gap before the staged records.
            let position = group.memory.moment().position;
            journal.sync().await?;
            encode(&(*transfer, position))
        }
        Call::Stage { transfer, first, records } => {
            let _turn = turn_of(group, transfer).await?;
            group.memory.stage(first, &records)?;
            encode(&journal.sync().await?)
        }
        Call::Install { transfer, vote, meta, moment } => {
            let (turn, raft) = (turn_of(group, transfer).await?, raft.clone());
            // Raft goes on with it even if the link breaks.
            let installing = tokio::spawn(async move {
                raft.install_full_snapshot(vote, Snapshot { meta, snapshot: moment }).await.inspect(|_| drop(turn))
            });
            let response = installing.await??;
            tracing::info!(group = group.id.0, "{} caught up from a snapshot", group.id);
            encode(&response)
        }
    })
}

async fn turn_of(group: &Group, transfer: u64) -> Result<OwnedMutexGuard<u64>> {
    let current = group.transfer.clone().lock_owned().await;
    ensure!(*current == transfer, "another snapshot has begun");
    Ok(current)
}
