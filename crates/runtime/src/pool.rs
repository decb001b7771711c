//! Keeps freed memory for reuse: a fresh block costs a GPU a wait, and a CPU a fault on every page.
//!
//! Commands may still be using a block that is here. Whoever takes it must follow them, so the pool would sooner grow a
//! little than hand out a block that holds its taker up.

use crate::{Error, driver::Block};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The most that the pool may hold beyond its user's greatest need so far.
const SLACK: usize = 64 << 20;

/// The most blocks of one size that are passed over for a new one.
const MOST_PASSED: usize = 16;

pub(crate) struct Pool {
    is_exact: bool,
    slack: usize,
    /// How many sizes there are from one power of two to the next.
    steps: usize,
    /// The most bytes in blocks of one size that are passed over for a new one.
    most_passed_bytes: usize,
    /// By size, the latest last.
    free: BTreeMap<usize, Vec<Arc<Block>>>,
    pub free_bytes: usize,
    /// The sizes of the blocks that are in use, and the most that those and the free ones may come to.
    taken_bytes: usize,
    limit: usize,
    /// In bytes that were asked for.
    pub live: usize,
    pub peak: usize,
    /// A peak that is never reset.
    greatest: usize,
}

impl Pool {
    /// For a device with `capacity` bytes of memory.
    pub fn new(is_exact: bool, capacity: usize) -> Self {
        let slack = SLACK.min(capacity / 256);
        Self {
            is_exact,
            slack,
            steps: 16,
            most_passed_bytes: usize::MAX,
            free: BTreeMap::new(),
            free_bytes: 0,
            taken_bytes: 0,
            limit: usize::MAX,
            live: 0,
            peak: 0,
            greatest: 0,
        }
    }

    pub fn limited_to(self, limit: usize) -> Self {
        Self { limit, ..self }
    }

    /// For pinned memory, which is slow to allocate and is freed only after a wait for the whole device. So it has few
    /// sizes, and the chunks that a transfer has filled ahead of the bus get only half of the slack.
    pub fn for_staging(self) -> Self {
        Self { slack: 2 * SLACK, steps: 1, most_passed_bytes: SLACK, ..self }
    }

    /// Rounds up, so that arrays of nearly one size share blocks.
    fn size_class(&self, bytes: usize) -> usize {
        let unit = if self.is_exact { 1 } else { ((1 << bytes.max(1).ilog2()) / self.steps).max(256) };
        bytes.max(usize::from(!self.is_exact)).checked_next_multiple_of(unit).unwrap_or(bytes)
    }

    /// A block of at least `bytes`, by preference one that `suits`. `allocate` gives `None` when there is no room.
    /// `before_freeing` is called before other blocks are let go to make some.
    pub fn take(
        &mut self,
        bytes: usize,
        suits: impl Fn(&Block) -> bool,
        allocate: impl Fn(usize) -> Result<Option<Arc<Block>>, Error>,
        before_freeing: impl FnMut() -> Result<(), Error>,
    ) -> Result<Arc<Block>, Error> {
        let class = self.size_class(bytes);
        let block = match self.remove(class, |blocks| blocks.iter().rposition(|block| suits(block))) {
            Some(block) => Some(block),
            None => self.find_another(class, allocate, before_freeing)?,
        };
        let Some(block) = block else {
            return Err(Error::OutOfMemory { requested: bytes as u64, in_use: self.live as u64 });
        };
        (self.live, self.taken_bytes) = (self.live + bytes, self.taken_bytes + class);
        (self.peak, self.greatest) = (self.peak.max(self.live), self.greatest.max(self.live));
        Ok(block)
    }

    fn find_another(
        &mut self,
        class: usize,
        allocate: impl Fn(usize) -> Result<Option<Arc<Block>>, Error>,
        mut before_freeing: impl FnMut() -> Result<(), Error>,
    ) -> Result<Option<Arc<Block>>, Error> {
        let oldest = |blocks: &[_]| (!blocks.is_empty()).then_some(0);
        let (passed, most) = (self.free.get(&class).map_or(0, Vec::len), self.greatest + self.slack);
        let is_crowded = self.free_bytes > most || passed >= self.most_passed_bytes / class.max(1);
        if passed >= MOST_PASSED || passed > 0 && is_crowded {
            return Ok(self.remove(class, oldest));
        }
        while self.free_bytes > most {
            before_freeing()?;
            let smallest = *self.free.keys().next().expect("some bytes are free");
            if self.remove(smallest, oldest).is_none() {
                self.free.remove(&smallest);
            }
        }
        let has_room = |pool: &Self| class <= pool.limit - pool.taken_bytes - pool.free_bytes;
        let grow = |pool: &Self| if has_room(pool) { allocate(class) } else { Ok(None) };
        if let Some(block) = grow(self)?.or_else(|| self.remove(class, oldest)) {
            return Ok(Some(block));
        }
        before_freeing()?;
        self.empty();
        grow(self)
    }

