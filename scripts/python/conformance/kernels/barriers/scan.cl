// Running sums within each group, by doubling the distance.
kernel void scan(global uint *out, global const uint *in, local uint *sums) {
  uint item = get_local_id(0);
  sums[item] = in[get_global_id(0)];
  for (uint distance = 1; distance < get_local_size(0); distance *= 2) {
    barrier(CLK_LOCAL_MEM_FENCE);
    uint before = item >= distance ? sums[item - distance] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    sums[item] += before;
  }
  out[get_global_id(0)] = sums[item];
}
