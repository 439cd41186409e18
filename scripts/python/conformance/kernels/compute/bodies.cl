// The pull of all bodies on each one.
kernel void bodies(global float4 *pull, global const float4 *body, int count) {
  float4 here = body[get_global_id(0)], sum = 0;
  for (int i = 0; i < count; i++) {
    float4 other = body[i];
    float4 towards = other - here;
    towards.w = 0;
    float inverse = rsqrt(dot(towards, towards) + 0.01f);
    sum += towards * (other.w * inverse * inverse * inverse);
  }
  pull[get_global_id(0)] = sum;
}
