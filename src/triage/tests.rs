//! Triage on fake sides.

use std::sync::Arc;

use super::*;
use crate::events::SilentReporter;
use crate::output::Destination;
use crate::reduce::Settings;
use crate::sides::Connections;
use crate::sides::fake::*;

/// Each kernel is a body and a launch file.
fn triaged(kernels: &[(&str, &str)], tested: FakeSide) -> Index {
    let folder = tempfile::tempdir().unwrap();
    for (index, (body, launch)) in kernels.iter().enumerate() {
        std::fs::write(folder.path().join(format!("{index}.cl")), source(body)).unwrap();
        std::fs::write(folder.path().join(format!("{index}.toml")), launch).unwrap();
    }
    let out = folder.path().join("out");
    let batch = Batch { files: find_kernels(&[folder.path().into()], &out).unwrap(), ..Batch::default() };
    let settings = Settings::for_fakes();
    let connections =
        Connections::new(&settings.sides, &SilentReporter).with_default(sides_of(tested, FakeSide::sound()));
    let out = TriageFolder::open(&Destination::new(None, out), None, &SilentReporter).unwrap();
    triage(&connections, &settings, &batch, &out, &SilentReporter).index
}

#[test]
fn a_panic_costs_only_its_own_kernel() {
    let panicking = FakeSide::with(|case, _, _| {
        assert!(!case.source().contains("hadd"));
        None
    });
    let index = triaged(&[("o[g] = hadd(g, n);", LAUNCH), ("o[g] = n;", LAUNCH)], panicking);
    assert_eq!(index.headline(), "2 kernels: 1 undecided, 1 without a failure");
}

#[test]
fn launches_of_one_kernel_that_fail_alike_get_one_report() {
    let body = "o[g] = hadd(g, n);";
    let index = triaged(&[(body, LAUNCH), (body, &LAUNCH.replace('5', "6"))], FakeSide::misreading("hadd", "max"));
    assert_eq!((index.headline().as_str(), index.reports().count()), ("2 kernels: 2 failing", 1));
}

#[test]
fn a_reduction_starts_from_the_triage_s_own_detection() {
    let body = "o[g] = hadd(g, n);";
    let tested = FakeSide::misreading("hadd", "max");
    let seen = Arc::clone(&tested.seen);
    assert_eq!(triaged(&[(body, LAUNCH)], tested).reports().count(), 1);
    // One trial, and one proof.
    assert_eq!(seen.lock().unwrap().iter().filter(|case| case.source() == source(body)).count(), 2);
}
