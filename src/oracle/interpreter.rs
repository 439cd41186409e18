//! How long the interpreter is given.

use std::time::{Duration, Instant};

use crate::case::Case;
use crate::interpreter::{self, Answer, Budget, Settings, Target};
use crate::os;
use crate::problem::Problem;

/// The name by which `--driver` asks for it.
pub(super) const INTERPRETER: &str = "interpreter";

/// Some seconds' work. A group that needs more has very likely met an endless loop.
const GROUP_STEPS: u64 = 1 << 31;
const WHOLE_LAUNCH: Duration = Duration::from_secs(600);

/// Interprets a case of which nothing is known yet. A `timeout` takes the place of both limits above.
pub(crate) fn interpret(case: &Case, covers_all: bool, timeout: Option<Duration>) -> Result<Answer, Problem> {
    let started = Instant::now();
    let is_over = || os::interrupted() || started.elapsed() > timeout.unwrap_or(WHOLE_LAUNCH);
    let budget = Budget { steps: u64::MAX, group_steps: timeout.map_or(GROUP_STEPS, |_| u64::MAX), is_over: &is_over };
    let answer = interpreter::interpret(
        case,
        &Settings { options: &Default::default(), target: Target::ANY, budget, covers_all },
    );
    if os::interrupted() { Err(Problem::Interrupted) } else { Ok(answer) }
}
