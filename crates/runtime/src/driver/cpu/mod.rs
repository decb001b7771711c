//! Runs kernels on the host's cores: the C compiler builds them, and rayon's threads help the caller run their blocks.

#![allow(unsafe_code, reason = "it calls generated code on raw memory")]

mod library;

use super::{Access, Action, Block, Command, Driver, Machine, Module, Place, Sharing, Streams, c_compiler::CCompiler};
use crate::{Error, Folders, Options, cache::Cache};
use library::Library;
use memmap2::{MmapMut, MmapRaw};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use warpfold_ir::kernel::{ALIGNMENT, Kernel};
use warpfold_kernel::c;

/// Blocks from this size on ask for huge pages, which spare the processor most of its address translations.
const HUGE_PAGE: usize = 2 << 20;

/// Huge blocks start at different multiples of this, so that arrays walked side by side use different cache sets.
const STAGGER: usize = 37 * ALIGNMENT as usize;

struct Pages {
    address: usize,
    len: usize,
    /// `None` for the caller's memory, which has no padding and no alignment beyond its elements'.
    map: Option<MmapRaw>,
}

pub(crate) struct Cpu {
    huge_blocks: AtomicUsize,
    capacity: usize,
    compiler: CCompiler,
    cache: Cache,
    source: Folders,
}

impl Cpu {
    pub fn open(options: &Options) -> Result<Self, Error> {
        let compiler = CCompiler::find()?;
        Ok(Self {
            huge_blocks: AtomicUsize::new(0),
            capacity: physical_memory(),
            cache: Cache::new(options, compiler.identity().as_bytes()),
            source: options.source.clone(),
            compiler,
        })
    }
}

fn physical_memory() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let [pages, page_bytes] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    (pages.max(0) as usize).saturating_mul(page_bytes.max(0) as usize)
}

/// The address of `len` bytes from `offset`, which must lie in the block.
fn span(block: &Block, offset: usize, len: usize, access: Access) -> *mut u8 {
    let pages: &Pages = block.downcast();
    assert!(offset <= pages.len && len <= pages.len - offset, "an access lies inside its block");
    assert!(access == Access::Read || pages.map.is_some(), "lent memory is only read");
    std::ptr::with_exposed_provenance_mut(pages.address + offset)
}

impl Driver for Cpu {
    fn name(&self) -> &str {
        "cpu"
    }

    fn machine(&self) -> Machine {
        Machine::Cpu { vector_bytes: self.compiler.vector_bytes() }
    }

    fn streams(&self) -> Option<&dyn Streams> {
        None
    }

    fn capacity(&self) -> usize {
        self.capacity
    }

    fn allocate(&self, bytes: usize, _: Place) -> Result<Option<Arc<Block>>, Error> {
        let is_huge = bytes >= HUGE_PAGE;
        let start = if is_huge { self.huge_blocks.fetch_add(1, Relaxed) % 16 * STAGGER } else { 0 };
        let Ok(map) = MmapMut::map_anon(bytes.saturating_add(start)) else { return Ok(None) };
        #[cfg(target_os = "linux")]
        if is_huge {
            _ = map.advise(memmap2::Advice::HugePage);
        }
        let map = MmapRaw::from(map);
        Ok(Some(Block::new(Pages {
            address: map.as_mut_ptr().expose_provenance() + start,
            len: bytes,
            map: Some(map),
        })))
    }

    fn lend(&self, bytes: &[u8]) -> Option<Arc<Block>> {
        Some(self.adopt(bytes.as_ptr().expose_provenance() as u64, bytes.len()))
    }

    fn sharing(&self) -> Option<&dyn Sharing> {
        Some(self)
    }

    fn write(&self, to: &Block, offset: usize, bytes: &[u8]) -> Result<(), Error> {
        // SAFETY: `span` checks the range, and nothing else uses it while it is written.
        unsafe { span(to, offset, bytes.len(), Access::Write).copy_from(bytes.as_ptr(), bytes.len()) };
        Ok(())
    }

    fn read(&self, from: &Block, offset: usize, into: &mut [u8]) -> Result<(), Error> {
        // SAFETY: `span` checks the range, a block is always initialised, and nothing writes a shared block.
        unsafe { span(from, offset, into.len(), Access::Read).copy_to(into.as_mut_ptr(), into.len()) };
        Ok(())
    }

    fn submit(&self, _: usize, command: &Command) -> Result<(), Error> {
        match command.action {
            Action::Launch { ref module, grid, shared_bytes, .. } => {
                module.downcast::<Library>().launch(grid, shared_bytes, &command.operands)
            }
            // SAFETY: as in `write`.
            Action::Zero { bytes } => unsafe { span(command.block(0), 0, bytes, Access::Write).write_bytes(0, bytes) },
            // SAFETY: as in `write` and `read`.
            Action::Copy { to, from, bytes } => unsafe {
                let source = span(command.block(1), from, bytes, Access::Read);
                span(command.block(0), to, bytes, Access::Write).copy_from(source, bytes)
            },
        }
        Ok(())
    }

    fn load(&self, kernel: &Kernel) -> Result<Arc<dyn Module>, Error> {
        let load = |code: &[u8]| Ok(Arc::new(Library::load(code).map_err(|error| not_loaded(&*error))?) as _);
        let build = |text: &str| self.cache.module(text, || self.compiler.compile(text), load);
        self.source.build((&kernel.name, "c"), &c::print(kernel), build)
    }

    fn builds(&self) -> (u64, u64) {
        self.cache.builds()
    }
}

fn not_loaded(error: &dyn std::error::Error) -> Error {
    let cause = error.source().unwrap_or(error).to_string();
    match cause.find("undefined symbol") {
        Some(start) => Error::Compiler(cause[start..].into()),
        None => Error::Driver(format!("a kernel could not be loaded from the folder that TMPDIR names: {cause}")),
    }
}

impl Sharing for Cpu {
    fn adopt(&self, address: u64, bytes: usize) -> Arc<Block> {
        Block::new(Pages { address: address as usize, len: bytes, map: None })
    }

    fn address(&self, block: &Block) -> u64 {
        block.downcast::<Pages>().address as u64
    }
}
