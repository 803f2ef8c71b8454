//! What a node, its lookups and its bursts all need, and none of them changes.

use std::sync::Arc;

use dandori_interpreter::Timestamp;
use dandori_store::Store;
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use crate::access::Auditor;
use crate::peers::Peers;
use crate::programs::Programs;
use crate::token::Tokens;
use crate::{Documents, Options, Result, Tasks};

pub(crate) struct Context {
    pub options: Options,
    pub tasks: Arc<dyn Tasks>,
    pub tokens: Tokens,
    pub programs: Programs,
    pub auditor: Auditor,
    pub peers: Peers,
    /// Whether other nodes may use the store too.
    pub is_shared: bool,
}

impl Context {
    pub(crate) fn open(store: &Store, tasks: Arc<dyn Tasks>, options: Options) -> Result<Self> {
        let seeded = |seed| Xoshiro256PlusPlus::seed_from_u64(seed).random();
        let secret = options.seed.map_or_else(rand::random, seeded);
        let mut db = store.write()?;
        db.lock_documents()?;
        // Even this much makes the store one that has been used, which nothing may be copied into.
        db.count_edit()?;
        let tokens = Tokens::load(&mut Documents::new(&mut db, Timestamp::default()), secret)?;
        db.commit()?;
        let (programs, is_shared) = (Programs::default(), store.is_shared());
        let (auditor, peers) = (Auditor::default(), Peers::default());
        Ok(Self { options, tasks, tokens, programs, auditor, peers, is_shared })
    }
}
