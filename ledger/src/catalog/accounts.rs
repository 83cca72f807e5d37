//! Registering and signing in. Routers hash the passwords, and the catalog counts the tries of all of them.

use super::{Catalog, Event, Reply};
use crate::account::{Account, AccountKey, Credential, MAX_ACCOUNTS};
use crate::{Decision, Millis};

impl Catalog {
    pub(super) fn register(&self, key: AccountKey, credential: Credential) -> Decision<Self> {
        match self.accounts.get(&key) {
            _ if self.is_restoring() => Decision::only(Reply::Restoring),
            Some(known) if known.credential == credential => Decision::only(Reply::Done),
            Some(_) => Decision::only(Reply::Stale),
            None if self.accounts.len() >= MAX_ACCOUNTS => Decision::only(Reply::Full),
            None => Decision::with(Reply::Done, Event::Account(key, Some(Account::new(credential)))),
        }
    }

    /// Without a hash, it gives the salt to make one with. No hash ever leaves the catalog.
    pub(super) fn sign_in(&self, key: AccountKey, hash: Option<[u8; 32]>, now: Millis) -> Decision<Self> {
        let Some(account) = self.accounts.get(&key) else { return Decision::only(Reply::Stale) };
        let (reply, next) = match (account.seconds_barred(now), hash) {
            (Some(seconds), _) => (Reply::Barred { seconds }, *account),
            (None, None) => (Reply::Salt(account.credential.salt), *account),
            (None, Some(hash)) if hash == account.credential.hash => (Reply::Done, Account::new(account.credential)),
            (None, Some(_)) => (Reply::Stale, account.after_wrong_try(now)),
        };
        Decision { reply, events: (next != *account).then_some(Event::Account(key, Some(next))).into_iter().collect() }
    }

    pub(super) fn drop_account(&self, key: AccountKey) -> Decision<Self> {
        match self.accounts.contains_key(&key) {
            true => Decision::with(Reply::Done, Event::Account(key, None)),
            false => Decision::only(Reply::Stale),
        }
    }
}
