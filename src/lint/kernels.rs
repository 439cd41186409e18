//! Lints every kernel of some files.

use std::path::{Path, PathBuf};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Duration;

use super::finding::{LintFinding, Severity};
use crate::check::{self, Linted, Validity};
use crate::events::{Reporter, SilentReporter};
use crate::input::{Input, LaunchRequest, NoKernel, SeveralKernels};
use crate::interpreter::{Finding, FindingKind, Groups, Outputs};
use crate::os;
use crate::plural::counted;
use crate::problem::Problem;
use crate::report::Listing;
use crate::sides::{DriverSide, Side, SideSpec, connect_optional, target_of};
use crate::source::{Options, SourceFile};

pub(crate) struct KernelLinter {
    request: LaunchRequest,
    spec: SideSpec,
    timeout: Option<Duration>,
    /// Whether to go on past faults, since some of them may be accepted.
    looks_behind_faults: bool,
    /// The driver only describes itself: it gets nothing of the user's files.
    side: OnceLock<Result<Option<DriverSide>, Problem>>,
}

pub(crate) struct LintedKernel {
    pub file: PathBuf,
    pub name: Option<String>,
    pub validity: Validity,
    pub findings: Vec<LintFinding>,
    pub notes: Vec<String>,
    pub is_guessed: bool,
    pub groups: Groups,
    /// The kernels of its file that its launch file leaves out.
    pub left_out: usize,
}

#[derive(Default)]
pub(crate) struct LintedFiles {
    pub kernels: Vec<LintedKernel>,
    /// Of the files and the kernels that could not be run at all.
    pub refusals: Vec<LintFinding>,
    pub without_kernel: Vec<PathBuf>,
}

impl KernelLinter {
    pub fn new(
        request: LaunchRequest,
        spec: SideSpec,
        timeout: Option<Duration>,
        looks_behind_faults: bool,
    ) -> anyhow::Result<KernelLinter> {
        let request = request.with_options(&spec.options).without_driver();
        let linter = KernelLinter { request, spec, timeout, looks_behind_faults, side: OnceLock::new() };
        if linter.is_driver_named() {
            let side = connect_optional(linter.spec.clone())?;
            linter.side.get_or_init(|| Ok(side));
        }
        Ok(linter)
    }

    fn is_driver_named(&self) -> bool {
        self.spec.driver.is_some() || self.spec.device.is_some()
    }

