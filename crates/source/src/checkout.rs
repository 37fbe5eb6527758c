//! Files on disk that renders share.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use tokio::sync::Semaphore;

use crate::scratch::Scratch;
use crate::tree::Tree;
use crate::{Error, blocking};

const CONCURRENT_DOWNLOADS: usize = 4;

/// The files of one revision, which stay for as long as this is kept. Nothing writes to them.
pub(crate) struct Checkout {
    pub tree: Arc<Tree>,
    /// For renders of these files that wait for the network.
    pub downloads: Semaphore,
    is_damaged: AtomicBool,
    _folder: Option<Scratch>,
}

impl Checkout {
    pub fn new(tree: Tree, folder: Option<Scratch>) -> Self {
        let downloads = Semaphore::new(CONCURRENT_DOWNLOADS);
        Self { tree: Arc::new(tree), downloads, is_damaged: AtomicBool::new(false), _folder: folder }
    }

    /// For when reading has failed. After its [`Error::Cache`], asking for the files again fetches them anew.
    pub async fn check_intact(&self) -> Result<(), Error> {
        let tree = Arc::clone(&self.tree);
        if blocking(move || Ok(tree.is_intact())).await? {
            return Ok(());
        }
        self.is_damaged.store(true, Ordering::Relaxed);
        Err(Error::Cache("a checkout vanished while it was read".to_owned()))
    }

    pub fn is_damaged(&self) -> bool {
        self.is_damaged.load(Ordering::Relaxed)
    }
}
