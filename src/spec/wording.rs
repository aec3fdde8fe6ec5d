//! Small helpers for messages: quoting what the user wrote, and guessing what they meant.

const LONGEST_ECHO: usize = 100;

pub fn clip(text: &str) -> String {
    match text.char_indices().nth(LONGEST_ECHO) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text.to_owned(),
    }
}

/// Quoted, with invisible characters spelt out.
pub fn quote(text: &str) -> String {
    format!("{:?}", clip(text))
}

pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as "1, 2 or 4".
pub fn one_of(choices: impl IntoIterator<Item = impl ToString>) -> String {
    let choices: Vec<String> = choices.into_iter().map(|choice| choice.to_string()).collect();
    match &choices[..] {
        [first @ .., last] if !first.is_empty() => format!("{} or {last}", first.join(", ")),
        _ => choices.concat(),
    }
}

/// Makes `BASIC_HDD`, `basic-hdd` and `BasicHdd` equal.
pub fn fold(text: &str) -> String {
    let kept = text.chars().filter(|c| !matches!(c, '-' | '_') && !c.is_whitespace());
    kept.flat_map(char::to_lowercase).collect()
}

/// The candidate that `text` is most likely a misspelling of.
pub fn closest<'a>(text: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    let text = fold(&clip(text));
    let near = candidates.into_iter().filter_map(|candidate| {
        let distance = strsim::osa_distance(&text, &fold(candidate));
        (distance <= (candidate.len() / 3).clamp(1, 3)).then_some((distance, candidate))
    });
    near.min().map(|(_, candidate)| candidate)
}

pub fn comma_list(items: impl IntoIterator<Item = impl ToString>) -> String {
    let items: Vec<String> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".to_owned() } else { items.join(", ") }
}

/// In hundredths, or in more detail if it would otherwise read as nothing.
pub fn money(amount: f64) -> String {
    if amount > 0.0 && amount < 0.01 { format!("{amount:.4}") } else { format!("{amount:.2}") }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn suggests_only_near_misses() {
        let keys = ["machineType", "name", "nodes"];
        assert_eq!(closest("machine_type", keys), Some("machineType"));
        assert_eq!(closest("nmae", keys), Some("name"));
        assert_eq!(closest("colour", keys), None);
    }
}
