{% if seconds %}

#ifdef _WIN32
static DWORD WINAPI give_up(void *unused) {
  (void)unused;
  Sleep({{ seconds }}000);
  fputs("no end after {{ seconds }} seconds: the failure shows\n", stderr);
  return TerminateProcess(GetCurrentProcess(), 1);
}
#else
static void give_up(int signal_number) {
  static const char message[] = "no end after {{ seconds }} seconds: the failure shows\n";
  (void)signal_number;
  (void)!write(2, message, sizeof message - 1);
  _exit(1);
}
#endif
{% endif %}

{{ "static int attempt" if repeats else "int main" }}(int argc, char **argv) {
{% for pair in env %}
  setenv({{ pair[0] }}, {{ pair[1] }}, 1);
{% endfor %}
{% if seconds %}
#ifdef _WIN32
  CreateThread(NULL, 0, give_up, NULL, 0, NULL);
#else
  signal(SIGALRM, give_up);
  alarm({{ seconds }});
#endif
{% endif %}
  {{ "" if has_globals else "cl_device_id " }}device = choose_device(argc > 1 ? argv[1] : NULL);
