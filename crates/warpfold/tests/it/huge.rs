//! Arrays beyond 32-bit sizes. These need 9 GB or a whole GPU, so run them by hand:
//! `cargo test --test it huge -- --ignored`.

use crate::{Outcome, configure, kinds};
use warpfold::prelude::*;
use warpfold::{Config, DeviceKind, Error};

/// Bytes count round a prime, so that a position cut to 32 bits reads the wrong one.
const PERIOD: i64 = 251;
const LEN: i64 = (1 << 32) + 12_345;

/// Runs `test` on the real devices, and for one test at a time, which bounds the memory in use.
fn on_real_devices(test: impl Fn(&Device) -> Outcome) -> Outcome {
    on_real_devices_with(|config| config, test)
}

fn on_real_devices_with(adjust: fn(Config) -> Config, test: impl Fn(&Device) -> Outcome) -> Outcome {
    static TURN: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let _turn = TURN.lock();
    let mut real = kinds().into_iter().filter(|kind| !matches!(kind, DeviceKind::Simulator | DeviceKind::Interpreter));
    real.try_for_each(|kind| {
        println!("on {kind}");
        test(&Device::open(&adjust(configure(kind, &[])))?)
    })
}

fn counting(device: &Device) -> Result<Buffer<u8, 1>, Error> {
    device.compile(|n: Val<i64>| Vector::range(n).map(|i| (i % PERIOD).cast::<u8>()))?.run(LEN)
}

/// The sum of the first `count` of those bytes.
fn sum_before(count: i64) -> i64 {
    let rest = count % PERIOD;
    count / PERIOD * (PERIOD * (PERIOD - 1) / 2) + rest * (rest - 1) / 2
}

/// Asserts that `bytes` holds `expected` at both ends, around each limit of 32-bit arithmetic, and at a million places
/// in between.
fn probe(device: &Device, bytes: &Buffer<u8, 1>, expected: impl Fn(i64) -> u8) -> Outcome {
    let len = bytes.len() as i64;
    let edges = [300, 1 << 31, 1 << 32, len - 300].into_iter().flat_map(|middle| middle - 300..middle + 300);
    let at: Vec<i64> = edges.chain((0..len).step_by(4093)).collect();
    let got = device.compile(|xs: Vector<u8>, at: Vector<i64>| xs.gather(at))?.run(bytes, &at)?.to_vec()?;
    assert_eq!(at.into_iter().zip(got).find(|&(at, byte)| byte != expected(at)), None);
    Ok(())
}

#[test]
#[ignore = "takes billions of steps"]
fn the_maximum_of_a_range() -> Outcome {
    on_real_devices(|device| {
        let maximum = device.compile(|n: Val<i64>| Vector::range(n).max())?;
        for n in [(1i64 << 31) - 1, 1 << 31, (1 << 32) - 1, (1 << 32) + 1] {
            assert_eq!(maximum.run(n)?, n - 1);
        }
        Ok(())
    })
}

#[test]
#[ignore = "needs 9 GB"]
fn a_map() -> Outcome {
    on_real_devices(|device| {
        let tripled = device.compile(|xs: Vector<u8>| xs * 3)?.run(counting(device)?)?;
        probe(device, &tripled, |i| (i % PERIOD * 3) as u8)
    })
}

#[test]
#[ignore = "needs 9 GB"]
fn a_scan() -> Outcome {
    on_real_devices(|device| {
        let (sums, total) =
            device.compile(|xs: Vector<u8>| xs.scan_exclusive(5, |a, b| a + b))?.run(counting(device)?)?;
        assert_eq!(total, (5 + sum_before(LEN)) as u8);
        probe(device, &sums, |i| (5 + sum_before(i)) as u8)
    })
}

#[test]
#[ignore = "needs 5 GB"]
fn an_ordered_reduction() -> Outcome {
    on_real_devices(|device| {
        // A run's first and last bytes, its length, and whether it counts on without a break.
        let run = device.compile(|xs: Vector<u8>| {
            let follows = |last: Val<u8>, first: Val<u8>| first.eq(last + 1) | first.eq(0) & last.eq(PERIOD as u8 - 1);
            xs.map(|x| (x, x, 1i64, true)).reduce1(|a, b| (a.0, b.1, a.2 + b.2, a.3 & b.3 & follows(a.1, b.0)))
        })?;
        assert_eq!(run.run(counting(device)?)?, (0, ((LEN - 1) % PERIOD) as u8, LEN, true));
        Ok(())
    })
}

