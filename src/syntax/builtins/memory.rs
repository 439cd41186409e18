//! Functions that reach memory or the host: atomics, fences, copies, `printf`, pipes and enqueuing; and compiler hints.

use super::AtomicOp::{self, *};
use super::Semantics::{self, *};
use super::{Row, row};
use crate::syntax::Space;

const fn legacy(operation: AtomicOp) -> Semantics {
    Atomic { operation, is_c11: false }
}

const fn c11(operation: AtomicOp) -> Semantics {
    Atomic { operation, is_c11: true }
}

const STEP: &str = "words: T(volatile.T*)";
const UPDATE: &str = "words: T(volatile.T*,T)";
const UPDATE_EXPLICIT: &str = "words: T(volatile.T*,T,int) T(volatile.T*,T,int,int)";
// `cl_ext_float_atomics` extends arithmetic to floating-point objects.
const UPDATE_ANY: &str = "words floats: T(volatile.T*,T)";
const UPDATE_ANY_EXPLICIT: &str = "words floats: T(volatile.T*,T,int) T(volatile.T*,T,int,int)";
const COMPARE: &str = "words float double: bool(volatile.T*,T*,T)";
const COMPARE_EXPLICIT: &str = "words float double: bool(volatile.T*,T*,T,int,int) bool(volatile.T*,T*,T,int,int,int)";

