//! How many blocks of a compiled kernel a GPU holds at once, and so which block size to launch it with.

use warpfold_ir::kernel::WARP;

/// What one multiprocessor has to share among its blocks.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub multiprocessors: u32,
    pub threads: u32,
    pub blocks: u32,
    pub registers: u32,
    pub shared_bytes: u64,
    /// The most that one block may ask for.
    pub shared_bytes_per_block: u64,
    /// What the driver keeps for itself in each block.
    pub reserved_shared_bytes: u64,
    /// A block's shared memory is rounded up to a multiple of this.
    pub shared_unit: u64,
}

impl Limits {
    /// An NVIDIA H100 SXM.
    pub const H100: Self = Self {
        multiprocessors: 132,
        threads: 2048,
        blocks: 32,
        registers: 65536,
        shared_bytes: 233_472,
        shared_bytes_per_block: 232_448,
        reserved_shared_bytes: 1024,
        shared_unit: 128,
    };
}

/// What the compiler made of a kernel.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub registers_per_thread: u32,
    pub static_shared_bytes: u64,
}

/// A block size, and how many such blocks the whole device holds at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fit {
    pub block: u32,
    pub resident: u32,
}

/// A warp takes its registers in units of this many, all from one of the register file's quarters.
const REGISTER_UNIT: u32 = 256;
const QUARTERS: u32 = 4;

/// The blocks of `threads` that one multiprocessor holds at once: zero if it cannot run even one.
pub fn blocks_per_multiprocessor(limits: &Limits, usage: Usage, threads: u32, dynamic_shared_bytes: u64) -> u32 {
    let warps = threads.div_ceil(WARP);
    let shared = usage.static_shared_bytes + dynamic_shared_bytes;
    if shared > limits.shared_bytes_per_block {
        return 0;
    }
    let warp_registers = (usage.registers_per_thread.max(1) * WARP).next_multiple_of(REGISTER_UNIT);
    let by_registers = limits.registers / QUARTERS / warp_registers * QUARTERS / warps;
    let block_bytes = (shared + limits.reserved_shared_bytes).next_multiple_of(limits.shared_unit);
    let by_shared = limits.shared_bytes.checked_div(block_bytes).map_or(u32::MAX, |blocks| blocks as u32);
    limits.blocks.min(limits.threads / WARP / warps).min(by_registers).min(by_shared)
}

/// The smallest of the ascending `sizes` that keeps the most warps resident, or `None` if none can run.
pub fn choose(limits: &Limits, usage: Usage, sizes: &[u32], dynamic_shared_bytes: impl Fn(u32) -> u64) -> Option<Fit> {
    let fit = |&block: &u32| {
        let blocks = blocks_per_multiprocessor(limits, usage, block, dynamic_shared_bytes(block));
        Fit { block, resident: blocks * limits.multiprocessors }
    };
    sizes.iter().rev().map(fit).filter(|fit| fit.resident > 0).max_by_key(|fit| fit.resident * fit.block.div_ceil(WARP))
}
