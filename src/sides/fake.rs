//! A side for unit tests: the interpreter, with one bug put into it.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::{Purpose, Side, SideSpec, Sides, connect};
use crate::case::Case;
use crate::launch::BuildOptions;
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::syntax::Language;
use crate::worker::{Device, DeviceKind, DriverOutputs, Fate, HostProblem, Limits, Outcome, Phase};

type Bug = dyn Fn(&Case, Purpose, Limits) -> Option<Outcome> + Send + Sync;

#[derive(Clone)]
pub(crate) struct FakeSide {
    pub spec: SideSpec,
    pub device: Device,
    pub host_problems: Vec<HostProblem>,
    /// Pairs of texts: it compiles the first as if it were the second.
    pub misreads: Vec<(&'static str, &'static str)>,
    pub bug: Arc<Bug>,
    /// Every case that it has been given.
    pub seen: Arc<Mutex<Vec<Case>>>,
}

impl FakeSide {
    pub fn sound() -> FakeSide {
        let interpreter = interpreter();
        let device = Device {
            name: "fake".into(),
            platform: "Acme".into(),
            languages: vec![(1, 2), (2, 0), (3, 0)],
            ..interpreter.device().clone()
        };
        FakeSide {
            spec: SideSpec::default(),
            device,
            host_problems: Vec::new(),
            misreads: Vec::new(),
            bug: Arc::new(|_, _, _| None),
            seen: Arc::default(),
        }
    }

    pub fn misreading(text: &'static str, as_if: &'static str) -> FakeSide {
        FakeSide { misreads: vec![(text, as_if)], ..FakeSide::sound() }
    }

    /// It meets `outcome` whenever the source holds `trigger`.
    pub fn failing(trigger: &'static str, outcome: Outcome) -> FakeSide {
        FakeSide::with(move |case, _, _| case.source().contains(trigger).then(|| outcome.clone()))
    }

    pub fn with(bug: impl Fn(&Case, Purpose, Limits) -> Option<Outcome> + Send + Sync + 'static) -> FakeSide {
        FakeSide { bug: Arc::new(bug), ..FakeSide::sound() }
    }

    pub fn unoptimised(self) -> FakeSide {
        FakeSide { spec: SideSpec { options: BuildOptions::parse("-cl-opt-disable"), ..self.spec }, ..self }
    }

    pub fn of_another_vendor(self) -> FakeSide {
        FakeSide { device: Device { platform: "Zenith".into(), ..self.device }, ..self }
    }

    pub fn on_a_gpu(self) -> FakeSide {
        FakeSide { device: Device { kind: DeviceKind::Gpu, ..self.device }, ..self }
    }
}

fn interpreter() -> Arc<dyn Side> {
    connect(SideSpec { driver: Some("interpreter".into()), ..SideSpec::default() }, None, Duration::ZERO).unwrap()
}

impl Side for FakeSide {
    fn spec(&self) -> &SideSpec {
        &self.spec
    }

    fn device(&self) -> &Device {
        &self.device
    }

    /// Where the interpreter gives up, it leaves the buffers as they were.
    fn run(&self, case: &Case, purpose: Purpose, limits: Limits) -> Result<Outcome, Problem> {
        self.seen.lock().unwrap().push(case.clone());
        if let Some(outcome) = (self.bug)(case, purpose, limits) {
            return Ok(outcome);
        }
        let tokens: Vec<&str> = crate::syntax::token::tokens(case.source())
            .map(|token| token.text)
            .filter(|text| !text.starts_with('#'))
            .collect();
        let misread = self.misreads.iter().fold(tokens.join(" "), |source, (text, as_if)| source.replace(text, as_if));
        let outcome = interpreter().run(
            &case.with_source(misread),
            purpose,
            Limits { launch: Duration::from_secs(2), ..limits },
        )?;
        let memories = case.launch.args().iter().map(|arg| Some(arg.memory()?.data.bytes.clone())).collect();
        let fate =
            Fate::Finished(outcome.outputs().cloned().unwrap_or(DriverOutputs { memories, printed: String::new() }));
        Ok(Outcome { compile_cpu: Duration::from_millis(100), ..Outcome::new(fate, Phase::Exit) })
    }

    fn with_options(&self, options: BuildOptions) -> Arc<dyn Side> {
        Arc::new(FakeSide { spec: SideSpec { options, ..self.spec.clone() }, ..self.clone() })
    }

    fn host_problems(&self) -> Result<Vec<HostProblem>, Problem> {
        Ok(self.host_problems.clone())
    }
}

pub(crate) fn sides_of(tested: FakeSide, reference: FakeSide) -> Sides {
    Sides::new([Arc::new(tested), Arc::new(reference.unoptimised())], true, false, Timeouts::default())
}

pub(crate) fn against_interpreter(tested: FakeSide) -> Sides {
    Sides::new([Arc::new(tested), interpreter()], true, false, Timeouts::default())
}

pub(crate) const LAUNCH: &str = "kernel = 'k'\nglobal = [4]\nlocal = [2]\n[[arg]]\nbuffer = 'int'\ncount = 8\n\
    [[arg]]\nbuffer = 'float'\ncount = 4\nfill = 'iota'\n[[arg]]\nscalar = 'int'\nvalue = 5";

pub(crate) fn source(body: &str) -> String {
    format!("kernel void k(global int *o, global float *f, int n) {{\nint g = get_global_id(0);\n{body}\n}}")
}

pub(crate) fn case(body: &str) -> Case {
    Case::new(source(body), Language::OpenCl, crate::launch::tests::launch(LAUNCH))
}

pub(crate) fn crash(phase: Phase, diagnostics: &str) -> Outcome {
    Outcome {
        diagnostics: diagnostics.into(),
        ..Outcome::new(Fate::Crashed { signal: "SIGABRT".into(), frames: Vec::new() }, phase)
    }
}
