//! From the user's files and flags to the cases that might show the failure.

use std::path::{Path, PathBuf};

use anyhow::{anyhow, bail};

use super::given::choose_kernel;
use super::{Given, LaunchRequest, Narrator, Reads};
use crate::case::Case;
use crate::launch::infer::{self, Guess, Hints};
use crate::launch::{BuildOptions, Launch, LaunchFile, Surroundings, clsmith};
use crate::oracle::{DriverSide, Side, Timeouts};
use crate::problem::Problem;
use crate::source::{Ask, LineMap, Macros, Options, Probe, SourceFile, Text, preprocess};
use crate::worker::{Fate, Start};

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

    pub fn announce_guess(&self, narrator: &dyn Narrator) {
        if let Some(guess) = &self.guess {
            let advice =
                "To change it, run `clreduce init` on the kernel and edit the file, or pass --global and --local.";
            narrator.say(&format!("no launch file, so this is a guess: {}\n{advice}", guess.summary));
        }
    }
}

pub(crate) struct Input {
    /// The likeliest first.
    pub candidates: Vec<Candidate>,
    /// The launch file that the kernel's first line stands for, if that is where the launch came from.
    pub recorded: Option<Guess>,
    /// What would be guessed without that line. Older output folders were made with it.
    pub displaced: Option<Guess>,
    pub reads: Reads,
}

/// Where a launch file leaves the work-group size open, both sides get this many items at most.
const GROUP_ITEMS: usize = 64;
const PROBE_TRIES: usize = 6;

impl Input {
    /// The first candidates, if they differ only in their guessed launches.
    pub fn guesses(&self) -> impl Iterator<Item = &Candidate> {
        let first = &self.candidates[0];
        self.candidates.iter().take_while(|other| other.guess.is_some() && other.left_open == first.left_open)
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
        narrator: &dyn Narrator,
    ) -> anyhow::Result<Input> {
        Input::load_noting(file, request, side, &mut Reads::new(file, request), narrator)
    }

    /// `reads` gets the files that were read, also where that ends in an error.
    pub fn load_noting(
        file: &SourceFile,
        request: &LaunchRequest,
        side: Option<&DriverSide>,
        reads: &mut Reads,
        narrator: &dyn Narrator,
    ) -> anyhow::Result<Input> {
        let most_bytes = side.map_or(4 << 30, |side| side.device.most_buffer_bytes);
        let given = Given::read(file, request, most_bytes)?;
        given.iter().for_each(|given| reads.add_data(given));
        let options = Given::options(given.as_ref(), request);
        let expanded = expand(file, &options, side, &mut reads.included, narrator)?;
        let raw = expanded.as_ref().and_then(|text| as_written(file, text, &options));
        let Text { source, map, .. } = expanded.unwrap_or_else(|| file.unexpanded());
        let text_options = options.for_compiler.clone();
        let bare = Case::new(source, file.language(), Launch::default());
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

        let (mut candidates, mut recorded, mut displaced) = (Vec::new(), None, None);
        if let Some(given) = given {
            let mut first = candidate(given.fitted(&bare, request, &file.name(), narrator)?, None);
            let open =
                Candidate { left_open: Some("the launch leaves the work-group size to each driver"), ..first.clone() };
            let required = first.case.kernel().and_then(infer::required_group);
            let unsized_call = first.case.launch.call.as_mut().filter(|call| call.range.local.is_none());
            let was_open = unsized_call.map(|call| {
                call.range.local = required.map(|sizes| sizes.into_iter().take(call.range.global.len()).collect());
                call.range = call
                    .range
                    .with_explicit_local(GROUP_ITEMS.min(side.map_or(usize::MAX, |side| side.device.most_group_items)));
            });
            candidates.extend([first].into_iter().chain(was_open.map(|()| open)));
        } else {
            let kernel = choose_kernel(&bare, request.kernel.as_deref(), &file.name())
                .map_err(|error| explain_missing(error, &bare, &text_options, side, &map))?;
            let (first_line, in_full) = (file.text.lines().next().unwrap_or_default(), options.in_full().to_string());
            let hints = Hints {
                first_line,
                global: request.global.clone(),
                local: request.local.clone(),
                options: &in_full,
                seed: request.seed,
            };
            let read = |text: &str| LaunchFile::read(text, &Surroundings { folder: file.folder(), most_bytes });
            recorded = clsmith::recorded_launch(kernel, &hints);
            if let Some(recorded) = &recorded {
                let launch = read(&recorded.file).map_err(|error| anyhow!("{}:1: {error}", file.name()))?;
                candidates.push(candidate(launch.launch, None));
                displaced = infer::guesses(kernel, &hints).into_iter().next();
            } else {
                for guess in infer::guesses(kernel, &hints) {
                    let read = read(&guess.file).map_err(|error| anyhow!("cannot guess a launch: {error}"))?;
                    candidates.push(candidate(read.launch, Some(guess)));
                }
            }
        }
        if let Some((Text { source, map, .. }, options)) = raw {
            let case = candidates[0]
                .case
                .with_source(source)
                .with_launch(Launch { options, ..candidates[0].case.launch.clone() });
            let left_open =
                Some("the failure shows only when each side preprocesses the source itself, with its own macros");
            candidates.push(Candidate { case, map, left_open, ..candidates[0].clone() });
        }
        Ok(Input { candidates, recorded, displaced, reads: reads.clone() })
    }
}

