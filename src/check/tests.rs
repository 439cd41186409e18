//! Verdicts and decisions, on fake sides.

use std::time::Duration;

use super::*;
use crate::case::Case;
use crate::engine::{BaselineWarning, Confirmed, Decision, Judge};
use crate::interpreter::{Cause, FindingKind};
use crate::launch::BuildOptions;
use crate::oracle::{
    Blame, Classification, Failure, Oracle, Pair, Prediction, Rate, Reason, Signature, Which, classify, wrong_in_sample,
};
use crate::problem::Problem;
use crate::sides::fake::*;
use crate::sides::{Sampling, Side, Sides};
use crate::source::LineMap;
use crate::syntax::{Kind, Node};
use crate::worker::{DriverOutputs, Fate, HostProblem, Outcome, Phase};

fn query() -> Query {
    Query::default()
}

fn oracle(name: &str) -> Oracle {
    Oracle::try_from(name.to_owned()).unwrap()
}

fn examine_case(sides: &Sides, case: &Case, query: &Query) -> anyhow::Result<Verdict> {
    examine::examine(sides, case, query, &LineMap::of_text("k.cl", case.source()))
}

fn examine(sides: &Sides, body: &str) -> Verdict {
    examine_case(sides, &case(body), &query()).unwrap()
}

#[track_caller]
fn failure(verdict: Verdict) -> Failure {
    let Verdict::Failure(failure) = verdict else { panic!("it is no failure") };
    *failure
}

/// What the verdict is, with the tested side alone misreading.
fn misread(text: &'static str, as_if: &'static str, body: &str) -> Verdict {
    examine(&sides_of(FakeSide::misreading(text, as_if), FakeSide::sound()), body)
}

fn wrong_min() -> FakeSide {
    FakeSide::misreading("min (", "max (")
}

const USES_MIN: &str = "o[g] = min(g, n);";

#[test]
fn the_interpreter_says_which_side_is_wrong() {
    let blame = |tested, reference| failure(examine(&sides_of(tested, reference), USES_MIN)).differences.blame;
    assert!(matches!(examine(&sides_of(FakeSide::sound(), FakeSide::sound()), USES_MIN), Verdict::NoFailure { .. }));
    assert_eq!(blame(wrong_min(), FakeSide::sound()), Blame::One(Which::Tested));
    assert_eq!(blame(FakeSide::sound(), wrong_min()), Blame::One(Which::Reference));
    assert_eq!(blame(wrong_min(), FakeSide::misreading("min (", "7 + max (")), Blame::Both);
    assert_eq!(blame(wrong_min(), wrong_min()), Blame::BothAlike);
    assert_eq!(
        failure(examine(&against_interpreter(wrong_min()), USES_MIN)).differences.blame,
        Blame::One(Which::Tested)
    );
}

#[test]
fn two_vendors_outvote_the_interpreter() {
    assert!(matches!(examine(&sides_of(wrong_min(), wrong_min().of_another_vendor()), USES_MIN), Verdict::Outvoted(_)));
    let mut narrow = wrong_min();
    narrow.device.address_bits = 32;
    assert!(matches!(examine(&sides_of(narrow.clone(), narrow), USES_MIN), Verdict::Outvoted(_)));
}

#[test]
fn a_freedom_excuses_only_its_own_components_and_only_so_far() {
    let Verdict::Allowed(differences, mark, _) =
        misread("sin ( f [ g ] )", "nextafter(sin(f[g] ), 2.0f) * (g > 0)", "f[g] = sin(f[g]);")
    else {
        panic!()
    };
    assert_eq!((differences.count, mark.cause()), (3, Some(Cause::Rounding)));
    assert_eq!(failure(misread("sin (", "1.001f * sin(", "f[g] = sin(f[g]);")).differences.count, 3);
    assert_eq!(failure(misread("min (", "max (", "f[g] = native_exp(f[g]); o[g] = min(g, n);")).differences.args, [0]);
}

