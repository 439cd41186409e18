//! The commands, and what each of them takes.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::flags::{BuildFlags, JudgingFlags, LaunchFlags, SearchFlags, TestedFlags};
use super::values::{seconds, shard};
use crate::launch::BuildOptions;
use crate::triage::Shard;

const EXIT_CODES: &str = "Exit codes: 0 done, 1 nothing to reduce, 2 bad usage or input, 3 no usable driver, 4 could not decide, 130 interrupted.";

/// Says whose fault an OpenCL failure is, and shrinks a driver's bug into a minimal reproducer.
#[derive(Parser)]
#[command(name = "clreduce", version, args_conflicts_with_subcommands = true, after_help = EXIT_CODES)]
pub(super) struct CommandLine {
    #[command(subcommand)]
    pub command: Option<Command>,
    #[command(flatten)]
    pub reduce: ReduceCommand,
}

impl CommandLine {
    /// Those of this process. Bad usage and `--help` end it.
    pub fn read() -> anyhow::Result<CommandLine> {
        let matches = super::help::by_task(CommandLine::command()).get_matches();
        let own = matches.subcommand().map_or(&matches, |(_, own)| own);
        for (id, flag) in [("options", "--options"), ("ref_options", "--ref-options")] {
            let given = own.try_get_one::<String>(id).ok().flatten();
            if let Some(slip) = given.and_then(|text| BuildOptions::parse(text).first_slip()) {
                anyhow::bail!("{flag}: {slip}");
            }
        }
        for definition in own.try_get_many::<String>("define").into_iter().flatten().flatten() {
            if let Some(slip) = BuildOptions::from_words([format!("-D{definition}").as_str()]).first_slip() {
                anyhow::bail!("-D: {slip}");
            }
        }
        Ok(CommandLine::from_arg_matches(&matches)?)
    }
}

#[derive(Subcommand)]
pub(super) enum Command {
    /// Run an application, say whose fault each failure is, and reduce the driver's
    Watch(WatchCommand),
    /// Reduce, and write a patch with which your own kernel works on this driver
    Fix(FixCommand),
    /// Give one verdict: failure, no-failure, kernel-fault, allowed-difference or unsure
    Check(CheckCommand),
    /// Look for your own faults: in kernels, or in an application as it runs
    Lint(LintCommand),
    /// Build and launch once, and print the buffers
    Run(RunCommand),
    /// Write the guessed launch as a file to edit
    Init(InitCommand),
    /// Print the source as clreduce sees it: preprocessed and laid out
    Format(FormatCommand),
    /// List the devices
    Devices(TestedFlags),
    /// Record an application's launches as kernels with launch files
    Capture(CaptureCommand),
    /// The same from a dump of Intel's OpenCL Intercept Layer
    Import(ImportCommand),
    /// Find the failing kernels among many, group them, and reduce one of each group
    Triage(TriageCommand),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Print the manual page
    Man,
    /// Serve another clreduce on standard input and output
    #[command(hide = true)]
    Worker {
        #[arg(long)]
        child: bool,
        /// Run this program, confined as a child is
        #[arg(long)]
        confined: Option<PathBuf>,
        /// Guard a temporary folder
        #[arg(long)]
        folder: bool,
    },
}

#[derive(Args)]
pub(super) struct ReduceCommand {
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
    pub search: SearchFlags,
    #[command(flatten)]
    pub judging: JudgingFlags,
}

#[derive(Args)]
pub(super) struct FixCommand {
    /// The kernel's source [default: the only .cl file here]
    #[arg(value_name = "KERNEL")]
    pub path: Option<PathBuf>,
    /// The output folder, which gets fix.diff [default: STEM-reduced beside the kernel]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Take the result in the output folder, or go on from its case, as is the default
    #[arg(long, conflicts_with = "force")]
    pub resume: bool,
    /// Reduce again, and replace clreduce's files in the output folder
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub search: SearchFlags,
    #[command(flatten)]
    pub judging: JudgingFlags,
}

#[derive(Args)]
pub(super) struct CheckCommand {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// Print the verdict as JSON
    #[arg(long)]
    pub json: bool,
    #[command(flatten)]
    pub judging: JudgingFlags,
}

