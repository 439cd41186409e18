//! The one loader: a kernel's file and a request, to the cases that might show the failure.

use anyhow::{anyhow, bail};

use super::kernel::choose_kernel;
use super::{GivenLaunch, InputFiles, LaunchRequest, expand};
use crate::case::Case;
use crate::events::Reporter;
use crate::launch::infer::{self, Guess, Hints};
use crate::launch::{BuildOptions, Launch, LaunchContext, LaunchFile, clsmith};
use crate::oracle::Timeouts;
use crate::problem::Problem;
use crate::sides::{DriverSide, Purpose, Side};
use crate::source::{LineMap, MappedText, Options, SourceFile};
use crate::worker::Fate;

#[derive(Clone)]
pub(crate) struct Candidate {
    pub case: Case,
    pub map: LineMap,
    /// `None` if the user gave the launch, or the kernel records it.
    pub guess: Option<Guess>,
    /// What each side is left to decide for itself here, so that they may rightly differ.
    pub left_open: Option<&'static str>,
}

impl Candidate {
    pub fn of_saved(case: &Case) -> Candidate {
        Candidate {
            case: case.clone(),
            map: LineMap::of_text("reduced.cl", case.source()),
            guess: None,
            left_open: None,
        }
    }

    pub fn announce_guess(&self, reporter: &dyn Reporter) {
        if let Some(guess) = &self.guess {
            let advice =
                "To change it, run `clreduce init` on the kernel and edit the file, or pass --global and --local.";
            reporter.say(&format!("no launch file, so this is a guess: {}\n{advice}", guess.summary));
        }
    }
}

#[derive(Clone)]
pub(crate) struct Input {
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    /// The launch file that the kernel's first line stands for, if that is where the launch came from.
    pub recorded: Option<Guess>,
    pub reads: InputFiles,
    /// All that the source was preprocessed with.
    pub options: Options,
}

/// The error with which a source stops that needs a header which clreduce has not read.
pub(crate) const UNREAD_HEADER: &str = "clreduce_did_not_read_this_header";

/// Where a launch file leaves the work-group size open, both sides get this many items at most.
const GROUP_ITEMS: usize = 64;

impl Input {
    /// The first candidates, if they differ only in their guessed launches.
    pub fn guesses(&self) -> impl Iterator<Item = &Candidate> {
        let first = &self.candidates[0];
        self.candidates.iter().take_while(|other| other.guess.is_some() && other.left_open == first.left_open)
    }

    /// The launch that would be guessed, if the one in use comes from the kernel's first line.
    pub fn guess_instead(&self, file: &SourceFile, request: &LaunchRequest) -> Option<Launch> {
        self.recorded.as_ref()?;
        let case = &self.candidates[0].case;
        let guess = infer::guesses(case.kernel()?, &hints(file, request, "")).into_iter().next()?;
        let read = LaunchFile::read(&guess.file, &LaunchContext { folder: file.folder(), max_bytes: u64::MAX }).ok()?;
        Some(Launch { options: case.launch.options.clone(), ..read.launch })
    }

    /// A driver can run C++, but nothing here can read it.
    pub fn refuse_cpp(&self, side_options: &BuildOptions) -> anyhow::Result<()> {
        let case = &self.candidates[0].case;
        if case.launch.options.with(side_options).asks_for_cpp() && case.program().errors() > 0 {
            bail!("C++ for OpenCL is not supported\n`clreduce run` and `clreduce check` still launch it.");
        }
        Ok(())
    }

    /// `side` tells the driver's macros and its largest buffer.
    pub fn load(
        file: &SourceFile,
        request: &LaunchRequest,
        side: Option<&DriverSide>,
        reporter: &dyn Reporter,
    ) -> anyhow::Result<Input> {
        Input::load_noting(file, request, side, &mut InputFiles::new(file, request), reporter)
    }

