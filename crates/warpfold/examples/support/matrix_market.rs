//! Square sparse matrices from Matrix Market files.

use std::cmp::Ordering;
use std::path::Path;

/// A short file can claim any size, and a vector of this many `f64`s already takes a gibibyte.
const MAX_SIZE: u32 = 1 << 27;

pub struct SparseMatrix {
    pub size: usize,
    /// Each row, column and value, counting from 0. They are sorted, no place comes twice, and no value is zero.
    pub entries: Vec<(u32, u32, f64)>,
}

impl SparseMatrix {
    /// Fills in the other triangle of a symmetric file, and sums entries that share a place.
    pub fn read(path: &Path) -> Result<Self, String> {
        let bytes = std::fs::read(path).map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        let text = String::from_utf8_lossy(&bytes).replace("\r\n", "\n");
        let mut line = 1;
        let lines = text.trim_start_matches('\u{feff}').split(['\n', '\r']).map(str::trim).zip(1..);
        let lines = lines.filter(|(text, _)| !text.is_empty()).inspect(|&(_, number)| line = number);
        Self::parse(lines.map(|(text, _)| text)).map_err(|error| format!("{}, line {line}: {error}", path.display()))
    }

    pub fn get(&self, row: u32, column: u32) -> f64 {
        let found = self.entries.binary_search_by_key(&(row, column), |&(row, column, _)| (row, column));
        found.map_or(0.0, |position| self.entries[position].2)
    }

    fn parse<'a>(mut lines: impl Iterator<Item = &'a str>) -> Result<Self, String> {
        let Banner { has_values, mirror } = Banner::parse(lines.next().ok_or("the file is empty")?)?;
        let uncommented = lines.map(|line| line.split_once('%').map_or(line, |(data, _)| data));
        let mut lines = uncommented.filter(|line| !line.is_empty());
        let (size, count) = sizes(lines.next().ok_or("the file ends before the line that gives the size")?)?;

        let (mut entries, mut triangle) = (Vec::new(), None);
        for seen in 0..count {
            let line = lines.next().ok_or_else(|| format!("the file ends after {seen} of its {count} entries"))?;
            let (row, column, value) = entry(line, size, has_values)?;
            entries.push((row, column, value));
            match (mirror, row.cmp(&column)) {
                (Some(-1.0), Ordering::Equal) if value != 0.0 => {
                    return Err("a skew-symmetric matrix has only zeros on its diagonal".into());
                }
                (None, _) | (_, Ordering::Equal) => {}
                (Some(sign), side) if side == *triangle.get_or_insert(side) => {
                    entries.push((column, row, sign * value))
                }
                _ => return Err("there are entries on both sides of the diagonal, which needs `general`".into()),
            }
        }
        if lines.next().is_some() {
            return Err(format!("there are more entries than the {count} that the size line gives"));
        }

        entries.sort_by_key(|&(row, column, _)| (row, column));
        let places = entries.chunk_by(|a, b| (a.0, a.1) == (b.0, b.1));
        let summed = places.map(|same| (same[0].0, same[0].1, same.iter().map(|entry| entry.2).sum()));
        Ok(Self { size: size as usize, entries: summed.filter(|entry| entry.2 != 0.0).collect() })
    }
}

struct Banner {
    has_values: bool,
    /// The factor that gives an entry's twin across the diagonal, if the file leaves those out.
    mirror: Option<f64>,
}

impl Banner {
    fn parse(line: &str) -> Result<Self, String> {
        let lower = line.trim_start_matches('%').to_lowercase();
        let ["matrixmarket", "matrix", format, field, symmetry] = words(&lower)[..] else {
            return Err(expected("a banner such as `%%MatrixMarket matrix coordinate real general`", line));
        };
        if format != "coordinate" {
            return Err(expected("a sparse matrix, in the format `coordinate`", format));
        }
        let has_values = match field {
            "real" | "double" | "integer" | "unsigned-integer" => true,
            "pattern" => false,
            _ => return Err(expected("`real`, `integer` or `pattern`", field)),
        };
        let mirror = match symmetry {
            "general" => None,
            "symmetric" | "hermitian" => Some(1.0),
            "skew-symmetric" => Some(-1.0),
            _ => return Err(expected("`general`, `symmetric` or `skew-symmetric`", symmetry)),
        };
        Ok(Self { has_values, mirror })
    }
}

/// The number of rows, and of entries.
fn sizes(line: &str) -> Result<(u32, u64), String> {
    let numbers: Result<Vec<u64>, _> = line.split_whitespace().map(str::parse).collect();
    match numbers.as_deref() {
        Ok([rows, columns, _]) if rows != columns => Err(format!("the matrix is {rows} by {columns}, so not square")),
        Ok(&[rows, _, count]) if (1..=MAX_SIZE.into()).contains(&rows) => Ok((rows as u32, count)),
        Ok([rows, _, _]) => Err(format!("the matrix has {rows} rows, but needs from 1 to {MAX_SIZE}")),
        _ => Err(expected("the numbers of rows, columns and entries", line)),
    }
}

fn entry(line: &str, size: u32, has_values: bool) -> Result<(u32, u32, f64), String> {
    let index = |word: &str| match word.parse::<u32>() {
        Ok(index) if (1..=size).contains(&index) => Ok(index - 1),
        _ => Err(expected(&format!("an index from 1 to {size}"), word)),
    };
    // Fortran writes 1.5D+3.
    let number = |word: &str| match word.replace(['D', 'd'], "e").parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(number),
        _ => Err(expected("a finite number", word)),
    };
    match (&words(line)[..], has_values) {
        ([row, column, value], true) => Ok((index(row)?, index(column)?, number(value)?)),
        ([row, column], false) => Ok((index(row)?, index(column)?, 1.0)),
        (_, true) => Err(expected("a row, a column and a value", line)),
        (_, false) => Err(expected("only a row and a column, as the banner says `pattern`", line)),
    }
}

fn words(line: &str) -> Vec<&str> {
    line.split_whitespace().collect()
}

fn expected(what: &str, found: &str) -> String {
    format!("expected {what}, but found {:?}", found.chars().take(60).collect::<String>())
}
