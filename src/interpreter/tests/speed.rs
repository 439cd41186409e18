//! A measurement, for a release build: `cargo test --release small_kernel -- --ignored --nocapture`.

use std::time::Instant;

use super::*;

#[test]
#[ignore = "it measures, and needs a release build"]
fn small_kernel() {
    let case = case(
        "with global = [64]\nwith local = [2]
        tmp[l] = in[l] * n;
        barrier(CLK_LOCAL_MEM_FENCE);
        int sum = 0;
        for (int i = 0; i < 8; i++) sum += clamp(tmp[i & 1] + in[i], 1, 9);
        if (g < 4) o[g] = sum;",
    );
    assert_eq!(outcome(&case), "45 45 45 45");
    let settings = settings();
    let timed = |_| {
        let start = Instant::now();
        std::hint::black_box(interpret(&case, &settings));
        start.elapsed()
    };
    let mut times: Vec<_> = (0..1001).map(timed).collect();
    times.sort_unstable();
    println!("checking a small kernel takes {:?} (median)", times[times.len() / 2]);
}