#[test]
#[ignore = "needs 5 GB"]
fn a_histogram() -> Outcome {
    on_real_devices(|device| {
        let count = device.compile(|xs: Vector<u8>, mask: Val<u8>| xs.map(|x| x & mask).histogram(PERIOD))?;
        let bytes = counting(device)?;
        let expected: Vec<_> = (0..PERIOD).map(|bin| LEN / PERIOD + i64::from(bin < LEN % PERIOD)).collect();
        assert_eq!(count.run(&bytes, 255)?.to_vec()?, expected);
        assert_eq!(count.run(&bytes, 0)?.to_vec()?[..2], [LEN, 0]);
        let spread =
            device.compile(|xs: Vector<u8>, gap: Val<i64>| xs.map(|x| x.cast::<i64>() * gap).histogram(1 << 20))?;
        assert!(spread.run(&bytes, 4001)?.to_vec()?.into_iter().step_by(4001).take(PERIOD as usize).eq(expected));
        assert_eq!(spread.run(&bytes, 0)?.to_vec()?[..2], [LEN, 0]);
        Ok(())
    })
}

#[test]
#[ignore = "takes billions of steps"]
fn a_filter_that_keeps_little_of_a_range() -> Outcome {
    on_real_devices(|device| {
        let few = device.compile(|n: Val<i64>| Vector::range(n).filter(|x| (x.ge(100) & x.le(110)) | x.eq(n - 1)))?;
        for n in [1i64 << 31, 1 << 32, (1 << 33) + 1] {
            device.reset_peak();
            assert!(few.run(n)?.to_vec()?.into_iter().eq((100..=110).chain([n - 1])));
        }
        assert!(device.statistics().peak_bytes < 1 << 30);
        Ok(())
    })
}

#[test]
#[ignore = "needs 9 GB"]
fn a_filter_that_keeps_all_but_one() -> Outcome {
    on_real_devices(|device| {
        let rest = device.compile(|xs: Vector<u8>| xs.enumerate().filter_map(|(i, x)| i.ne(7).then_some(x)))?;
        let kept = rest.run(counting(device)?)?;
        assert_eq!(kept.len() as i64, LEN - 1);
        let padded = device.compile(|xs: Vector<u8>| xs.concat(Vector::fill(1, (LEN % PERIOD) as u8)))?.run(kept)?;
        probe(device, &padded, |i| ((i + i64::from(i >= 7)) % PERIOD) as u8)
    })
}

#[test]
#[ignore = "needs 5 GB"]
fn sums_of_lines_and_segments() -> Outcome {
    on_real_devices(|device| {
        let sums = device.compile(|xs: Vector<u8>, offsets: Vector<i64>| {
            let m = xs.take(LEN / PERIOD * PERIOD).map(|x| x.cast::<i64>()).reshape((LEN / PERIOD, PERIOD));
            (m.columns().sum(), m.rows().sum().min(), xs.map(|x| x.cast::<i64>()).segments_at(offsets).sum())
        })?;
        let offsets = [5, 5, (1 << 32) + 1, (1 << 32) + 9, LEN];
        let (columns, least_row, segments) = sums.run(counting(device)?, &offsets)?;
        assert!(columns.to_vec()?.into_iter().eq((0..PERIOD).map(|column| column * (LEN / PERIOD))));
        assert_eq!(least_row, sum_before(PERIOD));
        assert!(
            segments.to_vec()?.into_iter().eq(offsets.windows(2).map(|ends| sum_before(ends[1]) - sum_before(ends[0])))
        );
        Ok(())
    })
}

/// The same bytes as a matrix.
fn counting_matrix(device: &Device, [rows, columns]: [i64; 2]) -> Result<Buffer<u8, 2>, Error> {
    device.eval((rows, columns), |(rows, columns): (Val<i64>, Val<i64>)| {
        Matrix::generate([rows, columns], |[i, j]| ((i * columns + j) % PERIOD).cast::<u8>())
    })
}

/// Square, and with either axis past 31 bits. Rows of whole packs take other kernels than odd ones.
const SHAPES: [[i64; 2]; 4] = [[65_539, 65_541], [65_600, 65_536], [2, (1 << 31) + 777], [(1 << 31) + 777, 2]];

