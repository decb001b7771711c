//! Known answers for each operation, and the forms that elements, ranks and arguments may take.

use crate::{Outcome, on_every_device};
use warpfold::prelude::*;
use warpfold::{DeviceKind, Error};

#[test]
fn dot_and_ewma_read_as_designed() -> Outcome {
    fn ewma(xs: Vector<f32>, k: Exp<f32>) -> Vector<f32> {
        xs.map(|x| (1.0 - k, k * x)).scan(|(a1, b1), (a2, b2)| (a1 * a2, a2 * b1 + b2)).map(|(_, y)| y)
    }
    on_every_device(|device| {
        let dot = device.compile(|xs: Vector<f32>, ys: Vector<f32>| (xs * ys).sum())?;
        assert_eq!(dot.run(&[1.0, 2.0, 3.0], &[4.0, 5.0, 6.0])?, 32.0);
        assert_eq!(dot.run(&[], &[])?, 0.0);
        assert_eq!(device.compile(ewma)?.run(&[8.0, 0.0, 4.0], 0.5)?.to_vec()?, [4.0, 2.0, 3.0]);
        Ok(())
    })
}

#[test]
fn compound_elements_survive_the_round_trip() -> Outcome {
    type Record = (bool, char, (), Option<(u8, [f64; 2])>, [(i16, Option<Option<char>>); 2]);
    let records: [Record; 2] = [
        (true, '🦀', (), Some((255, [0.5, -1.5])), [(-1, None), (2, Some(None))]),
        (false, 'a', (), None, [(i16::MIN, Some(Some('é'))), (0, None)]),
    ];
    on_every_device(|device| {
        assert_eq!(device.upload(&records)?.to_vec()?, records);
        let pass = device.compile(|xs: Vector<Record>, extra: Exp<Record>| {
            (xs.backpermute(2, |i| 1 - i), xs.get(0), extra, val(records[1]), Vector::constant(&records))
        })?;
        let (reversed, first, extra, captured, constant) = pass.run(&records, records[1])?;
        assert_eq!(reversed.to_vec()?, [records[1], records[0]]);
        assert_eq!([first, extra, captured], [records[0], records[1], records[1]]);
        assert_eq!(constant.to_vec()?, records);
        Ok(())
    })
}

#[test]
fn elements_without_fields_keep_their_shape() -> Outcome {
    on_every_device(|device| {
        let count = device.compile(|xs: Vector<()>| (xs.scan(|(), ()| ()), xs.map(|()| 2).sum()))?;
        let (units, total) = count.run(&[(); 3])?;
        assert_eq!((units.to_vec()?, total), (vec![(); 3], 6));
        Ok(())
    })
}

#[test]
fn twelve_parameters_and_twelve_fields() -> Outcome {
    type V = Val<u8>;
    let spread =
        Device::interpreter()?.compile(|a: V, b: V, c: V, d: V, e: V, f: V, g: V, h: V, i: V, j: V, k: V, l: V| {
            let tensor = (l, k, j, i, h, g, f, e, d, c, b, a).to_tensor();
            (tensor, tensor.unzip().9)
        })?;
    let (all, tenth) = spread.run(1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12)?;
    assert_eq!((all.to_scalar()?, tenth.to_scalar()?), ((12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1), 3));
    Ok(())
}