#[test]
fn a_native_function_hides_nothing_that_shows_without_it() {
    let body = "f[g] = min(g, n) * native_exp(-0.001f * n);";
    let Verdict::StrictFailure(_, strict) = misread("min (", "max (", body) else { panic!() };
    let calls: Vec<_> = strict.1.program().all(Kind::Call).filter_map(Node::builtin).collect();
    assert!(calls.contains(&"exp") && !calls.contains(&"native_exp"), "{calls:?}");
    assert_eq!(strict.2.differences.count, 4);
    assert!(
        matches!(misread("native_exp (", "1.5f * native_exp(", body), Verdict::Allowed(_, mark, _) if mark.cause() == Some(Cause::Unstated))
    );
}

#[test]
fn an_atomic_counter_excuses_only_a_permutation() {
    let body = "o[1 + atomic_inc(o)] = 10 + g;";
    assert!(
        matches!(misread("10 + g", "13 - g", body), Verdict::Allowed(_, mark, _) if mark.cause() == Some(Cause::AtomicOrder))
    );
    assert_eq!(failure(misread("10 + g", "10 + g / 2", body)).differences.count, 2);
}

#[test]
fn an_unset_component_hides_no_wrong_one() {
    let body = "int2 v; v.x = min(g, n); vstore2(v, g, o);";
    assert!(
        failure(misread("min (", "max (", body)).differences.sample.iter().all(|difference| difference
            .component
            .offset
            % 8
            == 0)
    );
    assert!(matches!(misread("int2 v ;", "int2 v = 9;", body), Verdict::KernelFault { seen: Some(Some(_)), .. }));
}

