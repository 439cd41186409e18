//! Whether the specification allows a difference between the two sides.
//!
//! A difference is real if it survives strict floating point and the loss of `restrict` on both sides, and is
//! larger than anything that a driver's freedoms can make of the same output.

use std::collections::HashMap;

use super::compare::Difference;
use super::{Differences, Rig};
use crate::case::{Case, Edit, Patch};
use crate::instrument::{self, Freedom, Nudge};
use crate::launch::Value;
use crate::problem::Problem;
use crate::syntax::{Kind, Node, Scalar, Type};
use crate::worker::{Limits, Outputs, Start};

#[derive(Clone, Debug)]
pub(super) enum Explanation {
    Real(Differences),
    Allowed(Freedom),
    Unsure(String),
}

const FAST_MATH: [&str; 7] = [
    "-cl-fast-relaxed-math",
    "-cl-unsafe-math-optimizations",
    "-cl-finite-math-only",
    "-cl-mad-enable",
    "-cl-no-signed-zeros",
    "-cl-denorms-are-zero",
    "-ffast-math",
];
const NO_CONTRACTION: &str = "#pragma OPENCL FP_CONTRACT OFF";
/// Errors can add up in ways that a few nudges do not hit, and each side has its own.
const MARGIN: f64 = 4.0;

pub(super) fn prints(case: &Case) -> bool {
    case.source().contains("printf")
}

impl Rig {
    /// `outputs` are the tested side's, then the reference's. `None` if they agree.
    pub(super) fn explain(
        &self,
        case: &Case,
        outputs: [&Outputs; 2],
        limits: Limits,
    ) -> Result<Option<Explanation>, Problem> {
        let mut differences = Differences::between(&case.launch, outputs, prints(case));
        if differences.is_empty() {
            return Ok(None);
        }
        if self.guard.is_off() {
            return Ok(Some(Explanation::Real(differences)));
        }
        let mut freedoms = instrument::freedoms(case);
        if let Some(explanation) = self.retry_strictly(case, &freedoms, &mut differences, limits)? {
            return Ok(Some(explanation));
        }
        let is_tolerance_given = |difference: &Difference| {
            case.launch.args()[difference.arg].memory().is_some_and(|memory| memory.ulps.is_some())
        };
        differences.retain(|difference| is_tolerance_given(difference) || !is_lost_in_underflow(difference));
        // The same nudges serve both.
        if freedoms.starts_with(&[Freedom::Contraction, Freedom::Rounding]) {
            freedoms.remove(0);
        }
        let (mut reason, mut undecided) = (Freedom::Rounding, false);
        for freedom in freedoms.into_iter().chain(has_padding(case).then_some(Freedom::Padding)) {
            if differences.is_empty() {
                break;
            }
            let Some((plain, nudged)) = self.guard.runs_with_leeway(case, freedom, limits)? else {
                return Ok(Some(Explanation::Unsure(format!(
                    "the results differ, but it could not be tested whether that comes from {freedom}"
                ))));
            };
            let (spread, before) = (Spread::measure(case, &plain, &nudged), differences.sample.len());
            let is_about_floats = freedom <= Freedom::NativeFunctions;
            undecided |= differences.sample.iter().any(|difference| spread.leaves_open(difference, freedom));
            differences.retain(|difference| {
                (is_about_floats && is_tolerance_given(difference))
                    || !(spread.covers(difference, freedom) || spread.leaves_open(difference, freedom))
            });
            let was_printed = differences.printed.take_if(|_| spread.moves_text).is_some();
            if was_printed || differences.sample.len() < before {
                reason = freedom;
            }
        }
        Ok(Some(match (differences.is_empty(), undecided) {
            (false, _) if differences.sample.is_empty() && !prints_whole_lines(case) => {
                Explanation::Unsure("only printed text differs, and work-items may interleave parts of lines or format floats in their own way".into())
            }
            (false, _) => Explanation::Real(differences),
            (true, true) => Explanation::Unsure("the integers that differ depend on inexact floating-point results, so rounding may be the cause".into()),
            (true, false) => Explanation::Allowed(reason),
        }))
    }

