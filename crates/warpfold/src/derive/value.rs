//! The impls of a struct that is made of values, and of its twins.

/// `Value` for a struct. `$output` makes its output from a variable for each field's.
#[doc(hidden)]
#[macro_export]
macro_rules! __fields_are_values {
    (
        [$($generics:tt)*] [$($bounds:tt)*] $Staged:ty => $Output:ty { $($member:tt $field:ident: $Field:ty,)* }
        $output:expr
    ) => {
        #[automatically_derived]
        impl<$($generics)*> $crate::__private::Stage for $Staged where $($bounds)* {
            type Staged = Self;

            fn stage(value: Self) -> Self {
                value
            }
        }

        #[automatically_derived]
        impl<$($generics)*> $crate::Value for $Staged where $($bounds)* {
            type Output = $Output;

            fn push_slots(_slots: &mut ::std::vec::Vec<__derive::Slot>) {
                $(<$Field as $crate::Value>::push_slots(_slots);)*
            }

            fn push_ids(_value: Self, _trace: &mut __derive::Trace, _ids: &mut ::std::vec::Vec<__derive::Id>) {
                $(<$Field as $crate::Value>::push_ids(_value.$member, _trace, _ids);)*
            }

            fn take_ids(_trace: &mut __derive::Trace, _ids: &mut &[__derive::Id]) -> Self {
                Self { $($member: <$Field as $crate::Value>::take_ids(_trace, _ids),)* }
            }

            fn take_output(_results: &mut __derive::Results) -> $Output {
                $(let $field = <$Field as $crate::Value>::take_output(_results);)*
                $output
            }
        }
    };
}

/// `Stack` for a struct, and `Argument` for its output. Each field has two spare names for types.
#[doc(hidden)]
#[macro_export]
macro_rules! __fields_stack {
    (
        [$($generics:tt)*] [$($bounds:tt)*] $Staged:ty => $Output:ty, $Stack:ident
        { $($member:tt: $Field:ty, $Stacked:ident $Joined:ident;)* }
    ) => {
        #[automatically_derived]
        impl<$($generics)* $($Stacked: $crate::Value, $Joined: $crate::Value,)* const __RANK: usize>
            $crate::Stack<__RANK> for $Staged
        where
            $($bounds)*
            $($Field: $crate::Stack<__RANK, Stacked = $Stacked, Joined = $Joined>,)*
        {
            type Stacked = $Stack<$($Stacked),*>;
            type Joined = $Stack<$($Joined),*>;

            fn push_parts(_value: Self, _trace: &mut __derive::Trace, _parts: &mut ::std::vec::Vec<__derive::Parts>) {
                $(<$Field as $crate::Stack<__RANK>>::push_parts(_value.$member, _trace, _parts);)*
            }
        }

        #[automatically_derived]
        impl<$($generics)*> $crate::Argument<$Staged> for $Output
        where
            $($bounds)*
            $(for<'any> <$Field as $crate::Value>::Output: $crate::Argument<$Field>,)*
        {
            fn push_data<'__call>(
                _data: &'__call mut Self,
                _call: &mut __derive::Call<'__call>,
            ) -> ::core::result::Result<(), $crate::Error> {
                $($crate::Argument::<$Field>::push_data(&mut _data.$member, _call)?;)*
                ::core::result::Result::Ok(())
            }
        }

        #[automatically_derived]
        impl<$($generics)*> $crate::Argument<$Staged> for &$Output
        where
            $($bounds)*
            for<'any> $Output: $crate::Argument<$Staged> + ::core::clone::Clone,
        {
            fn push_data(data: &mut Self, call: &mut __derive::Call<'_>) -> ::core::result::Result<(), $crate::Error> {
                call.temporary::<$Staged>(<$Output as ::core::clone::Clone>::clone(data))
            }
        }
    };
}

/// Each field has a variable, a type, its parameter in `$Stack`, and two spare names for types.
#[doc(hidden)]
#[macro_export]
macro_rules! __value {
    (
        [$($generics:tt)*] [$($bounds:tt)*] $Staged:ty => $Output:ty, $Data:ident, $Stack:ident
        { $($member:tt $field:ident: $Field:ty, $Own:ident $Stacked:ident $Joined:ident;)* }
    ) => {
        const _: () = {
            use $crate::__private::derive as __derive;

            __derive::fields_are_values! {
                [$($generics)*] [$($bounds)* $Staged: ::core::marker::Copy,] $Staged => $Output
                { $($member $field: $Field,)* } $Data { $($member: $field,)* }
            }
            __derive::fields_stack! {
                [$($generics)*] [$($bounds)* $Staged: ::core::marker::Copy,] $Staged => $Output, $Stack
                { $($member: $Field, $Stacked $Joined;)* }
            }
            __derive::fields_are_values! {
                [$($Own: $crate::Value,)*] [] $Stack<$($Own),*> => $Stack<$($Own::Output),*>
                { $($member $field: $Own,)* } $Stack { $($member: $field,)* }
            }
            __derive::fields_stack! {
                [$($Own: $crate::Value,)*] [] $Stack<$($Own),*> => $Stack<$($Own::Output),*>, $Stack
                { $($member: $Own, $Stacked $Joined;)* }
            }

            #[automatically_derived]
            impl<$($generics)*> ::core::clone::Clone for $Output
            where
                $($bounds)*
                $(for<'any> <$Field as $crate::Value>::Output: ::core::clone::Clone,)*
            {
                fn clone(&self) -> Self {
                    Self { $($member: ::core::clone::Clone::clone(&self.$member),)* }
                }
            }

            // Without the binder, an element that cannot be printed would be an error.
            #[automatically_derived]
            impl<$($generics)*> ::core::fmt::Debug for $Output
            where
                $($bounds)*
                $(for<'any> <$Field as $crate::Value>::Output: ::core::fmt::Debug,)*
            {
                fn fmt(&self, f: &mut ::core::fmt::Formatter<'_>) -> ::core::fmt::Result {
                    f.debug_struct(::core::stringify!($Data))
                        $(.field(::core::stringify!($member).trim_start_matches("r#"), &self.$member))*
                        .finish()
                }
            }
        };
    };
}