#[test]
fn options_evaluate_their_closures_only_where_rust_does() -> Outcome {
    let items = [Some(4), Some(-3), Some(0), None];
    on_every_device(|device| {
        let methods = device.compile(|xs: Vector<Option<i32>>| {
            xs.map(|x| {
                let nonzero = x.filter(|x| x.ne(0));
                let inverse = nonzero.map(|x| 12 / x);
                let chained = x.and_then(|x| x.ne(0).then(|| 12 % x));
                let numbers = [x.unwrap_or(7), nonzero.map_or(9, |x| 24 / x), inverse.unwrap_or_else(|| 1)];
                (x.is_some(), x.is_none(), inverse, chained, nonzero.or(Some(5)), numbers)
            })
        })?;
        let expected = items.map(|x| {
            let nonzero = x.filter(|&x| x != 0);
            let (inverse, chained) = (nonzero.map(|x| 12 / x), nonzero.map(|x| 12 % x));
            let numbers = [x.unwrap_or(7), nonzero.map_or(9, |x| 24 / x), inverse.unwrap_or(1)];
            (x.is_some(), x.is_none(), inverse, chained, nonzero.or(Some(5)), numbers)
        });
        assert_eq!(methods.run(&items)?.to_vec()?, expected);
        Ok(())
    })
}

#[test]
fn every_rank_is_row_major() -> Outcome {
    on_every_device(|device| {
        let ranks = device.compile(|n: Val<u8>| {
            let six = Tensor::generate((2, 1, n, 1, 2, 2), |(a, b, c, d, e, f)| 12 * a + b + 4 * c + d + 2 * e + f);
            let (four, volume) = (six.reshape([2, 3, 2, 2]), six.reshape((4usize, n, 2)));
            let reads = [six.get([1, 0, 2, 0, 0, 1]), four.get((1, n - 2, 1u64, 0)), volume.get_linear(n)];
            (six, Tensor::fill((), 7u8), volume.enumerate().get([3, 0, 1]), reads, six.reshape([1, 2, 3, 4, 1]).sum())
        })?;
        let (six, zero, indexed, reads, sum) = ranks.run(3)?;
        assert_eq!((six.shape(), six.len(), six.to_vec()?), ([2, 1, 3, 1, 2, 2], 24, (0..24).collect()));
        assert_eq!((zero.shape(), zero.len(), zero.to_scalar()?), ([], 1, 7));
        assert_eq!((indexed, reads, sum), (([3, 0, 1], 19), [21, 18, 3], 276));
        Ok(())
    })
}

#[test]
fn an_empty_array_keeps_its_other_extents() -> Outcome {
    on_every_device(|device| {
        let inspect = device.compile(|m: Matrix<i32>| (m + 1, m.shape(), m.len(), m.is_empty(), m.product()))?;
        let (result, shape, len, is_empty, product) = inspect.run((&[], [0, 5]))?;
        assert_eq!((result.shape(), result.is_empty(), result.to_vec()?), ([0, 5], true, vec![]));
        assert_eq!((shape, len, is_empty, product), ([0, 5], 0, true, 1));
        Ok(())
    })
}

#[test]
fn arguments_take_many_forms() -> Outcome {
    on_every_device(|device| {
        let shift = device.compile(|xs: Vector<i64>, by: Val<i64>| xs + by)?;
        let (numbers, by) = (vec![1, 2], device.upload((&[10], []))?);
        let buffer = device.upload(&numbers)?;
        let results = [
            shift.run(&[1, 2], 10)?,
            shift.run(&numbers[..], 10i64)?,
            shift.run(&numbers, 10usize)?,
            shift.run(numbers.clone(), &by)?,
            shift.run((&numbers, [2]), by)?,
            shift.run(&buffer, 10)?,
            shift.run(buffer.clone(), 10)?,
            shift.run(device.upload(numbers)?, 10)?,
        ];
        for result in results {
            result.wait()?;
            assert_eq!(result.to_vec()?, [11, 12]);
        }
        device.synchronize()?;
        assert_eq!(buffer.to_vec()?, [1, 2], "a buffer with another owner is not reused");

        let nested = device.compile(|(xs, [a, b]): (Vector<i32>, [Val<i32>; 2])| [xs.get(a), xs.get(b)])?;
        assert_eq!(nested.run((&[5, 6, 7], [2, 0]))?, [7, 5]);
        assert_eq!(device.compile(|| val(1u8) + 2)?.run()?, 3);
        Ok(())
    })
}

