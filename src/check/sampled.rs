//! A launch that is too large to interpret whole. The drivers run all of it, and the interpreter the groups that matter.
//!
//! A sample accuses nobody. It and the sides only point to a suspect: a value, or a side that stopped. The group behind
//! that is found on the driver, and is then examined whole, as a case of its own.

use super::examine::{Examination, examine};
use super::part::{Cutter, Part};
use super::{Query, Strictness, Verdict};
use crate::case::Case;
use crate::interpreter::Groups;
use crate::launch::Component;
use crate::oracle::{
    Difference, Pair, Prediction, Signature, Which, largest_differences, some_changes, unexpected, wrong_in_sample,
};
use crate::os;
use crate::problem::Problem;
use crate::sides::{Purpose, Sampling, Sides};
use crate::source::LineMap;
use crate::worker::{Fate, Limits, Outcome, Phase};

/// Each costs a search and an examination.
const MAX_SUSPECTS: usize = 4;
const ONE_GROUP: Groups = Groups { interpreted: 1, total: 1 };

pub(super) struct Examined {
    pub verdict: Verdict,
    /// How many groups the verdict rests on, if the interpreter had a say.
    pub groups: Option<Groups>,
    /// The case that the verdict is on, if that is not the one given.
    pub cut: Option<Case>,
    /// The id of the group that it holds.
    pub cut_to: Option<Vec<usize>>,
}

impl Examined {
    fn whole(
        examination: &Examination,
        case: &Case,
        prediction: Prediction,
        first: Option<Pair>,
    ) -> anyhow::Result<Examined> {
        let groups = prediction.groups();
        Ok(Examined { verdict: examination.repeat(case, prediction, first)?, groups, cut: None, cut_to: None })
    }
}

/// A GPU gets a launch that was only sampled if it `is_users_own`: they run that anyway.
pub(super) fn examine_any_size(
    sides: &Sides,
    case: &Case,
    query: &Query,
    map: &LineMap,
    is_users_own: bool,
) -> anyhow::Result<Examined> {
    let examination = Examination::new(sides, case, query, map)?;
    let sampling = if query.is_hurried { Sampling::HURRIED } else { Sampling::thorough(sides.timeouts) };
    let (prediction, first) = examination.begin(case, (is_users_own || !sides.has_gpu()).then_some(sampling))?;
    let is_heavy = prediction.is_heavy() && sides.may_launch_on_both(&prediction);
    let cutter = (prediction.is_sample() || is_heavy).then(|| Cutter::new(case)).flatten();
    if !prediction.is_sample() && cutter.is_none() {
        return Examined::whole(&examination, case, prediction, first);
    }
    let limits = sides.timeouts.for_large(&prediction);
    let launch = SampledLaunch { examination, case, cutter, sample: prediction, limits };
    if launch.sample.is_sample() { launch.examine(first) } else { launch.examine_heavy(first) }
}

struct SampledLaunch<'a> {
    examination: Examination<'a>,
    case: &'a Case,
    cutter: Option<Cutter>,
    sample: Prediction,
    limits: Limits,
}

#[derive(Clone, Copy)]
enum Suspect {
    Value {
        arg: usize,
        component: Component,
    },
    /// This side gave no outputs.
    Stop(Which),
}

