//! Bytes, as editors and shells save them, to text.

use super::{Position, Problem};

/// The largest file that is read.
pub const MAX_BYTES: usize = 1 << 20;

const SAVE_AS_UTF8: &str = "save the file as UTF-8 text";

/// Reads UTF-8, or what a byte-order mark says, and makes every line end in `\n`.
pub fn decode(file: &str, bytes: &[u8]) -> Result<String, Box<Problem>> {
    let refuse =
        |at, cause: &str, remedy: &str| Box::new(Problem::new(file, at, "", cause, remedy));
    if bytes.len() > MAX_BYTES {
        let remedy = "check that this is the right file, or shorten it";
        return Err(refuse(None, "the file is larger than the limit of 1 MiB", remedy));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    let text = text.replace("\r\n", "\n").replace('\r', "\n");
    if text.contains('\0') {
        let cause = "the file is not UTF-8 text, nor UTF-16 with a byte-order mark";
        return Err(refuse(None, cause, SAVE_AS_UTF8));
    }
    match text.find(char::REPLACEMENT_CHARACTER).filter(|_| is_malformed) {
        Some(offset) => {
            let at = Lines::new(&text).position(offset);
            Err(refuse(Some(at), "this character is not valid UTF-8", SAVE_AS_UTF8))
        }
        None => Ok(text),
    }
}

/// Turns byte offsets into lines and columns.
pub struct Lines<'a> {
    text: &'a str,
    starts: Vec<usize>,
}

impl<'a> Lines<'a> {
    pub fn new(text: &'a str) -> Self {
        let later = text.match_indices('\n').map(|(offset, _)| offset + 1);
        Self { text, starts: std::iter::once(0).chain(later).collect() }
    }

    pub fn position(&self, offset: usize) -> Position {
        let line = self.starts.partition_point(|&start| start <= offset);
        let before = self.text.get(self.starts[line - 1]..offset).unwrap_or_default();
        Position { file: 0, line, column: before.chars().count() + 1 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_what_windows_saves() {
        let saved = "\u{feff}a: é\r\nb: 2\r\n";
        let little: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let big: Vec<u8> = saved.encode_utf16().flat_map(u16::to_be_bytes).collect();
        for bytes in [saved.as_bytes(), &little, &big] {
            assert_eq!(decode("f", bytes).unwrap(), "a: é\nb: 2\n");
        }
        assert!(decode("f", &little[2..]).unwrap_err().cause.contains("byte-order mark"));
    }

    #[test]
    fn points_at_a_byte_of_another_encoding() {
        let problem = decode("f", b"a: 1\n# caf\xe9\n").unwrap_err();
        assert_eq!((problem.line, problem.column), (Some(2), Some(6)));
    }

    #[test]
    fn refuses_a_file_over_the_limit() {
        assert!(decode("f", &vec![b' '; MAX_BYTES]).is_ok());
        assert!(decode("f", &vec![b' '; MAX_BYTES + 1]).unwrap_err().cause.contains("1 MiB"));
    }
}
