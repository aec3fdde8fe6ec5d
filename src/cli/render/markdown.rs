//! A plan for a pull request. Whatever a user or the cloud wrote stands in code, where nothing is
//! markup, a link or a mention.

use super::{cost, plan};
use crate::cli::output::Output;
use crate::engine::Plan;
use crate::record::Key;
use crate::spec::printable::{escape, one_line};
use crate::spec::wording::count;

/// GitHub takes 65,536 characters in a comment. Each of the three parts gets its share, in bytes.
const LONGEST_PART: usize = 20_000;

pub fn markdown(key: &Key, plan: &Plan, out: Output) -> String {
    let mut parts = vec![format!("### Plan for {}", span(&key.to_string()))];
    parts.push(match plan.problems.len() {
        0 => format!("**{}**", plan::tally(plan).unwrap_or("No changes.".to_owned())),
        number => format!("**It would be refused, for {}.**", count(number, "problem")),
    });
    if !plan.problems.is_empty() {
        parts.push(block(plan.problems.iter().map(ToString::to_string).collect()));
    }
    parts.push(cost::headline(&plan.cost, out.rehearsal));
    let rows = plan.cost.after.lines.iter().map(cost::row).map(|[resource, what, hourly]| {
        format!("| {} | {} | {hourly} |", cell(&resource), cell(&what))
    });
    let rows = within_limit(rows.collect());
    if !rows.is_empty() {
        parts.push(format!("| Resource | For | An hour |\n|---|---|--:|\n{rows}"));
    }
    let details =
        [plan::changes(plan, out), plan::findings(plan, true), cost::remarks(&plan.cost.after)];
    parts.push(block(details.concat()));
    if plan.problems.is_empty() {
        parts.push(format!("To deploy just this: `--expect-plan {}`", plan.digest));
    }
    parts.join("\n\n")
}

/// More backticks than any run of them in `text`.
fn fence(text: &str, least: usize) -> String {
    let longest = text.split(|letter| letter != '`').map(str::len).max().unwrap_or(0);
    "`".repeat(least.max(longest + 1))
}

fn span(text: &str) -> String {
    let (text, fence) = (one_line(text), fence(text, 1));
    let pad = if text.contains('`') { " " } else { "" };
    format!("{fence}{pad}{text}{pad}{fence}")
}

/// A bar ends a cell even in code.
fn cell(text: &str) -> String {
    span(&text.replace(['|', '\\'], "?"))
}

fn block(lines: Vec<String>) -> String {
    let text = within_limit(lines.iter().map(|line| escape(line).into_owned()).collect());
    let fence = fence(&text, 3);
    format!("{fence}text\n{text}\n{fence}")
}

fn within_limit(mut lines: Vec<String>) -> String {
    let mut length = 0;
    let fitting = lines.iter().take_while(|line| {
        length += line.len() + 1;
        length <= LONGEST_PART
    });
    let more = lines.split_off(fitting.count()).len();
    lines.extend(
        (more > 0).then(|| format!("... and {more} more lines, which `keelway plan` shows")),
    );
    lines.join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_text_can_end_its_code() {
        assert_eq!(block(vec!["a\n````\n@all <b>".into()]), "`````text\na\n````\n@all <b>\n`````");
        assert_eq!(cell("`a`|b"), "`` `a`?b ``");
    }

    #[test]
    fn a_long_plan_says_how_much_is_left_out() {
        let text = within_limit(vec!["x".repeat(99); 1000]);
        assert!(text.len() < LONGEST_PART + 100 && text.contains("800 more lines"));
    }
}
