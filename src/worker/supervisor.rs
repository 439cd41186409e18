//! `clreduce worker`: serves one parent on standard input and output, and ends when that link does.

use std::fs::File;
use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc::{self, Receiver, TryRecvError};
use std::time::{Duration, Instant};

use anyhow::Context;

use super::meter::{Meter, Spent};
use super::process::{Process, Pulse, give_driver, new_folder};
use super::protocol::{GREETING, HEARTBEAT, Order, Reply, TICK, Task, VERSION};
use super::warm::{self, Warm};
use super::{Driver, DriverOutputs, Fate, Limits, Outcome, Phase, Replay, Script, Start, confinement, host_problem};
use crate::frames;
use crate::os::{self, Family};

/// A link can die without a word. A parent that is still there simply starts another worker.
const LONGEST_IDLE: Duration = Duration::from_secs(600);
const MAX_PRINTED: u64 = 1 << 20;

pub(crate) fn run() -> anyhow::Result<()> {
    os::catch_interrupts()?;
    let mut replies = io::stdout().lock();
    writeln!(replies, "{GREETING}{VERSION}")?;
    let (sender, orders) = mpsc::channel();
    std::thread::spawn(
        move || {
            while frames::receive(&mut io::stdin()).is_ok_and(|order: Order| sender.send(order).is_ok()) {}
        },
    );

    let mut warm = None;
    while let Some(order) = next_order(&orders) {
        let mut last_beat = Instant::now();
        let mut pulse = || {
            if os::interrupted() || matches!(orders.try_recv(), Err(TryRecvError::Disconnected)) {
                return Err(io::ErrorKind::ConnectionAborted.into());
            }
            if last_beat.elapsed() > HEARTBEAT {
                last_beat = Instant::now();
                frames::send(&mut replies, &Reply::StillWorking).map_err(|_| io::ErrorKind::ConnectionAborted)?;
            }
            Ok(())
        };
        let reply = match serve(&order, &mut warm, &mut pulse) {
            Ok(reply) => reply,
            Err(error)
                if error
                    .downcast_ref::<io::Error>()
                    .is_some_and(|error| error.kind() == io::ErrorKind::ConnectionAborted) =>
            {
                break;
            }
            Err(error) => Reply::Refused(format!("{error:#}")),
        };
        if frames::send(&mut replies, &reply).is_err() {
            break;
        }
    }
    Ok(())
}

fn next_order(orders: &Receiver<Order>) -> Option<Order> {
    let since = Instant::now();
    loop {
        match orders.recv_timeout(HEARTBEAT / 4) {
            Err(mpsc::RecvTimeoutError::Timeout) if !os::interrupted() && since.elapsed() < LONGEST_IDLE => {}
            order => return order.ok(),
        }
    }
}

fn serve(order: &Order, warm: &mut Option<Warm>, pulse: Pulse) -> anyhow::Result<Reply> {
    let mut once = |limits: &Limits, wants_files: bool| {
        let mut process = Process::start(&order.driver)?;
        process.send(order);
        let outcome = process.watch(limits, pulse)?.0;
        anyhow::Ok(Outcome {
            files: if wants_files { process.files() } else { Vec::new() },
            last_call: process.last_call(),
            ..outcome
        })
    };
    let outcome = match &order.task {
        Task::FindHostProblems => return Ok(Reply::HostProblems(host_problem::find(order.driver.folders()))),
        Task::ListDevices(limit) => once(&Limits { build: *limit, launch: *limit, other: *limit }, false),
        Task::Run(request) if request.start == Start::Fresh => once(&request.limits, request.inquiry.wants_files),
        Task::Run(request) => warm::serve(order, request, warm, pulse),
        Task::Replay(Replay { limit, .. }) => once(&Limits { build: *limit, launch: *limit, other: *limit }, false),
        Task::Test(script) => test(script, &order.driver, pulse),
    };
    Ok(Reply::Done(Box::new(outcome?)))
}

/// C-Reduce's convention: no arguments, the variant under its own name in the working folder, 0 for a hit.
fn test(script: &Script, driver: &Driver, pulse: Pulse) -> anyhow::Result<Outcome> {
    let folder = new_folder(driver)?;
    let aside = new_folder(driver)?;
    let log = aside.path().join("printed");
    let output = std::fs::write(folder.path().join(&script.file_name), &script.source)
        .and_then(|()| File::options().create(true).append(true).open(&log))
        .with_context(|| host_problem::cannot_write(os::folder_of(folder.path())))?;
    let mut command = if script.is_reproducer { os::own_command() } else { Command::new(&script.path) };
    command.envs(driver.env.iter().cloned());
    if script.is_reproducer {
        command.args(["worker", "--confined"]).arg(&script.path);
        give_driver(&mut command, driver, folder.path())?;
        confinement::prepare(&mut command, driver, folder.path());
    } else if driver.library.is_some() {
        give_driver(&mut command, driver, aside.path())?;
    }
    command.current_dir(&folder).stdin(Stdio::null()).stdout(output.try_clone()?).stderr(output);
    let mut family = Family::spawn(&mut command).with_context(|| format!("cannot run {}", script.path.display()))?;
    let started = Instant::now();
    let mut meter = Meter::new();
    let mut spent = Spent::default();
    let fate = loop {
        pulse()?;
        match family.child.try_wait()? {
            Some(status) if status.success() => break Fate::Finished(DriverOutputs::default()),
            Some(status) => {
                break Fate::Failed {
                    call: "the script".into(),
                    code: status.code().filter(|code| (0..256).contains(code)).unwrap_or(-1),
                };
            }
            None if started.elapsed() > spent.clock + TICK => {
                meter.charge(&mut spent, family.activity());
                if let Some(fate) = spent.overrun(script.limit) {
                    break fate;
                }
            }
            // Short at first, for quick scripts.
            None => std::thread::sleep((started.elapsed() / 20).clamp(Duration::from_micros(500), TICK)),
        }
    };
    let mut printed = Vec::new();
    io::Read::read_to_end(&mut io::Read::take(File::open(log)?, MAX_PRINTED), &mut printed)?;
    Ok(Outcome {
        diagnostics: os::decode_text(&printed),
        launch_time: started.elapsed(),
        ..Outcome::new(fate, Phase::Launch)
    })
}