#[test]
fn generic_code_needs_only_the_public_traits() -> Outcome {
    fn circles<T: Float>(radii: Vector<T>) -> Val<T> {
        radii.map(|r| lit(0.5) * r * r * T::TAU).reduce(T::NEG_INFINITY, |a, b| a.max(b))
    }
    fn lowest<T: Number, const D: usize>(xs: Tensor<T, D>) -> Val<T> {
        Tensor::generate(xs.shape(), |index| xs.get(index)).reduce_commutative(T::MAX, |a, b| a.min(b))
    }
    fn last_or<T: Element>(xs: Vector<T>, default: T) -> Exp<T> {
        xs.reduce(default, |_, later| later)
    }
    fn pick<T: Element, I: Integer>(xs: Vector<T>, at: Vector<I>) -> Vector<T> {
        xs.gather(at)
    }
    on_every_device(|device| {
        let all = device.compile(|radii: Vector<f64>, m: Matrix<u16>, pairs: Vector<(char, i8)>| {
            (circles(radii), lowest(m), last_or(pick(pairs, m.flatten() % 2), ('?', 0)))
        })?;
        let pairs = [('a', 1), ('b', 2)];
        assert_eq!(all.run(&[1.0, 2.0], (&[8, 3], [1, 2]), &pairs)?, (4.0 * f64::PI, 3, ('b', 2)));
        assert_eq!(all.run(&[], (&[], [0, 2]), &pairs)?, (f64::NEG_INFINITY, u16::MAX, ('?', 0)));
        Ok(())
    })
}

#[test]
fn tensor_arithmetic_takes_a_scalar_on_either_side() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|xs: Vector<i32>, ys: Vector<i32>, k: Val<i32>| {
            let mut updated = xs;
            updated -= ys;
            updated *= k;
            [xs + ys, xs / ys, xs % ys, xs - k, k - xs, 100 / xs, xs / 2, -xs, updated]
        })?;
        let results = all.run(&[10, -7], &[3, 2], 4)?.map(|result| result.to_vec().unwrap());
        assert_eq!(results, [[13, -5], [3, -3], [1, -1], [6, -11], [-6, 11], [10, -14], [5, -3], [-10, 7], [28, -36]]);
        Ok(())
    })
}

#[test]
fn making_and_rearranging() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|m: Matrix<i64>, n: Val<i32>| {
            let [rows, columns] = m.shape();
            let (indices, elements) = m.flatten().enumerate().unzip();
            [
                Vector::range(n),
                Vector::range(-1..2),
                Vector::range(span(5, n)),
                Vector::fill(n, rows),
                m.backpermute([columns, rows], |[i, j]| (j, i)).materialize().flatten(),
                m.gather(Vector::constant(&[(1u8, 2i64), (0, 0)])),
                elements.zip(indices).map(|(x, i)| x * i),
            ]
        })?;
        let results = all.run((&[1, 2, 3, 4, 5, 6], [2, 3]), 3)?.map(|result| result.to_vec().unwrap());
        let expected: [&[i64]; 7] =
            [&[0, 1, 2], &[-1, 0, 1], &[], &[2, 2, 2], &[1, 4, 2, 5, 3, 6], &[6, 1], &[0, 2, 6, 12, 20, 30]];
        assert_eq!(results, expected);
        Ok(())
    })
}

/// Writes one number's digits after another's, given each with its power of ten. It does not commute.
fn append(left: Exp<(i64, i64)>, right: Exp<(i64, i64)>) -> Exp<(i64, i64)> {
    (left.0 * right.1 + right.0, left.1 * right.1)
}

