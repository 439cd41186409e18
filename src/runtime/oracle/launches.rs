//! What a launch does, by the interpreter. Most of a variant's launches have been met before.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use anyhow::Context;

use super::INTERPRETER_TIME;
use super::contents::Piece;
use crate::api::{Bytes, Footprint, bytes_in};
use crate::capture::{Converter, Parsed, Step, WireLaunch};
use crate::case::Digest;
use crate::host::footprints::{self, FILLER, comes_from_unset};
use crate::interpreter::{Certainty, FindingKind, OutputMemory};
use crate::launch::signature::{self, ExpectedArg};
use crate::launch::{Arg, Component, Element, Value};
use crate::oracle::Which;
use crate::sides::{Sampling, Sides};

const MAX_REMEMBERED_BYTES: usize = 256 << 20;
/// Enough to tell how long a whole launch would take.
const SAMPLE_TIME: Duration = Duration::from_millis(200);
const TOO_LARGE: &str = "it is too large to be interpreted whole";

/// A program, as it was built.
pub(super) struct Built {
    /// `None` for a binary, and for several units.
    pub source: Option<String>,
    pub options: String,
    pub digest: Digest,
    pub is_executable: bool,
}

pub(super) struct Question<'a> {
    pub program: &'a Built,
    pub kernel: &'a str,
    /// What it calls unset is all that is not known.
    pub launch: WireLaunch,
    /// By argument: the part of that which nothing has set.
    pub unset: Vec<Bytes>,
}

pub(super) enum Answer {
    Fault(String),
    Unchecked(String),
    /// By argument. An output holds only what the launch has written.
    Ran {
        footprints: Vec<Footprint>,
        outputs: Vec<Option<Piece>>,
    },
}

/// What a kernel's parameter takes.
#[derive(Clone, Copy)]
pub(super) enum Takes {
    Buffer,
    Image,
    Sampler,
    LocalMemory,
    /// Of this size, if that is known.
    Value(Option<usize>),
}

pub(super) struct Launches {
    sides: Sides,
    /// Kernels with their sizes, of which a sample has shown that the whole would take too long.
    too_large: Mutex<HashSet<Digest>>,
    converter: Mutex<Converter>,
    /// With their size.
    remembered: Mutex<(HashMap<Digest, Arc<Answer>>, usize)>,
}

impl Launches {
    pub fn new(sides: Sides) -> Launches {
        Launches { sides, too_large: Mutex::default(), converter: Mutex::default(), remembered: Mutex::default() }
    }

    pub fn answer(&self, question: Question, time: Duration) -> Arc<Answer> {
        let Question { program, kernel, launch, unset } = &question;
        let key = Digest::of(&(program.digest, kernel, &launch.sizes, &launch.arguments, unset));
        if let Some(known) = self.remembered.lock().unwrap().0.get(&key) {
            return known.clone();
        }
        if time.is_zero() {
            return Answer::Unchecked("there was no time left to interpret it".into()).into();
        }
        let answer =
            Arc::new(self.interpret(question, time).unwrap_or_else(|error| Answer::Unchecked(format!("{error:#}"))));
        let (remembered, size) = &mut *self.remembered.lock().unwrap();
        if let Answer::Ran { outputs, .. } = &*answer {
            *size += outputs.iter().flatten().map(|output| output.bytes.len()).sum::<usize>();
        }
        if *size > MAX_REMEMBERED_BYTES {
            remembered.clear();
            *size = 0;
        }
        remembered.insert(key, answer.clone());
        answer
    }

    /// `None` if the program cannot be read, and an error if it has no such kernel.
    pub fn parameters(&self, program: &Built, kernel: &str) -> Result<Option<Vec<Takes>>, String> {
        let step = program.source.as_ref().map(|source| Step::of_source(source, &program.options, None));
        let Some(parsed) = step.and_then(|step| self.parse(&step).ok()) else { return Ok(None) };
        let tree = parsed.case.program();
        let Some(definition) = tree.function(kernel).filter(|function| tree.kernels().any(|own| own == *function))
        else {
            return if tree.errors() > 0 || tree.has_macros() {
                Ok(None)
            } else {
                Err("its program has no such kernel".into())
            };
        };
        let takes = |parameter: &signature::Parameter| match &parameter.wants {
            ExpectedArg::Buffer(_) => Some(Takes::Buffer),
            ExpectedArg::Image(_) => Some(Takes::Image),
            ExpectedArg::Sampler => Some(Takes::Sampler),
            ExpectedArg::Local(_) => Some(Takes::LocalMemory),
            ExpectedArg::Value(element) => Some(Takes::Value(element.as_ref().map(Element::size))),
            ExpectedArg::Unsupported(_) => None,
        };
        Ok(signature::parameters(definition).iter().map(takes).collect())
    }

