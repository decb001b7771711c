"""Fits the polynomials of the inline float functions: `python fit.py > coefficients.rs && cargo fmt`. Needs mpmath."""

import sys

from mpmath import atanh, cos, erf, erfc, expm1, log, lu_solve, matrix, mp, mpf, pi, sin, sqrt, workprec

mp.dps = 120
NODES = 160


def fit(target, weight, low, high, terms, precision):
    """Least squares at Chebyshev nodes, which is close to minimax. `weight` turns an error into a relative one."""
    xs = [low + (high - low) * (1 + cos(pi * (i + 0.5) / NODES)) / 2 for i in range(NODES)]
    rows = [[weight(x) * x**power for power in range(terms)] for x in xs]
    residual = matrix([weight(x) * target(x) for x in xs])
    gram = matrix(rows).T * matrix(rows)
    coefficients = []
    # Each coefficient is rounded before the higher ones are fitted, so that they make up for it.
    for power in range(terms):
        exact = lu_solve(gram[power:, power:], matrix([row[power:] for row in rows]).T * residual)[0]
        with workprec(precision):
            coefficients.append(+exact)
        residual -= matrix([row[power] for row in rows]) * coefficients[-1]
    print(f"{terms} terms: {float(max(map(abs, residual)) * 2**precision):.3f} ulp", file=sys.stderr)
    return [float(coefficient) for coefficient in coefficients]


def table(name, meaning, target, weight, low, highs, terms):
    single, double = (fit(target, weight, mpf(low), mpf(high), *rest) for high, *rest in zip(highs, terms, (24, 53)))
    single = ", ".join(f"{coefficient:.8e}" for coefficient in single)
    print(f"\n/// {meaning}\npub const {name}: Polynomial = Polynomial {{ single: &[{single}], double: &{double} }};")


def atanh_tail(z):
    return (2 * atanh(sqrt(z)) / sqrt(z) - 2) / z


print("""//! Polynomials, lowest power first. Written by `fit.py`, which fits each by weighted least squares at Chebyshev nodes.

use super::float::Polynomial;""")
table("EXP", "`(exp(r) - 1 - r) / r^2`, for `|r| <= ln(2) / 2`.",
      lambda r: (expm1(r) - r) / r**2, lambda r: r**2 / abs(expm1(r)), -0.347, [0.347] * 2, (5, 10))
table("LOG", "`(2 atanh(s) - 2 s) / s^3` in `s^2`, for `|s| <= 3 - sqrt(8)`.",
      atanh_tail, lambda z: z / 2, 0, [0.02944] * 2, (3, 7))
table("PRECISE_LOG", "`(2 atanh(s) - 2 s - 2 s^3 / 3) / s^5` in `s^2`, over the same range.",
      lambda z: (atanh_tail(z) - mpf(2) / 3) / z, lambda z: z**2 * 500, 0, [0.02944] * 2, (3, 7))
table("SIN", "`(sin(r) - r) / r^3` in `r^2`, for `|r| <= 1.6`: a little over a quarter turn.",
      lambda z: (sin(sqrt(z)) / sqrt(z) - 1) / z, lambda z: z * sqrt(z) / sin(sqrt(z)), 0, [2.56] * 2, (4, 8))
table("ERF", "`-ln(erfc(x)) / x - 1`, from 0 to where `erf` rounds to 1.",
      lambda x: -log(erfc(x)) / x - 1, lambda x: x * erfc(x) / erf(x), 0, [4, 6], (9, 24))
