//! The examples' reader of Matrix Market files.

#[allow(dead_code, reason = "only reading is tested here")]
#[path = "../../examples/support/matrix_market.rs"]
mod reader;

use crate::Outcome;
use std::path::Path;

/// Each row's columns and values, from a tidy symmetric file, for tests that should not rely on the reader.
pub fn symmetric_rows(path: &Path) -> Outcome<Vec<Vec<(usize, f64)>>> {
    let text = std::fs::read_to_string(path)?;
    let mut lines =
        text.lines().filter(|line| !line.starts_with('%')).map(|line| Vec::from_iter(line.split_whitespace()));
    let mut rows = vec![Vec::new(); lines.next().unwrap()[0].parse()?];
    for words in lines {
        let (i, j) = (words[0].parse::<usize>()? - 1, words[1].parse::<usize>()? - 1);
        let value = words.get(2).unwrap_or(&"1").parse()?;
        rows[i].push((j, value));
        rows[j].extend((i != j).then_some((i, value)));
    }
    Ok(rows)
}

fn read(bytes: impl AsRef<[u8]>) -> Result<Vec<(u32, u32, f64)>, String> {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    reader::SparseMatrix::read(file.path()).map(|matrix| matrix.entries)
}

fn read_kind(rest: &str) -> Result<Vec<(u32, u32, f64)>, String> {
    read(format!("%%MatrixMarket matrix {rest}"))
}

#[test]
fn every_kind_and_spelling_is_read() -> Outcome {
    let untidy = b"\xef\xbb\xbf%%MATRIXMARKET Matrix Coordinate REAL General\r\n% caf\xe9\r\n\r\n 2\t2  5\r\n\
        2 1 1.5D+1 % a note\r\n\r\n% more\r\n1 1 +.5\r\n2 1 -1\r\n2 2 3\r\n2 2 -3";
    assert_eq!(read(untidy)?, [(0, 0, 0.5), (1, 0, 14.0)]);
    assert_eq!(read_kind("coordinate pattern symmetric\n2 2 2\n1 2\n2 2\n")?, [(0, 1, 1.0), (1, 0, 1.0), (1, 1, 1.0)]);
    assert_eq!(read_kind("coordinate integer skew-symmetric\r2 2 1\r2 1 7\r")?, [(0, 1, -7.0), (1, 0, 7.0)]);
    Ok(())
}

#[test]
fn a_fault_is_named_with_its_line() {
    assert!(read("").unwrap_err().ends_with("line 1: the file is empty"));
    assert!(read("2 2 1\n1 1 1").unwrap_err().contains("line 1: expected a banner"));
    for (rest, reason) in [
        ("array real general\n1 1\n1", "line 1: expected a sparse matrix"),
        ("coordinate complex general\n1 1 0", "line 1: expected `real`, `integer` or `pattern`"),
        ("coordinate real general\n% only this\n", "line 2: the file ends before"),
        ("coordinate real general\r\n\r\n2 3 0", "line 3: the matrix is 2 by 3"),
        ("coordinate real general\n0 0 0", "line 2: the matrix has 0 rows"),
        ("coordinate real general\n9000000000 9000000000 0", "line 2: the matrix has 9000000000 rows"),
        ("coordinate real general\n2 2 9000000000000\n1 1 1\n", "line 3: the file ends after 1 of"),
        ("coordinate real general\n2 2 1\n1 1 1\n2 2 1", "line 4: there are more entries"),
        ("coordinate real general\n2 2 1\n0 1 1", "line 3: expected an index from 1 to 2, but found \"0\""),
        ("coordinate real general\n2 2 1\n1 3 1", "line 3: expected an index from 1 to 2, but found \"3\""),
        ("coordinate real general\n2 2 1\n1 1", "line 3: expected a row, a column and a value"),
        ("coordinate real general\n2 2 1\n1 1 nan", "line 3: expected a finite number"),
        ("coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1", "line 4: there are entries on both sides"),
        ("coordinate real skew-symmetric\n2 2 1\n1 1 1", "line 3: a skew-symmetric matrix has only zeros"),
    ] {
        let error = read_kind(rest).unwrap_err();
        assert!(error.contains(reason), "{error}");
    }
}