    /// Narrows `differences` to those that are left without contraction, fast math and `restrict`.
    fn retry_strictly(
        &self,
        case: &Case,
        freedoms: &[Freedom],
        differences: &mut Differences,
        limits: Limits,
    ) -> Result<Option<Explanation>, Problem> {
        let has_floats = case.program().nodes().any(|node| node.ty().is_float());
        let options = [&case.launch.options, &self.tested.spec.options, &self.reference.spec.options];
        let is_fast = has_floats && options.iter().any(|options| FAST_MATH.iter().any(|flag| options.has(flag)));
        let restricts = unproven_restricts(case);
        let may_contract = freedoms.contains(&Freedom::Contraction) && !case.source().starts_with(NO_CONTRACTION);
        if !is_fast && !may_contract && restricts.is_empty() {
            return Ok(None);
        }
        let careful = |options: &crate::launch::BuildOptions| options.without(|word| FAST_MATH.contains(&word));
        let contractions = case
            .program()
            .directives()
            .iter()
            .filter(|span| case.source()[(*span).clone()].contains("FP_CONTRACT"))
            .cloned();
        let edit: Edit =
            contractions.chain(restricts.iter().map(|node| node.span())).map(|span| Edit::new().delete(span)).collect();
        let mut strict = case.with_source(format!("{NO_CONTRACTION}\n{}", Patch::of([&edit]).apply(case).source()));
        strict.launch.options = careful(&case.launch.options);
        let mut outputs = Vec::new();
        for side in [&self.tested, &self.reference] {
            outputs.extend(
                side.varied(None, |spec| spec.options = careful(&spec.options))
                    .run(&strict, Start::Built, limits)?
                    .outputs()
                    .cloned(),
            );
        }
        let [tested, reference] = &outputs[..] else {
            return Ok(Some(Explanation::Unsure(
                "the results differ, but the kernel does not run with strict floating point and without `restrict`"
                    .into(),
            )));
        };
        *differences = Differences::between(&case.launch, [tested, reference], prints(case));
        Ok(differences.is_empty().then(|| match () {
            () if !restricts.is_empty() && !is_fast && !may_contract => {
                Explanation::Unsure("the results agree without `restrict`: either those pointers alias, which is the kernel's fault, or the driver mishandles them".into())
            }
            () if is_fast => Explanation::Allowed(Freedom::FastMath),
            () => Explanation::Allowed(Freedom::Contraction),
        }))
    }
}

/// Every `restrict` but those on kernel parameters that are given buffers of their own.
fn unproven_restricts(case: &Case) -> Vec<Node<'_>> {
    let shares_buffers = case.launch.args().iter().any(|arg| matches!(arg, crate::launch::Arg::SameAs(_)));
    let signature = case.kernel().and_then(Node::signature).filter(|_| !shares_buffers);
    let restricts = case.program().all(Kind::Qualifier).filter(|qualifier| qualifier.text().contains("restrict"));
    restricts.filter(|qualifier| signature.is_none_or(|signature| !signature.contains(*qualifier))).collect()
}

/// Whether the kernel stores a struct or a 3-vector whole, gaps and all.
fn has_padding(case: &Case) -> bool {
    let has_gaps = |ty: &Type| matches!(ty, Type::Record(_)) || ty.vector().is_some_and(|vector| vector.lanes == 3);
    case.program()
        .all(Kind::Assign)
        .any(|store| has_gaps(store.ty()) && store.target().and_then(Node::variable).is_none())
}

