use warpfold::{kernel::*, prelude::*};

fn forces_at_the_grid(xs: Vector<f32>) -> Pull<f32> {
    xs.pull().compute(&mut Grid::new())
}

fn launches_what_a_warp_writes(xs: Vector<f32>) -> Vector<f32> {
    Grid::new().launch(xs.pull().push::<Warp>())
}

fn appends_across_levels(xs: Pull<f32>) -> Push<Block, f32> {
    xs.push::<Block>().append(xs.push::<Thread>())
}

fn runs_a_block_in_a_thread(thread: &mut Thread) {
    thread.for_each(1, |block: &mut Block, _| block.sync());
}

fn main() {}
