// A square filter over a picture whose edges repeat.
kernel void convolution(global float *out, global const float *in, constant float *weight, int radius) {
  int x = get_global_id(0), y = get_global_id(1), width = get_global_size(0), height = get_global_size(1);
  float sum = 0;
  for (int dy = -radius; dy <= radius; dy++)
    for (int dx = -radius; dx <= radius; dx++) {
      int from = clamp(y + dy, 0, height - 1) * width + clamp(x + dx, 0, width - 1);
      sum += in[from] * weight[(dy + radius) * (2 * radius + 1) + dx + radius];
    }
  out[y * width + x] = sum;
}
