//! How the files of `src` may depend on each other. Tests may import anything, so they are left out.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::fs::read_to_string;
use std::path::Path;
use std::rc::Rc;

use regex::Regex;

use crate::harness::repo;

/// Such as `engine::step`.
type Module = String;

/// Compiling takes far longer than matching, and the same few patterns meet every file.
fn regex(pattern: &str) -> Rc<Regex> {
    thread_local!(static COMPILED: RefCell<BTreeMap<String, Rc<Regex>>> = RefCell::default());
    COMPILED.with_borrow_mut(|all| {
        all.entry(pattern.to_owned()).or_insert_with(|| Regex::new(pattern).unwrap().into()).clone()
    })
}

fn captures(pattern: &str, text: &str) -> Vec<String> {
    regex(pattern).captures_iter(text).map(|found| found[1].to_owned()).collect()
}

fn join(module: &str, name: &str) -> Module {
    format!("{module}::{name}").trim_matches(':').to_owned()
}

fn parent(module: &str) -> &str {
    module.rsplit_once("::").map_or("", |(parent, _)| parent)
}

/// Each module's code, without tests and comments.
struct Source(BTreeMap<Module, String>);

impl Source {
    fn read() -> Self {
        let tests = r"(?ms)^#\[cfg\(test\)\]\n(#\[path[^\n]*\n)?mod \w+(;| \{.*?^\})|^ *//[^\n]*";
        let (tests, mut all) = (Regex::new(tests).unwrap(), BTreeMap::new());
        let mut open = vec![Module::new()];
        while let Some(module) = open.pop() {
            let path = repo(&format!("src/{}", module.replace("::", "/")));
            let files = [format!("{path}/mod.rs"), format!("{path}.rs"), format!("{path}lib.rs")];
            let file = files.iter().find(|file| Path::new(file).exists()).unwrap();
            let code = tests.replace_all(&read_to_string(file).unwrap(), "").into_owned();
            open.extend(
                captures(r"(?m)^(?:pub\S* )?mod (\w+);", &code)
                    .iter()
                    .map(|name| join(&module, name)),
            );
            all.insert(module, code);
        }
        Self(all)
    }

    /// The paths within the crate that `statements` name, from its root, with braces multiplied out.
    fn paths(&self, module: &str, statements: Vec<String>) -> Vec<String> {
        let mut text = statements.join(",").replace(" as ", ",").replace(char::is_whitespace, "");
        let group = regex(r"((?:\w+::)+)\{([^{}]*)\}");
        while group.is_match(&text) {
            let each = |found: &regex::Captures| {
                let names =
                    found[2].split_terminator(',').map(|name| format!("{}{name}", &found[1]));
                Vec::from_iter(names).join(",")
            };
            text = group.replace_all(&text, each).replace("::self", "");
        }
        let absolute = |path: &str| match path.split_once("::")? {
            ("crate", rest) => Some(rest.to_owned()),
            ("super", rest) => Some(join(parent(module), rest)),
            (child, _) => self.0.contains_key(&join(module, child)).then(|| join(module, path)),
        };
        text.split(',').filter_map(absolute).collect()
    }

    /// The module that defines what `path` names, past any re-exports.
    fn home(&self, path: &str) -> Option<Module> {
        let mut module = path;
        while !self.0.contains_key(module) {
            module = parent(module);
        }
        let name = path[module.len()..].trim_start_matches(':').split("::").next()?;
        let exports = captures(r"(?m)^pub\S* use ([^;]*);", &self.0[module]);
        for export in self.paths(module, exports).iter().filter(|_| !name.is_empty()) {
            let is_defined = |from: &str| {
                let items = r"(?m)^(?:pub \w+(?: fn)?|\w+! ?[({]\s*(?:///.*\s*)*) ?(\w+)";
                captures(items, &self.0[from]).contains(&name.to_owned())
            };
            match export.rsplit_once("::")? {
                (_, exported) if exported == name => return self.home(export),
                (from, "*") if is_defined(from) => return Some(from.to_owned()),
                _ => {}
            }
        }
        Some(module.to_owned())
    }

