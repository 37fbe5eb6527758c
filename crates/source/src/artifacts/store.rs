//! Artifacts on the disk.

use std::fs::File;
use std::io::{self, BufWriter, Seek, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Semaphore;

use super::{ChartFacts, Order};
use crate::answers::{Answers, Ask};
use crate::charts::index::Index;
use crate::checkout::Shelf;
use crate::digest::{self, fingerprint};
use crate::scratch::{Area, Scratch};
use crate::{Error, blocking};

const FILE: &str = "artifact";
const CONCURRENT_WRITES: usize = 2;
/// Of those that nobody holds.
const IDLE_ARTIFACTS: usize = 256;
const IDLE_TIME: Duration = Duration::from_secs(10 * 60);

pub(crate) struct Store {
    stored: Answers<Arc<Stored>>,
    writers: Arc<Semaphore>,
    /// The artifacts of other controllers, unpacked.
    pub downloads: Shelf,
}

pub struct Stored {
    /// `sha256:` and the sum.
    pub digest: String,
    pub size: u64,
    pub chart: Option<ChartFacts>,
    /// Those of a chart's files of values that were found.
    pub values_files: Vec<String>,
    index: Option<Arc<Index>>,
    key: [u8; 32],
    folder: Scratch,
    is_damaged: AtomicBool,
}

impl Store {
    pub fn new() -> Self {
        let writers = Arc::new(Semaphore::new(CONCURRENT_WRITES));
        Self { stored: Answers::up_to(100_000), writers, downloads: Shelf::keeping(16) }
    }

    pub(super) async fn get(&self, order: &Order, make: Ask<'_, Stored>) -> Result<Arc<Stored>, Error> {
        let key = fingerprint(order);
        let make = async move { Ok(Arc::new(Stored { key, ..make.await? })) };
        self.stored.lasting(key, |stored| !stored.is_damaged.load(Ordering::Relaxed), Box::pin(make)).await
    }

    pub(super) fn release(&self, stored: Arc<Stored>) {
        if Arc::strong_count(&stored) == 2 && !stored.is_damaged.load(Ordering::Relaxed) {
            self.stored.forget(stored.key);
        }
    }

    pub fn trim(&self) {
        self.stored.trim(IDLE_ARTIFACTS, 0, IDLE_TIME, |stored| Arc::strong_count(stored) > 1);
        self.downloads.trim();
    }

    pub(super) async fn write<T: Send + 'static>(
        &self,
        area: &Arc<Area>,
        fill: impl FnOnce(&mut dyn Write) -> Result<T, Error> + Send + 'static,
    ) -> Result<(Stored, T), Error> {
        let permit = Arc::clone(&self.writers).acquire_owned().await.map_err(|_| Error::Interrupted)?;
        let folder = area.scratch().await?;
        blocking(move || {
            let _permit = permit;
            let file = File::create(folder.path().join(FILE)).map_err(Error::cache)?;
            let mut file = digest::Summing::new(BufWriter::new(file));
            let result = fill(&mut file)?;
            file.flush().map_err(Error::cache)?;
            let (digest, size) = file.finish();
            let (chart, values_files, index, key, is_damaged) = Default::default();
            Ok((Stored { digest, size, chart, values_files, index, key, folder, is_damaged }, result))
        })
        .await
    }
}

impl Stored {
    pub(super) fn with_index(self, index: Arc<Index>) -> Self {
        Self { index: Some(index), ..self }
    }

    /// For an index: the version of a chart that a range stands for. The error says what the index lacks.
    pub fn version_of(&self, chart: &str, wanted: &str) -> Result<String, String> {
        Ok(self.index.as_ref().ok_or("it is no index")?.find(chart, wanted)?.version)
    }

    /// After an error, asking for the artifact makes it anew.
    pub(super) fn open(&self) -> Result<File, Error> {
        let open = || {
            let mut file = File::open(self.folder.path().join(FILE))?;
            if digest::copy(&mut file, &mut io::sink())? != self.digest {
                return Err(io::Error::other("an artifact has changed in the cache"));
            }
            file.rewind().map(|()| file)
        };
        open().inspect_err(|_| self.is_damaged.store(true, Ordering::Relaxed)).map_err(Error::cache)
    }
}
