/* {{ summary }}
{% include "opening.c" %}
{% if llvm_library %}
#include <dlfcn.h>
{% endif %}
{% if has_depth_image %}
#ifndef CL_DEPTH /* Newer headers have it only from OpenCL 2.0 on. */
#define CL_DEPTH 0x10BD
#endif
{% endif %}
{% set out = "stderr" if compares_text else "stdout" %}
{% set memories = args | selectattr("kind", "in", ["buffer", "image"]) | list %}

static const char *source[] = {
{% for line in source %}
    {{ line }},
{% else %}
    "\n",
{% endfor %}
};
{% for arg in args if arg.array %}
{% if loop.first %}

{% endif %}
static {{ arg.array.type }} arg{{ arg.index }}[{{ arg.array.length }}] = { {{- arg.array["items"] -}} }; /* {{ arg.name }} */
{% endfor %}
{% for arg in memories %}
static {{ arg.array.type }} result{{ arg.index }}[{{ 2 if runs_both else 1 }}][{{ arg.array.length }}];
{% endfor %}

{% include "device.c" %}

static void run(cl_device_id device, const char *options{{ ", int side" if memories else "" }}) {
  cl_int status;
{% if runs_both %}
  static cl_context context;
  if (!context) {
    context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
    check(status, "clCreateContext");
  }
{% else %}
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, &status);
  check(status, "clCreateContext");
{% endif %}
  cl_command_queue queue = clCreateCommandQueue(context, device, 0, &status);
  check(status, "clCreateCommandQueue");
  cl_program program = clCreateProgramWithSource(context, sizeof source / sizeof *source, source, NULL, &status);
  check(status, "clCreateProgramWithSource");
  status = clBuildProgram(program, 1, &device, options, NULL, NULL);
  if (status == CL_BUILD_PROGRAM_FAILURE) {
    static char build_log[1 << 16];
    clGetProgramBuildInfo(program, device, CL_PROGRAM_BUILD_LOG, sizeof build_log - 1, build_log, NULL);
    fprintf({{ out }}, "the build failed:\n%s\n", build_log);
    exit({{ 1 if is_rejection else 2 }});
  }
  check(status, "clBuildProgram");
{% if call %}
  cl_kernel kernel = clCreateKernel(program, {{ call.kernel }}, &status);
  check(status, "clCreateKernel");

{% for arg in args %}
{% set i = arg.index %}
{% if arg.array and arg.array.rule %}
  for (size_t i = 0; i < {{ arg.array.length }}; i++) arg{{ i }}[i] = {{ arg.array.rule }};
{% endif %}
{% if arg.kind == "buffer" or (arg.kind == "image" and arg.shape == "1D_BUFFER") %}
  cl_mem {{ "memory" if arg.kind == "buffer" else "pixels" }}{{ i }} = clCreateBuffer(context, {{ arg.access }}CL_MEM_COPY_HOST_PTR, sizeof arg{{ i }}, arg{{ i }}, &status);
  check(status, "clCreateBuffer");
{% endif %}
{% if arg.kind == "image" %}
  cl_image_format format{{ i }} = { {{- arg.format -}} };
  cl_image_desc shape{{ i }} = {.image_type = CL_MEM_OBJECT_IMAGE{{ arg.shape }}, .image_width = {{ arg.size[0] }}, .image_height = {{ arg.size[1] }},
                          .image_depth = {{ arg.size[2] }}, .image_array_size = {{ arg.size[3] }}};
{% if arg.shape == "1D_BUFFER" %}
  shape{{ i }}.buffer = pixels{{ i }};
  cl_mem memory{{ i }} = clCreateImage(context, 0, &format{{ i }}, &shape{{ i }}, NULL, &status);
{% else %}
  cl_mem memory{{ i }} = clCreateImage(context, {{ arg.access }}CL_MEM_COPY_HOST_PTR, &format{{ i }}, &shape{{ i }}, arg{{ i }}, &status);
{% endif %}
  check(status, "clCreateImage");
{% endif %}
{% if arg.kind == "sampler" %}
  cl_sampler sampler{{ i }} = clCreateSampler(context, {{ arg.modes }}, &status);
  check(status, "clCreateSampler");
  CALL(clSetKernelArg, kernel, {{ i }}, sizeof sampler{{ i }}, &sampler{{ i }});
{% elif arg.kind == "value" %}
  CALL(clSetKernelArg, kernel, {{ i }}, sizeof arg{{ i }}, arg{{ i }});
{% elif arg.kind == "local" %}
  CALL(clSetKernelArg, kernel, {{ i }}, {{ arg.bytes }}, NULL);
{% elif arg.kind == "null" %}
  CALL(clSetKernelArg, kernel, {{ i }}, sizeof(cl_mem), &(cl_mem){NULL});
{% else %}
  CALL(clSetKernelArg, kernel, {{ i }}, sizeof(cl_mem), &memory{{ arg.owner if arg.kind == "same" else i }});
{% endif %}
{% endfor %}
  const size_t global[] = { {{- call.global -}} }{{ ", local[] = {" ~ call.local ~ "}" if call.local else "" }}{{ ", offset[] = {" ~ call.offset ~ "}" if call.offset else "" }};
  cl_event event;
  cl_int ending;
  CALL(clEnqueueNDRangeKernel, queue, kernel, {{ call.dimensions }}, {{ "offset" if call.offset else "NULL" }}, global, {{ "local" if call.local else "NULL" }}, 0, NULL, &event);
  CALL(clFinish, queue);
  CALL(clGetEventInfo, event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof ending, &ending, NULL);
  check(ending, "the kernel's event");

