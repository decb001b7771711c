use warpfold::kernel::*;

fn block_barrier_in_a_thread(block: &mut Block) {
    block.for_each(32, |_: &mut Thread, _| block.sync());
}

fn main() {}
