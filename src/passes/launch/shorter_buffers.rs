//! Shortens buffers, images and local memory. It needs a guard that sees accesses past their ends.
//!
//! `count = 256` → `count = 1`, 2, 4 …

use crate::case::{Change, Edit};
use crate::launch::{Arg, MemoryObject};
use crate::passes::Subject;

pub(crate) fn propose(subject: &Subject) -> Vec<Edit> {
    let args = subject.launch.args().iter().enumerate().filter(|_| subject.seen.bounds_are_checked);
    let mut edits: Vec<(usize, Edit)> = Vec::new();
    for (index, arg) in args {
        edits.extend(shorter(arg).into_iter().map(|arg| Edit::new().change(Change::SetArg(index, arg))).enumerate());
    }
    edits.sort_by_key(|(rank, _)| *rank);
    edits.into_iter().map(|(_, edit)| edit).collect()
}

/// Small powers of two, and then ever larger steps up to half: the data of each is a copy.
fn lengths_below(length: usize) -> Vec<usize> {
    let powers = (0..usize::BITS).map(|exponent| 1 << exponent).take_while(|&shorter| shorter < length);
    powers.filter(|&shorter: &usize| shorter <= 1024 || shorter.ilog2() % 4 == 0 || shorter * 2 >= length).collect()
}

fn shorter(arg: &Arg) -> Vec<Arg> {
    match arg {
        Arg::Local(bytes) => lengths_below(*bytes).into_iter().filter(|&bytes| bytes >= 4).map(Arg::Local).collect(),
        Arg::Memory(memory @ MemoryObject { image: Some(image), .. }) => {
            lengths_below(image.size.iter().copied().max().unwrap_or(1))
                .into_iter()
                .filter_map(|most| cropped(memory, most))
                .collect()
        }
        Arg::Memory(MemoryObject { data, .. }) => {
            lengths_below(data.count()).into_iter().map(|count| arg.with_data(data.slice(0..count))).collect()
        }
        _ => Vec::new(),
    }
}

fn cropped(memory: &MemoryObject, most: usize) -> Option<Arg> {
    let old = memory.image.as_ref()?.region();
    let mut image = memory.image.clone()?;
    image.size.iter_mut().for_each(|size| *size = most.min(*size));
    let [width, height, depth] = image.region();
    let pixel = memory.data.element.size();
    let rows = (0..depth).flat_map(|z| (0..height).map(move |y| (z * old[1] + y) * old[0] * pixel));
    let bytes: Vec<u8> = rows.flat_map(|start| &memory.data.bytes[start..start + width * pixel]).copied().collect();
    Some(Arg::Memory(MemoryObject {
        data: memory.data.with_bytes(bytes),
        image: Some(image),
        access: memory.access,
        ulps: memory.ulps,
        expected: None,
    }))
}

#[test]
fn keeps_the_start_and_needs_bounds_checks() {
    use crate::passes::testing::*;
    let launch = "kernel = 'k'\nglobal = [1]\n[[arg]]\nimage = '2d'\nsize = [3, 3]\norder = 'r'\nchannel = 'unsigned_int8'\nfill = 'iota'";
    let before = case("kernel void k(image2d_t i) {}", launch);
    let shortened =
        results(propose, &before, &crate::case::Observations { bounds_are_checked: true, ..Default::default() });
    assert_eq!(
        shortened.iter().map(|case| case.launch.args()[0].data().unwrap().bytes.to_vec()).collect::<Vec<_>>(),
        [vec![0], vec![0, 1, 3, 4]]
    );
    assert!(results(propose, &before, &Default::default()).is_empty());
}
