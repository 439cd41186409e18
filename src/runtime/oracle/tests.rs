use super::*;
use crate::runtime::passes::testing::{trace, with_program_and};
use crate::sides::fake::{FakeSide, sides_of};

fn expect(trace: &Trace) -> Result<Expectation, Mistake> {
    CallOracle::new(&sides_of(FakeSide::sound(), FakeSide::sound()), crate::oracle::Which::Tested)
        .expect(trace, &|_, options| options.is_empty())
}

/// What the last call must find, with `None` for a byte that may be anything.
fn last_read(trace: &Trace) -> Vec<Option<u8>> {
    let mut bytes = vec![None; 64];
    for check in &expect(trace).unwrap().plan.calls.last().unwrap().checks {
        bytes[check.offset..]
            .iter_mut()
            .zip(check.expected.iter())
            .for_each(|(byte, expected)| *byte = Some(*expected));
    }
    bytes
}

fn objection(trace: &Trace) -> String {
    expect(trace).err().expect("it is refused").why
}

#[test]
fn a_view_shares_its_parent_s_bytes() {
    let bytes = last_read(&trace("View(6, 32); Fill(4, 8); Release(8); Read(4, 6)"));
    assert_eq!([bytes[31], bytes[32], bytes[39], bytes[40]], [7, 1, 1, 7].map(Some));
}

#[test]
fn a_held_launch_sees_what_was_written_meanwhile() {
    let calls = "Argument(12, 6); Gate(); Launch(4, 12, 16); Queue(0); Fill(20, 6); Finish(20); Set(16, 0); Read(4, 6)";
    let bytes = last_read(&with_program_and("kernel void k(global uchar *p) { p[9] = p[0] + 1; }", "", calls));
    assert_eq!(bytes[8..11], [7, 2, 7].map(Some));
}

#[test]
fn a_value_that_may_be_rounded_is_not_checked() {
    let source = "kernel void k(global float *p) { p[1] = sin(p[0] + 1.0f); }";
    let bytes = last_read(&with_program_and(source, "", "Argument(12, 6); Launch(4, 12); Read(4, 6)"));
    assert_eq!([bytes[3], bytes[4], bytes[7], bytes[8]], [Some(7), None, None, Some(7)]);
}

#[test]
fn padding_and_the_build_s_own_macros_are_not_checked() {
    let read = |source| last_read(&with_program_and(source, "", "Argument(12, 6); Launch(4, 12); Read(4, 6)"));
    let bytes =
        read("typedef struct { char c; long l; } S; kernel void k(global S *p) { S s; s.c = 1; s.l = 2; *p = s; }");
    assert_eq!([bytes[0], bytes[1], bytes[7], bytes[8], bytes[17]], [Some(1), None, None, Some(2), Some(7)]);
    let bytes = read(
        "typedef struct { char c; long l; } S; kernel void k(global int *p) { S s = {1, 2}; *(global S *)p = s; }",
    );
    assert_eq!([bytes[1], bytes[7], bytes[8]], [None, None, Some(2)]);
    assert_eq!(read("kernel void k(global uchar *p) { *p = sizeof __FILE__; }")[0], None);
}

#[test]
fn mistakes_are_refused() {
    for (calls, why) in [
        ("Queue(1); Fill(8, 6); Read(8, 6)", "nothing orders"),
        ("Release(6); Fill(4, 6)", "not there"),
        ("View(6, 48)", "outside its parent"),
        ("View(6, 0); Read(4, 8)", "outside its memory"),
        ("Gate(); Read(4, 6, 8)", "has no status"),
        ("Gate(); Set(8, 0); Set(8, 0)", "cannot take"),
        ("Gate(); Fill(4, 6, 8); Release(6)", "released while"),
    ] {
        assert!(objection(&trace(calls)).contains(why), "{calls}");
    }
    let overrun = with_program_and("kernel void k(global int *p) { p[16] = 1; }", "", "Argument(12, 6); Launch(4, 12)");
    assert!(objection(&overrun).contains("its kernel has a fault"));
}

#[test]
fn a_missing_flush_is_a_doubt() {
    let doubts = |calls| expect(&trace(calls)).unwrap().doubts.len();
    assert_eq!(doubts("Queue(0); Fill(8, 6); Read(4, 6, 11)"), 1);
    assert_eq!(doubts("Queue(0); Fill(8, 6); Flush(8); Read(4, 6, 11)"), 0);
}

