//! Columns of text.

use crate::spec::printable::one_line;

pub fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = Vec::from_iter(
        [header.map(String::from)].into_iter().chain(rows.map(|row| row.map(one_line))),
    );
    let width =
        |column: usize| rows.iter().map(|row| row[column].chars().count()).max().unwrap_or(0) + 2;
    // The last is not padded, however long it is.
    let widths = Vec::from_iter((0..N - 1).map(width).chain([0]));
    let line = |row: &[String; N]| {
        let cells = row.iter().zip(&widths).map(|(cell, width)| format!("{cell:<width$}"));
        format!("{}\n", cells.collect::<String>().trim_end())
    };
    rows.iter().map(line).collect()
}
