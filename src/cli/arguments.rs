//! The commands and flags, and the settings that they stand for.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand};
use regex::Regex;

use crate::job::{LaunchRequest, Settings};
use crate::oracle::{Oracle, Question, SideSpec};
use crate::source::Options;
use crate::triage::Shard;
use crate::worker::{Runner, Start};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 nothing to reduce, 2 bad usage or input, 3 no usable driver, 4 could not decide, 130 interrupted.";

/// Shrinks an OpenCL C kernel that breaks a driver into a minimal reproducer.
#[derive(Parser)]
#[command(name = "clreduce", version, args_conflicts_with_subcommands = true, after_help = EXIT_CODES)]
pub(super) struct Arguments {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub reduce: Reduce,
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Give one verdict: failure, no-failure, kernel-fault, allowed-difference or unsure
    Check(Check),
    /// Look for faults in the kernel itself
    Lint(Lint),
    /// Build and launch once, and print the buffers
    Run(Run),
    /// Write the guessed launch as a file to edit
    Init(Init),
    /// Print the source as clreduce sees it: preprocessed and laid out
    Format(Format),
    /// List the devices, and the tools that the guard and the report use
    Devices(Tested),
    /// Record an application's launches as kernels with launch files
    Capture(Capture),
    /// The same from a dump of Intel's OpenCL Intercept Layer
    Import(Import),
    /// Find the failing kernels among many, group them, and reduce one of each group
    Triage(Triage),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Serve another clreduce on standard input and output
    #[command(hide = true)]
    Worker {
        #[arg(long)]
        child: bool,
    },
}

#[derive(Args)]
pub(super) struct Reduce {
    /// The kernel's source, or - for standard input [default: the only .cl file here]
    #[arg(value_name = "KERNEL")]
    pub path: Option<PathBuf>,
    /// A C-Reduce-style script that judges each variant, in place of an oracle
    #[arg(long, value_name = "SCRIPT", conflicts_with_all = ["oracle", "pattern"])]
    pub test: Option<PathBuf>,
    /// The output folder [default: STEM-reduced beside the kernel]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Go on from the case saved in the output folder
    #[arg(long, conflicts_with = "force")]
    pub resume: bool,
    /// Replace clreduce's files in the output folder
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args, Default)]
pub(super) struct Search {
    /// Variants in flight [default: the number of cores, up to 16]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=1024))]
    jobs: Option<u16>,
    /// Stop reducing after this long, with the best result so far
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    time_limit: Option<Duration>,
    /// Hide the author's names, strings and data
    #[arg(long)]
    anonymize: bool,
    /// Another driver to try the result on, for the report
    #[arg(long, value_name = "LIB")]
    also_driver: Vec<PathBuf>,
}

#[derive(Args)]
pub(super) struct Check {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// Print the verdict as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub(super) struct Lint {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// The longest that the simulated run may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tested: Tested,
}

#[derive(Args)]
pub(super) struct Run {
    #[command(flatten)]
    pub once: Lint,
    /// Print the buffers as JSON
    #[arg(long)]
    pub json: bool,
    /// Launch on a GPU even if the kernel is not known to end
    #[arg(long)]
    pub allow_gpu_hang: bool,
}

#[derive(Args)]
pub(super) struct Init {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// Replace an existing launch file
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tested: Tested,
}

#[derive(Args)]
pub(super) struct Format {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    #[command(flatten)]
    pub macros: Macros,
    #[command(flatten)]
    pub tested: Tested,
}

#[derive(Args)]
pub(super) struct Capture {
    /// Where the cases go, each in a new folder
    #[arg(long, value_name = "DIR", default_value = "captured")]
    pub out: PathBuf,
    /// Record only the kernels with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub kernel: Vec<String>,
    /// Pass over the first N launches of each kernel
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip: u64,
    /// Record at most N distinct launches of each kernel
    #[arg(long, value_name = "N", default_value_t = 16)]
    pub per_kernel: u64,
    /// Record at most this many megabytes
    #[arg(long, value_name = "MB", default_value_t = 1024)]
    pub max_mb: u64,
    /// The application and its arguments
    #[arg(value_name = "APP", required = true, trailing_var_arg = true)]
    pub application: Vec<std::ffi::OsString>,
}

#[derive(Args)]
pub(super) struct Import {
    /// The folder of one launch, or any folder above some
    pub dump: PathBuf,
    /// Where the cases go, each in a new folder
    #[arg(long, value_name = "DIR", default_value = "captured")]
    pub out: PathBuf,
}

#[derive(Args)]
pub(super) struct Triage {
    /// Kernels, and folders to search for .cl files
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Where the index and the reports go; a second run goes on from what is there
    #[arg(long, value_name = "DIR", default_value = "triaged")]
    pub out: PathBuf,
    /// Take only the I-th of N shares of the kernels, counted from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub search: Search,
    #[command(flatten)]
    pub judging: Judging,
}

#[derive(Args)]
pub(super) struct Judging {
    /// The kind of failure [default: whichever shows]
    #[arg(long)]
    oracle: Option<Oracle>,
    /// Count only failures whose message or log matches
    #[arg(long = "match", value_name = "REGEX")]
    pattern: Option<Regex>,
    /// Fresh runs before saying "no failure" [default: 12 for a reduction, else 1]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..))]
    runs: Option<u32>,
    /// The longest that one build or launch may take [default: from measured times]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Go on although the kernel has a fault, admitting no new one
    #[arg(long)]
    allow_existing_faults: bool,
    /// Do not check the kernel for faults
    #[arg(long)]
    no_guard: bool,
    /// Let a GPU run kernels that may not end, which can freeze the screen
    #[arg(long)]
    allow_gpu_hang: bool,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    tested: Tested,
    #[command(flatten)]
    reference: Reference,
}