#[derive(Args)]
pub(super) struct LintCommand {
    /// Kernels' files, and folders to search for .cl files
    #[arg(value_name = "PATH", required_unless_present = "application")]
    pub paths: Vec<PathBuf>,
    /// Print the result as JSON; an application's own output goes to standard error
    #[arg(long)]
    pub json: bool,
    /// The longest that a kernel's run may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds, conflicts_with = "application")]
    pub timeout: Option<Duration>,
    /// The interpreter's time for all of an application's launches
    #[arg(long, value_name = "SECONDS", default_value = "30", value_parser = seconds, conflicts_with = "paths")]
    pub budget: Duration,
    /// Pass over an application's launch with more than this many megabytes of data
    #[arg(long, value_name = "MB", default_value_t = 256, conflicts_with = "paths")]
    pub max_mb: u64,
    /// An application and its arguments, in the place of a kernel
    #[arg(value_name = "APP", last = true, conflicts_with_all = ["paths", "launch", "global", "local", "define", "include", "seed"])]
    pub application: Vec<std::ffi::OsString>,
    #[command(flatten)]
    pub gate: GateFlags,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tested: TestedFlags,
}

#[derive(Args)]
#[command(next_help_heading = "In CI")]
pub(super) struct GateFlags {
    /// Also write the findings to a file, as SARIF 2.1.0
    #[arg(long, value_name = "FILE")]
    pub sarif: Option<PathBuf>,
    /// Accept the findings that this file records, and no others
    #[arg(long, value_name = "FILE")]
    pub baseline: Option<PathBuf>,
    /// Record today's findings in this file, and exit with 0
    #[arg(long, value_name = "FILE", conflicts_with = "baseline")]
    pub write_baseline: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct RunCommand {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// Print the result as JSON
    #[arg(long)]
    pub json: bool,
    /// The longest that the run may take
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
    /// Launch on a GPU even if the kernel is not known to end
    #[arg(long)]
    pub allow_gpu_hang: bool,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tested: TestedFlags,
}

#[derive(Args)]
pub(super) struct InitCommand {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    /// Replace an existing launch file
    #[arg(long)]
    pub force: bool,
    #[command(flatten)]
    pub launch: LaunchFlags,
    #[command(flatten)]
    pub tested: TestedFlags,
}

#[derive(Args)]
pub(super) struct FormatCommand {
    #[arg(value_name = "KERNEL")]
    pub path: PathBuf,
    #[command(flatten)]
    pub build: BuildFlags,
    #[command(flatten)]
    pub tested: TestedFlags,
}

#[derive(Args)]
pub(super) struct CaptureCommand {
    /// Where the cases go, each in a new folder [default: captured]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Record only the kernels with these names
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub kernel: Vec<String>,
    /// Pass over the first N launches of each kernel
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub skip: u64,
    /// Keep at most N distinct launches of each kernel, spread over the whole run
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
pub(super) struct WatchCommand {
    /// Where the index and the reports go [default: triaged]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Print the index as JSON; the application's own output goes to standard error
    #[arg(long)]
    pub json: bool,
    /// Pass over a launch with more than this many megabytes of data
    #[arg(long, value_name = "MB", default_value_t = 256)]
    pub max_mb: u64,
    /// The interpreter's CPU time for all the launches on which the sides agree
    #[arg(long, value_name = "SECONDS", default_value = "4", value_parser = seconds)]
    pub budget: Duration,
    /// Let a reduced program hold the application's binaries or SPIR-V, if the failure needs them
    #[arg(long)]
    pub publish_binaries: bool,
    /// The application and its arguments
    #[arg(value_name = "APP", required = true, trailing_var_arg = true)]
    pub application: Vec<std::ffi::OsString>,
    #[command(flatten)]
    pub search: SearchFlags,
    #[command(flatten)]
    pub judging: JudgingFlags,
}

#[derive(Args)]
pub(super) struct ImportCommand {
    /// The folder of one launch, or any folder above some
    pub dump: PathBuf,
    /// Where the cases go, each in a new folder [default: captured]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
}

#[derive(Args)]
pub(super) struct TriageCommand {
    /// Kernels, and folders to search for .cl files
    #[arg(value_name = "PATH", required = true)]
    pub paths: Vec<PathBuf>,
    /// Where the index and the reports go; a second run goes on from what is there [default: triaged]
    #[arg(long, value_name = "DIR")]
    pub out: Option<PathBuf>,
    /// Take only the I-th of N shares of the kernels, counted from 0 or from 1
    #[arg(long, value_name = "I/N", value_parser = shard)]
    pub shard: Option<Shard>,
    #[command(flatten)]
    pub search: SearchFlags,
    #[command(flatten)]
    pub judging: JudgingFlags,
}
