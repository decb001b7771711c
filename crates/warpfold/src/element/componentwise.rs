//! Arithmetic on small fixed arrays of numbers. The orphan rule allows operators only with a [`Val`] on one side.

use crate::seal::Seal;
use crate::{Float, Lift, Number, Operand, Val, val};
use std::ops::{Add, AddAssign, Div, DivAssign, Mul, MulAssign, Sub, SubAssign};

/// `N` numbers, or one that stands for all `N`: what [`ArrayArithmetic`] takes. They may be staged or from the host.
/// This trait is sealed.
#[diagnostic::on_unimplemented(message = "`{Self}` is neither one `{T}` nor an array of {N}, staged or otherwise")]
pub trait Components<T: Number, const N: usize>: Copy {
    #[doc(hidden)]
    const SEAL: Seal;

    #[doc(hidden)]
    fn components(operand: Self) -> [Val<T>; N];
}

#[diagnostic::do_not_recommend]
impl<T: Number, const N: usize> Components<T, N> for T {
    const SEAL: Seal = Seal;

    fn components(number: T) -> [Val<T>; N] {
        [val(number); N]
    }
}

impl<T: Number, const N: usize> Components<T, N> for Val<T> {
    const SEAL: Seal = Seal;

    fn components(number: Self) -> [Val<T>; N] {
        [number; N]
    }
}

impl<T: Number, L: Lift<Element = T>, const N: usize> Components<T, N> for [L; N] {
    const SEAL: Seal = Seal;

    fn components(numbers: Self) -> [Val<T>; N] {
        numbers.lift()
    }
}

macro_rules! componentwise {
    ($($(#[$doc:meta])* $method:ident = $op:expr;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        fn $method(self, other: impl Components<T, N>) -> [Val<T>; N] {
            let mut items = self.lift();
            for (item, other) in items.iter_mut().zip(Components::components(other)) {
                *item = $op(*item, other);
            }
            items
        }
    )*};
}

/// Arithmetic on `[Val<T>; N]`, such as a point or a colour, item by item. This trait is sealed.
///
/// Rust allows no operator between two arrays, so these are methods, and each takes an array or one number. `+ - * /`
/// do work between an array and a [`Val`], on either side.
///
/// ```
/// # use warpfold::prelude::*;
/// let reflect = Device::auto()?.compile(|ray: Exp<[f32; 3]>, normal: Exp<[f32; 3]>| {
///     let unit = normal / normal.norm();
///     ray.minus(2.0 * ray.dot(unit) * unit)
/// })?;
/// assert_eq!(reflect.run([1.0, -2.0, 0.0], [0.0, 4.0, 0.0])?, [1.0, 2.0, 0.0]);
/// # Ok::<(), warpfold::Error>(())
/// ```
pub trait ArrayArithmetic<T: Number, const N: usize>: Lift<Element = [T; N]> {
    #[doc(hidden)]
    const SEAL: Seal;

    componentwise! {
        /// The sums.
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let add = Device::auto()?.compile(|a: Exp<[i32; 2]>, b: Exp<[i32; 2]>| a.plus(b))?;
        /// assert_eq!(add.run([6, 1], [2, 3])?, [8, 4]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        plus = Add::add;
        /// The differences.
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let subtract = Device::auto()?.compile(|a: Exp<[i32; 2]>, b: Exp<[i32; 2]>| a.minus(b))?;
        /// assert_eq!(subtract.run([6, 1], [2, 3])?, [4, -2]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        minus = Sub::sub;
        /// The products.
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let multiply = Device::auto()?.compile(|a: Exp<[i32; 2]>, b: Exp<[i32; 2]>| a.times(b))?;
        /// assert_eq!(multiply.run([6, 1], [2, 3])?, [12, 3]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        times = Mul::mul;
        /// The quotients.
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let halve = Device::auto()?.compile(|a: Exp<[i32; 2]>| a.divided_by(2))?;
        /// assert_eq!(halve.run([6, 1])?, [3, 0]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        divided_by = Div::div;
        /// The lesser of each pair, by [`Val::min`].
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let corner = Device::auto()?.compile(|a: Exp<[i32; 2]>, b: Exp<[i32; 2]>| a.min(b))?;
        /// assert_eq!(corner.run([6, 1], [2, 3])?, [2, 1]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        min = Val::min;
        /// The greater of each pair, by [`Val::max`].
        ///
        /// ```
        /// # use warpfold::prelude::*;
        /// let raise = Device::auto()?.compile(|a: Exp<[i32; 2]>| a.max(4))?;
        /// assert_eq!(raise.run([6, 1])?, [6, 4]);
        /// # Ok::<(), warpfold::Error>(())
        /// ```
        max = Val::max;
    }

