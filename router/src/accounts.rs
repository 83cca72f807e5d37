//! Registering and signing in. See [`ledger::account`].

use std::sync::Arc;
use std::time::Duration;

use argon2::{Algorithm, Argon2, Params, Version};
use ledger::account::{AccountKey, Credential, MAX_ACCOUNTS};
use ledger::catalog::{Command, Reply};
use ledger::input::Invalid;
use ledger::shard::Refusal;
use ledger::topology::Objection;
use ring::digest::{SHA256, digest};
use tokio::sync::Semaphore;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use crate::sales::BUDGET;
use crate::{Effort, Failure, Lane, Router};

/// OWASP's least for Argon2id. They are part of the stored format.
const MEMORY_KIB: u32 = 19 * 1024;
const PASSES: u32 = 2;
const LONGEST_WAIT: Duration = Duration::from_secs(3);

/// The turns to hash, which leave three quarters of the cores to orders.
pub struct Hashers(Arc<Semaphore>);

impl Default for Hashers {
    fn default() -> Self {
        Self(Arc::new(Semaphore::new(std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(4)))))
    }
}

impl Hashers {
    async fn hash(&self, password: String, salt: [u8; 16]) -> Result<[u8; 32], Failure> {
        let turn = timeout(LONGEST_WAIT, self.0.clone().acquire_owned()).await.map_err(|_| Failure::Overloaded)?;
        let hashing = spawn_blocking(move || {
            let (_turn, mut hash) = (turn, [0; 32]);
            let argon2 = Argon2::new(Algorithm::Argon2id, Version::V0x13, Params::new(MEMORY_KIB, PASSES, 1, None)?);
            argon2.hash_password_into(password.as_bytes(), &salt, &mut hash).map(|()| hash)
        });
        hashing.await.ok().and_then(Result::ok).ok_or(Failure::Overloaded)
    }
}

fn key_of(buyer: &str) -> AccountKey {
    AccountKey(*digest(&SHA256, buyer.as_bytes()).as_ref().first_chunk().expect("a digest has 32 bytes"))
}

impl Router {
    async fn tell_accounts(&self, command: Command) -> Result<Reply, Failure> {
        let mut effort = Effort::lasting(BUDGET).in_lane(Lane::Last);
        let reply = self.catalog.call(command, &mut effort).await;
        match effort.conclude(reply)? {
            Reply::Restoring => Err(Refusal::Restoring.into()),
            Reply::Barred { seconds } => Err(Refusal::Barred { seconds }.into()),
            Reply::Full => {
                Err(Objection(format!("the shop has all the {MAX_ACCOUNTS} accounts that it can have")).into())
            }
            reply => Ok(reply),
        }
    }

    pub(crate) async fn register(&self, buyer: &str, password: String) -> Result<(), Failure> {
        if !(8..=256).contains(&password.chars().count()) {
            return Err(Invalid::new("password", "must have 8 to 256 characters").into());
        }
        let salt = rand::random();
        let credential = Credential { salt, hash: self.hashers.hash(password, salt).await? };
        let reply = self.tell_accounts(Command::Register(key_of(buyer), credential)).await?;
        (reply == Reply::Done).then_some(()).ok_or(Failure::AccountExists)
    }

    /// It takes no pains to hide whether the account exists, which registering tells anyone.
    pub(crate) async fn sign_in(&self, buyer: &str, password: String) -> Result<(), Failure> {
        let Reply::Salt(salt) = self.tell_accounts(Command::SignIn(key_of(buyer), None)).await? else {
            return Err(Failure::WrongPassword);
        };
        let hash = self.hashers.hash(password, salt).await?;
        let reply = self.tell_accounts(Command::SignIn(key_of(buyer), Some(hash))).await?;
        (reply == Reply::Done).then_some(()).ok_or(Failure::WrongPassword)
    }

    pub(crate) async fn has_account(&self, buyer: &str) -> Result<bool, Failure> {
        let reply = self.catalog.call(Command::SignIn(key_of(buyer), None), &mut Effort::lasting(BUDGET)).await?;
        Ok(matches!(reply, Reply::Salt(_) | Reply::Barred { .. }))
    }

    /// Says whether there was one.
    pub(crate) async fn drop_account(&self, buyer: &str) -> Result<bool, Failure> {
        Ok(self.tell_accounts(Command::DropAccount(key_of(buyer))).await? == Reply::Done)
    }
}
