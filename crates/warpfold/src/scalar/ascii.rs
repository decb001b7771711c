//! The ASCII methods that `u8` and `char` share.

use crate::trace::Site;
use crate::{Primitive, Val};

/// Upper and lower case differ in this bit.
const CASE: u8 = 0x20;

impl<T: Primitive> Val<T> {
    /// Whether this lies in one of these inclusive ranges.
    #[track_caller]
    fn is_in(self, ranges: &[(u8, u8)]) -> Val<bool> {
        let (code, mut found) = (self.cast::<u32>(), crate::val(false));
        for &(first, last) in ranges {
            found |= (code - u32::from(first)).le(u32::from(last - first));
        }
        found
    }

    #[track_caller]
    fn change_case(self, is_changed: Val<bool>) -> Self {
        (self.cast::<u32>() ^ is_changed.select(u32::from(CASE), 0)).convert(Site::here("cast"))
    }
}

macro_rules! classes {
    ($($(#[$doc:meta])* $method:ident = $($first:literal ..= $last:literal)|*;)*) => {$(
        $(#[$doc])*
        #[track_caller]
        pub fn $method(self) -> Val<bool> {
            self.is_in(&[$(($first, $last)),*])
        }
    )*};
}

macro_rules! ascii {
    ($($(#[$doc:meta])* $T:ty;)*) => {$(
        $(#[$doc])*
        impl Val<$T> {
            classes! {
                /// Whether this is below 128.
                is_ascii = 0..=127;
                /// Whether this is a letter of ASCII.
                is_ascii_alphabetic = b'A'..=b'Z' | b'a'..=b'z';
                /// Whether this is a letter or a digit of ASCII.
                is_ascii_alphanumeric = b'0'..=b'9' | b'A'..=b'Z' | b'a'..=b'z';
                /// Whether this is one of `A` to `Z`.
                is_ascii_uppercase = b'A'..=b'Z';
                /// Whether this is one of `a` to `z`.
                is_ascii_lowercase = b'a'..=b'z';
                /// Whether this is one of `0` to `9`.
                is_ascii_digit = b'0'..=b'9';
                /// Whether this is a digit, or one of `A` to `F` in either case.
                is_ascii_hexdigit = b'0'..=b'9' | b'A'..=b'F' | b'a'..=b'f';
                /// Whether this is one of `!` to `~`, and neither a letter nor a digit.
                is_ascii_punctuation = b'!'..=b'/' | b':'..=b'@' | b'['..=b'`' | b'{'..=b'~';
                /// Whether this is one of `!` to `~`.
                is_ascii_graphic = b'!'..=b'~';
                /// Whether this is a space, a tab, a line feed, a form feed or a carriage return.
                is_ascii_whitespace = b'\t'..=b'\n' | b'\x0C'..=b'\r' | b' '..=b' ';
                /// Whether this is below a space, or is 127.
                is_ascii_control = 0..=31 | 127..=127;
            }

            /// This, with `A` to `Z` in lower case.
            #[track_caller]
            pub fn to_ascii_lowercase(self) -> Self {
                self.change_case(self.is_ascii_uppercase())
            }

            /// This, with `a` to `z` in upper case.
            #[track_caller]
            pub fn to_ascii_uppercase(self) -> Self {
                self.change_case(self.is_ascii_lowercase())
            }
        }
    )*};
}

ascii! {
    /// The ASCII methods of `u8`.
    ///
    /// ```
    /// # use warpfold::prelude::*;
    /// let shout = Device::auto()?.compile(|text: Vector<u8>| {
    ///     text.filter(|c| c.is_ascii_alphanumeric()).map(|c| c.to_ascii_uppercase())
    /// })?;
    /// assert_eq!(shout.run(b"r2-d2")?.to_vec()?, b"R2D2");
    /// # Ok::<(), warpfold::Error>(())
    /// ```
    u8;
    /// The ASCII methods of `char`.
    char;
}