#[test]
fn reductions_keep_the_order_and_use_the_initial_value_once() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|m: Matrix<i64>| {
            let digits = m.map(|x| (x, 10));
            let ordered =
                [digits.reduce((9, 10), append).0, digits.reduce1(append).0, m.fold(val(7), |n, x| n * 10 + x)];
            let tests = [m.any(|x| x.gt(3)), m.any(|x| x.gt(4)), m.all(|x| x.gt(0)), m.all(|x| x.gt(1))];
            (ordered, [m.sum(), m.product(), m.min(), m.max()], tests)
        })?;
        let expected = ([92143, 2143, 72143], [10, 24, 1, 4], [true, false, true, false]);
        assert_eq!(all.run((&[2, 1, 4, 3], [2, 2]))?, expected);
        Ok(())
    })
}

#[test]
fn the_six_scans_keep_the_order() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|xs: Vector<i64>| {
            let (xs, nine) = (xs.map(|x| (x, 10)), (9, 10));
            let ((before, left), (after, right)) = (xs.scan_exclusive(nine, append), xs.rscan_exclusive(nine, append));
            let scans = [
                xs.scan(append),
                xs.scan_from(nine, append),
                before,
                xs.rscan(append),
                xs.rscan_from(nine, append),
                after,
            ];
            (scans.map(|scan| scan.unzip().0), [left.0, right.0])
        })?;
        let check = |input: &[i64], expected: [&[i64]; 6], expected_totals: [i64; 2]| {
            let (scans, totals) = all.run(input)?;
            assert_eq!(scans.map(|scan| scan.to_vec().unwrap()), expected);
            assert_eq!(totals, expected_totals);
            Ok(())
        };
        check(&[], [&[], &[9], &[], &[], &[9], &[]], [9, 9])?;
        check(
            &[1, 2, 3],
            [&[1, 12, 123], &[9, 91, 912, 9123], &[9, 91, 912], &[123, 23, 3], &[1239, 239, 39, 9], &[239, 39, 9]],
            [9123, 1239],
        )
    })
}

#[test]
fn scatters_reach_any_rank_and_drop_none() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|at: Vector<i32>, xs: Vector<i64>| {
            let kept = at.map(|i| i.ge(0).then_some(i));
            let cells = kept.map(|i| i.map(|i| [i / 2, i % 2]));
            let base = Vector::range(4) * 100;
            [
                base.scatter(kept, at.map(|i| i.cast::<i64>() - 9)),
                base.scatter_with(kept, xs, |a, b| a + b),
                base.reshape([2, 2]).scatter_with(cells, xs, |a, b| a.min(b)).flatten(),
                at.map(|i| i.abs()).histogram(4),
                cells.histogram((2, 2)).flatten(),
                base,
            ]
        })?;
        let results = all.run(&[3, -1, 0, 3], &[1, 2, 4, 8])?.map(|result| result.to_vec().unwrap());
        let expected =
            [[-9, 100, 200, -6], [4, 100, 200, 309], [0, 100, 200, 1], [1, 1, 0, 2], [1, 0, 0, 2], [0, 100, 200, 300]];
        assert_eq!(results, expected);
        Ok(())
    })
}

#[test]
fn loops_replace_their_whole_state_at_once() -> Outcome {
    on_every_device(|device| {
        let all = device.compile(|ns: Vector<i64>| {
            ns.map(|n| {
                let fibonacci = for_loop(n, val((0, 1)), |_, (a, b)| (b, a + b)).0;
                let from_two = for_loop(span(2, n), val(0), |i, sum| sum + i);
                let halvings = while_loop((n, val(0u8)), |(n, _)| n.gt(1), |(n, steps)| (n / 2, steps + 1)).1;
                (fibonacci, from_two, halvings)
            })
        })?;
        assert_eq!(all.run(&[10, 1, 0, i64::MIN])?.to_vec()?, [(55, 44, 3), (1, 0, 0), (0, 0, 0), (0, 0, 0)]);
        Ok(())
    })
}

#[test]
fn a_condition_guards_what_it_encloses() -> Outcome {
    on_every_device(|device| {
        let guarded = device.compile(|xs: Vector<i32>| {
            Vector::generate(3, |i| {
                let inside = i.lt(xs.len());
                let positive = || xs.get(i).gt(0);
                (cond(inside, || xs.get(i), || val(0)), inside.and_then(positive), (!inside).or_else(positive))
            })
        })?;
        assert_eq!(guarded.run(&[5, -6])?.to_vec()?, [(5, true, true), (-6, false, false), (0, false, true)]);
        Ok(())
    })
}