#[test]
fn printed_text_is_compared_field_by_field_in_any_order() {
    let body = r#"printf("%d: %.9f\n", min(g, n), sin(1.0f + g));"#;
    assert!(matches!(misread("get_global_id ( 0 )", "3 - get_global_id(0)", body), Verdict::NoFailure { .. }));
    assert!(matches!(misread("sin (", "1.0000001f * sin(", body), Verdict::Allowed(..)));
    assert!(failure(misread("sin (", "1.001f * sin(", body)).differences.printed.is_some());
    assert!(failure(misread("min (", "max (", body)).differences.printed.is_some());
    assert!(matches!(
        misread("get_global_id ( 0 )", "3 - get_global_id(0)", r#"printf("%d", g);"#),
        Verdict::NoFailure { .. }
    ));
}

#[test]
fn a_faulty_kernel_is_the_answer_with_whether_the_sides_differ() {
    let body = "o[g] = INT_MAX + n;";
    assert!(matches!(
        examine(&sides_of(FakeSide::sound(), FakeSide::sound()), body),
        Verdict::KernelFault { seen: Some(None), .. }
    ));
    assert!(matches!(misread("INT_MAX", "1", body), Verdict::KernelFault { seen: Some(Some(_)), .. }));
}

#[test]
fn an_assertion_during_the_launch_does_not_excuse_a_faulty_kernel() {
    let with = |outcome| examine(&sides_of(FakeSide::failing("o[", outcome), FakeSide::sound()), "o[g + 99] = 1;");
    let assertion = crash(Phase::Launch, "Assertion `chunk' failed.");
    assert!(matches!(with(assertion.clone()), Verdict::KernelFault { .. }));
    assert!(failure(with(Outcome { is_compiling: true, ..assertion })).signature.is_in_compiler);
}

#[test]
fn a_kernel_that_ends_only_in_the_interpreter_is_a_failure() {
    let hangs = || FakeSide::failing("min(", Outcome::new(Fate::TimedOut, Phase::Launch));
    assert_eq!(failure(examine(&sides_of(hangs(), hangs()), USES_MIN)).signature.oracle, oracle("hang"));
    let starves = FakeSide::failing("min(", Outcome::new(Fate::Starved, Phase::Launch));
    assert!(
        matches!(examine(&sides_of(starves, FakeSide::sound()), USES_MIN), Verdict::Unsure(why) if why.contains("busy"))
    );
    assert!(matches!(examine(&sides_of(hangs(), hangs()), "vendor_wait(); o[g] = min(g, n);"), Verdict::Endless(_)));
}

/// A side that needs this much CPU time to compile `min`.
fn slow(needed: Duration) -> FakeSide {
    FakeSide::with(move |case, _, limits| {
        let timed_out = Outcome {
            is_compiling: true,
            compile_cpu: limits.build,
            build_time: limits.build,
            ..Outcome::new(Fate::TimedOut, Phase::Launch)
        };
        (case.source().contains("min(") && limits.build < needed).then_some(timed_out)
    })
}

#[test]
fn a_slow_compile_is_a_failure_only_by_its_ratio() {
    let minute = Duration::from_secs(60);
    assert_eq!(
        failure(examine(&sides_of(slow(minute), FakeSide::sound()), USES_MIN)).signature.oracle,
        oracle("slow-compile")
    );
    assert!(matches!(examine(&sides_of(slow(minute), slow(minute)), USES_MIN), Verdict::NoFailure { .. }));
    assert!(matches!(examine(&against_interpreter(slow(minute)), USES_MIN), Verdict::NoFailure { .. }));
}

#[test]
fn the_machine_is_ruled_out_first() {
    let examine = |trigger, host_problems| {
        let side = FakeSide { host_problems, ..FakeSide::failing(trigger, crash(Phase::Launch, "")) };
        examine_case(&sides_of(side.clone(), side), &case(USES_MIN), &query())
    };
    let is_machine = |result: anyhow::Result<Verdict>| {
        result.is_err_and(|error| matches!(error.downcast_ref(), Some(Problem::Machine(_))))
    };
    let no_exec = || vec![HostProblem::NoExec { path: "/tmp".into() }];
    assert!(is_machine(examine("kernel", no_exec())));
    assert!(is_machine(examine("min(", vec![HostProblem::FullFolder { path: "/tmp".into(), free_bytes: 4096 }])));
    assert!(!failure(examine("min(", no_exec()).unwrap()).needs_no_kernel);
    assert!(failure(examine("kernel", Vec::new()).unwrap()).needs_no_kernel);
}

#[test]
fn another_driver_that_declines_a_launch_is_accused_only_on_request() {
    let declined = Outcome::new(Fate::Failed { call: "clFinish".into(), code: -1 }, Phase::Launch);
    let declining = || FakeSide::failing("o[", declined.clone());
    let examine = |reference, asked| {
        examine_case(&sides_of(FakeSide::sound(), reference), &case(USES_MIN), &Query { oracle: asked, ..query() })
            .unwrap()
    };
    assert!(matches!(examine(declining().of_another_vendor(), None), Verdict::Unsure(why) if why.contains("--oracle")));
    assert_eq!(
        failure(examine(declining().of_another_vendor(), Some(oracle("error")))).signature.oracle,
        oracle("error")
    );
    assert_eq!(failure(examine(declining(), None)).signature.side, Which::Reference);
}

#[test]
fn a_build_error_is_excused_only_by_what_the_device_does_not_claim() {
    let examine = |body: &str, options: &str, languages: &[(u32, u32)]| {
        let mut side = FakeSide::failing(
            "o[",
            Outcome { build_log: "error: ran out of registers".into(), ..Outcome::new(Fate::Rejected, Phase::Build) },
        );
        side.device.languages = languages.into();
        let mut case = case(body);
        case.launch.options = BuildOptions::parse(options);
        examine_case(&sides_of(side, FakeSide::sound()), &case, &query())
            .map(|verdict| failure(verdict).signature.oracle)
            .map_err(|error| error.to_string())
    };
    assert_eq!(examine(USES_MIN, "-cl-std=CL2.0", &[(1, 2), (2, 0), (3, 0)]), Ok(oracle("build-error")));
    assert!(examine(USES_MIN, "-cl-std=CL2.0", &[(1, 2), (3, 0)]).unwrap_err().contains("OpenCL C 2.0"));
    assert_eq!(
        examine("global half *h = (global half *)f; o[g] = vload_half(0, h);", "", &[]),
        Ok(oracle("build-error"))
    );
    assert!(examine("half h = n; o[g] = h;", "", &[]).unwrap_err().contains("cl_khr_fp16"));
}

#[test]
fn a_driver_need_not_find_a_function_that_is_only_inline() {
    let examine = |declarations: &str| {
        let build_log = "ptxas fatal   : Unresolved extern function 'twice'".into();
        let side = FakeSide::failing("twice", Outcome { build_log, ..Outcome::new(Fate::Rejected, Phase::Build) });
        let case = case("o[g] = twice(n);");
        let case = case.with_source(format!("{declarations} int twice(int x) {{ return 2 * x; }}\n{}", case.source()));
        examine_case(&sides_of(FakeSide::sound(), side), &case, &query())
    };
    for inline in ["inline", "__inline__"] {
        assert!(examine(inline).is_err_and(|error| error.to_string().contains("`static inline`")), "{inline}");
    }
    for defined in ["", "static inline", "extern inline", "int twice(int); inline"] {
        assert_eq!(failure(examine(defined).unwrap()).signature.oracle, oracle("build-error"), "{defined}");
    }
}

#[test]
fn a_gpu_gets_only_what_the_interpreter_has_run_to_its_end() {
    for (body, is_launched) in [(USES_MIN, true), ("o[g + 99] = 1;", false), ("vendor_wait();", false)] {
        let gpu = FakeSide::sound().on_a_gpu();
        // The CPU beside it is wrong, and has no say.
        let cpu = FakeSide::failing("", Outcome::new(Fate::TimedOut, Phase::Launch));
        let _ = examine_case(&sides_of(gpu.clone(), cpu).unguarded(), &case(body), &query());
        assert_eq!(gpu.seen.lock().unwrap().iter().any(|case| case.launch.call.is_some()), is_launched, "{body}");
    }
}

/// The decision on a variant of `original`.
fn decide(sides: &Sides, original: &Case, variant: &Case) -> Decision<(), Reason> {
    let query = Query { allows_faults: true, ..query() };
    let baseline = Baseline::of(original, &failure(examine_case(sides, original, &query).unwrap()));
    DriverJudge { sides, pattern: None }.judge(&baseline, variant).unwrap().map(drop)
}

#[test]
fn no_variant_with_a_new_fault_gap_or_unspecified_output_is_accepted() {
    let sides = sides_of(wrong_min(), FakeSide::sound());
    let decide = |more: &str| decide(&sides, &case(USES_MIN), &case(&format!("{USES_MIN} {more}")));
    assert_eq!(decide(""), Decision::Accept(()));
    for (more, wanted) in [
        ("++*o;", FindingKind::Race),
        ("o[7] = 1;", FindingKind::SameValueRace),
        ("f[g] = amd_sin(1.0f);", FindingKind::Unsupported),
        ("float x; f[g] = x;", FindingKind::UnspecifiedOutput),
        ("for (;;);", FindingKind::Unfinished),
    ] {
        assert!(matches!(decide(more), Decision::Reject(Reason::NewFlaw { kind, .. }) if kind == wanted), "{more}");
    }
    assert_eq!(decide("int unused[0];"), Decision::Reject(Reason::NewWarning));
}

#[test]
fn a_variant_may_not_slip_to_another_sides_bug_in_a_launch_of_any_size() {
    let tested = FakeSide { misreads: vec![("min (", "max ("), ("hadd (", "rhadd (")], ..FakeSide::sound() };
    let sides = sides_of(tested, FakeSide::misreading("hadd (", "7 + hadd ("));
    let launch = crate::launch::tests::launch(
        &LAUNCH.replace("global = [4]", "global = [4096]").replace("count = 8", "count = 4096"),
    );
    let [original, variant] = [USES_MIN, "o[g] = hadd(g, n);"].map(|body| case(body).with_launch(launch.clone()));
    assert!(matches!(decide(&sides, &original, &variant), Decision::Reject(Reason::OtherBlame)));
}

#[test]
fn another_vendor_is_asked_only_to_confirm() {
    let reference = FakeSide::misreading("min ( g , 2", "max ( g , 3").of_another_vendor();
    let sides = sides_of(wrong_min(), reference.clone());
    let baseline = Baseline::of(&case(USES_MIN), &failure(examine(&sides, USES_MIN)));
    let judge = DriverJudge { sides: &sides, pattern: None };
    let slipped = case("o[g] = min(g, 2);");
    reference.seen.lock().unwrap().clear();
    assert!(
        judge.judge(&baseline, &slipped).unwrap().accepted().is_some() && reference.seen.lock().unwrap().is_empty()
    );
    assert!(judge.confirm(&baseline, &slipped).unwrap().accepted().is_none());
    assert!(judge.conclude(&baseline, &slipped).unwrap().accepted().is_none());
}

#[test]
fn one_run_of_a_side_that_the_interpreter_vouches_for_serves_a_conclusion() {
    let reference = FakeSide::sound();
    let sides = sides_of(wrong_min(), reference.clone());
    let judge = DriverJudge { sides: &sides, pattern: None };
    let start = case(USES_MIN).formatted();
    let baseline = Baseline::of(&start, &failure(examine_case(&sides, &start, &query()).unwrap()));
    reference.seen.lock().unwrap().clear();
    let (_, last) = judge.conclude(&baseline, &start).unwrap().accepted().unwrap();
    assert_eq!((last.unwrap().runs.rate.hits, reference.seen.lock().unwrap().len()), (2, 1));
}

#[test]
fn garbage_in_the_place_of_zeros_must_show_in_a_new_process() {
    let leaves_garbage = FakeSide::misreading("n - 5", "123456");
    let tested = FakeSide {
        misreads: wrong_min().misreads,
        ..FakeSide::with(move |case, purpose, limits| {
            (!purpose.is_proof() && case.source().contains("n - 5"))
                .then(|| leaves_garbage.run(case, purpose, limits).unwrap())
        })
    };
    let decision = decide(&sides_of(tested, FakeSide::sound()), &case(USES_MIN), &case("o[g] = n - 5;"));
    assert_eq!(decision, Decision::Reject(Reason::NoFailure));
}

#[test]
fn a_time_out_is_inconclusive_and_another_crash_is_named() {
    let tested = FakeSide::with(|case, _, _| match case.source() {
        source if source.contains("max(") => Some(Outcome::new(Fate::TimedOut, Phase::Launch)),
        source if source.contains("abs(") => Some(crash(Phase::Build, "LLVM ERROR: two")),
        source => source.contains("min(").then(|| crash(Phase::Build, "LLVM ERROR: one")),
    });
    let sides = sides_of(tested, FakeSide::sound());
    assert_eq!(decide(&sides, &case(USES_MIN), &case("o[g] = max(g, n);")), Decision::Inconclusive(Reason::NoAnswer));
    assert!(matches!(
        decide(&sides, &case(USES_MIN), &case("o[g] = abs(g);")),
        Decision::Reject(Reason::OtherFailure { is_valid: true, .. })
    ));
}

#[test]
fn a_failure_that_warm_workers_hide_is_judged_in_fresh_ones() {
    let tested = FakeSide::with(|case, purpose, _| {
        (purpose.is_proof() && case.source().contains("min(")).then(|| crash(Phase::Launch, ""))
    });
    let sides = sides_of(tested, FakeSide::sound());
    let case = case(USES_MIN);
    let judge = DriverJudge { sides: &sides, pattern: None };
    let first = Confirmed { baseline: Baseline::of(&case, &failure(examine(&sides, USES_MIN))), case };
    assert!(judge.judge(&first.baseline, &first.case).unwrap().accepted().is_none());
    let fresh = judge.recalibrate(&first, BaselineWarning::NothingHolds).unwrap().unwrap();
    assert!(judge.judge(&fresh, &first.case).unwrap().accepted().is_some());
}

#[test]
fn padding_nan_payloads_and_stated_ulps_are_no_difference() {
    let count = |keys: &str, a: [u32; 4], b: [u32; 4]| {
        let launch = crate::launch::tests::launch(&format!("kernel = 'k'\nglobal = [1]\n[[arg]]\ncount = 1\n{keys}"));
        let outputs = |words: [u32; 4]| crate::worker::DriverOutputs {
            memories: vec![Some(words.map(u32::to_le_bytes).concat().into())],
            printed: String::new(),
        };
        let [tested, reference] = [a, b].map(|words| Outcome::new(Fate::Finished(outputs(words)), Phase::Exit));
        let sides = sides_of(FakeSide::sound(), FakeSide::sound());
        let case = case("").with_launch(launch);
        let pair = Pair { tested, reference };
        match classify(sides.round(&case, &Prediction::default(), &pair, sides.timeouts.patient())) {
            Classification::Wrong(wrong) => wrong[0].count,
            _ => 0,
        }
    };
    let one = 1f32.to_bits();
    let nan = f32::NAN.to_bits();
    assert_eq!(count("buffer = 'int4'", [1, 2, 3, 4], [1, 0, 3, 5]), 2);
    assert_eq!(count("buffer = 'int3'", [1, 2, 3, 4], [1, 2, 3, 5]), 0);
    assert_eq!(count("buffer = 'struct'\nfields = ['int', 'long']", [1, 2, 3, 4], [1, 9, 3, 4]), 0);
    assert_eq!(count("buffer = 'float4'", [nan, one, 0, 0], [nan + 1, one + 1, 0, nan]), 2);
    assert_eq!(count("buffer = 'float4'\nulps = 2", [one, one, 0, 1], [one + 2, one - 3, 0, 1 << 31 | 1]), 1);
}

#[test]
fn a_sample_of_the_groups_speaks_only_for_what_those_have_changed() {
    let sides = sides_of(FakeSide::sound(), FakeSide::sound());
    let launch = crate::launch::tests::launch(&LAUNCH.replace("global = [4]", "global = [80]"));
    let case = Case::new(source("if (g < 4) o[g] = g + 1;"), crate::syntax::Language::OpenCl, launch);
    let sample = sides
        .guard()
        .predict_or_sample(&case, Some(Sampling { time: Duration::ZERO, whole_within: Duration::ZERO, limit: None }))
        .unwrap();
    assert!(sample.is_sample() && !sample.ends());
    let fits = |first: [i32; 4]| {
        let values: Vec<u8> = first.into_iter().chain([0; 4]).flat_map(i32::to_le_bytes).collect();
        let memories = vec![Some(values.into()), Some(case.launch.args()[1].data().unwrap().bytes.clone()), None];
        wrong_in_sample(&case, &DriverOutputs { memories, printed: String::new() }, &sample).is_none()
    };
    assert_eq!([[1, 2, 3, 4], [1, 2, 9, 9], [1, 9, 3, 4]].map(fits), [true, true, false]);
}

#[test]
fn a_constant_that_garbage_could_pass_for_is_no_evidence_on_one_device() {
    let sides = sides_of(FakeSide::misreading("hadd", "max"), FakeSide::sound());
    let judge = DriverJudge { sides: &sides, pattern: None };
    let start = case("o[g] = hadd(n, 1);");
    let baseline = Baseline::of(&start, &failure(examine_case(&sides, &start, &query()).unwrap()));
    let reason = |body| {
        let variant = start.with_source(format!(
            "kernel void k(global int *o, global float *f, int n) {{ o[get_global_id(0)] = {body}; }}"
        ));
        match judge.judge(&baseline, &variant).unwrap() {
            Decision::Accept(_) => None,
            Decision::Reject(reason) | Decision::Inconclusive(reason) => Some(reason),
        }
    };
    assert_eq!(["hadd(2, 0)", "hadd(8, 0)", "hadd(n, -3)"].map(reason), [Some(Reason::MayBeChance), None, None]);
}

/// The errors of this wave grow without a useful bound.
pub(super) const WAVE: &str = "float now = exp(-0.3f * n), before = now;
    for (int t = 0; t < 200; t++) { float next = 1.9f * now - before; before = now; now = next; }
    f[g] = 1 * now;";

#[test]
fn a_gross_error_that_no_bound_rules_out_is_found_with_frozen_inputs() {
    let Verdict::StrictFailure(level, strict) = misread("1 * now", "-1 * now", WAVE) else { panic!() };
    assert_eq!(level, Strictness::Widened);
    assert_eq!(strict.2.differences.sample[0].expected.map(|(_, error)| error), Some(0.0));
}

#[test]
fn a_difference_is_not_excused_for_lack_of_time() {
    let sides = sides_of(FakeSide::misreading("1 * now", "-1 * now"), FakeSide::sound());
    let late = Query { end: Some(std::time::Instant::now()), ..query() };
    assert!(matches!(examine_case(&sides, &case(WAVE), &late).unwrap(), Verdict::Unsure(_)));
}

#[test]
fn a_gross_error_that_no_variant_shows_is_neither_excused_nor_blamed() {
    assert!(matches!(misread("exp ( -", "-exp(-", WAVE), Verdict::BeyondRounding(_)));
    assert!(matches!(misread("exp ( -", "1.0000001f * exp(-", WAVE), Verdict::Allowed(..)));
}

#[test]
fn a_stray_pointer_or_a_hazard_casts_doubt_on_the_failure_that_it_could_cause() {
    let is_in_doubt = |body: &str| failure(misread("min (", "max (", body)).prediction.is_in_doubt();
    assert!(is_in_doubt("global int *before = o - 1; before[g + 1] = min(g, 2);"));
    let may_overrun =
        "float a = 0.1f * n + 0.2f, aa = a * a; o[g] = min(g, 2); int unused = a * a - aa != 0 ? o[99] : 0;";
    assert!(!is_in_doubt(may_overrun));
    let prediction = sides_of(FakeSide::sound(), FakeSide::sound()).guard().predict(&case(may_overrun)).unwrap();
    let signature = Signature::of(Which::Tested, &crash(Phase::Launch, "")).unwrap();
    assert!(!prediction.is_in_doubt() && prediction.for_failure(&signature).is_in_doubt());
}

#[test]
fn a_large_launch_that_hangs_is_cut_to_a_group_that_stores_something() {
    let body = "uint h = g; for (int i = 0; i < 20000; i++) h = h * 31 + i; if (g == 700001) o[3] = min(n, 9);";
    let launch = crate::launch::tests::launch(&LAUNCH.replace("global = [4]", "global = [1048576]"));
    let case = Case::new(source(body), crate::syntax::Language::OpenCl, launch);
    let is_large = |case: &Case| case.launch.items() > 2;
    let hang = move |case: &Case, _, _| is_large(case).then(|| Outcome::new(Fate::TimedOut, Phase::Launch));
    let reference = FakeSide::with(move |case, _, _| {
        let range = &case.launch.call.as_ref()?.range;
        let first = range.offset.as_ref().map_or(0, |offset| offset[0]);
        let mut memories = Vec::from_iter(case.launch.args().iter().map(|arg| Some(arg.data()?.bytes.clone())));
        if (first..first + range.items()).contains(&700001) {
            memories[0] = Some([0, 0, 0, 5, 0, 0, 0, 0].map(i32::to_le_bytes).concat().into());
        }
        Some(Outcome::new(Fate::Finished(DriverOutputs { memories, printed: String::new() }), Phase::Exit))
    });
    let sides = sides_of(FakeSide { misreads: wrong_min().misreads, ..FakeSide::with(hang) }, reference);
    let map = LineMap::of_text("k.cl", case.source());
    let examined =
        sampled::examine_any_size(&sides, &case, &Query { is_hurried: true, ..query() }, &map, true).unwrap();
    assert_eq!(examined.cut_to, Some(vec![350000]));
    assert!(failure(examined.verdict).signature.is_mismatch());
}

#[test]
fn a_flaky_variant_that_hangs_is_waited_out_only_once() {
    let hang = Outcome::new(Fate::TimedOut, Phase::Launch);
    let tested = FakeSide { misreads: wrong_min().misreads, ..FakeSide::failing("777", hang) };
    let seen = tested.seen.clone();
    let sides = sides_of(tested, FakeSide::sound());
    let baseline = Baseline::of(&case(USES_MIN), &failure(examine(&sides, USES_MIN)));
    let baseline = baseline.with_rate(Rate { hits: 3, runs: 20 });
    let variant = case(&format!("{USES_MIN} o[g + 4] = 777;"));
    let decision = DriverJudge { sides: &sides, pattern: None }.judge(&baseline, &variant).unwrap();
    assert_eq!(decision.map(drop), Decision::Inconclusive(Reason::NoAnswer));
    assert_eq!(seen.lock().unwrap().iter().filter(|case| case.source().contains("777")).count(), 1);
}
