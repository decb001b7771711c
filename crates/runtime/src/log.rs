//! The memory in which one launch leaves the lines that it prints. See [`warpfold_plan::Argument::Log`].

use crate::memory::{Kind, Memory};
use crate::{Error, device::Device};
use std::sync::Arc;
use warpfold_ir::message::{Line, Log, MAX_LINES};
use warpfold_ir::{Scalar, ScalarType};
use warpfold_plan::LINE_WORDS;

pub(crate) fn allocate(device: &Arc<Device>) -> Result<Memory, Error> {
    Memory::new(device, ScalarType::U64, 1 + MAX_LINES * LINE_WORDS, Kind::Zeroed)
}

/// Waits for the launch, and prints its lines in the order of their elements.
pub(crate) fn drain(memory: &Memory, lines: &[Line<ScalarType>], log: &mut Log) -> Result<(), Error> {
    let read = |first: usize, len: usize| {
        let mut words = vec![0u64; len];
        if len > 0 {
            memory
                .fetch(first * size_of::<u64>(), size_of_val(&words[..]))?
                .finish(bytemuck::cast_slice_mut(&mut words))?;
        }
        Ok::<_, Error>(words)
    };
    let count = read(0, 1)?[0];
    let kept = if log.room() == 0 { 0 } else { count.min(MAX_LINES as u64) };
    let words = read(1, kept as usize * LINE_WORDS)?;
    let mut slots: Vec<_> = words.chunks(LINE_WORDS).collect();
    // The sort is stable, and each element took its slots in order.
    slots.sort_by_key(|slot| slot[0]);
    for slot in slots {
        let mut values = slot[2..].iter();
        log.print(&lines[slot[1] as usize], |&ty| {
            Scalar::from_bits(ty, *values.next().expect("a slot has room for every value"))
        });
    }
    log.skip(count - kept);
    Ok(())
}
