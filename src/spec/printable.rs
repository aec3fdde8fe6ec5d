//! Makes text from users or the cloud safe to show: it cannot drive a terminal, pass for a line of
//! Keelway's own, or be more than one word of a command.

use std::borrow::Cow;
use std::fmt::Display;

/// Control codes, and what reorders or breaks a line without being seen.
fn is_unprintable(character: char) -> bool {
    (character.is_control() && !matches!(character, '\n' | '\t'))
        || matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out what is unprintable as `\u001b`, which inside a JSON string means the same.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unprintable) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        match is_unprintable(character) {
            true => escaped.push_str(&format!("\\u{:04x}", u32::from(character))),
            false => escaped.push(character),
        }
    }
    escaped.into()
}

/// For a place that has only one line, such as a table's row.
pub fn one_line(text: impl Display) -> String {
    text.to_string().replace('\n', "\\n")
}

/// For one field of a message. Its later lines get a margin that no line of Keelway's own has.
pub fn field(text: impl Display) -> String {
    text.to_string().trim_end().replace('\n', "\n    | ")
}

/// One word of a command that is printed for someone to paste into a shell.
pub fn shell_word(word: &str) -> String {
    let needs_escape = |character: char| character.is_control() || is_unprintable(character);
    if !word.contains(needs_escape)
        && let Ok(quoted) = shlex::try_quote(word)
    {
        return quoted.into_owned();
    }
    // Only `$'...'` can spell a character that must not be printed.
    let spell = |byte: u8| match byte {
        b' '..=b'~' if !b"\\'!".contains(&byte) => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    };
    format!("$'{}'", word.bytes().map(spell).collect::<String>())
}

/// ` --NAME VALUE`, to be added to a printed command.
pub fn shell_flag(name: &str, value: &str) -> String {
    let separator = if value.starts_with('-') { '=' } else { ' ' };
    format!(" --{name}{separator}{}", shell_word(value))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escaped_json_reads_back_the_same() {
        let text = "a\u{1b}[2J\u{7f}\u{9b}\u{202e}\u{2066}\r\né";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(escape(&json), r#""a\u001b[2J\u007f\u009b\u202e\u2066\r\né""#);
        assert_eq!(serde_json::from_str::<String>(&escape(&json)).unwrap(), text);
    }

    #[test]
    fn a_shell_reads_each_word_back_as_it_was() {
        for word in ["gs://a/b", "my state;echo hi", "it's $HOME `x` *", "~", "a\n\u{1b}1é'\\"] {
            let printed = shell_word(word);
            assert_eq!(one_line(escape(&printed)), printed);
            let mut bash = std::process::Command::new("bash");
            let read = bash.args(["-c", &format!("printf %s {printed}")]).output().unwrap();
            assert_eq!(String::from_utf8(read.stdout).unwrap(), word);
        }
        assert_eq!(shell_flag("state", "gs://a/b"), " --state gs://a/b");
        assert_eq!(shell_flag("state", "-x"), " --state=-x");
    }
}
