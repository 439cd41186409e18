/* A video encoder's host program, which estimates motion in 60 frames. From the 40th on the frames are wider, and
 * there PoCL 3.1 computes a wrong activity. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <stdio.h>
#include <stdlib.h>

enum { WIDTH = 16, HEIGHT = 8, BLOCKS = WIDTH * HEIGHT / 16, FRAMES = 60 };

static void check(cl_int status) {
  if (status != CL_SUCCESS) {
    fprintf(stderr, "OpenCL error %d\n", status);
    exit(2);
  }
}

int main(int argc, char **argv) {
  static char source[1 << 16];
  FILE *file = fopen(argc > 1 ? argv[1] : "kernel.cl", "r");
  if (!file || !fread(source, 1, sizeof source - 1, file)) {
    fputs("cannot read the kernel\n", stderr);
    return 2;
  }

  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &(const char *){source}, NULL, NULL);
  check(clBuildProgram(program, 1, &device, "", NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, "estimate_motion", NULL);

  /* Two frames, two sets of vectors, the modes, the activity, and the count of each mode. */
  static cl_uchar pixels[WIDTH * HEIGHT];
  const size_t sizes[] = {sizeof pixels, sizeof pixels, 4 * BLOCKS, 4 * BLOCKS, BLOCKS, 4 * BLOCKS, 12};
  cl_mem buffers[7];
  for (int i = 0; i < 7; i++) buffers[i] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizes[i], pixels, NULL);

  for (int frame = 0; frame < FRAMES; frame++) {
    cl_int width = frame < 39 ? WIDTH / 2 : WIDTH, height = HEIGHT;
    for (int i = 0; i < WIDTH * HEIGHT; i++) pixels[i] = (i + frame) * 7;
    check(clEnqueueWriteBuffer(queue, buffers[frame % 2], CL_TRUE, 0, sizeof pixels, pixels, 0, NULL, NULL));
    for (int i = 0; i < 7; i++) check(clSetKernelArg(kernel, i, sizeof(cl_mem), &buffers[i < 4 ? i ^ frame % 2 : i]));
    check(clSetKernelArg(kernel, 7, sizeof width, &width));
    check(clSetKernelArg(kernel, 8, sizeof height, &height));
    check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, (size_t[]){4, 2}, (size_t[]){4, 1}, 0, NULL, NULL));
  }
  check(clFinish(queue));
  printf("encoded %d frames\n", FRAMES);
  return 0;
}