/// Drivers may flush denormals to zero, and several functions may give either zero.
fn is_lost_in_underflow(difference: &Difference) -> bool {
    let least_normal = match difference.component.scalar {
        Scalar::Half => half::f16::MIN_POSITIVE.into(),
        Scalar::Float => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    difference.values.iter().all(|value| matches!(value, Value::Float(value) if value.abs() <= least_normal))
}

fn prints_whole_lines(case: &Case) -> bool {
    let loose = regex::regex!(r"%[-+ #0-9.vhl]*[aAeEfFgGp]");
    let mut formats = case
        .program()
        .all(Kind::Call)
        .filter(|call| call.builtin() == Some("printf"))
        .filter_map(|call| call.arguments().next());
    formats.all(|format| format.text().ends_with("\\n\"") && !loose.is_match(format.text()))
}

fn distance([a, b]: [Value; 2]) -> f64 {
    match [a, b] {
        [Value::Integer(a), Value::Integer(b)] => a.abs_diff(b) as f64,
        _ => Some((a.as_float() - b.as_float()).abs()).filter(|distance| !distance.is_nan()).unwrap_or(f64::INFINITY),
    }
}

/// How far the outputs moved when one freedom was taken.
struct Spread<'a> {
    plain: &'a Outputs,
    nudged: &'a [Outputs],
    /// For each buffer that moved at all, the largest finite move.
    widest: HashMap<usize, f64>,
    moves_text: bool,
}

impl<'a> Spread<'a> {
    fn measure(case: &Case, plain: &'a Outputs, nudged: &'a [Outputs]) -> Spread<'a> {
        let mut spread = Spread { plain, nudged, widest: HashMap::new(), moves_text: false };
        for moves in nudged.iter().map(|outputs| Differences::between(&case.launch, [plain, outputs], prints(case))) {
            spread.moves_text |= moves.printed.is_some();
            for moved in moves.sample {
                let widest = spread.widest.entry(moved.arg).or_default();
                *widest = Some(distance(moved.values))
                    .filter(|distance| distance.is_finite())
                    .map_or(*widest, |distance| distance.max(*widest));
            }
        }
        spread
    }

    fn at(&self, difference: &Difference) -> f64 {
        let bits = |outputs: &Outputs| Some(difference.component.bits(outputs.memories.get(difference.arg)?.as_ref()?));
        let moves =
            self.nudged.iter().filter_map(|outputs| Some([bits(self.plain)?, bits(outputs)?])).filter(|[a, b]| a != b);
        moves
            .map(|bits| distance(bits.map(|bits| Value::from_bits(difference.component.scalar, bits))))
            .fold(0.0, f64::max)
    }

    fn covers(&self, difference: &Difference, freedom: Freedom) -> bool {
        let (own, gap) = (self.at(difference), distance(difference.values));
        let Some(&widest) = self.widest.get(&difference.arg) else { return false };
        match freedom {
            // One other order moves only some of the elements that the order can move.
            Freedom::AtomicOrder | Freedom::Addresses => true,
            Freedom::NativeFunctions | Freedom::Padding if own > 0.0 => true,
            Freedom::Padding => false,
            // The nudges may happen to cancel in one element, but not in all of its neighbours.
            _ if difference.component.scalar.is_float() => gap <= MARGIN * own.max(widest),
            _ => gap <= MARGIN * own,
        }
    }

    /// An integer can be any function of a float, so no spread bounds it.
    fn leaves_open(&self, difference: &Difference, freedom: Freedom) -> bool {
        !difference.component.scalar.is_float() && self.at(difference) > 0.0 && !self.covers(difference, freedom)
    }
}

impl super::guard::Guard {
    /// The outputs without any freedom taken, and with this one taken in several ways.
    fn runs_with_leeway(
        &self,
        case: &Case,
        freedom: Freedom,
        limits: Limits,
    ) -> Result<Option<(Outputs, Vec<Outputs>)>, Problem> {
        let build = |setting| instrument::with_leeway(case, setting);
        let Some((screen, probe, plain)) = self.run_anywhere(build, limits)? else { return Ok(None) };
        let runs: Vec<(Case, &str)> = match freedom {
            Freedom::Padding => vec![(probe, super::guard::PATTERN)],
            _ => Nudge::all(freedom).into_iter().map(|nudge| (nudge.select(&probe), "")).collect(),
        };
        let mut nudged = Vec::new();
        for (probe, options) in runs {
            nudged.push(screen.run_to_end(&probe, options, limits)?.map(|(_, outputs)| outputs));
        }
        Ok(nudged.into_iter().collect::<Option<Vec<_>>>().map(|nudged| (plain, nudged)))
    }
}