/// What a driver gets that is to preprocess the source itself. It reads no file, and so needs no path of the user's.
fn as_written(file: &SourceFile, expanded: &Text, options: &Options) -> Option<(Text, BuildOptions)> {
    let text = regex::regex!(r"(?m)^[ \t]*#[ \t]*pragma[ \t]+once\b").replace_all(&expanded.with_headers, "");
    let has_headers = text.trim_end() != file.text.trim_end();
    let path = if has_headers { Some("the source with its headers".into()) } else { file.path.clone() };
    let whole = SourceFile { path, text: text.into() };
    whole.check_limits().ok()?;
    Some((whole.unexpanded(), Options { includes: Vec::new(), ..options.clone() }.in_full()))
}

/// `None` if there is nothing to expand. With no `side`, the macros are those of a typical device.
pub(crate) fn expand(
    file: &SourceFile,
    options: &Options,
    side: Option<&DriverSide>,
    included: &mut Vec<PathBuf>,
    narrator: &dyn Narrator,
) -> anyhow::Result<Option<Text>> {
    let mut options = options.clone();
    options.extend(side.map(|side| Options::parse(&side.spec.options, Path::new("."))).unwrap_or_default());
    if !file.needs_preprocessing(&options) {
        return Ok(None);
    }
    let ask = |side: &DriverSide, probe: Probe| {
        let case = Case::new(
            probe.source,
            file.language(),
            Launch { options: options.for_compiler.clone(), call: Some(probe.call) },
        );
        let asking = side.varied(None, |spec| spec.options = Default::default());
        for _ in 0..PROBE_TRIES {
            match asking.run(&case, Start::Built, Timeouts::default().patient())? {
                outcome if outcome.fate == Fate::Rejected => {
                    bail!("{} refuses the build options:\n{}", side.device.name, outcome.build_log.trim_end())
                }
                outcome => match outcome.outputs().and_then(|outputs| outputs.memories.first()?.as_ref()) {
                    Some(buffer) => return Ok(Probe::read(buffer)),
                    None => continue,
                },
            }
        }
        narrator.say("note: the driver could not be asked which macros it defines");
        Ok(Macros::new())
    };
    let ask = side.map(|side| move |probe| ask(side, probe));
    let (text, warnings) = preprocess(file, &options, ask.as_ref().map(|ask| ask as Ask), included)?;
    warnings.iter().for_each(|warning| narrator.say(warning));
    Ok(Some(text))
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
        .map(|side| side.run(&case, Start::Warm, Timeouts::default().patient()));
    match outcome {
        Some(Ok(outcome)) if outcome.fate == Fate::Rejected => {
            anyhow!("the kernel does not build:\n{}", map.translate(&outcome.rejection()))
        }
        Some(Err(problem @ Problem::Interrupted)) => problem.into(),
        _ => error,
    }
}
