//! Triage on fake sides.

use super::*;
use crate::oracle::fake::*;

#[test]
fn a_panic_costs_only_its_own_kernel() {
    let folder = tempfile::tempdir().unwrap();
    for (name, body) in [("a", "o[g] = hadd(g, n);"), ("b", "o[g] = n;")] {
        std::fs::write(folder.path().join(format!("{name}.cl")), source(body)).unwrap();
        std::fs::write(folder.path().join(format!("{name}.toml")), LAUNCH).unwrap();
    }
    let panicking = FakeSide::with(|case, _, _| {
        assert!(!case.source().contains("hadd"));
        None
    });
    let (setup, out) = (setup(panicking, FakeSide::sound()), folder.path().join("out"));
    let (settings, files) = (Settings::for_fakes(), find_kernels(&[folder.path().into()], &out).unwrap());
    let out = TriageFolder::open(&Destination::new(None, out), None, &Silence).unwrap();
    let index = triage(&Setups::new(&settings, &Silence).with_default(setup), &files, &out, &Silence).index;
    assert_eq!(index.headline(), "2 kernels: 1 undecided, 1 without a failure");
}

#[test]
fn launches_of_one_kernel_that_fail_alike_get_one_report() {
    let folder = tempfile::tempdir().unwrap();
    for (name, value) in [("a", "5"), ("b", "6")] {
        std::fs::write(folder.path().join(format!("{name}.cl")), source("o[g] = hadd(g, n);")).unwrap();
        std::fs::write(folder.path().join(format!("{name}.toml")), LAUNCH.replace('5', value)).unwrap();
    }
    let (setup, out) = (setup(FakeSide::misreading("hadd", "max"), FakeSide::sound()), folder.path().join("out"));
    let (settings, files) = (Settings::for_fakes(), find_kernels(&[folder.path().into()], &out).unwrap());
    let out = TriageFolder::open(&Destination::new(None, out), None, &Silence).unwrap();
    let index = triage(&Setups::new(&settings, &Silence).with_default(setup), &files, &out, &Silence).index;
    assert_eq!((index.headline().as_str(), index.reports().count()), ("2 kernels: 2 failing", 1));
}
