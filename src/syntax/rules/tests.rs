//! Each line of `programs.txt` is a program, after the versions that forbid it and some words of the message.

use super::*;
use crate::syntax::Language;

const VERSIONS: [(&str, (u32, u32)); 2] = [("1.2", (1, 2)), ("2.0", (2, 0))];

fn dialect(version: (u32, u32)) -> Dialect {
    let is_newer = version >= (2, 0);
    Dialect { version, has_generic_space: is_newer, has_global_variables: is_newer, has_double_literals: true }
}

fn first_error(source: &str, dialect: Dialect) -> Option<String> {
    let program = Program::parse(source, Language::OpenCl);
    program.flaws().filter(|flaw| flaw.is_invalid).chain(program.violations(dialect)).next().map(|flaw| flaw.message)
}

#[test]
fn each_version_forbids_what_it_should() {
    let mut misses = Vec::new();
    for line in include_str!("programs.txt").lines().filter(|line| !line.is_empty() && !line.starts_with("//")) {
        let [forbidding, words, source] = line.splitn(3, " | ").collect::<Vec<_>>()[..] else { panic!("{line}") };
        for (name, version) in VERSIONS {
            let error = first_error(&source.replace("\\n", "\n"), dialect(version));
            let is_right = match forbidding == "all" || forbidding == name {
                true => error.as_ref().is_some_and(|message| message.contains(words)),
                false => error.is_none(),
            };
            misses.extend((!is_right).then(|| format!("{name}: {line}\n  gave {error:?}")));
        }
    }
    assert!(misses.is_empty(), "\n{}", misses.join("\n"));
}

#[test]
fn the_device_decides_what_is_optional() {
    let generic = "void f(int *p); kernel void k(global int *o) { f(o); }";
    let bare = Dialect { has_generic_space: false, has_double_literals: false, ..dialect((3, 0)) };
    assert!(first_error(generic, dialect((3, 0))).is_none() && first_error(generic, bare).is_some());
    let literal = "float4 f(float4 v) { return v * 0.5; }";
    assert!(first_error(literal, dialect((3, 0))).is_some() && first_error(literal, bare).is_none());
}