{% for arg in memories %}
{% set i = arg.index %}
{% if arg.kind == "image" %}
  const size_t origin{{ i }}[3] = {0}, region{{ i }}[] = { {{- arg.region | join(", ") -}} };
  CALL(clEnqueueReadImage, queue, memory{{ i }}, CL_TRUE, origin{{ i }}, region{{ i }}, 0, 0, result{{ i }}[side], 0, NULL, NULL);
{% else %}
  CALL(clEnqueueReadBuffer, queue, memory{{ i }}, CL_TRUE, 0, sizeof arg{{ i }}, result{{ i }}[side], 0, NULL, NULL);
{% endif %}
{% endfor %}
  CALL(clReleaseKernel, kernel);
{% for arg in args if arg.kind == "sampler" %}
  CALL(clReleaseSampler, sampler{{ arg.index }});
{% endfor %}
{% for arg in memories %}
  CALL(clReleaseMemObject, memory{{ arg.index }});
{% endfor %}
{% endif %}
  CALL(clReleaseProgram, program);
  CALL(clReleaseCommandQueue, queue);
{% if not runs_both %}
  CALL(clReleaseContext, context);
{% endif %}
}
{% for type in comparers %}

static int differs_{{ type.name }}(const char *name, const void *first, const char *first_is, const void *second, const char *second_is{{ ", double tolerance" if type.is_float else "" }}) {
  cl_{{ type.name }} a, b;
  memcpy(&a, first, sizeof a);
  memcpy(&b, second, sizeof b);
  printf("%s: {{ type.format }} (%s), {{ type.format }} (%s)\n", name, ({{ type.cast }})a, first_is, ({{ type.cast }})b, second_is);
{% if type.is_float %}
  return a != b && !(a - b <= tolerance && b - a <= tolerance) && (a == a || b == b);
{% else %}
  return a != b;
{% endif %}
}
{% endfor %}
{% if compares_text %}

/* Runs the kernel, shows what it prints, and gives a number that is the same for any order of the lines. */
static cl_uint text_digest(cl_device_id device, const char *options, const char *label) {
  cl_uint sum = 0, line = 1;
  if (!freopen("repro-output.txt", "w+", stdout)) exit(2);
  run(device, options{{ ", 0" if memories else "" }});
  rewind(stdout);
  fprintf(stderr, "printed (%s):\n", label);
  for (int c; (c = fgetc(stdout)) != EOF; fputc(c, stderr)) {
    sum += c == '\n' ? line : 0;
    line = c == '\n' ? 1 : line * 31 + (cl_uint)c;
  }
  return sum;
}
{% endif %}
{% include "main.c" %}
{% if llvm_library %}
  /* This driver takes no -mllvm, so LLVM_OPTION goes straight to the LLVM in it. */
  const char *words[] = {"repro", getenv("LLVM_OPTION")};
  void *library = words[1] ? dlopen({{ llvm_library }}, RTLD_LAZY) : NULL;
  void (*parse)(int, const char **, const char *) = NULL;
  if (library) *(void **)&parse = dlsym(library, "LLVMParseCommandLineOptions");
  if (parse) parse(2, words, "");
{% endif %}
{% if compares_text %}
  int shows = text_digest(device, {{ options[0] }}, {{ labels[0] }}) != {{ "text_digest(device, " ~ options[1] ~ ", " ~ labels[1] ~ ")" if runs_both else expected_text ~ "u" }};
{% else %}
  run(device, {{ options[0] }}{{ ", 0" if memories else "" }});
{% if runs_both %}
{% if llvm_library %}
  words[1] = "-opt-bisect-limit=2147483647";
  if (parse) parse(2, words, "");
{% endif %}
  run(device, {{ options[1] }}, 1);
{% endif %}
{% endif %}
{% for comparison in comparisons %}
  {{ "int shows =" if loop.first else "shows |=" }} {{ comparison }};
{% endfor %}
{% if is_mismatch %}
  fputs(shows ? "the values differ: the failure shows\n" : "the values agree\n", {{ out }});
  return shows;
{% else %}
  puts("every call returned");
  return 0;
{% endif %}
}
{% include "attempts.c" %}
