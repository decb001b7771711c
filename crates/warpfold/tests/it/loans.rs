//! The CPU reads the caller's slices where they lie, and never writes them, keeps them or strays outside them.

use crate::trial::numbers;
use crate::{Outcome, open};
use memmap2::{Mmap, MmapMut};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error, IntoProgram, ndarray::aview1};

/// Read-only pages, between two that cannot be touched.
struct Fenced {
    map: Mmap,
    bytes: std::ops::Range<usize>,
}

impl Fenced {
    /// A multiple of any page size.
    const FENCE: usize = 1 << 16;

    #[allow(unsafe_code, reason = "nothing safe takes the access to a page away")]
    fn new(bytes: &[u8], touches_end: bool) -> Self {
        let end = Self::FENCE + bytes.len().next_multiple_of(Self::FENCE);
        let start = if touches_end { end - bytes.len() } else { Self::FENCE };
        let mut map = MmapMut::map_anon(end + Self::FENCE).unwrap();
        map[start..][..bytes.len()].copy_from_slice(bytes);
        let map = map.make_read_only().unwrap();
        for fence in [0, end].map(|offset| map.as_ptr().wrapping_add(offset).cast_mut()) {
            // SAFETY: the pages belong to the map, and nothing is meant to read them.
            assert_eq!(unsafe { libc::mprotect(fence.cast(), Self::FENCE, libc::PROT_NONE) }, 0);
        }
        Self { map, bytes: start..start + bytes.len() }
    }

    fn items<T: bytemuck::Pod>(&self) -> &[T] {
        bytemuck::cast_slice(&self.map[self.bytes.clone()])
    }
}

fn stays_inside<T>(program: impl IntoProgram<fn(Matrix<T>) -> [Vector<T>; 6]>) -> Outcome
where
    T: Integer + bytemuck::Pod + TryFrom<i32>,
{
    let program = Program::trace(program)?;
    let (cpu, reference) = (open(DeviceKind::Cpu, &[]).compile(&program)?, Device::interpreter()?.compile(&program)?);
    for shape in [[1, 1], [3, 5], [67, 131]] {
        let items: Vec<T> = numbers(1, shape[0] * shape[1], 0..99).into_iter().flat_map(T::try_from).collect();
        let expected = reference.run((&items, shape))?;
        for touches_end in [false, true] {
            let fenced = Fenced::new(bytemuck::cast_slice(&items), touches_end);
            let results = cpu.run((fenced.items::<T>(), shape))?;
            drop(fenced);
            for (got, expected) in results.iter().zip(&expected) {
                assert_eq!(got.to_vec()?, expected.to_vec()?, "{shape:?}");
            }
        }
    }
    Ok(())
}

#[test]
fn wide_elements_are_read_only_inside_their_slice() -> Outcome {
    stays_inside(|m: Matrix<i32>| {
        let (xs, around) = (m.flatten(), m.stencil(Boundary::Clamp, |at| at.get((-1, 1)) + at.get((1, -1))));
        [xs, xs.with(0, -1), around.flatten(), m.transpose().flatten(), m.columns().sum(), xs.scan(|a, b| a + b)]
    })
}

#[test]
fn narrow_elements_are_read_only_inside_their_slice() -> Outcome {
    stays_inside(|m: Matrix<u8>| {
        let xs = m.flatten();
        let unchanged = for_loop(xs.len() / 100_000, xs, |_, xs| xs + 1);
        [unchanged, xs.reverse(), xs.filter(|x| x.gt(50)), xs.sort(), m.rows().sum(), Vector::fill(1, xs.max())]
    })
}

#[test]
fn a_slice_costs_no_memory_unless_it_is_kept() -> Outcome {
    let (device, mut xs) = (open(DeviceKind::Cpu, &[]), vec![1; 1 << 20]);
    let total = device.compile(|xs: Vector<i32>, at: Val<i64>| xs.sum() + xs.get(at))?;
    assert_eq!(total.run(&xs, 0)?, (1 << 20) + 1);
    assert_eq!(total.run(&xs[3..], 0)?, (1 << 20) - 2);
    assert_eq!(total.run(xs.clone(), 0)?, total.run(aview1(&xs), 0)?);
    assert!(matches!(total.run(&xs, -1), Err(Error::OutOfBounds { .. })));
    assert!(device.statistics().peak_bytes < 1 << 16, "{:?}", device.statistics());

    let kept = [device.upload(&xs)?, device.compile(|xs: Vector<i32>| xs)?.run(&xs)?];
    xs.fill(2);
    assert_eq!(device.statistics().live_bytes, 8 << 20);
    kept.iter().try_for_each(|buffer| total.run(buffer, 0).map(|sum| assert_eq!(sum, (1 << 20) + 1)))
}