pub(super) static ROWS: &[Row] = &[
    row("atomic_add atom_add", UPDATE, legacy(Add)),
    row("atomic_sub atom_sub", UPDATE, legacy(Sub)),
    row("atomic_inc atom_inc", STEP, legacy(Inc)),
    row("atomic_dec atom_dec", STEP, legacy(Dec)),
    row("atomic_min atom_min", UPDATE, legacy(Min)),
    row("atomic_max atom_max", UPDATE, legacy(Max)),
    row("atomic_and atom_and", UPDATE, legacy(And)),
    row("atomic_or atom_or", UPDATE, legacy(Or)),
    row("atomic_xor atom_xor", UPDATE, legacy(Xor)),
    row("atomic_xchg atom_xchg", "words float: T(volatile.T*,T)", legacy(Exchange)),
    row("atomic_cmpxchg atom_cmpxchg", "words: T(volatile.T*,T,T)", legacy(CompareExchange)),
    row("ATOMIC_VAR_INIT", "words floats: T(T)", Identity),
    row("atomic_init", "words floats: void(volatile.T*,T)", c11(Init)),
    row("atomic_load", "words floats: T(volatile.T*)", c11(Load)),
    row("atomic_load_explicit", "words floats: T(volatile.T*,int) T(volatile.T*,int,int)", c11(Load)),
    row("atomic_store", "words floats: void(volatile.T*,T)", c11(Store)),
    row("atomic_store_explicit", "words floats: void(volatile.T*,T,int) void(volatile.T*,T,int,int)", c11(Store)),
    row("atomic_exchange", UPDATE_ANY, c11(Exchange)),
    row("atomic_exchange_explicit", UPDATE_ANY_EXPLICIT, c11(Exchange)),
    row("atomic_compare_exchange_strong", COMPARE, c11(CompareExchange)),
    row("atomic_compare_exchange_strong_explicit", COMPARE_EXPLICIT, c11(CompareExchange)),
    row("atomic_compare_exchange_weak", COMPARE, c11(CompareExchangeWeak)),
    row("atomic_compare_exchange_weak_explicit", COMPARE_EXPLICIT, c11(CompareExchangeWeak)),
    row("atomic_fetch_add", UPDATE_ANY, c11(Add)),
    row("atomic_fetch_add_explicit", UPDATE_ANY_EXPLICIT, c11(Add)),
    row("atomic_fetch_sub", UPDATE_ANY, c11(Sub)),
    row("atomic_fetch_sub_explicit", UPDATE_ANY_EXPLICIT, c11(Sub)),
    row("atomic_fetch_min", UPDATE_ANY, c11(Min)),
    row("atomic_fetch_min_explicit", UPDATE_ANY_EXPLICIT, c11(Min)),
    row("atomic_fetch_max", UPDATE_ANY, c11(Max)),
    row("atomic_fetch_max_explicit", UPDATE_ANY_EXPLICIT, c11(Max)),
    row("atomic_fetch_and", UPDATE, c11(And)),
    row("atomic_fetch_and_explicit", UPDATE_EXPLICIT, c11(And)),
    row("atomic_fetch_or", UPDATE, c11(Or)),
    row("atomic_fetch_or_explicit", UPDATE_EXPLICIT, c11(Or)),
    row("atomic_fetch_xor", UPDATE, c11(Xor)),
    row("atomic_fetch_xor_explicit", UPDATE_EXPLICIT, c11(Xor)),
    row("atomic_flag_test_and_set", "bool(volatile.int*)", c11(TestAndSet)),
    row("atomic_flag_test_and_set_explicit", "bool(volatile.int*,int) bool(volatile.int*,int,int)", c11(TestAndSet)),
    row("atomic_flag_clear", "void(volatile.int*)", c11(Clear)),
    row("atomic_flag_clear_explicit", "void(volatile.int*,int) void(volatile.int*,int,int)", c11(Clear)),
    row("mem_fence", "void(uint)", Fence { acquires: true, releases: true }),
    row("read_mem_fence", "void(uint)", Fence { acquires: true, releases: false }),
    row("write_mem_fence", "void(uint)", Fence { acquires: false, releases: true }),
    row("atomic_work_item_fence", "void(uint,int,int)", Fence { acquires: true, releases: true }),
    row(
        "async_work_group_copy",
        "numbers xN: event_t(local.T*,const.global.T*,size_t,event_t) event_t(global.T*,const.local.T*,size_t,event_t)",
        AsyncCopy,
    ),
    row(
        "async_work_group_strided_copy",
        "numbers xN: event_t(local.T*,const.global.T*,size_t,size_t,event_t) \
            event_t(global.T*,const.local.T*,size_t,size_t,event_t)",
        AsyncCopy,
    ),
    row("wait_group_events", "void(int,event_t*)", WaitEvents),
    row("prefetch", "numbers xN: void(const.global.T*,size_t)", Nothing),
    row("to_global", "global.void*(const.void*)", ToSpace(Space::Global)),
    row("to_local", "local.void*(const.void*)", ToSpace(Space::Local)),
    row("to_private", "private.void*(const.void*)", ToSpace(Space::Private)),
    row("get_fence", "uint(const.void*)", GetFence),
    row("printf", "int(const.constant.char*,...)", Printf),
    row("__builtin_memcpy", "void*(void*,const.void*,size_t)", Memcpy { may_overlap: false }),
    row("__builtin_memmove", "void*(void*,const.void*,size_t)", Memcpy { may_overlap: true }),
    row("__builtin_memset", "void*(void*,int,size_t)", Memset),
    row("__builtin_expect", "long(long,long)", Identity),
    row("__builtin_assume", "void(bool)", Assume),
    row("__builtin_unreachable", "void()", Unreachable),
    row("__builtin_trap", "void()", Trap),
    row("read_pipe write_pipe enqueue_kernel enqueue_marker", "int(...)", Unsupported),
    row(
        "reserve_read_pipe reserve_write_pipe work_group_reserve_read_pipe work_group_reserve_write_pipe \
            sub_group_reserve_read_pipe sub_group_reserve_write_pipe",
        "reserve_id_t(...)",
        Unsupported,
    ),
    row(
        "commit_read_pipe commit_write_pipe work_group_commit_read_pipe work_group_commit_write_pipe \
            sub_group_commit_read_pipe sub_group_commit_write_pipe \
            retain_event release_event set_user_event_status capture_event_profiling_info",
        "void(...)",
        Unsupported,
    ),
    row(
        "get_pipe_num_packets get_pipe_max_packets get_kernel_work_group_size \
            get_kernel_preferred_work_group_size_multiple \
            get_kernel_sub_group_count_for_ndrange get_kernel_max_sub_group_size_for_ndrange",
        "uint(...)",
        Unsupported,
    ),
    row("is_valid_reserve_id is_valid_event", "bool(...)", Unsupported),
    row("create_user_event", "clk_event_t()", Unsupported),
    row("get_default_queue", "queue_t()", Unsupported),
    row("ndrange_1D ndrange_2D ndrange_3D", "ndrange_t(...)", Unsupported),
];