#[test]
#[ignore = "needs 9 GB"]
fn a_stencil() -> Outcome {
    let byte = |position: i64| (position % PERIOD) as u8;
    on_real_devices(|device| {
        let line = device.compile(|xs: Vector<u8>| xs.stencil(Boundary::Wrap, |at| at.get(-1) * 3 + at.get(2)))?;
        let expected = |i| byte((i + LEN - 1) % LEN).wrapping_mul(3).wrapping_add(byte((i + 2) % LEN));
        probe(device, &line.run(counting(device)?)?, expected)?;

        let plane = device.compile(|m: Matrix<u8>| {
            m.stencil(Boundary::Clamp, |at| at.get([-1, 0]) * 3 + (at.get([1, 1]) ^ at.get([0, -1]))).flatten()
        })?;
        SHAPES.into_iter().try_for_each(|[rows, columns]| {
            probe(device, &plane.run(counting_matrix(device, [rows, columns])?)?, |position| {
                let (i, j) = (position / columns, position % columns);
                let at =
                    |di: i64, dj: i64| byte((i + di).clamp(0, rows - 1) * columns + (j + dj).clamp(0, columns - 1));
                at(-1, 0).wrapping_mul(3).wrapping_add(at(1, 1) ^ at(0, -1))
            })
        })
    })
}

#[test]
#[ignore = "needs 9 GB"]
fn a_transpose() -> Outcome {
    on_real_devices(|device| {
        let transpose = device.compile(|m: Matrix<u8>| m.transpose().flatten())?;
        SHAPES.into_iter().try_for_each(|[rows, columns]| {
            let transposed = transpose.run(counting_matrix(device, [rows, columns])?)?;
            probe(device, &transposed, |position| ((position % rows * columns + position / rows) % PERIOD) as u8)
        })
    })
}

#[test]
#[ignore = "needs 5 GB"]
fn a_sum() -> Outcome {
    on_real_devices(|device| {
        assert_eq!(counting(device)?.eval(|xs| xs.map(|x| x.cast::<i64>()).sum())?, sum_before(LEN));
        Ok(())
    })
}

#[test]
#[ignore = "needs 5 GB"]
fn a_deterministic_scatter() -> Outcome {
    let last_wins = |device: &Device| {
        // Cut to 32 bits, these would be one place.
        let (at, values) = ([(1i64 << 32) + 5, 5].repeat(50_000), Vec::from_iter((0..100_000).map(|i| i as u8)));
        let scatter = device.compile(|xs: Vector<u8>, at: Vector<i64>, values| xs.scatter(at, values))?;
        let expected = |i| at.iter().take(2).position(|&at| at == i).map_or((i % PERIOD) as u8, |k| values[99_998 + k]);
        probe(device, &scatter.run(counting(device)?, &at, &values)?, expected)
    };
    on_real_devices_with(|config| config.deterministic(true), last_wins)
}

#[test]
#[ignore = "fills the GPU"]
fn a_full_gpu_says_so_and_goes_on() -> Outcome {
    on_real_devices(|device| {
        // A CPU's system promises more than it has.
        if device.name() == "cpu" {
            return Ok(());
        }
        let (fill, mut held) = (device.compile(|n: Val<i64>| Vector::fill(n, 1u8))?, Vec::new());
        for bytes in [1u64 << 33, 1 << 29, 1 << 25, 1 << 21, 1 << 16] {
            let refusal =
                std::iter::repeat_with(|| fill.run(bytes as i64)).find_map(|made| made.map(|xs| held.push(xs)).err());
            let total = held.iter().map(|xs| xs.len() as u64).sum::<u64>();
            let has_sizes = matches!(refusal, Some(Error::OutOfMemory { requested, in_use, .. }) if (requested, in_use) == (bytes, total));
            assert!(has_sizes, "{refusal:?} with {total} bytes held");
        }
        // The pool now holds all the memory, and must give it up for new code and for a new size.
        drop(held);
        let sort = device.compile(|xs: Vector<(u64, u32)>| xs.sort())?;
        sort.prepare()?;
        assert_eq!(sort.run(&[(2, 0), (1, 5)])?.to_vec()?, [(1, 5), (2, 0)]);
        assert_eq!(fill.run(3i64 << 32)?.eval(|xs| xs.map(|x| x.cast::<i64>()).sum())?, 3 << 32);
        Ok(())
    })
}
