//! The groups of flags that commands share, and the settings that they stand for.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;
use regex::Regex;

use super::values::{Sizes, Words, assignment, seconds, shell_words, sizes};
use crate::check::Query;
use crate::input::LaunchRequest;
use crate::oracle::{Oracle, Timeouts};
use crate::output::Existing;
use crate::reduce::{Settings, default_jobs};
use crate::sides::{ReferenceChoice, SideSettings, SideSpec};
use crate::source::Options;
use crate::worker::Runner;

#[derive(Args, Default)]
#[command(next_help_heading = "The search and its result")]
pub(super) struct SearchFlags {
    /// Variants in flight [default: the number of cores, up to 16]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// End within about this long, with the best result so far and its report
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Hide the author's names, strings and data
    #[arg(long)]
    anonymize: bool,
    /// Let the result hold parts of this file or folder, although it is hidden or outside the kernel's folder
    #[arg(long, value_name = "PATH")]
    publish: Vec<PathBuf>,
    /// Do not look for the pass, the switches and the versions at fault
    #[arg(long, conflicts_with = "also_driver")]
    no_cause: bool,
    /// Another driver to try the result on, for the report
    #[arg(long, value_name = "LIB")]
    also_driver: Vec<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "What counts as a failure")]
pub(super) struct JudgingFlags {
    /// The kind of failure [default: whichever shows]
    #[arg(long)]
    oracle: Option<Oracle>,
    /// Count only failures whose message or log matches
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
    /// Fresh runs before saying "no failure" [default: 12 for a reduction, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    pub runs: Option<u32>,
    /// The longest that one build or launch may take [default: from measured times]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Go on although the kernel has a fault: try to cut it away, and admit no new one
    #[arg(long)]
    allow_existing_faults: bool,
    /// Do not check the kernel for faults
    #[arg(long)]
    no_guard: bool,
    /// Let a GPU run kernels that may not end, which can freeze the screen
    #[arg(long)]
    allow_gpu_hang: bool,
    #[command(flatten)]
    pub logging: LoggingFlags,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    tested: TestedFlags,
    #[command(flatten)]
    reference: Reference,
}

#[derive(Args, Default)]
#[command(next_help_heading = "Following a run")]
pub(super) struct LoggingFlags {
    /// Say why each variant was accepted or rejected, and what each stage took
    #[arg(short, long)]
    pub verbose: bool,
    /// Write the same to a file, as JSON lines
    #[arg(long, value_name = "FILE")]
    pub log: Option<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The launch")]
pub(super) struct LaunchFlags {
    #[command(flatten)]
    build: BuildFlags,
    /// The kernel to launch
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The global size
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    global: Option<Sizes>,
    /// The work-group size
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    local: Option<Sizes>,
    /// The seed of guessed data
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Args, Default)]
pub(super) struct BuildFlags {
    /// The launch file [default: the kernel's name with .toml, else a guess]
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// Give the driver all of a launch file's options, even those that can load code or write files
    #[arg(long)]
    trust_options: bool,
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Search a folder for includes
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The tested side")]
pub(super) struct TestedFlags {
    /// An ICD library, an .icd file, or `interpreter` [default: the installed drivers]
    #[arg(long, value_name = "LIB")]
    driver: Option<String>,
    /// A device's index, or part of its name [default: the first GPU, else the first device]
    #[arg(long, value_name = "TEXT")]
    device: Option<String>,
    /// Build options, after the launch file's
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    options: Option<String>,
    /// Set a variable in the driver's environment
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    env: Vec<(String, String)>,
    /// Start workers through a command, such as "ssh host"
    #[arg(long, value_name = "CMD", value_parser = shell_words, allow_hyphen_values = true)]
    runner: Option<Words>,
    /// clreduce's path where the runner leads [default: its path here]
    #[arg(long, value_name = "PATH")]
    runner_exe: Option<String>,
}

#[derive(Args, Default)]
#[command(next_help_heading = "The reference side [default: the tested side with -cl-opt-disable]")]
struct Reference {
    /// Another driver, or `interpreter`
    #[arg(long, value_name = "LIB")]
    ref_driver: Option<String>,
    /// Another device
    #[arg(long, value_name = "TEXT")]
    ref_device: Option<String>,
    /// Build options in place of --options and -cl-opt-disable
    #[arg(long, value_name = "TEXT", allow_hyphen_values = true)]
    ref_options: Option<String>,
    /// Set a variable, overriding --env
    #[arg(long, value_name = "K=V", value_parser = assignment)]
    ref_env: Vec<(String, String)>,
    /// Another runner; "" is this machine
    #[arg(long, value_name = "CMD", value_parser = shell_words, allow_hyphen_values = true)]
    ref_runner: Option<Words>,
    /// clreduce's path where that runner leads
    #[arg(long, value_name = "PATH")]
    ref_runner_exe: Option<String>,
}

impl TestedFlags {
    pub fn spec(&self) -> SideSpec {
        SideSpec {
            driver: self.driver.clone(),
            device: self.device.clone(),
            options: self.options.clone().unwrap_or_default().into(),
            env: self.env.clone(),
            runner: Runner { words: self.runner.clone().unwrap_or_default(), executable: self.runner_exe.clone() },
        }
    }
}

impl Reference {
    fn choice(self) -> ReferenceChoice {
        ReferenceChoice {
            driver: self.ref_driver,
            device: self.ref_device,
            options: self.ref_options,
            env: self.ref_env,
            runner: self.ref_runner,
            runner_executable: self.ref_runner_exe,
        }
    }
}

impl BuildFlags {
    pub fn request(self) -> LaunchRequest {
        let options = Options {
            definitions: self.define.iter().map(|definition| format!("-D{definition}")).collect(),
            includes: self.include.iter().filter_map(|folder| std::path::absolute(folder).ok()).collect(),
            ..Options::default()
        };
        LaunchRequest { file: self.launch, trusts_options: self.trust_options, options, ..LaunchRequest::default() }
    }
}

impl LaunchFlags {
    pub fn request(self) -> LaunchRequest {
        let LaunchFlags { build, kernel, global, local, seed } = self;
        LaunchRequest { kernel, global, local, seed, ..build.request() }
    }
}

impl JudgingFlags {
    pub fn settings(self, search: SearchFlags) -> Settings {
        let tested = self.tested.spec();
        let jobs = search.jobs.map_or_else(default_jobs, usize::from);
        let query = Query {
            jobs,
            oracle: self.oracle,
            pattern: self.pattern,
            allows_faults: self.allow_existing_faults,
            ..Query::default()
        };
        Settings {
            sides: SideSettings {
                reference: tested.reference(self.reference.choice()),
                tested,
                also_drivers: search.also_driver,
                timeouts: Timeouts::new(self.timeout),
                jobs,
                no_guard: self.no_guard,
                may_hang_gpu: self.allow_gpu_hang,
                seeks_freeze: self.oracle.is_some_and(|oracle| oracle.may_freeze),
            },
            launch: LaunchRequest { published: search.publish, ..self.launch.request() },
            query: Query { runs: self.runs.unwrap_or(query.runs), ..query },
            time_limit: search.time_limit,
            existing: Existing::Refuse,
            anonymize: search.anonymize,
            seeks_cause: !search.no_cause,
        }
    }
}
