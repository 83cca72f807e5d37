//! What one replica asks of another, and how that one answers.

use anyhow::Result;
use bytes::Bytes;
use ledger::Moment;
use openraft::raft::{AppendEntriesRequest, StreamAppendResult, TransferLeaderRequest, VoteRequest};
use proto::codec::{decode, encode};
use serde::{Deserialize, Serialize};

use crate::group::Group;
use crate::raft::{Snapshot, SnapshotMeta, Types, Vote};

#[derive(Serialize, Deserialize)]
pub enum Call {
    Append(AppendEntriesRequest<Types>),
    PreVote(VoteRequest<Types>),
    Vote(VoteRequest<Types>),
    TransferLeader(TransferLeaderRequest<Types>),
    /// The first step of a snapshot: how much of the journal the replica has.
    JournalPosition,
    Stage {
        first: u64,
        records: Vec<Bytes>,
    },
    Install {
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
        Call::TransferLeader(request) => encode(&raft.handle_transfer_leader(request).await?),
        Call::JournalPosition => {
            tracing::info!("{} is too far behind for the log, and is getting a snapshot", group.id);
            // Synced, so that a crash in mid-snapshot leaves no gap before the staged records.
            let position = group.memory.moment().position;
            journal.sync().await?;
            encode(&position)
        }
        Call::Stage { first, records } => encode(&journal.stage(first, &records).await?),
        Call::Install { vote, meta, moment } => {
            let response = raft.install_full_snapshot(vote, Snapshot { meta, snapshot: moment }).await?;
            tracing::info!("{} caught up from a snapshot", group.id);
            encode(&response)
        }
    })
}
