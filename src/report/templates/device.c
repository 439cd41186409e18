static void check(cl_int status, const char *call) {
  if (status == CL_SUCCESS) return;
  fprintf({{ out }}, "%s returned %d\n", call, status);
  exit({{ "strcmp(call, " ~ failing_call ~ ") == 0 ? 1 : 2" if failing_call else "2" }});
}
#define CALL(function, ...) check(function(__VA_ARGS__), #function)

/* The device that `wanted` names; without one, the device on which this was seen, or else the first. */
static cl_device_id choose_device(const char *wanted) {
  cl_platform_id platforms[16];
  cl_device_id devices[16], chosen = NULL;
  cl_uint platform_count, count;
  char platform[512], name[512], version[512];
  int is_recorded = 0;
  CALL(clGetPlatformIDs, 16, platforms, &platform_count);
  for (cl_uint p = 0; p < platform_count && p < 16; p++) {
    if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, 16, devices, &count) != CL_SUCCESS) continue;
    CALL(clGetPlatformInfo, platforms[p], CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    for (cl_uint d = 0; d < count && d < 16; d++) {
      CALL(clGetDeviceInfo, devices[d], CL_DEVICE_NAME, sizeof name, name, NULL);
      if (wanted && !strstr(name, wanted) && !strstr(platform, wanted)) continue;
      int matches = strstr(name, {{ device }}) && strstr(platform, {{ platform }});
      if (!chosen || matches > is_recorded) {
        chosen = devices[d];
        is_recorded = matches;
      }
    }
  }
  check(chosen ? CL_SUCCESS : CL_DEVICE_NOT_FOUND, "the search for a device");
  CALL(clGetDeviceInfo, chosen, CL_DEVICE_NAME, sizeof name, name, NULL);
  CALL(clGetDeviceInfo, chosen, CL_DRIVER_VERSION, sizeof version, version, NULL);
  fprintf({{ out }}, "device: %s, driver %s\n", name, version);
  if (!is_recorded || !strstr(version, {{ driver_version }}))
    fprintf({{ out }}, "note: this is not the driver that failed, which was %s, driver %s\n", {{ device }}, {{ driver_version }});
  fflush({{ out }});
  return chosen;
}
