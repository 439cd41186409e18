//! The real executable on real drivers: Debian's PoCL 3.1 and Oclgrind. Without them these tests fail.
#![cfg(unix)]

mod accusations;
mod application;
mod bad_input;
mod builtins;
mod capture;
mod cause;
mod compatibility;
mod confinement;
mod corpus;
mod false_alarm;
mod false_pass;
mod fix;
mod gate;
mod guard;
mod host;
mod large;
mod launch;
mod lint;
mod manual;
mod ordinary;
mod private;
mod publishing;
mod reduce;
mod runtime;
mod source;
mod strangers;
mod supervision;
mod support;
mod survival;
mod triage;
mod watch;
mod worker;
mod writing;
