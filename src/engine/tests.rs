//! The real passes, under fake oracles.

use std::collections::HashSet;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use std::thread;
use std::time::{Duration, Instant};

use super::search::Reduction;
use super::trial::Trials;
use super::*;
use crate::case::{Case, Digest, ObservationLevel, Observations, Size};
use crate::launch::tests::launch;
use crate::problem::Problem;
use crate::syntax::{Language, token};

struct Fake<F> {
    keeps: F,
    /// What a fresh process says, where that is not what a warm one does.
    is_true: fn(&Case) -> bool,
    /// How many confirmations time out, before any is answered.
    time_outs: AtomicU32,
    asked: Mutex<Vec<(Digest, bool)>>,
    /// Whether a variant was ever judged against the baseline of a smaller case.
    is_misled: AtomicBool,
}

/// The baseline is the size of the case that it belongs to.
impl<F: Fn(&Case) -> bool + Sync> Judge for Fake<F> {
    type Subject = Case;
    type Baseline = Size;
    type Reason = ();
    type LastRuns = ();

    fn judge(&self, baseline: &Size, case: &Case) -> Ruling<Self> {
        let keeps = (self.keeps)(case);
        self.asked.lock().unwrap().push((case.digest(), keeps));
        self.is_misled.fetch_or(case.size() >= *baseline, Ordering::Relaxed);
        Ok(if keeps { Decision::Accept(case.size()) } else { Decision::Reject(()) })
    }

    fn confirm(&self, _: &Size, case: &Case) -> Ruling<Self> {
        Ok(match (self.keeps)(case) && (self.is_true)(case) {
            _ if self
                .time_outs
                .fetch_update(Ordering::Relaxed, Ordering::Relaxed, |left| left.checked_sub(1))
                .is_ok() =>
            {
                Decision::Inconclusive(())
            }
            true => Decision::Accept(case.size()),
            false => Decision::Reject(()),
        })
    }

    fn observe(&self, _: &Size, _: &Case, _: ObservationLevel) -> Observations {
        Observations { bounds_are_checked: true, ..Observations::default() }
    }
}

fn fake<F: Fn(&Case) -> bool + Sync>(keeps: F) -> Fake<F> {
    Fake { keeps, is_true: |_| true, time_outs: 0.into(), asked: Mutex::default(), is_misled: false.into() }
}

#[derive(Default)]
struct TestLog {
    stops_after: Option<u64>,
    variants: u64,
    sizes: Vec<usize>,
}

impl<J: Judge<Subject = Case>> Watcher<J> for TestLog {
    fn progress(&mut self, _: &'static str, tokens: usize, variants: u64) {
        self.sizes.push(tokens);
        self.variants = variants;
    }

