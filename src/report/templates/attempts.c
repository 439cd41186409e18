{% if repeats %}

/* The failure comes and goes, so each attempt gets a new process. */
int main(int argc, char **argv) {
#ifdef _WIN32
  if (getenv("REPRO_ATTEMPT")) return attempt(argc, argv);
  _putenv("REPRO_ATTEMPT=1");
#endif
  for (int i = 1; i <= {{ repeats }}; i++) {
    int status = 0;
    printf("attempt %d of {{ repeats }}\n", i);
    fflush(stdout);
#ifdef _WIN32
    const char *words[] = {"repro", argc > 1 ? argv[1] : NULL, NULL};
    status = (int)_spawnv(_P_WAIT, _pgmptr, words);
#else
    pid_t child = fork();
    if (child == 0) exit(attempt(argc, argv));
    if (child < 0 || waitpid(child, &status, 0) < 0) return 2;
    status = WIFEXITED(status) ? WEXITSTATUS(status) : 1;
#endif
    if (status != 0) return status == 2 ? 2 : 1;
  }
  return 0;
}
{% endif %}
