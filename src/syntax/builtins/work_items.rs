//! Functions that tell a work-item where it is, and those that the items of a group call together.

use super::Collective::{self, *};
use super::Fold::*;
use super::Semantics::{self, Barrier, SubGroupBarrier, WorkItem};
use super::WorkItemQuery::*;
use super::{CollectiveScope, Row, row};

const fn work_group(operation: Collective) -> Semantics {
    Semantics::Collective { scope: CollectiveScope::WorkGroup, operation }
}

const BY_DIMENSION: &str = "size_t(uint)";
const GROUP_FOLD: &str = "words floats: T(T)";

pub(super) static ROWS: &[Row] = &[
    row("get_work_dim", "uint()", WorkItem(WorkDim)),
    row("get_global_size", BY_DIMENSION, WorkItem(GlobalSize)),
    row("get_global_id", BY_DIMENSION, WorkItem(GlobalId)),
    row("get_local_size", BY_DIMENSION, WorkItem(LocalSize)),
    row("get_enqueued_local_size", BY_DIMENSION, WorkItem(EnqueuedLocalSize)),
    row("get_local_id", BY_DIMENSION, WorkItem(LocalId)),
    row("get_num_groups", BY_DIMENSION, WorkItem(NumGroups)),
    row("get_group_id", BY_DIMENSION, WorkItem(GroupId)),
    row("get_global_offset", BY_DIMENSION, WorkItem(GlobalOffset)),
    row("get_global_linear_id", "size_t()", WorkItem(GlobalLinearId)),
    row("get_local_linear_id", "size_t()", WorkItem(LocalLinearId)),
    row("get_sub_group_size", "uint()", WorkItem(SubGroupSize)),
    row("get_max_sub_group_size", "uint()", WorkItem(MaxSubGroupSize)),
    row("get_num_sub_groups", "uint()", WorkItem(NumSubGroups)),
    row("get_enqueued_num_sub_groups", "uint()", WorkItem(EnqueuedNumSubGroups)),
    row("get_sub_group_id", "uint()", WorkItem(SubGroupId)),
    row("get_sub_group_local_id", "uint()", WorkItem(SubGroupLocalId)),
    row("barrier", "void(uint)", Barrier),
    row("work_group_barrier", "void(uint) void(uint,int)", Barrier),
    row("sub_group_barrier", "void(uint) void(uint,int)", SubGroupBarrier),
    row("work_group_all", "int(int)", work_group(Reduce(LogicalAnd))),
    row("work_group_any", "int(int)", work_group(Reduce(LogicalOr))),
    row(
        "work_group_broadcast",
        "words floats: T(T,size_t) T(T,size_t,size_t) T(T,size_t,size_t,size_t)",
        work_group(Broadcast),
    ),
    row("work_group_reduce_add", GROUP_FOLD, work_group(Reduce(Add))),
    row("work_group_reduce_min", GROUP_FOLD, work_group(Reduce(Min))),
    row("work_group_reduce_max", GROUP_FOLD, work_group(Reduce(Max))),
    row("work_group_scan_inclusive_add", GROUP_FOLD, work_group(ScanInclusive(Add))),
    row("work_group_scan_inclusive_min", GROUP_FOLD, work_group(ScanInclusive(Min))),
    row("work_group_scan_inclusive_max", GROUP_FOLD, work_group(ScanInclusive(Max))),
    row("work_group_scan_exclusive_add", GROUP_FOLD, work_group(ScanExclusive(Add))),
    row("work_group_scan_exclusive_min", GROUP_FOLD, work_group(ScanExclusive(Min))),
    row("work_group_scan_exclusive_max", GROUP_FOLD, work_group(ScanExclusive(Max))),
];
