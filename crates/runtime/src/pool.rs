//! Keeps freed memory for reuse: a fresh block costs a GPU a wait, and a CPU a fault on every page.
//!
//! A block may be handed out again at once, because a device does its work in the order of submission.

use crate::{Error, driver::Block};
use std::collections::BTreeMap;

/// What the pool may hold beyond its user's greatest need so far.
const SLACK: usize = 64 << 20;

pub(crate) struct Pool {
    reuses: bool,
    /// By size; no list is empty.
    free: BTreeMap<usize, Vec<Block>>,
    free_bytes: usize,
    /// In bytes that were asked for.
    pub live: usize,
    pub peak: usize,
    /// A peak that is never reset.
    greatest: usize,
}

/// Rounds up by at most a sixteenth, so that arrays of nearly one size share blocks.
fn size_class(bytes: usize) -> usize {
    let unit = ((1 << bytes.max(1).ilog2()) / 16).max(256);
    bytes.max(1).checked_next_multiple_of(unit).unwrap_or(bytes)
}

impl Pool {
    pub fn new(reuses: bool) -> Self {
        Self { reuses, free: BTreeMap::new(), free_bytes: 0, live: 0, peak: 0, greatest: 0 }
    }

    /// A block of at least `bytes`. `allocate` gives `None` when the device has no room.
    pub fn take(
        &mut self,
        bytes: usize,
        allocate: impl Fn(usize) -> Result<Option<Block>, Error>,
    ) -> Result<Block, Error> {
        let class = if self.reuses { size_class(bytes) } else { bytes };
        let mut block = self.pop(class);
        if block.is_none() {
            while self.free_bytes > self.greatest + SLACK {
                let smallest = *self.free.keys().next().expect("some bytes are free");
                self.pop(smallest);
            }
            block = allocate(class)?;
        }
        if block.is_none() {
            (self.free, self.free_bytes) = (BTreeMap::new(), 0);
            block = allocate(class)?;
        }
        let block = block.ok_or(Error::OutOfMemory { requested: bytes as u64, in_use: self.live as u64 })?;
        self.live += bytes;
        (self.peak, self.greatest) = (self.peak.max(self.live), self.greatest.max(self.live));
        Ok(block)
    }

    fn pop(&mut self, class: usize) -> Option<Block> {
        let blocks = self.free.get_mut(&class)?;
        let block = blocks.pop();
        if blocks.is_empty() {
            self.free.remove(&class);
        }
        self.free_bytes -= class;
        block
    }

    /// Takes back a block that was taken for `bytes`.
    pub fn give_back(&mut self, block: Block, bytes: usize) {
        self.live -= bytes;
        if self.reuses {
            self.free_bytes += size_class(bytes);
            self.free.entry(size_class(bytes)).or_default().push(block);
        }
    }

    pub fn reset_peak(&mut self) {
        self.peak = self.live;
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::sync::Arc;

    /// A device with room for `capacity` blocks, counted by the owners of `blocks`.
    fn device(blocks: &Arc<()>, capacity: usize) -> impl Fn(usize) -> Result<Option<Block>, Error> {
        move |_| Ok((Arc::strong_count(blocks) <= capacity).then(|| Box::new(blocks.clone()) as Block))
    }

    #[test]
    fn a_block_of_nearly_the_same_size_is_reused() {
        let (mut pool, blocks) = (Pool::new(true), Arc::new(()));
        let block = pool.take(1_000_000, device(&blocks, 9)).unwrap();
        pool.give_back(block, 1_000_000);
        let _block = pool.take(1_000_100, |_| panic!("nothing new is needed")).unwrap();
        assert_eq!((pool.live, pool.peak), (1_000_100, 1_000_100));
    }

    #[test]
    fn a_full_device_empties_the_pool_before_it_fails() {
        let (mut pool, blocks) = (Pool::new(true), Arc::new(()));
        let block = pool.take(1000, device(&blocks, 1)).unwrap();
        pool.give_back(block, 1000);
        let _block = pool.take(5000, device(&blocks, 1)).unwrap();
        assert!(matches!(pool.take(7, device(&blocks, 1)), Err(Error::OutOfMemory { requested: 7, in_use: 5000 })));
    }

    #[test]
    fn ever_growing_arrays_do_not_pile_up() {
        let (mut pool, blocks) = (Pool::new(true), Arc::new(()));
        for bytes in (1..200).map(|step| step << 24) {
            let block = pool.take(bytes, device(&blocks, usize::MAX)).unwrap();
            pool.give_back(block, bytes);
            assert!(pool.free_bytes <= 3 * bytes + SLACK);
        }
    }
}
