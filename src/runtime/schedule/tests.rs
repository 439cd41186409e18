use super::*;
use crate::runtime::passes::testing::trace;

/// The steps from call 8 on. Threads are in brackets, and a callback's calls in braces.
fn shown(trace: &Trace) -> String {
    fn all(steps: &[Step]) -> String {
        steps.iter().map(one).collect::<Vec<_>>().join(" ")
    }
    fn one(step: &Step) -> String {
        match step {
            Step::Call(id) => id.to_string(),
            Step::Loop(body) => format!("loop({})", all(body)),
            Step::Threads(threads) => {
                format!("[{}]", threads.iter().map(|own| all(own)).collect::<Vec<_>>().join(" | "))
            }
            Step::SetCallback(id, body) => {
                format!("{id}{{{}}}", body.iter().map(Id::to_string).collect::<Vec<_>>().join(" "))
            }
            Step::AwaitCallback(id) => format!("await{id}"),
        }
    }
    all(&Schedule::concurrent(trace).unwrap().steps).replacen("2 4 6 ", "", 1)
}

#[track_caller]
fn is_scheduled(calls: &str, expected: &str) {
    assert_eq!(shown(&trace(calls)), expected);
}

#[test]
fn threads_with_their_own_objects_overlap() {
    is_scheduled(
        "Queue(0); Buffer(); T1 Fill(4, 6); T2 Fill(8, 10); T1 Finish(4); T2 Finish(8)",
        "8 10 [12 16 | 14 18]",
    );
}

#[test]
fn threads_that_share_bytes_or_an_event_take_turns() {
    is_scheduled("Queue(0); T1 Fill(4, 6); T1 Finish(4); T2 Read(8, 6)", "8 10 12 14");
    is_scheduled("Queue(0); View(6, 0); T1 Read(4, 6); T2 Fill(8, 10)", "8 10 12 14");
    is_scheduled("Queue(0); T1 Marker(4); T2 Marker(8, 11)", "8 10 12");
    is_scheduled("Queue(0); T1 Read(4, 6); T2 Read(8, 6)", "8 [10 | 12]");
}

#[test]
fn a_launch_touches_its_arguments() {
    let setup = "Program(); Build(); Kernel(); Argument(12, 6); Queue(0)";
    is_scheduled(&format!("{setup}; T1 Launch(4, 12); T1 Finish(4); T2 Read(16, 6)"), "8 10 12 14 16 18 20 22");
}

#[test]
fn a_queue_is_shared_by_threads_that_each_wait_for_their_own() {
    is_scheduled("Buffer(); T1 Fill(4, 6); T2 Fill(4, 8); T2 Read(4, 8); T1 Finish(4)", "8 [10 16 | 12 14]");
    is_scheduled("Buffer(); T1 Fill(4, 6); T2 Read(4, 8)", "8 10 12");
    is_scheduled("Buffer(); T1 Fill(4, 6); T2 Fill(4, 8)", "8 [10 14 | 12 16]");
}

#[test]
fn no_thread_counts_on_another_to_wait() {
    is_scheduled("Queue(0); Fill(4, 6); T1 Finish(4); T2 Read(8, 6)", "8 10 12 14");
}

#[test]
fn only_a_reference_of_its_own_is_released_beside_a_use() {
    is_scheduled("T1 Retain(6); T2 Retain(6); T1 Release(6); T2 Release(6)", "[8 12 | 10 14]");
    is_scheduled("T1 Retain(6); T2 Release(6)", "8 10");
}

#[test]
fn a_gate_is_set_beside_a_wait_but_not_before_its_time() {
    is_scheduled("Gate(); Fill(4, 6, 8); T1 Set(8, 0); Finish(4)", "8 10 [12 | 14]");
    is_scheduled("Gate(); Queue(0); Fill(4, 6, 8); T1 Read(10, 6); T2 Set(8, 0)", "8 10 12 14 16");
}

#[test]
fn each_thread_has_its_own_loop() {
    let mut looped = trace("T1 Retain(6); T2 Retain(6); T1 Release(6); T2 Release(6)");
    looped.calls[3..].iter_mut().for_each(|call| call.is_repeated = true);
    assert_eq!(shown(&looped), "[loop(8 12) | loop(10 14)]");
}

#[test]
fn a_callback_is_awaited_only_where_a_call_needs_it() {
    is_scheduled("Marker(4); Callback(9); Finish(4); C10 Release(6); Finish(4)", "8 10{14} 12 16 await10");
    is_scheduled(
        "Queue(0); Marker(4); Callback(11); Finish(4); C12 Fill(8, 6); Read(8, 6)",
        "8 10 12{16} 14 await12 18",
    );
}

#[test]
fn a_callback_that_might_not_come_in_time_makes_no_calls() {
    // The wait for it would come before anything has flushed its event.
    is_scheduled("Marker(4); Callback(9); Finish(4); C10 Fill(4, 6); Finish(4)", "8 10 12 14 16");
    // Its event waits for the gate that it sets.
    is_scheduled("Gate(); Marker(4, 8); Callback(11); C12 Set(8, 0); Finish(4)", "8 10 12 14 16");
    is_scheduled("Gate(); Marker(4); Callback(11); C12 Set(8, 0); Finish(4)", "8 10 12{14} 16 await12");
}

#[test]
fn a_callback_never_blocks() {
    is_scheduled("Queue(0); Marker(4); Callback(11); Finish(4); C12 Finish(8)", "8 10 12 14 16");
}

#[test]
fn a_last_callback_gets_its_flush() {
    is_scheduled("Marker(4); Callback(9); C10 Release(6)", "8 10{12} 14 await10");
}

#[test]
fn a_callback_that_borrows_a_reference_is_awaited_before_the_last_release() {
    is_scheduled(
        "Marker(4); Callback(9); Finish(4); C10 Retain(6); C10 Release(6); Release(6)",
        "8 10{14 16} 12 await10 18",
    );
}

#[test]
fn a_callback_does_not_flush_its_own_event() {
    is_scheduled("Marker(4); Callback(9); Finish(4); C10 Fill(4, 6); C10 Flush(4)", "8 10 12 14 16");
}

#[test]
fn no_callback_is_awaited_beside_a_failed_gate() {
    is_scheduled("Gate(); Set(8, -1); Marker(4, 8); Flush(4); Callback(13); C16 Release(6)", "8 10 12 14 16 18");
}

#[test]
fn a_refused_command_may_be_running() {
    let mut refused = trace("Queue(0); Fill(4, 6); T1 Finish(4); T2 Read(8, 6)");
    refused.calls[4].refused = Some(opencl_sys::CL_INVALID_VALUE);
    assert_eq!(shown(&refused), "8 10 12 14");
}

#[test]
fn a_launch_in_a_loop_has_the_arguments_of_the_turn_before() {
    let setup = "Program(); Build(); Kernel(); Argument(12, 6); Queue(0); Buffer()";
    let mut looped = trace(&format!("{setup}; T1 Launch(4, 12); T1 Finish(4); T1 Argument(12, 18); T2 Read(16, 18)"));
    looped.calls[9..].iter_mut().for_each(|call| call.is_repeated = true);
    assert_eq!(shown(&looped), "8 10 12 14 16 18 loop(20 22 24 26)");
}
