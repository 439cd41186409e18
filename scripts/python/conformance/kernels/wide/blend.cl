// No loop, and four million work-items.
kernel void blend(global float *out, global const float *a, global const float *b, float share) {
  size_t i = get_global_id(0);
  out[i] = share * a[i] + (1.0f - share) * b[i];
}
