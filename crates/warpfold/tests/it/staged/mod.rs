//! `#[staged]`. Most tests give one body to Rust and to the macro, and compare what the two compute.

/// Declares `$name::plain` and `$name::staged`, with one body.
macro_rules! twice {
    ($(fn $name:ident($($parameter:ident: $ty:ty),*) -> $result:ty $body:block)*) => {$(
        #[allow(clippy::all, reason = "each construct is written out, however it might be put better")]
        mod $name {
            #[allow(unused_imports, reason = "few bodies name a type of the test's")]
            use super::*;

            pub fn plain($($parameter: $ty),*) -> $result $body

            #[staged]
            pub fn staged($($parameter: Exp<$ty>),*) -> Exp<$result> $body
        }
    )*};
}

/// Asserts that each of these, of two `i32`s, gives on every device what it does as plain Rust. They share one kernel.
macro_rules! agree {
    ($($name:ident),*) => {{
        let pairs = crate::staged::pairs();
        let program = |pairs: Vector<(i32, i32)>| pairs.map(|(a, b)| ($($name::staged(a, b),)*));
        crate::trial::Trial::new(program).each(|function| {
            for (got, &(a, b)) in function.run(&pairs)?.to_vec()?.into_iter().zip(&pairs) {
                let ($($name,)*) = got;
                $(assert_eq!($name, $name::plain(a, b), "{}({a}, {b})", stringify!($name));)*
            }
            Ok(())
        })
    }};
}

mod control;
mod corners;
mod host;
mod patterns;
mod ports;
mod tensors;
mod values;

fn pairs() -> Vec<(i32, i32)> {
    (-3..14).flat_map(|a| (-3..14).map(move |b| (a, b))).collect()
}
