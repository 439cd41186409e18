//! Holds the order of imports that `docs/architecture.md` describes.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use regex::regex;

/// In these, no files import each other in a circle either.
const LAYERED: [&str; 15] = [
    "engine", "worker", "oracle", "sides", "input", "check", "cause", "report", "output", "runtime", "reduce", "fix",
    "triage", "watch", "cli",
];

fn source_folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("src")
}

/// Each file of a module, by its path from `src`, without comments and tests.
fn files(module: &str) -> BTreeMap<String, String> {
    let root = source_folder();
    let paths =
        [root.join(module), root.join(format!("{module}.rs"))].into_iter().flat_map(walkdir::WalkDir::new).flatten();
    let read = |entry: walkdir::DirEntry| {
        let name = entry.path().strip_prefix(&root).ok()?.to_str()?.replace('\\', "/");
        let text = std::fs::read_to_string(entry.path()).ok().filter(|_| name.ends_with(".rs"))?;
        let code = regex!(r"(?m)^#\[(test|cfg\(test\))\]\n(fn|mod tests \{)").split(&text).next()?;
        let is_test = name.contains("test") && !name.ends_with("tester.rs") || name.ends_with("fake.rs");
        (!is_test).then(|| (name, regex!(r"(?m)^\s*//.*").replace_all(code, "").into_owned()))
    };
    let files: BTreeMap<String, String> = paths.filter_map(read).collect();
    assert!(!files.is_empty(), "{module} has no files");
    files
}

fn modules() -> Vec<String> {
    let main = std::fs::read_to_string(source_folder().join("main.rs")).unwrap();
    regex!(r"(?m)^mod (\w+);").captures_iter(&main).map(|found| found[1].to_owned()).collect()
}

/// Every word of each path that starts with `prefix`.
fn words_after<'a>(prefix: &str, code: &'a str) -> impl Iterator<Item = &'a str> + use<'a> {
    let paths: Vec<&str> = regex!(r"\b(\w+::)+(\{[^;]*\}|\w+)")
        .find_iter(code)
        .filter_map(|path| path.as_str().strip_prefix(prefix))
        .collect();
    paths.into_iter().flat_map(|path| regex!(r"\w+").find_iter(path)).map(|word| word.as_str())
}

#[test]
fn a_module_imports_only_from_those_before_it() {
    let modules = modules();
    for (place, module) in modules.iter().enumerate() {
        for (name, code) in files(module) {
            for path in regex!(r"\bcrate::(\{[^}]*\}|\w+)").captures_iter(&code) {
                let later = regex!(r"\w+")
                    .find_iter(&path[1])
                    .find(|word| modules[place + 1..].iter().any(|later| later == word.as_str()));
                assert!(later.is_none(), "{name} imports {}", &path[0]);
            }
        }
    }
}

#[test]
fn the_manual_lists_the_modules_in_their_order() {
    let page = std::fs::read_to_string(source_folder().join("../docs/architecture.md")).unwrap();
    let table = page.split("## The modules").nth(1).unwrap().split("\n## ").next().unwrap();
    let first_cells = regex!(r"(?m)^\| (`[^|]*)\|").captures_iter(table).map(|row| row[1].replace(['`', ','], ""));
    assert_eq!(first_cells.collect::<String>().split_whitespace().collect::<Vec<_>>(), modules());
}

#[test]
fn no_files_import_each_other_in_a_circle() {
    for module in LAYERED {
        let files = files(module);
        let defines = |name: &str, code: &str, word: &str| {
            let is_its_name = name.trim_end_matches("/mod.rs").trim_end_matches(".rs").ends_with(&format!("/{word}"));
            let mut items = regex!(r"(?m)^pub\S* (?:const|static|fn|struct|enum|trait|type) (\w+)").captures_iter(code);
            is_its_name || items.any(|item| &item[1] == word)
        };
        let imports_of = |own: &String, code: &String| -> BTreeSet<String> {
            let words = words_after("super::", code).chain(words_after(&format!("crate::{module}::"), code));
            let children =
                regex!(r"(?m)^(?:pub\S* )?mod (\w+);").captures_iter(code).map(|found| found.extract::<1>().1[0]);
            let homes =
                |word| files.iter().filter(move |(name, code)| defines(name, code, word)).map(|(name, _)| name.clone());
            words.chain(children).flat_map(homes).filter(|name| name != own).collect()
        };
        let mut left: BTreeMap<String, BTreeSet<String>> =
            files.iter().map(|(name, code)| (name.clone(), imports_of(name, code))).collect();
        while let Some(leaf) =
            left.keys().find(|name| left[*name].iter().all(|other| !left.contains_key(other))).cloned()
        {
            left.remove(&leaf);
        }
        let open: Vec<_> = left
            .iter()
            .map(|(name, imports)| (name, imports.iter().filter(|other| left.contains_key(*other)).collect::<Vec<_>>()))
            .collect();
        assert!(open.is_empty(), "{open:?}");
    }
}

#[test]
fn only_worker_and_sides_know_how_a_process_is_started_or_kept() {
    for module in modules().iter().filter(|module| !["worker", "sides"].contains(&module.as_str())) {
        for (name, code) in files(module) {
            let known = words_after("crate::worker::", &code).chain(words_after("worker::", &code));
            let known: Vec<&str> =
                known.filter(|word| ["Start", "Pool", "Request", "Driver", "allow_processes"].contains(word)).collect();
            assert!(known.is_empty(), "{name} uses {known:?}");
        }
    }
}