impl SampledLaunch<'_> {
    fn examine(self, mut first: Option<Pair>) -> anyhow::Result<Examined> {
        let query @ &Query { uses_expected, .. } = self.examination.query;
        if let Some(first) = first.as_mut().filter(|first| is_still_running(&first.tested))
            && let Some(found) = self.beside_a_hang(first)?
        {
            return Ok(found);
        }
        let mut runs = 0;
        while runs == 0 || (runs < query.runs && !query.is_late()) {
            runs += 1;
            let pair = self.run(first.take())?;
            let suspects = self.suspects(&pair);
            if !suspects.is_empty() {
                return self.look_into(pair, &suspects);
            }
            // A driver may print things of its own.
            if self.case.source().contains("printf") && prints_differently(&pair) {
                return self.examine_whole(pair);
            }
            let outputs = pair.tested.outputs().filter(|_| uses_expected);
            let missed = outputs.map(|outputs| unexpected(&self.case.launch, outputs));
            if let Some(missed) = missed.filter(|missed| !missed.is_empty()) {
                return Ok(self.concluded(Verdict::Unexpected(missed, Prediction::default())));
            }
        }
        let gap = self.sample.has_gap().then(|| self.sample.clone());
        Ok(self.concluded(Verdict::NoFailure { runs, other: None, gap }))
    }

    /// The sample is the whole launch, but a search could not afford that for each variant, and runs with random
    /// errors are dear too. So those get the group behind a suspect, where one shows the same.
    fn examine_heavy(self, first: Option<Pair>) -> anyhow::Result<Examined> {
        let pair = self.run(first)?;
        let query = &Query { may_make_strict: false, ..self.examination.query.clone() };
        let examination = Examination { query, ..self.examination };
        let whole = Examined::whole(&examination, self.case, self.sample.clone(), Some(pair.clone()))?;
        match &whole.verdict {
            Verdict::Failure(failure) => {
                let oracle = failure.signature.oracle;
                let is_alike = |cut: &Verdict| matches!(cut, Verdict::Failure(own) if own.signature.oracle == oracle);
                Ok(self.first_cut(&failure.pair, self.suspects(&failure.pair), is_alike)?.unwrap_or(whole))
            }
            Verdict::Allowed(..) if self.examination.query.may_make_strict => {
                let suspects = self.suspects(&pair);
                let closer = self.look_into(pair, &suspects)?;
                // Only the whole has all the gaps, and a fault that it lacks is the cut's.
                let adds_nothing = matches!(closer.verdict, Verdict::Allowed(..) | Verdict::KernelFault { .. });
                Ok(if adds_nothing { whole } else { closer })
            }
            _ => Ok(whole),
        }
    }

    /// The first of the groups behind these suspects whose verdict `suits`.
    fn first_cut(
        &self,
        pair: &Pair,
        suspects: impl IntoIterator<Item = Suspect>,
        suits: impl Fn(&Verdict) -> bool,
    ) -> anyhow::Result<Option<Examined>> {
        for suspect in suspects.into_iter().take(MAX_SUSPECTS).take_while(|_| !self.examination.query.is_late()) {
            if let Some(cut) = self.examine_cut(pair, suspect)?.filter(|cut| suits(&cut.verdict)) {
                return Ok(Some(Examined { groups: Some(ONE_GROUP), ..cut }));
            }
        }
        Ok(None)
    }

    fn concluded(&self, verdict: Verdict) -> Examined {
        Examined { verdict, groups: self.sample.groups(), cut: None, cut_to: None }
    }

    /// A failure in a group that stores something, if the tested side takes far longer than the reference.
    /// Halving a hang would wait out each try, so the group is found on the reference side.
    fn beside_a_hang(&self, pair: &mut Pair) -> anyhow::Result<Option<Examined>> {
        let Examination { sides, query, .. } = self.examination;
        if is_still_running(&pair.reference) && sides.timeouts.given.is_none() {
            pair.reference = sides.run(Which::Reference, self.case, query.purpose, self.limits)?;
            let launch = self.limits.launch.min(2 * pair.reference.launch_time);
            if pair.reference.outputs().is_some() && launch > sides.timeouts.first().launch {
                pair.tested = sides.run(Which::Tested, self.case, query.purpose, Limits { launch, ..self.limits })?;
            }
        }
        let Some(outputs) = pair.reference.outputs().filter(|_| is_still_running(&pair.tested)) else {
            return Ok(None);
        };
        let suspects = some_changes(self.case, outputs).map(|(arg, component)| Suspect::Value { arg, component });
        self.first_cut(pair, suspects, |verdict| matches!(verdict, Verdict::Failure(_)))
    }

    /// The verdict on the group behind a suspect, if the launch can be cut to it.
    fn examine_cut(&self, pair: &Pair, suspect: Suspect) -> anyhow::Result<Option<Examined>> {
        let Examination { sides, query, map } = self.examination;
        let Some((cutter, part)) = self.cutter.as_ref().zip(self.locate(pair, suspect)?) else { return Ok(None) };
        let case = cutter.case_of(&part);
        let verdict = examine(sides, &case, query, map)?;
        Ok(Some(Examined { cut: Some(case), cut_to: Some(part.first()), ..self.concluded(verdict) }))
    }

    /// The `first` round had the limits of a small launch, so a side that ran out of those gets another run.
    fn run(&self, first: Option<Pair>) -> Result<Pair, Problem> {
        let Examination { sides, query, .. } = self.examination;
        let run = |which| match first.as_ref().map(|pair| pair.of(which)) {
            Some(outcome) if outcome.fate != Fate::TimedOut || sides.timeouts.given.is_some() => Ok(outcome.clone()),
            _ => sides.run(which, self.case, query.purpose, self.limits),
        };
        let (tested, reference) = os::side_by_side(|| run(Which::Tested), || run(Which::Reference));
        Ok(Pair { tested: tested?, reference: reference? })
    }

    /// The surest first.
    fn suspects(&self, pair: &Pair) -> Vec<Suspect> {
        let Some(outputs) = pair.outputs() else {
            let stopped = Which::BOTH.into_iter().find(|which| pair.of(*which).outputs().is_none());
            return Vec::from_iter(stopped.map(Suspect::Stop));
        };
        let judged = if pair.agreed().is_some() { &outputs[..1] } else { &outputs };
        let wrong = judged.iter().filter_map(|outputs| wrong_in_sample(self.case, outputs, &self.sample));
        let places = wrong.chain(largest_differences(self.case, outputs));
        places.map(|(arg, component)| Suspect::Value { arg, component }).collect()
    }

    fn look_into(self, pair: Pair, suspects: &[Suspect]) -> anyhow::Result<Examined> {
        let Examination { sides, query, map } = self.examination;
        if matches!(suspects, [Suspect::Stop(which)] if pair.of(*which).phase <= Phase::Build) {
            let case = self.case.without_call();
            let verdict = examine(sides, &case, query, map)?;
            if !matches!(verdict, Verdict::NoFailure { .. }) {
                return Ok(Examined { verdict, groups: None, cut: Some(case), cut_to: None });
            }
        }
        let mut allowed = Vec::new();
        let mut is_explained = suspects.len() <= MAX_SUSPECTS;
        for &suspect in suspects.iter().take(MAX_SUSPECTS) {
            let Some(cut) = self.examine_cut(&pair, suspect)? else {
                is_explained = false;
                continue;
            };
            match (&cut.verdict, &cut.cut) {
                (Verdict::Allowed(..), Some(case)) if self.is_repeated_by(case, &pair, suspect)? => allowed.push(cut),
                (Verdict::Allowed(..) | Verdict::NoFailure { .. } | Verdict::Endless(_), _) => is_explained = false,
                _ => return Ok(Examined { groups: Some(ONE_GROUP), ..cut }),
            }
        }
        if allowed.is_empty() || !is_explained {
            return self.examine_whole(pair);
        }
        let is_unbounded = |cut: &Examined| matches!(&cut.verdict, Verdict::Allowed(own, ..) if !own.are_bounded());
        let strict = if allowed.iter().any(is_unbounded) { self.made_strict()? } else { None };
        Ok(strict.unwrap_or_else(|| allowed.swap_remove(0)))
    }

    /// Differences with no bound may be larger than those of a wrong value, which is then no suspect. So the whole
    /// launch is looked into again without their usual causes.
    fn made_strict(&self) -> Result<Option<Examined>, Problem> {
        let Examination { sides, query, map } = self.examination;
        // A GPU gets an edited kernel only once all of it has ended in the interpreter.
        if !query.may_make_strict || (sides.has_gpu() && self.sample.is_sample()) {
            return Ok(None);
        }
        let any_size = |sides: &Sides, case: Case, query: &Query| {
            let Examined { verdict, cut, .. } = examine_any_size(sides, &case, query, map, false)?;
            Ok((verdict, cut.unwrap_or(case)))
        };
        let Some(verdict) = self.examination.strict_failure(self.case, &Strictness::ALL[..1], any_size)? else {
            return Ok(None);
        };
        let groups = match &verdict {
            Verdict::StrictFailure(_, strict) => strict.2.prediction.groups(),
            _ => self.sample.groups(),
        };
        Ok(Some(Examined { groups, ..self.concluded(verdict) }))
    }

    /// Whether a cut gives the suspect's values again. Otherwise its verdict is on other values.
    fn is_repeated_by(&self, cut: &Case, whole: &Pair, suspect: Suspect) -> Result<bool, Problem> {
        let Suspect::Value { arg, component } = suspect else { return Ok(false) };
        let values = |pair: &Pair| {
            let [tested, reference] =
                pair.outputs()?.map(|outputs| Some(component.read(outputs.memories[arg].as_ref()?)));
            Some([tested?, reference?])
        };
        let again = self.examination.sides.run_both(cut, Purpose::Replay, self.limits)?;
        Ok(values(whole).zip(values(&again)).is_some_and(|(values, again)| {
            let seen = Difference { arg, component, values, expected: None };
            Which::BOTH.into_iter().all(|which| seen.is_close(again[which as usize], which))
        }))
    }

    /// For what no single group shows.
    fn examine_whole(self, pair: Pair) -> anyhow::Result<Examined> {
        let sides = self.examination.sides;
        let needed = self.sample.for_all_groups(self.sample.time);
        let is_late = self.examination.query.lacks_time_for(needed);
        if is_late || needed > sides.timeouts.prediction() {
            let stop = Which::BOTH.into_iter().find_map(|which| Signature::of(which, pair.of(which)));
            let seen = match stop {
                Some(signature) => format!("there is a {signature}"),
                None if pair.agreed().is_some() => "the sides differ from the interpreter's sample".into(),
                None => "the sides differ".into(),
            };
            let advice =
                if is_late { "a longer --time-limit".into() } else { format!("--timeout {}", needed.as_secs() * 2) };
            return Ok(self.concluded(Verdict::Unsure(format!(
                "{seen}, but no work-group was found that shows it alone; {advice} gives the interpreter time for all of them"))));
        }
        let prediction = if self.sample.is_sample() { sides.guard().predict(self.case)? } else { self.sample };
        Examined::whole(&self.examination, self.case, prediction, Some(pair))
    }

    /// The group that stores a value, or that stops a side.
    fn locate(&self, pair: &Pair, suspect: Suspect) -> Result<Option<Part>, Problem> {
        let Some(cutter) = &self.cutter else { return Ok(None) };
        let sides = self.examination.sides;
        let shows_in = |outcome: &Outcome| match suspect {
            Suspect::Stop(_) => outcome.outputs().is_none(),
            Suspect::Value { arg, component } => {
                let before = self.case.launch.args()[arg].data().map(|data| component.bits(&data.bytes));
                let after = outcome.outputs().and_then(|outputs| Some(component.bits(outputs.memories[arg].as_ref()?)));
                after.is_some() && after != before
            }
        };
        let (which, share) = match suspect {
            // Each try would be waited out, or could freeze the screen.
            Suspect::Stop(which) if pair.of(which).fate == Fate::TimedOut || sides.has_gpu() => {
                return Ok(Some(cutter.group_at(0.0)));
            }
            Suspect::Stop(which) => (Some(which), 0.0),
            Suspect::Value { arg, component } => {
                let bytes = self.case.launch.args()[arg].data().map_or(1, |data| data.bytes.len());
                let which = Which::BOTH.into_iter().find(|which| shows_in(pair.of(*which)));
                (which, (component.offset as f64 + 0.5) / bytes as f64)
            }
        };
        // Most kernels store their values in the order of their items.
        let likely = cutter.group_at(share);
        // Groups that cannot hear of each other do in a part just what they did in the whole, which has ended.
        let is_safe = !sides.has_gpu() || self.case.kernel().is_some_and(|kernel| !kernel.may_hear_other_groups());
        let Some(which) = which.filter(|_| is_safe) else { return Ok(Some(likely)) };
        let shows = |part: &Part| {
            Ok::<_, Problem>(shows_in(&sides.run(which, &cutter.case_of(part), Purpose::Replay, self.limits)?))
        };
        if shows(&likely)? {
            return Ok(Some(likely));
        }
        let mut part = cutter.whole();
        while let Some([first, second]) = part.halves() {
            part = if shows(&first)? { first } else { second };
        }
        Ok(Some(part))
    }
}

