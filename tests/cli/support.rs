//! A folder to work in, and a way to run things there.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Output, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

pub const POCL: &str = "libpocl.so.2";
/// As a driver to test, it builds a hundred times faster than PoCL. That suits tests of injected faults.
pub const OCLGRIND: &str = "/usr/lib/oclgrind/liboclgrind-rt-icd.so";

/// PoCL's `abs_diff` bug, among a little noise.
pub const MISCOMPILED: &str = "uint scaled(uint x) { return x * 3 + 1; }
kernel void k(global uint *o, int n) {
  uint noise = scaled(n);
  o[0] = noise;
  o[1] = abs_diff(n, (int){0}) >> 31;
}
";
pub const LAUNCH: &str = "kernel = 'k'\nglobal = [1]\nlocal = [1]\n[[arg]]\nbuffer = 'uint'\ncount = 2\n[[arg]]\nscalar = 'int'\nvalue = -2147483648\n";

/// For `Sandbox::faulty`: a failure of `MISCOMPILED` that is quick to reduce.
pub const CRASH: &str = "FAULT=crash FAULT_AT=build FAULT_SOURCE=abs_diff";

pub fn project(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub struct Sandbox(tempfile::TempDir);

pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl Sandbox {
    pub fn new() -> Sandbox {
        Sandbox(tempfile::tempdir().unwrap())
    }

    /// With `k.cl` and `k.toml`.
    pub fn with(kernel: &str, launch: &str) -> Sandbox {
        let sandbox = Sandbox::new();
        sandbox.write("k.cl", kernel);
        sandbox.write("k.toml", launch);
        sandbox
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        fs::write(self.path(name), content).unwrap();
    }

    pub fn script(&self, name: &str, body: &str) {
        self.write(name, format!("#!/bin/sh\n{body}\n"));
        self.shell(&format!("chmod +x '{name}'")).exits(0);
    }

    pub fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    pub fn json(&self, name: &str) -> Value {
        serde_json::from_str(&self.read(name)).unwrap()
    }

    /// PoCL is the only installed driver there, whatever this machine has.
    fn prepare(&self, mut command: Command) -> Command {
        self.write(".vendors/pocl.icd", POCL);
        let own = Path::new(env!("CARGO_BIN_EXE_clreduce")).parent().unwrap().display();
        command
            .current_dir(&self.0)
            .stdin(Stdio::null())
            .env("PATH", format!("{own}:{}", std::env::var("PATH").unwrap()));
        command
            .env("OCL_ICD_VENDORS", self.path(".vendors/"))
            .env_remove("OCL_ICD_FILENAMES")
            .env("POCL_CACHE_DIR", self.path(".pocl"));
        // For the files in which a driver or a layer tells a test what it saw.
        self.write("told/.keep", "");
        command.env("SANDBOX", self.0.path()).env("CLREDUCE_WORKER_WRITES", self.path("told"));
        command
    }

    /// `arguments` are a shell's words.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.prepare(Command::new(env!("CARGO_BIN_EXE_clreduce")));
        command.args(shlex::split(arguments).unwrap());
        command
    }

    pub fn clreduce(&self, arguments: &str) -> Ran {
        self.command(arguments).output().unwrap().into()
    }

    pub fn shell(&self, line: &str) -> Ran {
        self.prepare(Command::new("sh")).args(["-c", line]).output().unwrap().into()
    }

    /// Makes `app` from a C file of the project's.
    pub fn build_application(&self, source: &str) {
        self.shell(&format!("cc -Wall -Werror -pthread '{}' -lOpenCL -o app", project(source).display())).exits(0);
    }

    /// Makes `layer.so`, which injects faults.
    pub fn build_layer(&self) {
        let source = project("tests/fixtures/faulty_layer.c");
        self.shell(&format!("cc -Wall -Werror -shared -fPIC -o layer.so '{}'", source.display())).exits(0);
    }

    /// The flags that put the fault-injecting layer over Oclgrind, with settings such as `FAULT=crash`.
    pub fn faulty(&self, settings: &str) -> String {
        self.faulty_on(OCLGRIND, settings)
    }

    pub fn faulty_on(&self, driver: &str, settings: &str) -> String {
        self.build_layer();
        let env: String = settings.split(' ').map(|setting| format!(" --env {setting}")).collect();
        format!("--driver {driver} --env OPENCL_LAYERS={}{env}", self.path("layer.so").display())
    }

    /// Builds `repro.c` from the zip, with every warning an error.
    pub fn build_repro(&self, folder: &str) {
        let mut archive =
            zip::ZipArchive::new(fs::File::open(self.path(&format!("{folder}/reproducer.zip"))).unwrap()).unwrap();
        archive.extract(self.path("unpacked")).unwrap();
        self.shell("cc -std=c99 -O2 -Wall -Wextra -pedantic -Werror unpacked/repro.c -lOpenCL -o repro").exits(0);
    }

    /// With the fault-injecting layer, if that has been built: `repro.c` leaves a path to its reader.
    pub fn repro_on(&self, driver: &str) -> Ran {
        self.write("one/driver.icd", driver);
        self.shell("[ -f layer.so ] && export OPENCL_LAYERS=$PWD/layer.so; OCL_ICD_VENDORS=$PWD/one/ ./repro")
    }

    /// The files in `folder` that have `text` in their names or contents, with those inside zips.
    pub fn holding(&self, folder: &str, text: &str) -> Vec<String> {
        let holds = |bytes: &[u8]| bytes.windows(text.len()).any(|part| part.eq_ignore_ascii_case(text.as_bytes()));
        let mut files = Vec::new();
        for name in self.shell(&format!("cd '{folder}' && find . -type f")).exits(0).out.lines() {
            let content = fs::read(self.path(folder).join(name)).unwrap();
            if let Ok(mut archive) = zip::ZipArchive::new(std::io::Cursor::new(&content)) {
                for index in 0..archive.len() {
                    let mut inner = Vec::new();
                    std::io::Read::read_to_end(&mut archive.by_index(index).unwrap(), &mut inner).unwrap();
                    files.push((format!("{name}, file {index}"), inner));
                }
            }
            files.push((name.to_owned(), content));
        }
        assert!(!files.is_empty(), "{folder} is empty");
        files
            .into_iter()
            .filter(|(name, content)| holds(name.as_bytes()) || holds(content))
            .map(|(name, _)| name)
            .collect()
    }

    /// Starts clreduce, with its output kept for `finish`.
    pub fn start(&self, arguments: &str) -> Child {
        self.command(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
    }

    pub fn signal(&self, child: &Child, signal: &str) {
        self.shell(&format!("kill -{signal} {}", child.id())).exits(0);
    }

    /// The processes that were started in this sandbox and still run.
    pub fn processes(&self) -> Vec<PathBuf> {
        let mark = format!("SANDBOX={}", self.0.path().display());
        let is_ours = |process: &PathBuf| {
            fs::read(process.join("environ"))
                .is_ok_and(|env| env.split(|&byte| byte == 0).any(|entry| entry == mark.as_bytes()))
        };
        fs::read_dir("/proc").unwrap().map(|entry| entry.unwrap().path()).filter(is_ours).collect()
    }
}

/// The deadline only keeps a broken test from waiting for ever.
#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(300), "it never came to pass");
        std::thread::sleep(Duration::from_millis(10));
    }
}

pub fn finish(child: Child) -> Ran {
    child.wait_with_output().unwrap().into()
}

impl From<Output> for Ran {
    fn from(output: Output) -> Ran {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        Ran { code: output.status.code(), out: text(&output.stdout), err: text(&output.stderr) }
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Ran {
        assert_eq!(self.code, Some(code), "{}{}", self.err, self.out);
        self
    }

    #[track_caller]
    pub fn says(self, text: &str) -> Ran {
        assert!(self.out.contains(text) || self.err.contains(text), "no {text:?} in:\n{}{}", self.err, self.out);
        self
    }

    #[track_caller]
    pub fn never_says(self, text: &str) -> Ran {
        assert!(!self.out.contains(text) && !self.err.contains(text), "{text:?} in:\n{}{}", self.err, self.out);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap()
    }
}

pub fn with_habits() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.build_application("tests/fixtures/habits.c");
    sandbox
}
