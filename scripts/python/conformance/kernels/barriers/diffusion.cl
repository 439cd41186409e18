// Heat spreading round a ring, one ring to a group.
kernel void diffusion(global float *heat, local float *ring, int steps) {
  int item = get_local_id(0), size = get_local_size(0);
  float own = heat[get_global_id(0)];
  for (int step = 0; step < steps; step++) {
    ring[item] = own;
    barrier(CLK_LOCAL_MEM_FENCE);
    own = 0.5f * own + 0.25f * (ring[(item + 1) % size] + ring[(item + size - 1) % size]);
    barrier(CLK_LOCAL_MEM_FENCE);
  }
  heat[get_global_id(0)] = own;
}
