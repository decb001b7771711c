//! Builds each kernel text once: a table of the modules in use, over a folder of compiled code.
//!
//! An entry is named by the hash of its text and of all else that affects the compiler's output. It holds the hash of
//! the code and then the code, so a damaged one is just a miss. A folder that cannot be written costs time, no more.

use crate::{Error, driver::Module};
use parking_lot::Mutex;
use rustc_hash::FxHashMap;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};

/// The subfolder for this layout of entries.
const VERSION: &str = "kernels-1";

type Slot = Arc<Mutex<Option<Weak<dyn Module>>>>;

pub(crate) struct Cache {
    folder: Option<PathBuf>,
    /// The compiler, its options and the machine that it compiles for.
    identity: blake3::Hash,
    loaded: Mutex<FxHashMap<blake3::Hash, Slot>>,
    compilations: AtomicU64,
    hits: AtomicU64,
}

impl Cache {
    pub fn new(folder: Option<&Path>, identity: &[u8]) -> Self {
        let (folder, identity) = (folder.map(|folder| folder.join(VERSION)), blake3::hash(identity));
        Self { folder, identity, loaded: Mutex::default(), compilations: AtomicU64::new(0), hits: AtomicU64::new(0) }
    }

    /// How many kernels were compiled, and how many were read from the folder.
    pub fn builds(&self) -> (u64, u64) {
        (self.compilations.load(Relaxed), self.hits.load(Relaxed))
    }

    pub fn module(
        &self,
        text: &str,
        compile: impl FnOnce() -> Result<Vec<u8>, Error>,
        load: impl FnOnce(&[u8]) -> Result<Arc<dyn Module>, Error>,
    ) -> Result<Arc<dyn Module>, Error> {
        let key = blake3::keyed_hash(self.identity.as_bytes(), text.as_bytes());
        let slot = self.slot(key);
        let mut slot = slot.lock();
        if let Some(module) = slot.as_ref().and_then(Weak::upgrade) {
            return Ok(module);
        }
        tracing::trace!(text, "building a kernel");
        let path = self.folder.as_ref().map(|folder| folder.join(key.to_hex().as_str()));
        let code = match path.as_deref().and_then(read) {
            Some(code) => {
                self.hits.fetch_add(1, Relaxed);
                code
            }
            None => {
                let code = compile()?;
                self.compilations.fetch_add(1, Relaxed);
                if let Some(Err(error)) = path.as_deref().map(|path| write(path, &code)) {
                    tracing::warn!(%error, ?path, "a compiled kernel could not be cached");
                }
                code
            }
        };
        let module = load(&code)?;
        *slot = Some(Arc::downgrade(&module));
        Ok(module)
    }

    fn slot(&self, key: blake3::Hash) -> Slot {
        let mut loaded = self.loaded.lock();
        if loaded.len() == loaded.capacity() {
            loaded.retain(|_, slot| {
                Arc::strong_count(slot) > 1 || slot.lock().as_ref().is_some_and(|module| module.strong_count() > 0)
            });
        }
        loaded.entry(key).or_default().clone()
    }
}

fn read(path: &Path) -> Option<Vec<u8>> {
    let entry = std::fs::read(path).ok()?;
    let (hash, code) = entry.split_first_chunk()?;
    (blake3::hash(code) == *hash).then(|| code.to_vec())
}

fn write(path: &Path, code: &[u8]) -> io::Result<()> {
    let folder = path.parent().expect("an entry is in a folder");
    let mut builder = std::fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(blake3::hash(code).as_bytes())?;
    file.write_all(code)?;
    file.persist(path)?;
    Ok(())
}
