//! Whole reductions, on fake sides.

use std::sync::{Arc, Mutex};

use super::publish::Finished;
use super::*;
use crate::check::Query;
use crate::events::{Event, Reporter};
use crate::input::Input;
use crate::oracle::Status;
use crate::output::Destination;
use crate::report::VerdictName;
use crate::sides::fake::*;
use crate::sides::{Side, SideSettings, Sides};
use crate::source::SourceFile;
use crate::worker::{Fate, Outcome, Phase};

#[derive(Default)]
struct Transcript(Mutex<Vec<String>>);

impl Reporter for Transcript {
    fn say(&self, text: &str) {
        self.0.lock().unwrap().push(text.into());
    }

    fn log(&self, event: &Event) {
        self.say(&serde_json::json!(event).to_string());
    }
}

struct TestReduction {
    ending: ReductionEnding,
    folder: tempfile::TempDir,
    notes: String,
}

impl TestReduction {
    #[track_caller]
    fn finished(&self) -> &Finished {
        let ReductionEnding::Finished(finished) = &self.ending else { panic!("nothing was reduced:\n{}", self.notes) };
        finished
    }

    fn read(&self, name: &str) -> String {
        std::fs::read_to_string(self.folder.path().join("out").join(name)).unwrap()
    }
}

impl Settings {
    pub fn for_fakes() -> Settings {
        Settings {
            sides: SideSettings { jobs: 1, ..SideSettings::default() },
            seeks_cause: true,
            ..Settings::default()
        }
    }
}

fn reduced(sides: &Sides, body: &str, allows_faults: bool) -> TestReduction {
    let folder = tempfile::tempdir().unwrap();
    let notes = Transcript::default();
    std::fs::write(folder.path().join("k.cl"), source(body)).unwrap();
    std::fs::write(folder.path().join("k.toml"), LAUNCH).unwrap();
    let settings = Settings { query: Query { allows_faults, ..Query::default() }, ..Settings::for_fakes() };
    let file = SourceFile::read(&folder.path().join("k.cl")).unwrap();
    let destination = Destination { path: folder.path().join("out"), is_named: true };
    let input = Input::load(&file, &settings.launch, None, &notes).unwrap();
    let loaded = Loaded { file, input, sides: sides.clone(), detection: None };
    let ending = reduce(loaded, std::time::Instant::now(), &settings, &destination, &notes).unwrap();
    TestReduction { ending, folder, notes: notes.0.into_inner().unwrap().join("\n") }
}

fn wrong_hadd() -> FakeSide {
    FakeSide::misreading(" hadd (", " rhadd (")
}

const NOISY: &str = "int total = 0; for (int i = 0; i < n; i++) total += i * g; o[g + 4] = total; o[g] = hadd(g, n);";