    /// An error may be [`SeveralKernels`], if no `name` is given.
    pub fn kernel(
        &self,
        path: &Path,
        file: &SourceFile,
        name: Option<&str>,
        reporter: &dyn Reporter,
    ) -> anyhow::Result<LintedKernel> {
        let connect = || connect_optional(self.spec.clone()).map_err(|error| Problem::NoDriver(format!("{error:#}")));
        let needs_side = self.is_driver_named() || file.text.contains('#');
        let side = needs_side.then(|| self.side.get_or_init(connect).clone()).transpose()?.flatten();
        let request = LaunchRequest {
            kernel: name.map(Into::into).or(self.request.kernel.clone()),
            device_options: side
                .as_ref()
                .map(|side| Options::of_extensions(&side.device.extensions))
                .unwrap_or_default(),
            ..self.request.clone()
        };
        let named = side.filter(|_| self.is_driver_named());
        let input = Input::load(file, &request, None, reporter)?;
        input.refuse_cpp(&Default::default())?;
        named.iter().try_for_each(|side| side.check_limits(&input.candidates[0].case))?;
        let target = target_of(named.as_ref().map(|side| &side.device).as_slice());
        let Linted { candidate, answer, validity, left_out } = check::lint(&input, &target, self.timeout, reporter)?;
        let case = &candidate.case;
        let hidden = if self.looks_behind_faults {
            check::hidden_faults(case, &answer, &target, self.timeout)?
        } else {
            Vec::new()
        };

        let listing = Listing { case, map: &candidate.map };
        let name = case.launch.call.as_ref().map(|call| call.kernel.clone());
        let is_guessed = candidate.guess.is_some();
        let describe = |finding: &Finding| {
            let severity = match finding.kind {
                FindingKind::Invalid => Severity::BadInput,
                kind if kind.is_gap() => Severity::Gap,
                _ if is_guessed && finding.may_come_from_launch => Severity::FaultUnderGuess,
                _ => Severity::Fault,
            };
            let mut json = listing.finding_json(finding);
            json["kernel"] = serde_json::json!(name);
            // Where a run is stopped is chance.
            let code = if finding.kind == FindingKind::Unfinished { String::new() } else { listing.code(finding) };
            LintFinding { severity, text: listing.diagnostic(finding), json, file: Some(path.into()), code }
        };
        let mut notes = listing.freedoms(&answer.ending.iter().flat_map(Outputs::variations).collect::<Vec<_>>());
        notes.extend(left_out);
        notes.extend(
            (validity == Validity::Gap && !answer.groups.is_whole())
                .then(|| format!("{} were interpreted", answer.groups)),
        );
        notes.extend((validity == Validity::FaultUnderGuess).then(|| {
            "the launch was guessed, so this may come from the guess and not from the kernel: see `clreduce init`"
                .into()
        }));
        Ok(LintedKernel {
            file: path.into(),
            findings: answer.all_findings().chain(&hidden).map(describe).collect(),
            left_out: if request.kernel.is_some() { 0 } else { case.program().kernels().count().saturating_sub(1) },
            name,
            validity,
            notes,
            is_guessed,
            groups: answer.groups,
        })
    }

    /// A file that has been read already is given with its path.
    pub fn files(
        &self,
        files: &[(PathBuf, Option<SourceFile>)],
        reporter: &dyn Reporter,
    ) -> Result<LintedFiles, Problem> {
        let done = AtomicUsize::new(0);
        let lint = |(path, read): &(PathBuf, Option<SourceFile>), name: Option<&str>| {
            reporter.status(&|| format!("linted {}", counted(done.load(Relaxed), "kernel")));
            let file = read.clone().map_or_else(|| SourceFile::read(path), Ok)?;
            self.kernel(path, &file, name, &SilentReporter).inspect(|_| _ = done.fetch_add(1, Relaxed))
        };
        let mut results = Vec::new();
        let mut named = Vec::new();
        for (file, result) in files.iter().zip(os::in_parallel(files, os::cores(), |file| lint(file, None))) {
            match result.as_ref().err().and_then(|error| error.downcast_ref::<SeveralKernels>()) {
                Some(several) => named.extend(several.names.iter().map(|name| (file, name.clone()))),
                None => results.push((&file.0, result)),
            }
        }
        results.extend(os::in_parallel(&named, os::cores(), |(file, name)| (&file.0, lint(file, Some(name)))));
        results.sort_by_key(|(path, _)| *path);

        let mut linted = LintedFiles::default();
        for (path, result) in results {
            let refusal =
                |severity, error: &anyhow::Error| LintFinding::of_file(path.clone(), severity, &format!("{error:#}"));
            match result {
                Ok(kernel) => {
                    let unlaunched =
                        kernel.name.is_none().then(|| format!("the launch file of {} names no kernel", path.display()));
                    linted
                        .refusals
                        .extend(unlaunched.map(|message| LintFinding::of_file(path.clone(), Severity::Gap, &message)));
                    linted.kernels.push(kernel);
                }
                Err(error) => match (error.downcast_ref::<Problem>(), error.downcast_ref()) {
                    (Some(problem), _) => return Err(problem.clone()),
                    (_, Some(NoKernel::ToLaunch { .. })) => linted.refusals.push(refusal(Severity::Gap, &error)),
                    (_, Some(_)) => linted.without_kernel.push(path.clone()),
                    _ => linted.refusals.push(refusal(Severity::BadInput, &error)),
                },
            }
        }
        Ok(linted)
    }
}