fn is_still_running(outcome: &Outcome) -> bool {
    outcome.fate == Fate::TimedOut && !outcome.is_compiling
}

/// Work-items may print in any order.
fn prints_differently(pair: &Pair) -> bool {
    pair.outputs().is_some_and(|outputs| {
        let [tested, reference] = outputs.map(|outputs| {
            let mut lines: Vec<&str> = outputs.printed.lines().collect();
            lines.sort_unstable();
            lines
        });
        tested != reference
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sides::Side;
    use crate::sides::fake::*;

    fn as_heavy(tested: FakeSide, body: &str) -> Verdict {
        let sides = sides_of(tested, FakeSide::sound());
        let case = &case(body);
        let map = &LineMap::of_text("k.cl", case.source());
        let launch = SampledLaunch {
            examination: Examination { sides: &sides, query: &Query::default(), map },
            case,
            cutter: Cutter::new(case),
            sample: sides.guard().predict(case).unwrap(),
            limits: sides.timeouts.first(),
        };
        launch.examine_heavy(None).unwrap().verdict
    }

    #[test]
    fn a_launch_is_looked_into_whole_where_no_group_shows_its_difference() {
        let wrong = FakeSide::misreading("exp ( -", "-exp(-");
        let only_whole = move |case: &Case, purpose, limits| {
            (case.launch.items() > 2).then(|| wrong.run(case, purpose, limits).unwrap())
        };
        let verdict = as_heavy(FakeSide::with(only_whole), crate::check::tests::WAVE);
        assert!(matches!(verdict, Verdict::BeyondRounding(_)));
    }

    #[test]
    fn a_wrong_value_is_found_behind_larger_differences_with_no_bound() {
        let misreads = vec![("native_exp ( ", "1.0001f * native_exp("), ("min (", "max (")];
        let body = "f[g] = g < 2 ? native_exp(0.1f * n) : 1e-9f * (native_exp(0.1f * n) + min(g, 1));";
        let verdict = as_heavy(FakeSide { misreads, ..FakeSide::sound() }, body);
        assert!(matches!(verdict, Verdict::StrictFailure(..)));
    }
}