    /// Each item negated.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let opposite = Device::auto()?.compile(|a: Exp<[i32; 2]>| a.negated())?;
    /// assert_eq!(opposite.run([6, 1])?, [-6, -1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn negated(self) -> [Val<T>; N] {
        let mut items = self.lift();
        for item in &mut items {
            *item = -*item;
        }
        items
    }

    /// The sum of the items, from the left, or 0 if there are none.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let total = Device::auto()?.compile(|a: Exp<[i32; 2]>| a.sum())?;
    /// assert_eq!(total.run([6, 1])?, 7);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn sum(self) -> Val<T> {
        let mut items = self.lift().into_iter();
        let mut total = items.next().unwrap_or(val(T::ZERO));
        for item in items {
            total += item;
        }
        total
    }

    /// The sum of the products.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let dot = Device::auto()?.compile(|a: Exp<[i32; 2]>, b: Exp<[i32; 2]>| a.dot(b))?;
    /// assert_eq!(dot.run([6, 1], [2, 3])?, 15);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn dot(self, other: impl Operand<[T; N]>) -> Val<T> {
        self.times(other.lift()).sum()
    }

    /// The Euclidean length, `self.dot(self).sqrt()`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let length = Device::auto()?.compile(|a: Exp<[f32; 2]>| a.norm())?;
    /// assert_eq!(length.run([3.0, 4.0])?, 5.0);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn norm(self) -> Val<T>
    where
        T: Float,
    {
        self.dot(self).sqrt()
    }

    /// The cross product. It compiles only where `N` is 3.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let normal = Device::auto()?.compile(|a: Exp<[i32; 3]>, b: Exp<[i32; 3]>| a.cross(b))?;
    /// assert_eq!(normal.run([1, 0, 0], [0, 1, 0])?, [0, 0, 1]);
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    #[track_caller]
    fn cross(self, other: impl Operand<[T; N]>) -> [Val<T>; N] {
        const { assert!(N == 3, "a cross product needs arrays of 3") };
        let turned = |items: [Val<T>; N], by: usize| std::array::from_fn::<_, N, _>(|k| items[(k + by) % N]);
        let (left, right) = (self.lift(), other.lift());
        turned(left, 1).times(turned(right, 2)).minus(turned(left, 2).times(turned(right, 1)))
    }
}

impl<T: Number, const N: usize> ArrayArithmetic<T, N> for [Val<T>; N] {
    const SEAL: Seal = Seal;
}

macro_rules! operators {
    ($($Op:ident $method:ident, $Assign:ident $assign:ident = $named:ident;)*) => {$(
        impl<T: Number, const N: usize> $Op<Val<T>> for [Val<T>; N] {
            type Output = Self;

            #[track_caller]
            fn $method(self, other: Val<T>) -> Self {
                ArrayArithmetic::$named(self, other)
            }
        }

        impl<T: Number, const N: usize> $Op<[Val<T>; N]> for Val<T> {
            type Output = [Val<T>; N];

            #[track_caller]
            fn $method(self, other: [Val<T>; N]) -> [Val<T>; N] {
                ArrayArithmetic::$named([self; N], other)
            }
        }

        impl<T: Number, const N: usize> $Assign<Val<T>> for [Val<T>; N] {
            #[track_caller]
            fn $assign(&mut self, other: Val<T>) {
                *self = ArrayArithmetic::$named(*self, other);
            }
        }
    )*};
}

operators! {
    Add add, AddAssign add_assign = plus;
    Sub sub, SubAssign sub_assign = minus;
    Mul mul, MulAssign mul_assign = times;
    Div div, DivAssign div_assign = divided_by;
}
