//! What newcomers' mistakes look like. `TRYBUILD=overwrite` rewrites the messages, which must then be read.

#[test]
fn mistakes_are_explained() {
    trybuild::TestCases::new().compile_fail("tests/ui/*.rs");
}