    /// `reads` gets the files that were read, also where that ends in an error.
    pub fn load_noting(
        file: &SourceFile,
        request: &LaunchRequest,
        side: Option<&DriverSide>,
        reads: &mut InputFiles,
        reporter: &dyn Reporter,
    ) -> anyhow::Result<Input> {
        let max_bytes = side.map_or(4 << 30, |side| side.device.max_buffer_bytes);
        let given = GivenLaunch::read(file, request, max_bytes)?;
        given.iter().for_each(|given| reads.add_data(given));
        let options = GivenLaunch::options(given.as_ref(), request);
        reads.definitions.clone_from(&options.definitions);
        let expanded = expand(file, &options, side, &mut reads.included, reporter)?;
        let raw = expanded.as_ref().and_then(|text| as_written(file, text, &options));
        let MappedText { source, map, .. } = expanded.unwrap_or_else(|| file.unexpanded());
        let text_options = options.for_compiler.clone();
        let bare = Case::new(source, file.language(), Launch::default()).into_original();
        let left_open = bare
            .source()
            .contains("__OPTIMIZE__")
            .then_some("the source tests __OPTIMIZE__, which differs between the sides");
        let candidate = |launch: Launch, guess| Candidate {
            case: bare.with_launch(Launch { options: text_options.clone(), ..launch }),
            map: map.clone(),
            guess,
            left_open,
        };

        let mut candidates = Vec::new();
        let mut recorded = None;
        if let Some(given) = given {
            let mut first = candidate(given.fitted(&bare, request, &file.name(), reporter)?, None);
            let open =
                Candidate { left_open: Some("the launch leaves the work-group size to each driver"), ..first.clone() };
            let required = first.case.kernel().and_then(infer::required_group);
            let unsized_call = first.case.launch.call.as_mut().filter(|call| call.range.local.is_none());
            let was_open = unsized_call.map(|call| {
                call.range.local = required.map(|sizes| sizes.into_iter().take(call.range.global.len()).collect());
                call.range = call
                    .range
                    .with_explicit_local(GROUP_ITEMS.min(side.map_or(usize::MAX, |side| side.device.max_group_items)));
            });
            candidates.extend([first].into_iter().chain(was_open.map(|()| open)));
        } else {
            let kernel = choose_kernel(&bare, request.kernel.as_deref(), &file.name())
                .map_err(|error| explain_missing(error, &bare, &text_options, side, &map))?;
            let in_full = options.in_full().to_string();
            let hints = hints(file, request, &in_full);
            let read = |text: &str| LaunchFile::read(text, &LaunchContext { folder: file.folder(), max_bytes });
            recorded = clsmith::recorded_launch(kernel, &hints);
            if let Some(recorded) = &recorded {
                let launch = read(&recorded.file).map_err(|error| anyhow!("{}:1: {error}", file.name()))?;
                candidates.push(candidate(launch.launch, None));
            } else {
                for guess in infer::guesses(kernel, &hints) {
                    let read = read(&guess.file).map_err(|error| anyhow!("cannot guess a launch: {error}"))?;
                    candidates.push(candidate(read.launch, Some(guess)));
                }
            }
        }
        if let Some((MappedText { source, map, .. }, options)) = raw {
            let case = candidates[0]
                .case
                .with_source(source)
                .with_launch(Launch { options, ..candidates[0].case.launch.clone() });
            let left_open =
                Some("the failure shows only when each side preprocesses the source itself, with its own macros");
            candidates.push(Candidate { case, map, left_open, ..candidates[0].clone() });
        }
        Ok(Input { candidates, recorded, reads: reads.clone(), options })
    }
}

fn hints<'a>(file: &'a SourceFile, request: &LaunchRequest, options: &'a str) -> Hints<'a> {
    let first_line = file.text.lines().next().unwrap_or_default();
    Hints { first_line, global: request.global.clone(), local: request.local.clone(), options, seed: request.seed }
}

/// What a driver gets that is to preprocess the source itself. It reads no file, and so needs no path of the user's.
fn as_written(file: &SourceFile, expanded: &MappedText, options: &Options) -> Option<(MappedText, BuildOptions)> {
    let text = regex::regex!(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b").replace_all(&expanded.with_headers, "");
    // What is left lies in branches that were not taken here. A side that takes one cannot be given its header.
    let text = regex::regex!(r"(?m)^[ \t]*#[ \t]*include.*").replace_all(&text, format!("#error {UNREAD_HEADER}"));
    let has_headers = text.trim_end() != file.text.trim_end();
    let path = if has_headers { Some("the source with its headers".into()) } else { file.path.clone() };
    let whole = SourceFile { path, text: text.into() };
    whole.check_limits().ok()?;
    Some((whole.unexpanded(), Options { includes: Vec::new(), ..options.clone() }.in_full()))
}

/// Where the source does not parse, the driver's own complaint says more than a missing kernel does.
fn explain_missing(
    error: anyhow::Error,
    bare: &Case,
    options: &BuildOptions,
    side: Option<&DriverSide>,
    map: &LineMap,
) -> anyhow::Error {
    let case = bare.with_launch(Launch { options: options.clone(), call: None });
    let outcome = side
        .filter(|_| bare.program().errors() > 0)
        .map(|side| side.run(&case, Purpose::TrialOfBuild, Timeouts::default().patient()));
    match outcome {
        Some(Ok(outcome)) if outcome.fate == Fate::Rejected => {
            anyhow!("the kernel does not build:\n{}", map.translate(&outcome.rejection()))
        }
        Some(Err(problem @ Problem::Interrupted)) => problem.into(),
        _ => error,
    }
}