#[derive(Args)]
#[command(next_help_heading = "The launch")]
pub(super) struct LaunchFlags {
    /// The launch file [default: the kernel's name with .toml, else a guess]
    #[arg(long, value_name = "FILE")]
    launch: Option<PathBuf>,
    /// The kernel to launch
    #[arg(long, value_name = "NAME")]
    kernel: Option<String>,
    /// The global size
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    global: Option<Sizes>,
    /// The work-group size
    #[arg(long, value_name = "X,Y,Z", value_parser = sizes)]
    local: Option<Sizes>,
    #[command(flatten)]
    macros: Macros,
    /// The seed of guessed data
    #[arg(long, value_name = "N", default_value_t = 0)]
    seed: u64,
}

#[derive(Args)]
pub(super) struct Macros {
    /// Define a macro
    #[arg(short = 'D', value_name = "NAME[=VALUE]")]
    define: Vec<String>,
    /// Search a folder for includes
    #[arg(short = 'I', value_name = "DIR")]
    include: Vec<PathBuf>,
}

#[derive(Args)]
#[command(next_help_heading = "The tested side")]
pub(super) struct Tested {
    /// An ICD library or .icd file [default: the installed drivers]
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

#[derive(Args)]
#[command(next_help_heading = "The reference side [default: the tested side with -cl-opt-disable]")]
struct Reference {
    /// Another driver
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

// Named, so that clap takes each for one value and not for a repeated flag.
type Sizes = Vec<usize>;
type Words = Vec<String>;

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds: &f64| *seconds > 0.0).ok_or("give a number of seconds above 0")?;
    Ok(Duration::from_secs_f64(f64::min(seconds, 1e8)))
}

fn sizes(text: &str) -> Result<Sizes, String> {
    let sizes: Option<Sizes> = text.split(',').map(|size| size.trim().parse().ok().filter(|size| *size > 0)).collect();
    sizes.filter(|sizes| sizes.len() <= 3).ok_or("give one to three sizes above 0, such as 64,2".into())
}

fn shard(text: &str) -> Result<Shard, String> {
    let shard = text
        .split_once('/')
        .and_then(|(index, count)| Some(Shard { index: index.parse().ok()?, count: count.parse().ok()? }));
    shard
        .filter(|shard| shard.count > 0 && shard.index <= shard.count)
        .ok_or("give I/N with I at most N, such as 2/8".into())
}

fn assignment(text: &str) -> Result<(String, String), String> {
    text.split_once('=')
        .filter(|(key, _)| !key.is_empty())
        .map(|(key, value)| (key.into(), value.into()))
        .ok_or("give KEY=VALUE".into())
}

fn shell_words(text: &str) -> Result<Words, String> {
    shlex::split(text).ok_or("a quote is not closed".into())
}

impl Tested {
    pub fn spec(&self) -> SideSpec {
        SideSpec {
            driver: self.driver.clone(),
            device: self.device.clone(),
            options: self.options.clone().unwrap_or_default(),
            env: self.env.clone(),
            runner: Runner { words: self.runner.clone().unwrap_or_default(), executable: self.runner_exe.clone() },
        }
    }
}

impl Reference {
    fn spec(self, tested: &SideSpec) -> SideSpec {
        let is_elsewhere = self.ref_driver.is_some() || self.ref_runner.is_some();
        let inherited = tested.env.iter().filter(|(key, _)| self.ref_env.iter().all(|(own, _)| own != key));
        let is_here = self.ref_runner.as_ref().is_some_and(Vec::is_empty);
        SideSpec {
            driver: self.ref_driver.or(tested.driver.clone()),
            device: self.ref_device.or(tested.device.clone().filter(|_| !is_elsewhere)),
            options: self.ref_options.unwrap_or_else(|| format!("{} -cl-opt-disable", tested.options).trim().into()),
            env: inherited.chain(&self.ref_env).cloned().collect(),
            runner: Runner {
                words: self.ref_runner.unwrap_or(tested.runner.words.clone()),
                executable: self.ref_runner_exe.or(tested.runner.executable.clone().filter(|_| !is_here)),
            },
        }
    }
}

impl Macros {
    pub fn options(&self) -> Options {
        Options {
            definitions: self.define.iter().map(|definition| format!("-D{definition}")).collect(),
            includes: self.include.iter().filter_map(|folder| std::path::absolute(folder).ok()).collect(),
            for_compiler: Vec::new(),
        }
    }
}

impl LaunchFlags {
    pub fn request(self) -> LaunchRequest {
        let options = self.macros.options();
        LaunchRequest {
            file: self.launch,
            ignores_file: false,
            kernel: self.kernel,
            global: self.global,
            local: self.local,
            options,
            seed: self.seed,
        }
    }
}

impl Judging {
    /// `is_reduction` chooses the defaults that differ between a reduction and a verdict.
    pub fn settings(self, search: Search, is_reduction: bool) -> Settings {
        let (tested, cores) = (self.tested.spec(), std::thread::available_parallelism().map_or(1, usize::from));
        Settings {
            reference: self.reference.spec(&tested),
            tested,
            launch: self.launch.request(),
            question: Question {
                oracle: self.oracle,
                pattern: self.pattern,
                runs: self.runs.unwrap_or(if is_reduction { 12 } else { 1 }),
                start: Start::Fresh,
                allows_faults: self.allow_existing_faults,
                uses_expected: !is_reduction,
                is_preliminary: is_reduction,
            },
            timeout: self.timeout,
            time_limit: search.time_limit,
            jobs: search.jobs.map_or(cores.min(16), usize::from),
            no_guard: self.no_guard,
            may_hang_gpu: self.allow_gpu_hang,
            anonymize: search.anonymize,
            also_drivers: search.also_driver,
        }
    }
}
