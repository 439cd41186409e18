// Sorts each group's keys.
kernel void bitonic(global int *keys, local int *part) {
  uint item = get_local_id(0);
  part[item] = keys[get_global_id(0)];
  for (uint run = 2; run <= get_local_size(0); run *= 2)
    for (uint distance = run / 2; distance > 0; distance /= 2) {
      barrier(CLK_LOCAL_MEM_FENCE);
      uint partner = item ^ distance;
      if (partner > item) {
        int low = part[item], high = part[partner];
        if ((low > high) == ((item & run) == 0)) {
          part[item] = high;
          part[partner] = low;
        }
      }
    }
  barrier(CLK_LOCAL_MEM_FENCE);
  keys[get_global_id(0)] = part[item];
}
