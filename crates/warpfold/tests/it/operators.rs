//! Operators and small operations on whole tensors, against Rust's own.

use crate::{Outcome, on_every_device};
use warpfold::Error;
use warpfold::prelude::*;

#[test]
fn bitwise_operators_take_a_tensor_or_a_scalar_on_either_side() -> Outcome {
    macro_rules! forms {
        ($x:ident, $count:ident, $k:ident, $p:ident, $q:ident) => {{
            let mut changed = $x;
            changed ^= $x >> 3;
            changed <<= $count;
            changed |= $k;
            changed &= !$x;
            changed >>= 1usize;
            let shifted = [$x << $count, $x >> $count, $k << $count, -64i32 >> ($x & 7), $x << $k];
            ([$x & -$x, 5i32 | $x, $k ^ $x, $x % 7, changed], shifted, [$p & !$q, $p ^ $q, true ^ $p, $q | false])
        }};
    }
    #[staged]
    fn staged_forms(x: Vector<i32>, k: Val<i32>) -> Vector<i32> {
        let mut x = (x & 0xFF) << 2 | 1 << (x & 3);
        x ^= k;
        !x
    }
    let program = Program::trace(|x: Vector<i32>, count: Vector<u8>, k: Val<i32>| {
        let (p, q) = (x.map(|x| x.lt(0)), count.map(|count| count.gt(4)));
        let (mixed, shifted, flags) = forms!(x, count, k, p, q);
        (Vector::<([i32; 5], [i32; 5], [bool; 4])>::from((mixed, shifted, flags)), staged_forms(x, k))
    })?;
    let (xs, counts, k) = ([-77i32, 0, 1234, -9], [0u8, 31, 3, 8], 6i32);
    let expected = std::array::from_fn::<_, 4, _>(|i| {
        let (x, count, p, q) = (xs[i], counts[i], xs[i] < 0, counts[i] > 4);
        forms!(x, count, k, p, q)
    });
    on_every_device(|device| {
        let function = device.compile(&program)?;
        let (plain, staged) = function.run(&xs, &counts, k)?;
        assert_eq!(plain.to_vec()?, expected);
        assert_eq!(staged.to_vec()?, xs.map(|x| !(((x & 0xFF) << 2 | 1 << (x & 3)) ^ k)));
        assert!(matches!(function.run(&xs, &counts[..3], k), Err(Error::ShapeMismatch { .. })));
        Ok(())
    })
}

#[test]
fn ascii_methods_agree_with_rust_on_bytes_and_characters() -> Outcome {
    macro_rules! facts {
        ($c:ident) => {
            facts!($c: is_ascii is_ascii_alphabetic is_ascii_alphanumeric is_ascii_uppercase is_ascii_lowercase
                is_ascii_digit is_ascii_hexdigit is_ascii_punctuation is_ascii_graphic is_ascii_whitespace
                is_ascii_control)
        };
        ($c:ident: $($class:ident)*) => {
            ([$($c.$class()),*], $c.to_ascii_lowercase(), $c.to_ascii_uppercase())
        };
    }
    let bytes: [u8; 256] = std::array::from_fn(|byte| byte as u8);
    // The low byte of the last three is a letter's.
    let chars = ['a', 'Z', '7', '\t', 'É', '\u{141}', '\u{161}', '\u{10FF41}'];
    on_every_device(|device| {
        assert_eq!(device.eval(&bytes, |text| text.map(|c| facts!(c)))?.to_vec()?, bytes.map(|c| facts!(c)));
        assert_eq!(device.eval(&chars, |text| text.map(|c| facts!(c)))?.to_vec()?, chars.map(|c| facts!(c)));
        Ok(())
    })
}

#[test]
fn iterators_of_staged_numbers_have_sums_and_products() -> Outcome {
    let totals = Device::interpreter()?.compile(|xs: [Val<i32>; 3]| -> [Val<i32>; 4] {
        [xs.iter().sum(), xs.into_iter().product(), xs[..0].iter().sum(), xs[..0].iter().product()]
    })?;
    assert_eq!(totals.run([2, 3, 7])?, [12, 42, 0, 1]);
    Ok(())
}

#[test]
fn a_mean_of_halves_does_not_overflow_and_one_of_nothing_is_nan() -> Outcome {
    on_every_device(|device| {
        assert_eq!(device.eval(&[f16::MAX; 4], |xs| xs.mean())?, f16::MAX);
        let cut = device.compile(|xs: Vector<i32>, lengths: Vector<i32>| {
            (xs.cast::<f32>().segments(lengths).mean(), xs.segments(lengths).count_where(|x| x.gt(1)))
        })?;
        let (means, counts) = cut.run(&[1, 2, 6], &[2, 0, 1])?;
        assert_eq!((means.to_string(), counts.to_vec()?), ("[1.5, NaN, 6]".into(), vec![1, 0, 1]));
        Ok(())
    })
}

#[test]
fn matmul_checks_its_shapes_even_if_its_result_is_empty() -> Outcome {
    let (line, product) = (line!(), Program::trace(|a: Matrix<i32>, b: Matrix<i32>| a.matmul(b))?);
    on_every_device(|device| {
        let error = device.compile(&product)?.run((&[0; 0], [0, 3]), (&[0; 8], [2, 4])).unwrap_err();
        assert_eq!(error.location().map(|at| (at.file(), at.line())), Some((file!(), line)));
        let message = "needs as many columns on the left as rows on the right, but got [3] and [2]";
        assert!(error.to_string().contains(message), "{error}");
        Ok(())
    })
}
