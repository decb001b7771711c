//! `match`, and structs and enums by their plain names.

use crate::Outcome;
use warpfold::prelude::*;

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub struct Point {
    x: i32,
    y: i32,
}

#[derive(Clone, Copy, Debug, PartialEq, Element)]
pub enum Shape {
    Empty,
    Circle(i32),
    Box { corner: Point, filled: bool },
}

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Element)]
pub enum Light {
    Red = 4,
    Amber = 7,
    Green = 9,
}

const LIMIT: i32 = 11;
const UNIT: Shape = Shape::Circle(1);

twice! {
    fn numbers(a: i32, b: i32) -> i32 {
        match a {
            ..-1 => 0,
            -1 | 1 => 1,
            small @ 2..=4 if small < b => small * 10,
            2..5 => 2,
            LIMIT => 3,
            _ if b == 0 => 4,
            other => other / b,
        }
    }

    fn other_primitives(a: i32, b: i32) -> i32 {
        match ((a + 90) as u8 as char, b as f32 * 0.5, a < b) {
            ('a'..='c', _, true) => 1,
            ('Z', ..) => 2,
            (_, 1.5 | -0.5, _) => 3,
            (.., false) => 4,
            _ => 5,
        }
    }

    fn alternatives_bind(a: i32, b: i32) -> i32 {
        match [a, b, a - b] {
            [0, x, _] | [x, 0, _] | [_, x, 1] => x,
            [first, rest @ ..] => first * rest[0] + rest[1],
        }
    }

    fn options(a: i32, b: i32) -> (Option<i32>, i32, bool) {
        let share = if b == 0 { None } else if a < 0 { None } else { Some(a / b) };
        let mut best = None;
        if let Some(x) = share && x > 1 && a != 8 {
            best = Some(x * 2);
        } else if a == 5 {
            best = share;
        }
        let Some(x) = best else { return (None, -1, false) };
        (best, x, matches!(share, Some(2 | 3) if a > 6))
    }

    fn while_let(a: i32, b: i32) -> i32 {
        let (mut next, mut total) = (Some(a), 0);
        while let Some(x) = next {
            total += x;
            next = if x < b { Some(x + 2) } else { None };
        }
        total
    }

    fn shape(a: i32, b: i32) -> Shape {
        match a % 3 {
            0 => Shape::Empty,
            1 => Shape::Circle(b),
            _ => Shape::Box { filled: a > b, corner: Point { x: a, y: 2 } },
        }
    }

    fn structs(a: i32, b: i32) -> (Point, i32) {
        let mut point = Point { y: b, x: a };
        if a > b {
            point.x -= 1;
            point = Point { y: 0, ..point };
        }
        let Point { x, mut y } = point;
        y += x;
        (point, y + [point, point].map(|Point { x, y }| x * y)[1])
    }

    fn fieldless(a: i32, b: i32) -> (u8, bool, bool) {
        let light = if a < 2 { Light::Red } else if a < 6 { Light::Amber } else { Light::Green };
        let other = if b < 4 { Light::Green } else { Light::Red };
        (light as u8, light == Light::Amber, light < other)
    }

    fn area(shape: Shape) -> i32 {
        match shape {
            UNIT => 1000,
            Shape::Empty | Shape::Circle(..=0) => 0,
            Shape::Circle(radius) => 3 * radius * radius,
            Shape::Box { corner: Point { x, y }, filled: true } => x * y,
            Shape::Box { corner, .. } => corner.x + corner.y,
        }
    }
}

mod area_of_shape {
    use super::{area, shape};
    use warpfold::prelude::*;

    pub fn plain(a: i32, b: i32) -> i32 {
        area::plain(shape::plain(a, b))
    }

    pub fn staged(a: Val<i32>, b: Val<i32>) -> Val<i32> {
        area::staged(shape::staged(a, b))
    }
}

#[test]
fn primitives_and_options() -> Outcome {
    agree!(numbers, other_primitives, alternatives_bind, options, while_let)
}

#[test]
fn structs_and_enums() -> Outcome {
    agree!(shape, area_of_shape, structs, fieldless)
}
