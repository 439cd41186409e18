/* {{ summary }}
{% include "opening.c" %}
{% for definition in definitions %}

{{ definition }}
{% endfor %}

{% include "device.c" %}
{% if has_globals %}

static cl_device_id device;
{% endif %}
{% if has_threads %}

{% include "threads.c" %}
{% endif %}
{% if places_memory %}

/* Memory that starts so far into a page. */
static void *placed(size_t skew, void *data, size_t size) {
  char *room = malloc(size + 8192);
  if (!room) exit(2);
  return memcpy(room + 4096 - (size_t)room % 4096 + skew, data, size);
}
{% endif %}
{% if has_callbacks %}

static volatile char called[{{ most_callbacks }}];
static int callbacks;

static void CL_CALLBACK note(cl_event event, cl_int status, void *flag) {
  (void)event, (void)status;
  *(volatile char *)flag = 1;
}
{% endif %}
{% if calls_in_callbacks %}

#ifndef __GNUC__ /* MSVC orders the accesses around a volatile one. */
#define __sync_synchronize()
#endif

static void wait_for(volatile char *flag) {
  while (!*flag) continue;
  __sync_synchronize();
  *flag = 0;
}
{% endif %}
{% if compares %}

static void expect(const char *name, const void *at, size_t size, cl_uint expected) {
  cl_uint got = 0;
  memcpy(&got, at, size);
  printf("%s: got %u, expected %u\n", name, got, expected);
  if (got != expected) exit(1);
}
{% endif %}
{% for function in functions %}

{{ function }}
{% endfor %}
{% include "main.c" %}
{% if not lines %}
  (void)device;
{% endif %}
{% for line in lines %}
  {{ line }}
{% endfor %}
{% if awaited_callbacks %}
  for (int seen = 0; seen < {{ awaited_callbacks }};) {
    seen = 0;
    for (int i = 0; i < callbacks; i++) seen += called[i];
  }
{% endif %}
  puts("every call did its work");
  return 0;
}
{% include "attempts.c" %}
