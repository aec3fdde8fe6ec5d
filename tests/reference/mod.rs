//! Keeps the manual's generated parts current, and its links and length in order.

use std::fs;
use std::path::{Path, PathBuf};

use regex::Regex;

const START: &str = "<!-- Generated from ";
const END: &str = "<!-- End of the generated part -->";
const MOST_WRITTEN_WORDS: usize = 14_000;

fn repo(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// Fails unless the generated part of `page` is `fresh`. With KEELWAY_TEST_WRITE_DOCS, makes it so.
#[track_caller]
pub fn keep_current(page: &str, fresh: &str) {
    let text = fs::read_to_string(repo(page)).unwrap();
    let start = text.find(START).unwrap();
    let start = start + text[start..].find('\n').unwrap();
    let wanted =
        format!("{}\n\n{}\n\n{}", &text[..start], fresh.trim(), &text[text.find(END).unwrap()..]);
    if std::env::var_os("KEELWAY_TEST_WRITE_DOCS").is_some() {
        return fs::write(repo(page), wanted).unwrap();
    }
    let differing = text.lines().zip(wanted.lines()).find(|(old, new)| old != new);
    assert!(
        text == wanted,
        "{page} is stale: {differing:#?}\nrun: KEELWAY_TEST_WRITE_DOCS=1 cargo test --lib reference"
    );
}

pub fn table<const N: usize>(
    titles: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    let cell = |text: String| Vec::from_iter(text.split_whitespace()).join(" ").replace('|', "\\|");
    let rows = rows.into_iter().map(|row| format!("| {} |\n", row.map(cell).join(" | ")));
    format!("| {} |\n{}|\n{}\n", titles.join(" | "), "|---".repeat(N), String::from_iter(rows))
}

fn manual() -> Vec<PathBuf> {
    let docs = fs::read_dir(repo("docs")).unwrap().map(|entry| entry.unwrap().path());
    let docs = docs.filter(|path| path.extension().is_some_and(|extension| extension == "md"));
    docs.chain(["README.md", "CONTRIBUTING.md"].map(repo)).collect()
}

#[test]
fn the_written_part_of_the_manual_is_short() {
    let generated = Regex::new(&format!("(?s){START}.*{END}")).unwrap();
    let words =
        |page| generated.replace(&fs::read_to_string(page).unwrap(), "").split_whitespace().count();
    let total: usize = manual().into_iter().map(words).sum();
    assert!(total < MOST_WRITTEN_WORDS, "{total} words");
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let link = Regex::new(r"\]\(([^):#]*)(?:#([^)]+))?\)").unwrap();
    let anchor = |heading: &str| {
        let kept =
            heading.chars().filter(|letter| letter.is_alphanumeric() || " -_".contains(*letter));
        String::from_iter(kept).trim().to_lowercase().replace(' ', "-")
    };
    let (mut broken, mut count) = (Vec::new(), 0);
    for page in
        manual().into_iter().chain(["CHANGELOG.md", "infra/marketplace/README.md"].map(repo))
    {
        for found in link.captures_iter(&fs::read_to_string(&page).unwrap()) {
            let target =
                if found[1].is_empty() { page.clone() } else { page.with_file_name(&found[1]) };
            let has_heading = |wanted: regex::Match| {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == wanted.as_str())
            };
            if !target.exists() || !found.get(2).is_none_or(has_heading) {
                broken.push(format!("{}: {}", page.display(), &found[0]));
            }
            count += 1;
        }
    }
    assert!(broken.is_empty() && count > 100, "{broken:#?} of {count}");
}