#[test]
fn every_command_gets_to_end_unless_its_context_has_failed() {
    let closing = |calls| {
        let trace = trace(calls);
        expect(&trace).unwrap().plan.calls[trace.calls.len()..]
            .iter()
            .map(|planned| planned.call.name())
            .collect::<Vec<_>>()
    };
    assert_eq!(closing("Gate(); Fill(4, 6, 8)"), ["clSetUserEventStatus", "clFinish"]);
    assert!(closing("Gate(); Fill(4, 6, 8); Set(8, -1)").is_empty() && closing("Read(4, 6)").is_empty());
}

#[test]
fn a_refusal_is_the_driver_s_fault_only_if_the_call_must_succeed() {
    let planned = |mut trace: Trace, status| {
        trace.calls.last_mut().unwrap().refused = Some(status);
        expect(&trace).unwrap().plan.calls[trace.calls.len() - 1].status
    };
    assert_eq!(planned(trace("Fill(4, 6)"), -30), Some(0));
    assert_eq!(planned(trace("Fill(4, 6)"), -5), Some(-5));
    assert_eq!(planned(trace("View(6, 0); Read(4, 8)"), -30), Some(-30));
    let build = |options| Trace { calls: with_program_and("", options, "").calls[..5].into(), turns: 0 };
    assert_eq!([planned(build(""), -11), planned(build("-DBROKEN"), -11)], [Some(0), Some(-11)]);
}

#[test]
fn a_loop_is_checked_only_where_each_turn_gives_the_same() {
    let looped = |source| {
        let mut trace = with_program_and(source, "", "Argument(12, 6); Launch(4, 12); Read(4, 6)");
        trace.calls[7..].iter_mut().for_each(|call| call.is_repeated = true);
        Trace { turns: 100, ..trace }
    };
    assert_eq!(last_read(&looped("kernel void k(global uchar *p) { p[0] = 3; }"))[0], Some(3));
    assert_eq!(last_read(&looped("kernel void k(global uchar *p) { p[1] = p[0]++ > 50; }"))[1], None);
}

#[test]
fn a_loop_may_not_use_up_references() {
    let looped = |calls, body| {
        let mut trace = trace(calls);
        trace.calls.iter_mut().rev().take(body).for_each(|call| call.is_repeated = true);
        expect(&Trace { turns: 100, ..trace }).is_ok()
    };
    assert!(!looped("Retain(6); Retain(6); Retain(6); Release(6)", 1));
    assert!(looped("Retain(6); Release(6)", 2) && looped("View(6, 0); Release(8)", 2));
}

#[test]
fn an_argument_must_fit_its_parameter() {
    for source in ["kernel void k(long n) {}", "kernel void k(read_only image2d_t i) {}", "kernel void k() {}"] {
        assert!(objection(&with_program_and(source, "", "Argument(12, 6)")).contains("parameter takes"), "{source}");
    }
    assert!(objection(&with_program_and("void k() {}", "", "")).contains("no such kernel"));
}

#[test]
fn shared_memory_is_freed_whole_and_after_all_of_its_commands() {
    let shared = "Shared(); Queue(0); SharedFill(4, 8, 0); SharedFill(10, 8, 8); Finish(10)";
    assert!(objection(&trace(&format!("{shared}; Free(8, 0)"))).contains("in use"));
    assert!(objection(&trace(&format!("{shared}; Finish(4); Free(8, 8)"))).contains("no allocation"));
    assert!(expect(&trace(&format!("{shared}; Finish(4); Free(8, 0)"))).is_ok());
}

#[test]
fn a_context_need_not_work_once_a_command_was_terminated() {
    let doubts = |calls| expect(&trace(calls)).unwrap().doubts.len();
    assert_eq!(doubts("Gate(); Set(8, -1); Read(4, 6, 8)"), 0);
    assert_eq!(doubts("Gate(); Set(8, -1); Read(4, 6, 8); Read(4, 6)"), 1);
    assert_eq!(doubts("Gate(); Fill(4, 6, 8); Set(8, -1); Read(4, 6)"), 1);
}

#[test]
fn a_blocking_write_may_or_may_not_wait() {
    let mut late = trace("Read(4, 6); Write(4, 6)");
    late.calls[3].arguments[2] = Value::Number(0);
    let plan = expect(&late).unwrap().plan;
    let checking = plan.calls.iter().filter(|planned| !planned.checks.is_empty());
    assert_eq!(Vec::from_iter(checking.map(|planned| planned.call.name())), ["clFinish"]);

    let doubts = |calls| expect(&trace(calls)).unwrap().doubts.len();
    assert_eq!(doubts("Queue(0); Write(4, 6); Read(8, 6)"), 1);
    assert_eq!(doubts("Queue(0); Write(4, 6); Read(8, 6, 11)"), 0);
    assert!(objection(&trace("Gate(); Write(4, 6, 8); Set(8, 0)")).contains("user event"));
}