    /// What it imports or names, and where the methods are that it calls on a type of its own folder.
    fn needs(&self, module: &str) -> BTreeSet<Module> {
        let code = &self.0[module];
        let mut named = captures(r"(?m)^ *use ([^;]*);", code);
        let rest = regex(r"(?m)^ *(pub\S* )?use [^;]*;").replace_all(code, "");
        named.extend(captures(r"\b((?:\w+::)+\w+)", &rest));
        let paths = self.paths(module, named);
        let mut needed = BTreeSet::from_iter(paths.iter().filter_map(|path| self.home(path)));
        let called = captures(r"\b(?:self|engine)\s*\.(\w+)\(", code);
        let own = captures(r"fn (\w+)", code);
        let folder = if self.0.keys().any(|other| parent(other) == module) {
            module
        } else {
            parent(module)
        };
        for kind in captures(r"(?m)^impl(?:<.*?>)? (\w+)(?:<.*>)? \{", code) {
            for (other, code) in
                self.0.iter().filter(|(other, _)| *other == folder || parent(other) == folder)
            {
                let blocks = captures(
                    &format!(r"(?ms)^impl(?:<[^\n]*?>)? {kind}(?:<[^\n]*>)? \{{(.*?)^\}}"),
                    code,
                );
                let methods = captures(r"fn (\w+)", &blocks.concat());
                if methods.iter().any(|name| called.contains(name) && !own.contains(name)) {
                    needed.insert(other.clone());
                }
            }
        }
        needed.remove(module);
        needed
    }

    fn graph(&self) -> BTreeMap<Module, BTreeSet<Module>> {
        self.0.keys().map(|module| (module.clone(), self.needs(module))).collect()
    }
}

/// The modules that are on a cycle, or between two.
fn tangled(mut graph: BTreeMap<Module, BTreeSet<Module>>) -> BTreeMap<Module, BTreeSet<Module>> {
    loop {
        let before = graph.clone();
        let needed = BTreeSet::from_iter(before.values().flatten());
        graph.values_mut().for_each(|needs| needs.retain(|other| before.contains_key(other)));
        graph.retain(|module, needs| !needs.is_empty() && needed.contains(module));
        if graph == before {
            return graph;
        }
    }
}

#[test]
fn no_files_need_each_other() {
    let mut graph = Source::read().graph();
    let found = tangled(graph.clone());
    assert!(found.is_empty(), "{found:#?}");

    graph.get_mut("engine::step::draft").unwrap().insert("engine::step::retry".to_owned());
    assert!(tangled(graph).contains_key("engine::step::removal"));
}

#[test]
fn imports_point_down_the_table_in_the_architecture() {
    let page = read_to_string(repo("docs/architecture.md")).unwrap();
    let (_, section) = page.split_once("## The source").unwrap();
    let table = section.split("\n## ").next().unwrap();
    let order = captures(r"`(\w+)(?:/|\.rs)`", &captures(r"(?m)^\|([^|]*)\|", table).join(" "));
    let place =
        |module: &str| order.iter().position(|top| Some(&**top) == module.split("::").next());
    let (mut upward, mut downward) = (Vec::new(), 0);
    for (module, needs) in Source::read().graph().iter().filter(|(module, _)| !module.is_empty()) {
        let own = place(module).unwrap_or_else(|| panic!("the table lacks {module}"));
        upward.extend(
            needs
                .iter()
                .filter(|other| place(other) < Some(own))
                .map(|other| format!("{module} imports {other}")),
        );
        downward += needs.iter().filter(|other| place(other) > Some(own)).count();
    }
    assert!(upward.is_empty() && downward > 500, "{upward:#?}, and {downward} downward");
}

#[test]
fn the_engine_names_no_kind_and_no_stage() {
    let source = Source::read();
    let named = |module: &str| {
        let pattern = r"\b(Stage::[A-Z]\w+|\w+::KIND|(?:resources::(?:google|kubernetes|tasks)|stages::\w+)::)";
        captures(pattern, &source.0[module])
    };
    for module in source.0.keys().filter(|module| module.starts_with("engine")) {
        assert_eq!(named(module), [""; 0], "{module}");
    }
    assert!(named("preflight").contains(&"Stage::Preflight".to_owned()));
    assert!(named("stages::cluster").contains(&"resources::google::".to_owned()));
}
