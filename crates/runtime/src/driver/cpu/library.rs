//! A kernel that is loaded into this process, and its launch on rayon's threads.

use super::span;
use crate::driver::{Module, Operand};
use libloading::os::unix;
use std::{cell::RefCell, io::Write, sync::atomic::AtomicU32};
use warpfold_ir::kernel::ALIGNMENT;
use warpfold_kernel::c;
use warpfold_plan::{COUNTERS, occupancy::Fit};

type Entry = unsafe extern "C" fn(arguments: *const u64, block: u32, grid: u32, shared: *mut u8);

pub(super) struct Library {
    entry: Entry,
    _code: libloading::Library,
}

/// A unit of a block's shared memory.
#[derive(Clone, Copy)]
#[repr(align(128))]
struct Line(#[expect(dead_code, reason = "kernels use it")] [u8; ALIGNMENT as usize]);

thread_local! {
    static SHARED: RefCell<Vec<Line>> = const { RefCell::new(Vec::new()) };
}

impl Library {
    pub fn load(code: &[u8]) -> Result<Self, Box<dyn std::error::Error>> {
        // The loader knows a library by its path, so a path is never used twice.
        let mut file = tempfile::Builder::new().prefix("warpfold-").rand_bytes(16).tempfile()?;
        file.write_all(code)?;
        // SAFETY: this is a kernel that we printed, or that the user vouches for: it has no initialisers, and its entry point has this type.
        unsafe {
            // A function that foreign source only declares must be missed now: at its first call, that would be fatal.
            let library: libloading::Library =
                unix::Library::open(Some(file.path()), unix::RTLD_NOW | unix::RTLD_LOCAL)?.into();
            Ok(Self { entry: *library.get::<Entry>(c::ENTRY)?, _code: library })
        }
    }

    pub fn launch(&self, grid: u32, shared_bytes: u64, operands: &[Operand]) {
        let counters = [const { AtomicU32::new(0) }; COUNTERS];
        let word = |operand: &Operand| match operand {
            Operand::Scalar(value) => value.bits(),
            Operand::Memory(block, access) => span(block, 0, 0, *access).expose_provenance() as u64,
            Operand::Counters => counters.as_ptr().expose_provenance() as u64,
        };
        let arguments: Vec<u64> = operands.iter().map(word).collect();
        let run = |block: u32| {
            SHARED.with_borrow_mut(|shared| {
                let lines = (shared_bytes / ALIGNMENT) as usize;
                shared.resize(shared.len().max(lines), Line([0; _]));
                // SAFETY: the plan gives the kernel the arguments that it was built for, and they outlive the launch.
                unsafe { (self.entry)(arguments.as_ptr(), block, grid, shared.as_mut_ptr().cast()) }
            });
        };
        if grid == 1 {
            run(0);
        } else {
            rayon::in_place_scope(|scope| {
                (1..grid).for_each(|block| scope.spawn(move |_| run(block)));
                run(0);
            });
        }
    }
}

impl Module for Library {
    fn fit(&self, sizes: &[u32], _: &dyn Fn(u32) -> u64) -> Option<Fit> {
        Some(Fit { block: sizes[0], resident: rayon::current_num_threads() as u32 })
    }
}
