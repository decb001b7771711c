//! The one list of tuple sizes.

/// Calls a macro for each size from 0 to 12, giving for each field two type names, a variable name and its position.
macro_rules! for_each_tuple {
    ($implement:ident) => {
        for_each_tuple!(@ $implement []
            A A1 a 0, B B1 b 1, C C1 c 2, D D1 d 3, E E1 e 4, F F1 f 5,
            G G1 g 6, H H1 h 7, I I1 i 8, J J1 j 9, K K1 k 10, L L1 l 11,
        );
    };
    (@ $implement:ident [$($T:ident $U:ident $name:ident $field:tt,)*]) => {
        $implement!($($T $U $name $field),*);
    };
    (@ $implement:ident [$($done:tt)*] $T:ident $U:ident $name:ident $field:tt, $($rest:tt)*) => {
        for_each_tuple!(@ $implement [$($done)*]);
        for_each_tuple!(@ $implement [$($done)* $T $U $name $field,] $($rest)*);
    };
}
