use warpfold::prelude::*;

#[derive(Clone, Copy, Element)]
union Bits {
    float: f32,
    integer: u32,
}

#[derive(Clone, Copy, Element)]
struct Named {
    name: &'static str,
}

#[derive(Clone, Copy, Element)]
struct Counted {
    count: usize,
}

#[derive(Clone, Copy, Value)]
struct State {
    total: f32,
}

fn main() {}
