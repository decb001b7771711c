//! The index algebra: sums of values with constant coefficients, in exact integers.

use crate::graph::Value;
use crate::{BinaryOp, ScalarOp};

/// `constant + Σ coefficient · value`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Affine {
    constant: i128,
    /// Sorted by value, with no zero coefficient.
    terms: Vec<(Value, i128)>,
}

impl Affine {
    /// Bounds on a form, which keep each operation on one quick and free of overflow.
    const MAX_TERMS: usize = 12;
    const MAX_COEFFICIENT: i128 = 1 << 50;
    const MAX_CONSTANT: i128 = 1 << 70;

    pub fn constant(constant: i128) -> Self {
        Self { constant, terms: Vec::new() }
    }

    pub fn atom(value: Value) -> Self {
        Self { constant: 0, terms: vec![(value, 1)] }
    }

    pub fn offset(&self) -> i128 {
        self.constant
    }

    pub fn terms(&self) -> &[(Value, i128)] {
        &self.terms
    }

    pub fn as_constant(&self) -> Option<i128> {
        self.terms.is_empty().then_some(self.constant)
    }

    pub fn plus(&self, constant: i128) -> Self {
        Self { constant: self.constant + constant, terms: self.terms.clone() }
    }

    /// `self + factor · other`, unless that is too large to track.
    pub fn plus_scaled(&self, factor: i128, other: &Self) -> Option<Self> {
        let mut sum = self.plus(factor.checked_mul(other.constant).filter(|c| c.abs() <= Self::MAX_CONSTANT)?);
        for &(value, coefficient) in &other.terms {
            let scaled = factor.checked_mul(coefficient)?;
            match sum.terms.binary_search_by_key(&value, |term| term.0) {
                Ok(at) => sum.terms[at].1 += scaled,
                Err(at) => sum.terms.insert(at, (value, scaled)),
            }
        }
        sum.terms.retain(|term| term.1 != 0);
        (sum.terms.len() <= Self::MAX_TERMS && sum.terms.iter().all(|term| term.1.abs() <= Self::MAX_COEFFICIENT))
            .then_some(sum)
    }

    /// `op` applied to two forms, if it is a sum, a difference or a product with a constant.
    pub fn apply(op: ScalarOp, a: &Self, b: &Self) -> Option<Self> {
        let scaled = |factor: &Self, form| Self::default().plus_scaled(factor.as_constant()?, form);
        match op {
            ScalarOp::Binary(BinaryOp::Add) => a.plus_scaled(1, b),
            ScalarOp::Binary(BinaryOp::Sub) => a.plus_scaled(-1, b),
            ScalarOp::Binary(BinaryOp::Mul) => scaled(a, b).or_else(|| scaled(b, a)),
            _ => None,
        }
    }

    pub fn coefficient(&self, value: Value) -> i128 {
        self.terms.iter().find(|term| term.0 == value).map_or(0, |term| term.1)
    }

    /// The form without its constant.
    pub fn variable_part(&self) -> Self {
        self.plus(-self.constant)
    }

    /// The form with `replacement` in place of `value`.
    pub fn replace(&self, value: Value, replacement: &Self) -> Option<Self> {
        let coefficient = self.coefficient(value);
        self.plus_scaled(-coefficient, &Self::atom(value))?.plus_scaled(coefficient, replacement)
    }
}