    fn parse(&self, step: &Step) -> anyhow::Result<Arc<Parsed>> {
        self.converter.lock().unwrap().parse(step, || self.sides.side(Which::Tested).driver().cloned())
    }

    fn interpret(
        &self,
        Question { program, kernel, launch, unset }: Question,
        time: Duration,
    ) -> anyhow::Result<Answer> {
        let source = program.source.as_deref().context("its program has no single source")?;
        let is_about_the_build =
            regex::regex!(r"__(FILE|FILE_NAME|BASE_FILE|DATE|TIME|TIMESTAMP|OPTIMIZE)__").is_match(source);
        anyhow::ensure!(!is_about_the_build, "its source uses a macro whose value each build chooses");
        let shape = Digest::of(&(program.digest, kernel, &launch.sizes));
        anyhow::ensure!(!self.too_large.lock().unwrap().contains(&shape), TOO_LARGE);
        let mut step = Step::of_source(source, &program.options, Some((kernel, launch)));
        let parsed = self.parse(&step)?;
        let unknown = step.fill_unset(FILLER);
        let case = parsed.case(&mut step)?;
        anyhow::ensure!(!case.program().has_state(), "its program keeps values from one launch to the next");

        let sampling = Sampling { time: SAMPLE_TIME, whole_within: time, limit: Some(time) };
        let found = self.sides.guard().for_host(&case, &unknown, sampling)?;
        // With little time left, a launch of any size may be too large.
        if found.is_sample() && time > INTERPRETER_TIME / 2 {
            self.too_large.lock().unwrap().insert(shape);
        }
        let is_from_unknown = |finding| comes_from_unset(finding, &case, &unknown);
        let outputs = match &found.ending {
            Ok(outputs) => outputs,
            Err(finding) if finding.kind.is_gap() || is_from_unknown(finding) => anyhow::bail!("{}", finding.message),
            Err(finding) => return Ok(Answer::Fault(finding.message.clone())),
        };
        let mut findings = found.all_findings();
        if let Some(finding) =
            findings.find(|finding| finding.kind != FindingKind::UnspecifiedOutput || !is_from_unknown(finding))
        {
            anyhow::bail!("{}", finding.message);
        }
        anyhow::ensure!(found.groups.is_whole(), TOO_LARGE);
        let footprints = footprints::of(&case, &found, &unset);
        let outputs = outputs.memories.iter().zip(&footprints).zip(case.launch.args());
        let outputs = outputs.map(|((output, footprint), arg)| written(output.as_ref()?, footprint, arg)).collect();
        Ok(Answer::Ran { footprints, outputs })
    }
}

/// `None` if it is not known what was written.
fn written(output: &OutputMemory, footprint: &Footprint, arg: &Arg) -> Option<Piece> {
    let data = arg.data().filter(|_| footprint.is_whole)?;
    let bytes = footprint.written.iter().flat_map(|range| &output.bytes()[range.clone()]).copied().collect();
    // A driver may give another NaN, another zero, or a zero for a subnormal number.
    let is_loose = |value| matches!(value, Value::Float(value) if !(value as f32).is_normal());
    let is_exact = |component: &Component| {
        !component.is_padding
            && output.certainty(*component) == Certainty::Exact
            && !is_loose(component.read(output.bytes()))
    };
    // No component holds the padding of a struct.
    let exact = bytes_in(
        output.is_written().then(|| data.components()).into_iter().flatten().filter(is_exact).map(Component::range),
    );
    let mut known = Bytes::new();
    let mut at = 0;
    for range in footprint.written.iter() {
        let parts = exact.overlapping(range).map(|part| part.start.max(range.start)..part.end.min(range.end));
        known.extend(parts.map(|part| at + part.start - range.start..at + part.end - range.start));
        at += range.len();
    }
    Some(Piece { bytes, known })
}