    pub fn empty(&mut self) {
        (self.free, self.free_bytes) = (BTreeMap::new(), 0);
    }

    fn remove(&mut self, class: usize, pick: impl Fn(&[Arc<Block>]) -> Option<usize>) -> Option<Arc<Block>> {
        let blocks = self.free.get_mut(&class)?;
        let block = blocks.remove(pick(blocks)?);
        self.free_bytes -= class;
        Some(block)
    }

    /// Takes back a block that was taken for `bytes`.
    pub fn give_back(&mut self, block: Arc<Block>, bytes: usize) {
        let class = self.size_class(bytes);
        (self.live, self.taken_bytes) = (self.live - bytes, self.taken_bytes - class);
        self.free_bytes += class;
        self.free.entry(class).or_default().push(block);
    }

    pub fn reset_peak(&mut self) {
        self.peak = self.live;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A device with room for `capacity` blocks, counted by the owners of `blocks`.
    fn device(blocks: &Arc<()>, capacity: usize) -> impl Fn(usize) -> Result<Option<Arc<Block>>, Error> {
        move |_| Ok((Arc::strong_count(blocks) <= capacity).then(|| Block::new(blocks.clone())))
    }

    fn pool() -> (Pool, Arc<()>) {
        (Pool::new(false, usize::MAX), Arc::new(()))
    }

    #[test]
    fn a_block_of_nearly_the_same_size_is_reused() {
        let (mut pool, blocks) = pool();
        let block = pool.take(1_000_000, |_| true, device(&blocks, 9), || Ok(())).unwrap();
        pool.give_back(block, 1_000_000);
        let _block = pool.take(1_000_100, |_| true, |_| panic!("nothing new is needed"), || Ok(())).unwrap();
        assert_eq!((pool.live, pool.peak), (1_000_100, 1_000_100));
    }

    #[test]
    fn a_full_device_empties_the_pool_before_it_fails() {
        let (mut pool, blocks) = pool();
        let block = pool.take(1000, |_| true, device(&blocks, 1), || Ok(())).unwrap();
        pool.give_back(block, 1000);
        let _block = pool.take(5000, |_| true, device(&blocks, 1), || Ok(())).unwrap();
        let refused = pool.take(7, |_| true, device(&blocks, 1), || Ok(()));
        assert!(matches!(refused, Err(Error::OutOfMemory { requested: 7, in_use: 5000 })));
    }

    #[test]
    fn ever_growing_arrays_do_not_pile_up() {
        let (mut pool, blocks) = pool();
        for bytes in (1..200).map(|step| step << 24) {
            let block = pool.take(bytes, |_| true, device(&blocks, usize::MAX), || Ok(())).unwrap();
            pool.give_back(block, bytes);
            assert!(pool.free_bytes <= 3 * bytes + SLACK);
        }
    }

    #[test]
    fn busy_chunks_of_a_transfer_leave_room_for_smaller_ones() {
        let (pool, blocks) = pool();
        let mut pool = pool.for_staging();
        for _ in 0..100 {
            let block = pool.take(SLACK / 8, |_| false, device(&blocks, 99), || Ok(())).unwrap();
            pool.give_back(block, SLACK / 8);
        }
        assert_eq!(pool.free_bytes, SLACK);
        for bytes in (1..64).map(|step| step << 17) {
            let block = pool.take(bytes, |_| true, device(&blocks, 99), || panic!("nothing is freed")).unwrap();
            pool.give_back(block, bytes);
        }
        assert_eq!(Arc::strong_count(&blocks) - 1, 8 + 6);
    }

    #[test]
    fn only_a_few_busy_blocks_are_passed_over() {
        for (bytes, room, expected) in [(1000, 99, MOST_PASSED), (1 << 30, 99, 2), (1000, 3, 3)] {
            let (mut pool, blocks) = pool();
            for _ in 0..100 {
                let block = pool.take(bytes, |_| false, device(&blocks, room), || Ok(())).unwrap();
                pool.give_back(block, bytes);
            }
            assert_eq!(Arc::strong_count(&blocks) - 1, expected);
        }
    }
}