#[test]
fn a_kernel_that_is_wrong_at_both_levels_is_reduced_with_one_driver() {
    let result = reduced(&sides_of(wrong_hadd(), wrong_hadd()), NOISY, false);
    let Finished { summary, warning, .. } = result.finished();
    assert!(
        summary.reduced.tokens <= 22 && summary.guard == Status::Clean && warning.is_none(),
        "{}",
        result.read("reduced.cl")
    );
    let report = result.read("report.md");
    assert!(
        report.starts_with("# Wrong result at both optimisation levels") && report.contains("the only witness"),
        "{report}"
    );
    for line in
        [r#""event":"stage","name":"search""#, r#""decision":"accept""#, r#""decision":"reject","reason":"new-flaw""#]
    {
        assert!(result.notes.contains(line), "{}", result.notes);
    }
}

#[test]
fn a_gap_is_cut_before_the_search() {
    let tested = FakeSide { misreads: vec![(" hadd (", " rhadd ("), ("vendor_wait ( )", "0")], ..FakeSide::sound() };
    let result = reduced(
        &sides_of(tested, FakeSide::misreading("vendor_wait ( )", "0")),
        &format!("vendor_wait(); {NOISY}"),
        false,
    );
    assert_eq!(result.finished().summary.guard, Status::Clean);
    assert!(
        result.notes.find("cut away") < result.notes.find(r#""event":"variant""#) && result.notes.contains("cut away")
    );
}

#[test]
fn faults_are_cut_only_when_that_is_asked_for() {
    let tested =
        FakeSide { misreads: vec![(" hadd (", " rhadd ("), ("INT_MAX", "0"), ("99", "0")], ..FakeSide::sound() };
    let sides = sides_of(tested, FakeSide { misreads: vec![("INT_MAX", "0"), ("99", "0")], ..FakeSide::sound() });
    let body = format!("f[g] = INT_MAX + n; f[g + 99] = 1; {NOISY}");
    let ReductionEnding::NothingToReduce(conclusion) = reduced(&sides, &body, false).ending else {
        panic!("it was reduced")
    };
    assert_eq!((conclusion.verdict, conclusion.sides_differ), (VerdictName::KernelFault, Some(true)));
    assert_eq!(reduced(&sides, &body, true).finished().summary.guard, Status::Clean);
}

#[test]
fn a_result_that_is_not_clean_says_so_first() {
    let tested = FakeSide::failing("vendor_wait(", crash(Phase::Launch, ""));
    let result = reduced(&sides_of(tested, FakeSide::sound()), &format!("vendor_wait(); {NOISY}"), false);
    assert!(result.finished().warning.is_some() && result.finished().summary.guard == Status::Partial);
    assert!(
        result.read("report.md").lines().nth(2).unwrap().starts_with("**This is not known to be a driver's bug.**")
    );
}

#[test]
fn what_only_warm_workers_show_is_taken_back() {
    let tested = FakeSide::with(|case, purpose, _| {
        let is_real = case.source().contains("hadd") && case.source().contains("for");
        (is_real || (!purpose.is_proof() && case.source().contains("hadd"))).then(|| crash(Phase::Launch, ""))
    });
    let source = reduced(&sides_of(tested, FakeSide::sound()), NOISY, false).read("reduced.cl");
    assert!(source.contains("hadd") && source.contains("for") && !source.contains("total += i * g"), "{source}");
}

#[test]
fn the_last_confirmation_serves_the_final_check() {
    let fresh = Arc::new(Mutex::new(Vec::new()));
    let noted = Arc::clone(&fresh);
    let bug = FakeSide::with(move |case, purpose, _| {
        noted.lock().unwrap().extend(purpose.is_proof().then(|| case.source().to_owned()));
        case.source().contains("hadd").then(|| crash(Phase::Launch, ""))
    });
    let result = reduced(&sides_of(bug, FakeSide::sound()), NOISY, false);
    assert_eq!(fresh.lock().unwrap().iter().filter(|source| **source == result.read("reduced.cl")).count(), 2);
    assert!(result.read("report.md").contains("2 of 2 fresh runs"));
}

#[test]
fn values_that_garbage_could_pass_for_must_be_right_in_a_new_process() {
    let result_with = |reference| {
        let tested = FakeSide::misreading(" min (", " max (");
        reduced(&sides_of(tested, reference), "o[g + 4] = n; o[g] = min(n, 1);", false).read("reduced.cl")
    };
    let garbage = FakeSide::misreading(" min (", " 77 + max (");
    let lucky = FakeSide::with(move |case, purpose, limits| {
        (purpose.is_proof() && !case.source().contains('4')).then(|| garbage.run(case, purpose, limits).unwrap())
    });
    assert!(!result_with(FakeSide::sound()).contains('4') && result_with(lucky).contains('4'));
}

#[test]
fn a_slow_compile_is_reduced_as_that() {
    let tested = FakeSide::with(|case, _, limits| {
        let timed_out = Outcome {
            is_compiling: true,
            compile_cpu: limits.build,
            build_time: limits.build,
            ..Outcome::new(Fate::TimedOut, Phase::Launch)
        };
        case.source().contains("hadd").then_some(timed_out)
    });
    let result = reduced(&sides_of(tested, FakeSide::sound()), NOISY, false);
    assert!(result.finished().summary.oracle == "slow-compile" && result.finished().summary.reduced.tokens < 20);
    assert!(
        result
            .read("report.md")
            .contains("still compiling after 2.0 seconds of CPU time; the other side compiles it in 0.10")
    );
}

#[test]
fn a_kind_of_failure_that_only_its_own_file_knows_is_reduced_and_reported() {
    let tested = FakeSide::with(|case, purpose, limits| {
        let build_log = if case.source().contains("hadd") { "warning: 3 registers spilled" } else { "" }.into();
        Some(Outcome { build_log, phase: Phase::Launch, ..FakeSide::sound().run(case, purpose, limits).unwrap() })
    });
    let result = reduced(&sides_of(tested, FakeSide::sound()), NOISY, false);
    let summary = &result.finished().summary;
    assert!(summary.oracle == "spill" && summary.reduced.tokens < 20, "{}", result.read("reduced.cl"));
    assert!(result.read("report.md").starts_with("# Registers are spilled on"));
}
