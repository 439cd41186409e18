// How many steps each point takes to escape.
kernel void mandelbrot(global int *steps, int most) {
  int column = get_global_id(0), row = get_global_id(1), width = get_global_size(0);
  float re = 3.0f * column / width - 2.0f, im = 2.5f * row / get_global_size(1) - 1.25f;
  float x = 0, y = 0;
  int step = 0;
  for (; step < most && x * x + y * y <= 4.0f; step++) {
    float next = x * x - y * y + re;
    y = 2.0f * x * y + im;
    x = next;
  }
  steps[row * width + column] = step;
}
