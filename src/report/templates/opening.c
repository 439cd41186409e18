 *
 *   cc repro.c -lOpenCL{{ " -pthread" if has_threads else "" }} && ./a.out [part of a device's or platform's name]
 *
{% for key in local_env %}
 * Set {{ key }} first. The failure needs it, and its value was a path on the reporter's machine.
{% endfor %}
 * Exit status: 1 (or a crash) if the failure shows, 0 if it does not, 2 if this could not run. */
#define _POSIX_C_SOURCE 200809L
#define __USE_MINGW_ANSI_STDIO 1
{% if opencl_version > 120 %}
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
{% endif %}
{% if uses_oldest_calls %}
#define CL_USE_DEPRECATED_OPENCL_1_1_APIS
{% endif %}
#define CL_TARGET_OPENCL_VERSION {{ opencl_version }}
#include <CL/cl.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
{% if seconds or repeats %}
#ifdef _WIN32
#include <process.h>
#include <windows.h>
#else
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>
#endif
{% endif %}
{% if env %}
#ifdef _WIN32
#define setenv(key, value, overwrite) _putenv_s(key, value)
#endif
{% endif %}
