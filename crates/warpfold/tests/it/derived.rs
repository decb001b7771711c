//! Structs and enums as elements, and structs as values.

use crate::trial::{Trial, sample};
use crate::{Outcome, on_every_device};
use rand::Rng as _;
use warpfold::__private::derive::{Receiver, element, lift};
use warpfold::__private::{Fieldless, Layout};
use warpfold::Stack;
use warpfold::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Body {
    pos: [f32; 3],
    mass: f32,
}

impl BodyExp {
    fn merge(self, other: Self) -> Self {
        BodyExp { pos: self.pos.plus(other.pos), mass: self.mass + other.mass }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element)]
enum Shape<T> {
    Empty,
    Circle { r: T },
    Tagged(char, Option<Suit>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element)]
enum Suit {
    Clubs = 2,
    Hearts,
    Spades = 10,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(i8)]
enum Backwards {
    First(u8) = 1,
    Second = -1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element)]
struct Unit;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Element)]
struct Pair<A, B = u8>(A, B);

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Everything<T, const N: usize = 2>
where
    T: Float,
{
    r#type: Pair<Backwards, Unit>,
    samples: [T; N],
    twins: Twins<T>,
    body: Option<Body>,
    shapes: [Shape<T>; 2],
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
struct Twins<T>(T, T, [T; 1], [T; 1]);

#[derive(Clone, Copy, Debug, PartialEq, Element)]
#[repr(C, packed)]
struct Wide(u8, i16, u32, i64, f32, f64, bool, char, u8, u8, u8, u8, u8, [u16; Self::LAST]);

impl Wide {
    const LAST: usize = 2;
}

/// Public types may have private parts, and the twins must raise no lint.
#[deny(missing_docs, warnings, clippy::pedantic)]
pub mod tidy {
    use warpfold::{Element, Value, Vector};

    #[derive(Clone, Copy, Element)]
    struct Secret(u8);

    /// An element.
    #[derive(Clone, Copy, Element)]
    #[expect(non_snake_case)]
    pub struct Open {
        /// A field.
        pub Loud: u8,
        secret: Secret,
    }

    /// An enum.
    #[derive(Clone, Copy, Element)]
    pub enum Single {
        /// A variant.
        Only(u8),
    }

    /// A value.
    #[derive(Clone, Copy, Value)]
    pub struct Vault<const D: usize>(Vector<Secret>, warpfold::Tensor<Secret, D>);

    /// A value with nothing in it.
    #[derive(Clone, Copy, Value)]
    pub struct Nothing;

    #[test]
    fn private_parts_pass_through() -> crate::Outcome {
        let device = warpfold::Device::interpreter()?;
        let (open, secrets) = (Open { Loud: 1, secret: Secret(2) }, device.upload(&[Secret(3)])?);
        let same = device.compile(|all: (warpfold::Exp<(Open, Single)>, Vault<1>, Nothing)| all)?;
        let ((open, Single::Only(only)), vault, NothingData) =
            same.run(((open, Single::Only(4)), VaultData(secrets.clone(), secrets), NothingData))?;
        assert_eq!([open.Loud, open.secret.0, vault.1.to_vec()?[0].0, only], [1, 2, 3, 4]);
        Ok(())
    }
}

fn shapes(len: usize) -> Vec<Shape<i16>> {
    sample(1, len, |rng| match rng.random_range(0..4) {
        0 => Shape::Empty,
        1 => Shape::Circle { r: rng.random_range(-3..3) },
        _ => Shape::Tagged(rng.random_range('a'..'d'), Suit::VARIANTS.get(rng.random_range(0..4)).copied()),
    })
}

#[test]
fn elements_come_back_as_they_went() -> Outcome {
    let one = Everything {
        r#type: Pair(Backwards::First(7), Unit),
        samples: [0.5, -1.0],
        twins: Twins(1.0, 2.0, [3.0], [4.0]),
        body: Some(Body { pos: [1.0, 2.0, 3.0], mass: 4.0 }),
        shapes: [Shape::Circle { r: 2.5 }, Shape::Tagged('é', Some(Suit::Spades))],
    };
    let other = Everything { r#type: Pair(Backwards::Second, Unit), body: None, shapes: [Shape::Empty; 2], ..one };
    let wide = Wide(1, -2, 3, -4, 5.0, 6.0, true, '8', 9, 10, 11, 12, 13, [14, 15]);
    let program = Program::trace(|xs: Vector<Everything<f64>>, x: Exp<Everything<f64>>, wides: Vector<Wide>| {
        (xs.reverse().with(0, x), xs.get(1), val(one), wides, Vector::constant(&[wide]).get(0).13)
    })?;
    on_every_device(|device| {
        let (xs, second, literal, wides, last) = device.compile(&program)?.run(&[one, other, one], other, &[wide])?;
        assert_eq!((xs.to_vec()?, second, literal), (vec![other, other, one], other, one));
        assert_eq!((wides.to_vec()?, last), (vec![wide], [14, 15]));
        assert_eq!(device.upload(&[Unit; 3])?.to_vec()?, [Unit; 3]);
        Ok(())
    })
}

#[test]
fn twins_reduce_and_stack() {
    let bodies: Vec<_> = (0..100u8).map(f32::from).map(|x| Body { pos: [x, 1.0, -x], mass: 2.0 }).collect();
    let zero = Body { pos: [0.0; 3], mass: 0.0 };
    let trial =
        Trial::new(|m: Matrix<Body>| m.rows().map(|row| (row.reduce(zero, BodyExp::merge), Shape::<u8>::Empty)));
    let (totals, marks) = trial.agree("rows", |f| {
        let (totals, marks) = f.run((&bodies, [2, 50]))?;
        Ok((totals.to_vec()?, marks.to_vec()?))
    });
    assert_eq!(totals, [1225.0, 3725.0].map(|x| Body { pos: [x, 50.0, -x], mass: 100.0 }));
    assert_eq!(marks, [Shape::Empty; 2]);
}

#[test]
fn twins_sort_as_derived_orders_do() {
    let mut pairs: Vec<_> = shapes(300).into_iter().zip((0..7).cycle()).map(|(shape, n)| Pair(shape, n)).collect();
    let sorted = Trial::new(|xs: Vector<Pair<Shape<i16>>>| xs.sort()).agree("pairs", |f| f.run(&pairs)?.to_vec());
    pairs.sort();
    assert_eq!(sorted, pairs);
}

#[test]
fn what_other_variants_hold_decides_nothing() -> Outcome {
    let program = Program::trace(|xs: Vector<(u8, i16)>| {
        // Only here, where the enum is declared, can its twin be built from raw parts.
        let shapes = xs.map(|(tag, r)| ShapeExp::<i16> { __0: tag, __1: r, ..val(Shape::Tagged('a', None)) });
        (shapes, shapes.argsort())
    })?;
    let (shapes, order) = Device::interpreter()?.compile(program)?.run(&[(0, 5), (0, 4), (200, 0)])?;
    assert_eq!(shapes.to_vec()?, [Shape::Empty, Shape::Empty, Shape::Tagged('a', None)]);
    assert_eq!(order.to_vec()?, [0, 1, 2]);
    Ok(())
}

#[test]
fn layouts_have_the_names_that_were_written() {
    let Layout::Struct(record) = Everything::<f32>::layout() else { panic!("a struct") };
    let names: Vec<_> = record.fields.iter().map(|field| field.0).collect();
    assert_eq!((record.name, &names[..]), ("Everything", &["type", "samples", "twins", "body", "shapes"][..]));
    let Layout::Enum { tag, variants } = Shape::<f32>::layout() else { panic!("an enum") };
    assert_eq!((tag.name(), variants[1].name, variants[2].fields[1].0), ("u8", "Circle", "1"));
    assert_eq!(Suit::VARIANTS, [Suit::Clubs, Suit::Hearts, Suit::Spades]);
}

#[derive(Clone, Copy, Value)]
struct Solver<T: Float> {
    heat: Vector<T>,
    clock: Clock,
    probe: Exp<Body>,
}

#[derive(Clone, Copy, Value)]
struct Clock(Val<i32>, Named<Vector<i32>>);

#[derive(Clone, Copy, Value)]
struct Named<V> {
    r#in: V,
}

fn step<T: Float>(solver: Solver<T>) -> Solver<T> {
    let Clock(now, log) = solver.clock;
    Solver { heat: solver.heat * lit(0.5), clock: Clock(now + 1, Named { r#in: log.r#in + now }), ..solver }
}

#[test]
fn a_struct_of_values_is_a_parameter_a_state_and_a_result() -> Outcome {
    fn shareable<T: Clone + Send + Sync>(data: T) -> T {
        data
    }
    let probe = Body { pos: [1.0; 3], mass: 2.0 };
    on_every_device(|device| {
        let twice = device.compile(|solver: Solver<f32>| for_loop(2, solver, |_, solver| step(solver)))?;
        let clock = ClockData(1, NamedData { r#in: device.upload(&[0])? });
        let start = SolverData { heat: device.upload(&[16.0, 32.0])?, clock, probe };
        let end = shareable(twice.run(twice.run(&start)?)?);
        assert_eq!((end.heat.to_vec()?, end.clock.0, end.clock.1.r#in.to_vec()?), (vec![1.0, 2.0], 5, vec![10]));
        assert_eq!((end.probe, start.heat.to_vec()?), (probe, vec![16.0, 32.0]));
        assert!(format!("{end:?}").contains("1: NamedData { in: "));
        Ok(())
    })
}

#[test]
fn a_struct_of_values_stacks_field_by_field() -> Outcome {
    let program =
        Program::trace(|xs: Vector<i32>| stack(2, |i| Clock(i.cast(), Named { r#in: xs + i.cast::<i32>() })))?;
    on_every_device(|device| {
        let ClockStack(nows, NamedStack { r#in: logs }) = device.compile(&program)?.run(&[10, 20])?;
        assert_eq!((nows.to_vec()?, logs.shape(), logs.to_vec()?), (vec![0, 1], [2, 2], vec![10, 20, 11, 21]));
        Ok(())
    })
}

#[test]
fn generic_code_stacks_any_element() -> Outcome {
    fn corners<T: Element>(m: Matrix<T>) -> Matrix<T> {
        stack([1, 2], |[i, j]| m.get((i, j))).into()
    }
    let items = [1, 2, 3, 4].map(|n| ([n, -n], (Some(n), Pair(n, 0u8))));
    let device = Device::interpreter()?;
    assert_eq!(device.compile(corners)?.run((&items, [2, 2]))?.to_vec()?, items[..2]);
    assert!(device.compile(corners::<()>).unwrap_err().to_string().contains("no tensor to take a shape from"));
    let zip = device.compile(|xs: Vector<u8>, ys: Vector<u8>| Vector::<[u8; 2]>::from([xs, ys]))?;
    assert!(matches!(zip.run(&[1], &[2, 3]), Err(warpfold::Error::ShapeMismatch { .. })));
    Ok(())
}

#[test]
fn a_struct_given_by_value_lends_its_memory_to_the_result() -> Outcome {
    let device = crate::open(warpfold::DeviceKind::Cpu, &[]);
    let poke = device.compile(|named: Named<Vector<u8>>| Named { r#in: named.r#in.with(0, named.r#in.get(0) + 1) })?;
    let mut state = NamedData { r#in: device.upload(&vec![0; 1 << 20])? };
    let before = device.statistics();
    poke.update(&mut state)?;
    assert_eq!(poke.run(state)?.r#in.to_vec()?[..2], [2, 0]);
    assert_eq!(device.statistics().peak_bytes >> 19, before.peak_bytes >> 19);
    Ok(())
}

#[test]
fn a_struct_that_no_host_can_give_is_still_a_state() -> Outcome {
    #[derive(Clone, Copy, Value)]
    struct Walker {
        rng: warpfold::Rng,
        last: Val<u32>,
    }
    let step = |_, Walker { mut rng, .. }| {
        let last = rng.bits();
        Walker { rng, last }
    };
    let walk = |n: Val<i64>| for_loop(n, Walker { rng: warpfold::Rng::new(0, 0), last: val(0) }, step);
    assert_eq!(Device::interpreter()?.compile(walk)?.run(1)?.last, 0x6627_e8d5);
    Ok(())
}

#[test]
#[should_panic(expected = "is not made of")]
fn a_hand_written_argument_cannot_forge_an_extent() {
    struct Forged;
    impl warpfold::Argument<Vector<u8>> for Forged {
        fn give(_: &mut Self, to: Receiver<Vector<u8>>) -> Outcome {
            to.fields::<(Val<i64>, Tensor<u8, 0>)>((1i64 << 40, ([0u8], [])))
        }
    }
    _ = Device::interpreter().unwrap().compile(|xs: Vector<u8>| xs.sum()).unwrap().run(Forged);
}

#[test]
#[should_panic(expected = "is not made of")]
fn a_hand_written_stack_cannot_forge_an_extent() {
    #[derive(Clone, Copy)]
    struct Forged(Vector<u8>);
    impl Stack<1> for Forged {
        type Stacked = (Vector<()>, Vector<u8>);
        type Joined = Vector<u8>;

        fn fields(forged: Self) -> impl Stack<1> {
            forged.0
        }
    }
    _ = Program::trace(|xs: Vector<u8>| stack(0, |_| Forged(xs)));
}

#[test]
#[should_panic(expected = "is stored as its staged form says")]
fn an_element_cannot_be_stored_narrower_than_it_is_staged() {
    #[derive(Clone, Copy)]
    struct Forged;
    struct ForgedExp(Val<f64>);
    element! {
        [] [] Forged => ForgedExp { 0 _wide: u8 = |_item| 0, } (_wide,), join = Forged, layout = f64::layout()
    }
    lift!([] [] Forged => Forged, |_item| ForgedExp(val(0.0)));
    _ = Device::interpreter().unwrap().upload(&[Forged]);
}

#[test]
fn many_fields_may_share_a_type() -> Outcome {
    type V = Vector<u8>;
    #[derive(Clone, Copy, Value)]
    struct Many<T: Number>(V, V, Tensor<u8, 1>, V, V, V, V, V, V, V, V, Vector<T>, Vector<T>, Val<T>, Val<T>);
    let stacked = Device::interpreter()?.compile(|v: V, x: Val<u8>| {
        stack(1, |_| Many(v, v + 1, v + 2, v, v, v, v, v, v, v, v, v, v + 12, x, x + 14))
    })?;
    let many = stacked.run(&[0], 0)?;
    assert_eq!([many.1.to_vec()?, many.2.to_vec()?, many.12.to_vec()?, many.14.to_vec()?], [[1], [2], [12], [14]]);
    Ok(())
}
