//! Each case of `corpus/` ends clean, and within the size that its `case.toml` allows.

use std::fs;

use crate::support::*;

/// The quick ones on Debian's PoCL. `abs-diff` has a test of its own.
const ON_POCL: [&str; 3] = ["barrier-goto", "barrier-switch", "demo"];
const ELSEWHERE: [&str; 5] = ["barrier-hang", "codec", "float-output", "heap-sift", "physics"];

fn facts(name: &str) -> toml::Table {
    fs::read_to_string(project(&format!("corpus/{name}/case.toml"))).unwrap().parse().unwrap()
}

pub fn most_tokens(name: &str) -> u64 {
    facts(name)["most_tokens"].as_integer().unwrap().try_into().unwrap()
}

fn reduce(name: &str, driver: &str) {
    let sandbox = Sandbox::new();
    let facts = facts(name);
    let env = facts.get("env").and_then(toml::Value::as_table).into_iter().flatten();
    let env: String = env.map(|(key, value)| format!(" --env {key}={value}")).collect();
    let kernel = project(&format!("corpus/{name}/kernel.cl"));
    sandbox
        .clreduce(&format!(
            "'{}' --out out -j 2 --oracle {} --driver '{driver}'{env}",
            kernel.display(),
            facts["oracle"]
        ))
        .exits(0);
    let result = sandbox.json("out/result.json");
    assert!(
        result["guard"] == "clean" && result["reduced"]["tokens"].as_u64() <= Some(most_tokens(name)),
        "{name}: {}",
        sandbox.read("out/reduced.cl")
    );
}

#[test]
fn every_case_has_a_test() {
    let mut names: Vec<String> = fs::read_dir(project("corpus"))
        .unwrap()
        .map(|entry| entry.unwrap().file_name().into_string().unwrap())
        .collect();
    names.retain(|name| name != "abs-diff" && !ON_POCL.contains(&name.as_str()) && !ELSEWHERE.contains(&name.as_str()));
    assert_eq!(names, [""; 0]);
}

#[test]
fn the_cases_on_pocl_end_small_and_clean() {
    ON_POCL.into_iter().for_each(|name| reduce(name, POCL));
}

/// `DRIVERS="pocl-3.1=libpocl.so.2 pocl-7.1=LIB intel-2024.2=LIB intel-2026.2=LIB" cargo test --release corpus -- --ignored`
#[test]
#[ignore = "it needs other drivers, and minutes"]
fn the_other_cases_end_small_and_clean() {
    let drivers = std::env::var("DRIVERS").unwrap();
    for name in ELSEWHERE {
        let prefix = format!("{}=", facts(name)["driver"].as_str().unwrap());
        reduce(name, drivers.split(' ').find_map(|entry| entry.strip_prefix(&prefix)).unwrap());
    }
}
