//! Reading what the compiler and Oclgrind print.

use regex::regex;

use super::findings::{Fault, FaultKind};

/// clang's warnings that mean undefined behaviour or invalid code.
const WARNINGS: [&str; 19] = [
    "uninitialized",
    "sometimes-uninitialized",
    "return-type",
    "unsequenced",
    "int-conversion",
    "implicit-int",
    "incompatible-pointer-types",
    "implicit-function-declaration",
    "array-bounds",
    "division-by-zero",
    "return-stack-address",
    "null-dereference",
    "integer-overflow",
    "pointer-integer-compare",
    "zero-length-array",
    "gnu-empty-struct",
    "gnu-empty-initializer",
    "excess-initializers",
    "format-insufficient-args",
];

/// Turns on those warnings and no others, in any compiler that is built on clang.
pub(super) fn warning_pragmas() -> String {
    let enabled: String =
        WARNINGS.iter().map(|name| format!("#pragma clang diagnostic warning \"-W{name}\"\n")).collect();
    format!("#pragma clang diagnostic ignored \"-Weverything\"\n{enabled}#line 1\n")
}

pub(super) fn warnings(build_log: &str, lines_before: usize) -> Vec<Fault> {
    let fault = |found: regex::Captures| {
        let line = found
            .get(1)
            .or(found.get(2))
            .and_then(|line| line.as_str().parse::<usize>().ok()?.checked_sub(lines_before));
        Fault { kind: FaultKind::Warning, what: found[3].trim().to_owned(), line, item: None }
    };
    let warning = regex!(r"(?m)^(?:[^\s:]*:(\d+):\d+: warning: |warning: \S*?:(\d+):\d+: )(.*)");
    warning.captures_iter(build_log).map(fault).collect()
}

/// Whether it is a warning that a variable is unset on some path, which may never be taken.
pub(super) fn depends_on_path(fault: &Fault) -> bool {
    fault.kind == FaultKind::Warning && fault.what.contains("uninitialized whenever")
}

pub(super) fn first_error(build_log: &str) -> String {
    let line = build_log.lines().find_map(|line| line.split_once("error: ")).map_or(build_log, |(_, error)| error);
    line.trim().chars().take(200).collect()
}

/// The faults that Oclgrind reports, one for each kind and line; and why it gave up, if it did.
pub(super) fn simulated(diagnostics: &str) -> (Vec<Fault>, Option<String>) {
    let (mut faults, mut breakdown): (Vec<Fault>, _) = (Vec::new(), None);
    let lines: Vec<&str> = diagnostics.lines().filter(|line| !line.trim().is_empty()).collect();
    for message in lines.chunk_by(|_, next| next.starts_with('\t')) {
        let (title, details) = (message[0], message[1..].join("\n"));
        if title.contains("FATAL ERROR") {
            let why =
                diagnostics.split_once(title).and_then(|(_, rest)| rest.lines().find(|line| !line.trim().is_empty()));
            breakdown.get_or_insert(why.unwrap_or(title).trim().to_owned());
        }
        let Some((kind, what)) = classify(title).filter(|_| breakdown.is_none() && message.len() > 1) else { continue };
        let lines: Vec<usize> =
            regex!(r"At line (\d+)").captures_iter(&details).filter_map(|found| found[1].parse().ok()).collect();
        let item = regex!(r"Global\((\d+),(\d+),(\d+)\)")
            .captures(&details)
            .map(|found| [1, 2, 3].map(|axis| found[axis].parse().unwrap_or(0)));
        if faults.iter().all(|known| (known.kind, known.line) != (kind, lines.first().copied())) {
            faults.push(Fault { kind, what, line: lines.first().copied(), item });
        }
    }
    (faults, breakdown)
}

fn classify(title: &str) -> Option<(FaultKind, String)> {
    // An address means nothing to the reader, unless it is null.
    let what = title.split(" address 0x").next().unwrap_or(title).to_lowercase();
    let has = |words: &str| what.contains(words);
    Some(match () {
        () if title.ends_with("address 0x0") => (FaultKind::Bounds, "access through a null pointer".into()),
        () if has("data race") => (FaultKind::Race, what),
        () if has("uninitialized") => (FaultKind::Uninitialised, what.replace("controlflow", "control flow")),
        () if has("divergence") => {
            (FaultKind::Divergence, "barrier divergence: not all items of a group reach the same barrier".into())
        }
        () if has("not aligned") => (FaultKind::Alignment, "misaligned access".into()),
        () if has("invalid read") || has("invalid write") => {
            let cause =
                if has("private") { "out of bounds, or its variable no longer exists" } else { "out of bounds" };
            (FaultKind::Bounds, format!("{what} ({cause})"))
        }
        () if has("exceeds static array") => (FaultKind::Index, what),
        () if has(" generated") || has("error:") || has("warning:") => return None,
        () => (FaultKind::Other, what),
    })
}

#[test]
fn reads_each_fault_once() {
    let race = "\nRead-write data race at global memory address 0x1000000000004\n\tKernel: k\n\t\n\tFirst entity:  Global(1,2,0) Local(1,0,0) Group(0,0,0)\n\
                \tAt line 4 (column 8) of input.cl:\n\t\n\tSecond entity: Global(0,0,0)\n\tAt line 5 (column 11) of input.cl:\n";
    let (faults, breakdown) = simulated(&format!("2 warnings generated.\n{race}{race}"));
    assert_eq!(
        faults,
        [Fault {
            kind: FaultKind::Race,
            what: "read-write data race at global memory".into(),
            line: Some(4),
            item: Some([1, 2, 0])
        }]
    );
    assert_eq!(breakdown, None);
    assert_eq!(
        simulated("OCLGRIND FATAL ERROR (a.cpp:1)\nUnsupported instruction\n\tKernel: k\n"),
        (vec![], Some("Unsupported instruction".into()))
    );
}