#[test]
fn tensors_pass_through_branches_and_loops() -> Outcome {
    let control = Device::interpreter()?.compile(|xs: Vector<i32>, grow: Val<bool>| {
        let start = cond(grow, || xs.scan_from(0, |a, b| a + b), || xs);
        let pair_sums = |xs: Vector<i32>| Vector::generate(xs.len() - 1, |i| xs.get(i) + xs.get(i + 1));
        while_loop(start, |xs| xs.len().gt(2), pair_sums)
    })?;
    assert_eq!(control.run(&[1, 2, 3], false)?.to_vec()?, [3, 5]);
    assert_eq!(control.run(&[1, 2, 3], true)?.to_vec()?, [5, 13]);
    Ok(())
}

#[test]
fn array_operations_nest_inside_closures() -> Outcome {
    on_every_device(|device| {
        let nested = device.compile(|xs: Vector<i64>| xs.map(|x| (Vector::range(x).sum(), xs.any(|y| y.gt(x)))))?;
        assert_eq!(nested.run(&[4, 0, 5])?.to_vec()?, [(6, true), (0, true), (10, false)]);
        Ok(())
    })
}

#[test]
fn equal_products_of_a_literal_cancel() -> Outcome {
    on_every_device(|device| {
        let difference = device.compile(|xs: Vector<f32>| xs.map(|x| x * 0.1 - x * 0.1))?;
        assert_eq!(difference.run(&[0.3, 7.7])?.to_vec()?, [0.0, 0.0]);
        Ok(())
    })
}

#[test]
fn a_program_prints_and_serves_every_device_from_any_thread() -> Outcome {
    fn shareable<T: Send + Sync>(_: &T) {}
    let program = Program::trace(|n: Val<i64>| Vector::range(n).sum())?;
    assert!(program.to_string().starts_with("fn(v0: i64)"), "{program}");
    on_every_device(|device| {
        let total: Function<fn(Val<i64>) -> Val<i64>> = device.compile(&program)?;
        shareable(&(device, &program, &total, device.upload(&[1u8])?, None::<Error>));
        assert!(!total.explain().is_empty());
        let totals = std::thread::scope(|scope| {
            let total = &total;
            [4, 5].map(|n| scope.spawn(move || total.run(n))).map(|thread| thread.join().unwrap().unwrap())
        });
        assert_eq!(totals, [6, 10]);
        Ok(())
    })
}

#[test]
fn device_names_parse_in_any_case() -> Outcome {
    use DeviceKind::*;
    let names = [
        ("Auto", Auto),
        ("CUDA", Cuda(0)),
        ("cuda:2", Cuda(2)),
        ("CPU", Cpu),
        ("interpreter", Interpreter),
        ("Simulator", Simulator),
    ];
    for (name, kind) in names {
        assert_eq!(name.parse::<DeviceKind>()?, kind);
        assert_eq!(kind.to_string().parse::<DeviceKind>()?, kind);
    }
    Ok(())
}

/// Its kernel takes 600 pointers, which is past the 4 KB that older CUDA compilers allow.
#[test]
fn an_element_of_hundreds_of_fields() -> Outcome {
    let rows: Vec<[i32; 300]> = (0..3).map(|row| std::array::from_fn(|field| 1000 * row + field as i32)).collect();
    let expected: Vec<_> = rows.iter().map(|row| row.map(|field| -field)).collect();
    on_every_device(|device| {
        let negate = device.compile(|rows: Vector<[i32; 300]>| rows.map(|row| row.map(|field| -field)))?;
        assert_eq!(negate.run(&rows)?.to_vec()?, expected);
        Ok(())
    })
}
