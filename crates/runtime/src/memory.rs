//! An array on a device. It returns its block to the pool when it is dropped, even if commands are still using that.

use crate::driver::{Access, Action, Block, Operand, Place};
use crate::{Error, device::Device, queue::Course, share::Owner};
use std::sync::{Arc, OnceLock};
use warpfold_ir::ScalarType;

/// What a new array holds, and where.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Unwritten,
    Zeroed,
    /// Unwritten, in [`Place::Host`].
    Pinned,
    /// The caller's data, where it lies. It is never written, and never goes to the pool.
    Lent,
}

pub(crate) struct Memory {
    /// On a device with streams, set by the first command that uses the array.
    block: OnceLock<Arc<Block>>,
    kind: Kind,
    /// The bytes that it takes from the pool, which it keeps if it is shortened.
    taken: usize,
    /// Of lent memory that may outlast a call.
    owner: Option<Box<Owner>>,
    pub device: Arc<Device>,
    pub element: ScalarType,
    pub len: usize,
}

impl Memory {
    pub fn new(device: &Arc<Device>, element: ScalarType, len: usize, kind: Kind) -> Result<Self, Error> {
        let taken = len.saturating_mul(element.size());
        let memory = Self { block: OnceLock::new(), kind, taken, owner: None, device: device.clone(), element, len };
        // What cannot fit fails here, before a grid is worked out for it.
        if device.is_synchronous || taken > device.capacity {
            memory.bind(|_| true, || Ok(()))?;
            if memory.starts_zeroed() {
                let operands = [Operand::Memory(&memory, Access::Create)];
                device.submit(&mut Course::default(), Action::Zero { bytes: taken }, &operands, 1)?;
            }
        }
        Ok(memory)
    }

    /// An array that is `bytes` themselves, if the device can read them. It must not be used once they are gone.
    pub fn lent(device: &Arc<Device>, element: ScalarType, bytes: &[u8]) -> Option<Self> {
        // An empty slice may point nowhere.
        if bytes.is_empty() || !bytes.as_ptr().addr().is_multiple_of(element.size()) {
            return None;
        }
        let (block, len) = (device.driver.lend(bytes)?.into(), bytes.len() / element.size());
        Some(Self { block, kind: Kind::Lent, taken: 0, owner: None, device: device.clone(), element, len })
    }

    /// A lent array in `block`, which lasts as long as `owner`.
    pub fn adopted(device: &Arc<Device>, element: ScalarType, len: usize, block: Arc<Block>, owner: Owner) -> Self {
        block.uses.lock().is_filled = true;
        let (block, owner) = (block.into(), Some(Box::new(owner)));
        Self { block, kind: Kind::Lent, taken: 0, owner, device: device.clone(), element, len }
    }

    pub fn has_owner(&self) -> bool {
        self.owner.is_some()
    }

    pub fn is_lent(&self) -> bool {
        self.kind == Kind::Lent
    }

    /// An unwritten array that has its block, unless there is no room or it would leave too little for the rest.
    pub fn reserve(device: &Arc<Device>, element: ScalarType, len: usize) -> Result<Option<Self>, Error> {
        if len.saturating_mul(element.size()) > device.capacity / 4 {
            return Ok(None);
        }
        let bind = |memory: Self| device.with_queue(|queue| queue.reserve(&memory)).map(|()| memory);
        match Self::new(device, element, len, Kind::Unwritten).and_then(bind) {
            Err(Error::OutOfMemory { .. }) => Ok(None),
            other => other.map(Some),
        }
    }

    fn place(&self) -> Place {
        if self.kind == Kind::Pinned { Place::Host } else { Place::Device }
    }

    /// Whether the host can read and write it without a copy.
    pub fn is_on_host(&self) -> bool {
        self.kind == Kind::Pinned || self.device.is_synchronous
    }

    pub fn starts_zeroed(&self) -> bool {
        self.kind == Kind::Zeroed && self.len > 0
    }

    pub fn block(&self) -> Option<&Arc<Block>> {
        self.block.get()
    }

    pub fn bound(&self) -> &Arc<Block> {
        self.block().expect("it has been written")
    }

    /// Takes a block, if it has none: as [`crate::pool::Pool::take`] does. No two threads do this at once.
    pub fn bind(
        &self,
        suits: impl Fn(&Block) -> bool,
        before_freeing: impl FnMut() -> Result<(), Error>,
    ) -> Result<&Arc<Block>, Error> {
        crate::device::get_or_make(&self.block, || {
            let allocate = |bytes| self.device.driver.allocate(bytes, self.place());
            let block = self.device.pool(self.place()).lock().take(self.taken, suits, allocate, before_freeing)?;
            block.uses.lock().is_filled = false;
            Ok(block)
        })
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element.size()
    }

    /// Roughly the microseconds that the device takes to fill or copy it.
    pub fn ticks_to_move(&self) -> u64 {
        2 + (self.bytes() >> 20) as u64
    }

    pub fn duplicate(&self, course: &mut Course) -> Result<Self, Error> {
        let copy = Self::new(&self.device, self.element, self.len, Kind::Unwritten)?;
        if self.len > 0 {
            let operands = [Operand::Memory(&copy, Access::Write), Operand::Memory(self, Access::Read)];
            let action = Action::Copy { to: 0, from: 0, bytes: self.bytes() };
            self.device.submit(course, action, &operands, self.ticks_to_move())?;
        }
        Ok(copy)
    }

    /// Waits for the commands that write it.
    pub fn wait(&self) -> Result<(), Error> {
        self.wait_before(Access::Read)
    }

    /// Waits for the commands that `access` must follow.
    pub fn wait_before(&self, access: Access) -> Result<(), Error> {
        self.device.with_queue(|queue| {
            let earlier = self.block().map(|block| *block.uses.lock().before(access));
            earlier.map_or(Ok(()), |earlier| queue.wait(&earlier))
        })
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        if let Some(owner) = self.owner.take() {
            self.release_to(*owner);
        }
        if let Some(block) = self.block.take().filter(|_| !self.is_lent()) {
            self.device.pool(self.place()).lock().give_back(block, self.taken);
        }
    }
}