    fn judged(&mut self, _: &'static str, _: &Case, _: &Decision<J::Baseline, J::Reason>, _: Duration) {}

    fn confirmed(&mut self, _: &Confirmed<J::Baseline>, _: &PassCosts) -> anyhow::Result<()> {
        Ok(())
    }

    fn should_stop(&self) -> Option<Stopped> {
        self.stops_after.filter(|most| self.variants >= *most).map(|_| Stopped::TimeLimit)
    }
}

fn start() -> Case {
    let source = "typedef struct { int a[2]; float4 v; } S; constant int T[2] = {1, 2};
        int helper(S *s, int x) { if (x > 2) return s->a[1]; s->v.xy += (float2)(x, 2); return T[x & 1] * 3; }
        kernel void k(global int *o, int n) {
          S s = {{n, 2}, (float4)(1.0f)}; local int t[4]; int total = 0;
          for (int i = 0; i < n; i++) { switch (i) { case 0: total += helper(&s, i); break; default: continue; } }
          t[get_local_id(0)] = total; barrier(CLK_LOCAL_MEM_FENCE);
          again: if (total < 9) { total = rotate(total, t[1]) + 1; goto again; } else atomic_add(o, n);
          o[get_global_id(0)] = total ^ convert_int(s.v.y);
        }";
    let file = "kernel = 'k'\nglobal = [8]\nlocal = [4]\n[[arg]]\nbuffer = 'int'\ncount = 8\nfill = 'iota'\n[[arg]]\nscalar = 'int'\nvalue = 5";
    Case::new(source.into(), Language::OpenCl, launch(file))
}

fn watched<J: Judge<Subject = Case, Baseline = Size>>(
    case: Case,
    judge: &J,
    jobs: usize,
    log: &mut TestLog,
) -> Reduction<J> {
    reduce(Confirmed { baseline: case.size(), case }, crate::passes::ALL, judge, jobs, log).unwrap()
}

fn run<J: Judge<Subject = Case, Baseline = Size>>(start: Case, judge: &J, jobs: usize) -> Reduction<J> {
    watched(start, judge, jobs, &mut TestLog::default())
}

fn result(reduction: &Reduction<impl Judge<Subject = Case>>) -> String {
    token::tokens(reduction.confirmed.last().unwrap().case.source())
        .map(|token| token.text)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Accepts about one case in `odds`, by its digest.
fn by_chance(seed: u64, odds: u64) -> impl Fn(&Case) -> bool + Sync {
    use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
    move |case| BuildHasherDefault::<DefaultHasher>::default().hash_one((seed, case.digest())) % odds == 0
}

#[test]
fn under_any_oracle_it_ends_never_grows_and_returns_only_what_was_accepted() {
    for seed in 0..12 {
        let judge = fake(by_chance(seed, [2, 7, 40][seed as usize % 3]));
        let reduction = run(start(), &judge, 1 + seed as usize % 4);
        let asked = judge.asked.into_inner().unwrap();
        assert_eq!(reduction.stopped, Stopped::Fixpoint);
        assert!(reduction.confirmed.len() > 1);
        assert!(reduction.confirmed.windows(2).all(|pair| pair[1].case.size() < pair[0].case.size()));
        assert!(reduction.confirmed[1..].iter().all(|held| asked.contains(&(held.case.digest(), true))));
        assert_eq!(asked.iter().collect::<HashSet<_>>().len(), asked.len(), "a variant was judged twice");
    }
}

#[test]
fn always_yes_leaves_an_empty_kernel_and_always_no_the_original() {
    assert_eq!(result(&run(start(), &fake(|_| true), 2)), "kernel void k ( ) { }");
    assert_eq!(run(start(), &fake(|_| false), 2).confirmed.len(), 1);
}

#[test]
fn one_job_is_repeatable() {
    let [first, second] = [(), ()].map(|()| {
        let judge = fake(by_chance(5, 6));
        run(start(), &judge, 1);
        judge.asked.into_inner().unwrap()
    });
    assert_eq!(first, second);
}

#[test]
fn any_number_of_jobs_gives_the_same_result() {
    for seed in 0..4 {
        let [one, two, many] = [1, 2, 9].map(|jobs| result(&run(start(), &fake(by_chance(seed, 3 + 3 * seed)), jobs)));
        assert_eq!([&two, &many], [&one, &one]);
    }
}

#[test]
fn a_false_success_is_taken_back() {
    let judge =
        Fake { is_true: |case| case.source().contains("barrier"), ..fake(|case| case.source().contains("atomic_add")) };
    let reduced = result(&run(start(), &judge, 2));
    assert!(reduced.contains("barrier") && reduced.contains("atomic_add") && token::count(&reduced) < 25, "{reduced}");
}

#[test]
fn the_successes_before_a_false_one_are_kept() {
    let keeps = |case: &Case| case.source().contains("atomic_add");
    let judge = Fake { is_true: |case| case.size().tokens > 30, ..fake(keeps) };
    let mut log = TestLog::default();
    let reduction = watched(start(), &judge, 1, &mut log);
    assert!(reduction.confirmed.iter().all(|held| held.case.size().tokens > 30));
    assert!(!judge.is_misled.into_inner(), "going back kept the refuted case's baseline");
    let after_going_back = log.sizes.windows(2).find(|pair| pair[1] > pair[0]).unwrap()[1];
    assert!(after_going_back < start().size().tokens / 2, "{after_going_back}");
}

#[test]
fn a_time_out_while_confirming_is_not_remembered() {
    let keeps = |case: &Case| case.source().contains("atomic_add");
    let judge = Fake { time_outs: 2.into(), ..fake(keeps) };
    let trials = Trials::new(&[], &judge);
    let case = start();
    assert_eq!(trials.confirm(&case.size(), &case).unwrap(), Decision::Inconclusive(()));
    assert_eq!(trials.confirm(&case.size(), &case).unwrap(), Decision::Accept(case.size()));
    let [delayed, prompt] =
        [2, 0].map(|time_outs| result(&run(start(), &Fake { time_outs: time_outs.into(), ..fake(keeps) }, 1)));
    assert_eq!(token::count(&delayed), token::count(&prompt));
}

#[test]
fn a_judge_that_accepts_nothing_is_asked_to_recalibrate() {
    /// Its baseline says whether it can see the failure at all.
    struct Blind;
    impl Judge for Blind {
        type Subject = Case;
        type Baseline = bool;
        type Reason = ();
        type LastRuns = ();

        fn judge(&self, &sees: &bool, case: &Case) -> Ruling<Self> {
            Ok(if sees && case.source().contains("rotate") { Decision::Accept(sees) } else { Decision::Reject(()) })
        }

        fn confirm(&self, sees: &bool, case: &Case) -> Ruling<Self> {
            self.judge(sees, case)
        }

        fn recalibrate(&self, _: &Confirmed<bool>, symptom: BaselineWarning) -> Result<Option<bool>, Problem> {
            Ok((symptom == BaselineWarning::NothingHolds).then_some(true))
        }
    }
    let reduction =
        reduce(Confirmed { case: start(), baseline: false }, crate::passes::ALL, &Blind, 2, &mut TestLog::default());
    assert!(reduction.unwrap().confirmed.last().unwrap().case.size().tokens < 25);
}

#[test]
fn a_time_limit_ends_it_with_a_confirmed_case() {
    let judge = fake(|case| case.source().contains("rotate") && case.source().contains("continue"));
    let reduction = watched(start(), &judge, 1, &mut TestLog { stops_after: Some(25), ..TestLog::default() });
    assert_eq!(reduction.stopped, Stopped::TimeLimit);
    assert!(reduction.confirmed.len() > 1 && (judge.keeps)(&reduction.confirmed.last().unwrap().case));
}

#[test]
fn every_pass_takes_damaged_source() {
    use rand::{RngExt, SeedableRng};
    let whole = start();
    let mut random = rand::rngs::ChaCha8Rng::seed_from_u64(1);
    for _ in 0..150 {
        let mut tokens: Vec<&str> = token::tokens(whole.source()).map(|token| token.text).collect();
        for _ in 0..random.random_range(1..4) {
            let from = random.random_range(0..tokens.len());
            let to = random.random_range(0..tokens.len());
            tokens[to] = if random.random() { tokens[from] } else { "" };
        }
        let damaged = whole.with_source(tokens.join(" "));
        let edits = crate::passes::ALL
            .iter()
            .flat_map(|pass| pass.edits(&damaged, &Observations::default()).into_iter().take(6));
        assert!(
            edits.filter(|edit| crate::case::Patch::of([edit]).apply(&damaged).size() < damaged.size()).count() > 0
        );
    }
}

/// A benchmark, not a test: `cargo test --release scaling -- --ignored --nocapture`.
#[test]
#[ignore = "it measures time"]
fn scaling() {
    let text = include_str!("../../corpus/abs-diff/kernel.cl");
    let source: String = text.lines().filter(|line| !line.starts_with('#')).map(|line| format!("{line}\n")).collect();
    let needed = ["abs_diff", "popcount", "switch", "do", "continue", "hadd", "TABLE", "history"];
    for jobs in [1, 16] {
        let judge = fake(|case| {
            thread::sleep(Duration::from_millis(100));
            needed.iter().all(|word| token::tokens(case.source()).any(|token| token.text == *word))
        });
        let started = Instant::now();
        let reduction = run(Case::new(source.clone(), Language::OpenCl, Default::default()), &judge, jobs);
        let best = &reduction.confirmed.last().unwrap().case;
        println!(
            "{jobs} jobs: {:.1?}, {} judged, {} tokens",
            started.elapsed(),
            judge.asked.lock().unwrap().len(),
            best.size().tokens
        );
        assert!((judge.keeps)(best));
    }
}
