//! The occupancy model against the answers of an H100's driver, which `record_occupancy.cu` recorded.

use warpfold_plan::occupancy::{Fit, Limits, Usage, blocks_per_multiprocessor, choose};

const SIZES: [u32; 10] = [32, 64, 96, 128, 192, 256, 384, 512, 768, 1024];

struct Case {
    usage: Usage,
    fixed_bytes: u64,
    bytes_per_thread: u64,
    /// The driver's answer for each of [`SIZES`].
    blocks: Vec<u32>,
}

impl Case {
    fn dynamic_bytes(&self, threads: u32) -> u64 {
        self.fixed_bytes + self.bytes_per_thread * u64::from(threads)
    }
}

fn recorded() -> Vec<Case> {
    let case = |line: &str| {
        let numbers: Vec<u32> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        let usage = Usage { registers_per_thread: numbers[0], static_shared_bytes: numbers[1].into() };
        Case { usage, fixed_bytes: numbers[2].into(), bytes_per_thread: numbers[3].into(), blocks: numbers[4..].into() }
    };
    let cases: Vec<_> =
        include_str!("occupancy_h100.txt").lines().filter(|line| !line.starts_with('#')).map(case).collect();
    assert_eq!(cases.len(), 80);
    cases
}

#[test]
fn resident_blocks_are_those_that_the_driver_gives() {
    for case in recorded() {
        let blocks = SIZES
            .map(|threads| blocks_per_multiprocessor(&Limits::H100, case.usage, threads, case.dynamic_bytes(threads)));
        assert_eq!(
            blocks[..],
            case.blocks,
            "{:?} with {} + {} bytes a thread",
            case.usage,
            case.fixed_bytes,
            case.bytes_per_thread
        );
    }
}

#[test]
fn the_smallest_block_with_the_most_resident_warps_is_chosen() {
    for case in recorded() {
        let answers = || SIZES.into_iter().zip(case.blocks.iter().copied());
        let most = answers().map(|(threads, blocks)| threads * blocks).max().unwrap();
        let best = answers().find(|(threads, blocks)| most > 0 && threads * blocks == most);
        let expected = best.map(|(block, blocks)| Fit { block, resident: blocks * 132 });
        assert_eq!(choose(&Limits::H100, case.usage, &SIZES, |threads| case.dynamic_bytes(threads)), expected);
    }
}
