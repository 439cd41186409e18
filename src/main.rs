//! clreduce shrinks an OpenCL C kernel that breaks a driver into a minimal reproducer.
//!
//! `docs/architecture.md` describes the modules. Each imports only from those listed before it here.

mod problem;

mod plural;

mod os;

mod frames;

// The layer shares these two, and uses parts of them that the executable does not.
#[cfg_attr(not(test), allow(dead_code, unused_imports))]
mod api;

#[cfg_attr(not(test), allow(dead_code, unused_imports))]
mod trace;

mod syntax;

mod launch;

mod case;

mod interpreter;

mod passes;

mod remedies;

mod engine;

mod drivers;

mod worker;

mod source;

mod oracle;

mod events;

mod sides;

mod input;

mod check;

mod cause;

mod report;

mod output;

mod capture;

mod host;

mod runtime;

mod reduce;

mod fix;

mod triage;

mod watch;

mod lint;

mod cli;

fn main() -> std::process::ExitCode {
    cli::main()
}
