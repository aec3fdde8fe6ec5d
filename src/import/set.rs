//! `--set variable[.field]=value`.

use super::variable::{Scope, Value, Variable};
use super::{renamed, tfvars};
use crate::spec::wording::closest;
use crate::spec::{Problem, path};

const SOURCE: &str = "--set";

/// The variable that a setting is for.
pub fn variable_name(setting: &str) -> &str {
    renamed::current_name(setting.split(['=', '.', '[']).next().unwrap_or_default().trim())
}

pub fn apply(setting: &str, scope: &mut Scope) -> Result<(), Box<Problem>> {
    let Some((target, text)) = setting.split_once('=') else {
        return Err(refuse("", "a setting has no `=`", "write --set variable[.field]=value"));
    };
    let target = target.trim().replace('[', ".").replace(']', "");
    let (name, rest) = split(&target);
    let name = renamed::current_name(name);
    let declared = || scope.declared.iter().map(String::as_str);
    let Some(variable) =
        scope.fields.get_mut(name).filter(|_| declared().any(|known| known == name))
    else {
        let remedy = match closest(name, declared()) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => "see docs/tfvars.md for its variables".to_owned(),
        };
        return Err(refuse(&path::key("", name), "the stack has no such variable", &remedy));
    };
    assign(variable, rest, text.trim())
}

fn split(target: &str) -> (&str, Option<&str>) {
    target.split_once('.').map_or((target, None), |(first, rest)| (first, Some(rest)))
}

fn refuse(path: &str, cause: &str, remedy: &str) -> Box<Problem> {
    Box::new(Problem::new(SOURCE, None, path, cause, remedy))
}

fn assign(variable: &mut Variable, rest: Option<&str>, text: &str) -> Result<(), Box<Problem>> {
    let at = variable.path.clone();
    match (rest, &mut variable.value) {
        (None, value) => {
            *value = match text.starts_with(['[', '{', '"']) {
                true => tfvars::literal(SOURCE, &at, text).ok_or_else(|| {
                    let remedy = r#"write it as in a tfvars file, such as ["a", "b"] or {a = "b"}"#;
                    refuse(&at, "this is not a valid list, map or string", remedy)
                })?,
                false => Value::Text(text.to_owned()),
            };
            (variable.file, variable.at) = (None, None);
        }
        // All the rest is the key, as a label's or a quota's has dots of its own.
        (Some(key), Value::Map(fields)) => {
            let field = fields.entry(key.to_owned());
            assign(field.or_insert_with(|| Variable::absent(path::key(&at, key))), None, text)?;
        }
        (Some(rest), Value::List(items)) => {
            let (which, rest) = split(rest);
            let index =
                which.parse().ok().or_else(|| items.iter().position(|item| named(item, which)));
            let Some(item) = index.and_then(|index| items.get_mut(index)) else {
                let remedy = format!("choose one by its name or its index from 0: {at}.0.FIELD");
                return Err(refuse(&at, "this list has no such item", &remedy));
            };
            assign(item, rest, text)?;
        }
        (Some(_), _) => return Err(refuse(&at, "this value has no fields", "set it whole")),
    }
    variable.file.get_or_insert_with(|| SOURCE.to_owned());
    Ok(())
}

fn named(item: &Variable, wanted: &str) -> bool {
    let Value::Map(fields) = &item.value else { return false };
    fields
        .get("name")
        .is_some_and(|field| matches!(&field.value, Value::Text(name) if name == wanted))
}
