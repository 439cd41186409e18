//! A process that runs a kernel can do little else.

use std::net::TcpListener;

use crate::support::*;

struct Prying {
    sandbox: Sandbox,
    listener: TcpListener,
}

impl Prying {
    /// `None` where the kernel's Landlock does not cover TCP yet.
    fn new() -> Option<Prying> {
        // SAFETY: with this flag the call only gives the version.
        let version = unsafe { libc::syscall(libc::SYS_landlock_create_ruleset, 0usize, 0usize, 1usize) };
        if version < 4 {
            eprintln!("not tested: this kernel has no Landlock of version 4");
            return None;
        }
        let sandbox = Sandbox::with(MISCOMPILED, LAUNCH);
        sandbox.write("home/secret", "");
        let source = project("tests/fixtures/prying_layer.c");
        sandbox
            .shell(&format!(
                "mkdir -p home/sdk/lib; cc -Wall -Werror -shared -fPIC -o home/sdk/lib/pry.so '{}'",
                source.display()
            ))
            .exits(0);
        Some(Prying { sandbox, listener: TcpListener::bind("127.0.0.1:0").unwrap() })
    }

    fn clreduce(&self, variables: &str, arguments: &str) -> Ran {
        let port = self.listener.local_addr().unwrap().port();
        let layer = "--env OPENCL_LAYERS=$PWD/home/sdk/lib/pry.so";
        self.sandbox.shell(&format!(
            "HOME=$PWD/home PRY_PORT={port} {variables} clreduce {arguments} {layer} --driver {OCLGRIND}"
        ))
    }
}

#[test]
fn a_worker_writes_only_its_folder_and_reaches_neither_home_nor_network() {
    let Some(prying) = Prying::new() else { return };
    prying.clreduce("", "run k.cl").exits(0).says("could: work.");
    prying.clreduce("", "run k.cl --env HOME=/usr").exits(0).says("could: work.");
    prying.clreduce("CLREDUCE_WORKER_READS=$PWD/home", "run k.cl").exits(0).says("could: work read.");
    prying.clreduce("CLREDUCE_WORKER_UNCONFINED=1", "run k.cl").exits(0).says("could: work write read connect.");
}

#[test]
fn no_run_of_a_whole_reduction_gets_out() {
    let Some(prying) = Prying::new() else { return };
    prying.clreduce("PRY_CRASHES=1", "k.cl --time-limit 1").exits(0);
    assert!(prying.sandbox.read("k-reduced/report.md").contains("compiled and run, and showed"));
    assert!(!prying.sandbox.path("planted").exists());
}

#[test]
fn a_driver_that_fails_only_when_confined_is_not_accused() {
    let Some(prying) = Prying::new() else { return };
    prying.clreduce("PRY_NEEDS_HOME=1", "check k.cl").exits(3).says("CLREDUCE_WORKER_READS");
    prying.clreduce("PRY_NEEDS_HOME=1 CLREDUCE_WORKER_READS=$PWD/home", "check k.cl").exits(1);
}
