/* The native launcher in the peers' test script: launcher KERNEL PLAN OPTIONS.
 * Names each phase on standard output before it starts, then prints a digest of each buffer.
 * cases.py writes PLAN. Exit 3 means that a call failed. */
#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_ARGS = 256, MAX_SOURCE = 1 << 24 };

static void require(int ok) {
  if (!ok) exit(3);
}

static void phase(const char *name) {
  printf("phase %s\n", name);
  fflush(stdout);
}

/* All NaNs count as one value, since their payloads may differ. */
static uint64_t digest(unsigned char *bytes, size_t size, char kind) {
  for (size_t i = 0; kind == 'f' && i < size / sizeof(float); i++)
    if (isnan(((float *)bytes)[i])) ((float *)bytes)[i] = NAN;
  for (size_t i = 0; kind == 'd' && i < size / sizeof(double); i++)
    if (isnan(((double *)bytes)[i])) ((double *)bytes)[i] = NAN;
  uint64_t hash = 0;
  for (size_t i = 0; i < size; i++) hash = hash * 1000003 + bytes[i];
  return hash;
}

int main(int argc, char **argv) {
  require(argc == 4);
  FILE *file = fopen(argv[1], "rb"), *plan = fopen(argv[2], "rb");
  require(file && plan);
  static char text[MAX_SOURCE];
  text[fread(text, 1, MAX_SOURCE - 2, file)] = '\n';
  const char *source = text;

  char name[256];
  unsigned dimensions, count;
  size_t global[3], local[3];
  require(fscanf(plan, "%255s %u %u", name, &dimensions, &count) == 3);
  require(dimensions <= 3 && count <= MAX_ARGS);
  for (unsigned d = 0; d < dimensions; d++) require(fscanf(plan, "%zu %zu", &global[d], &local[d]) == 2);

  phase("context");
  cl_platform_id platform;
  cl_device_id device;
  cl_int status;
  require(!clGetPlatformIDs(1, &platform, NULL));
  require(!clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);

  phase("build");
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, &status);
  require(!clBuildProgram(program, 1, &device, argv[3], NULL, NULL));
  cl_kernel kernel = clCreateKernel(program, name, &status);
  require(!status);

  phase("launch");
  static struct { char kind; size_t size; unsigned char *bytes; cl_mem memory; } args[MAX_ARGS];
  for (unsigned i = 0; i < count; i++) {
    require(fscanf(plan, " %c %zu:", &args[i].kind, &args[i].size) == 2);
    size_t size = args[i].size;
    void *value = NULL;
    if (args[i].kind != 'l') {
      value = args[i].bytes = malloc(size);
      require(value && fread(value, 1, size, plan) == size);
    }
    if (args[i].kind != 'l' && args[i].kind != 's') {
      args[i].memory = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, size, value, &status);
      value = &args[i].memory;
      size = sizeof(cl_mem);
    }
    require(!clSetKernelArg(kernel, i, size, value));
  }
  require(!clEnqueueNDRangeKernel(queue, kernel, dimensions, NULL, global, local, 0, NULL, NULL));
  require(!clFinish(queue));
  for (unsigned i = 0; i < count; i++) {
    if (!args[i].memory) continue;
    require(!clEnqueueReadBuffer(queue, args[i].memory, CL_TRUE, 0, args[i].size, args[i].bytes, 0, NULL, NULL));
    printf("buffer %llx\n", (unsigned long long)digest(args[i].bytes, args[i].size, args[i].kind));
  }
  phase("done");
  _Exit(0);
}
