#ifdef _WIN32
#include <windows.h>
#define THREAD_RESULT DWORD WINAPI
#else
#include <pthread.h>
#define THREAD_RESULT void *
#endif

typedef void (*routine)(void);
static volatile char may_start;

static THREAD_RESULT start(void *work) {
  while (!may_start) continue;
  (*(routine *)work)();
  return 0;
}

/* Each routine gets a thread, and all start at once. */
static void run_together(int count, routine *routines) {
  may_start = 0;
#ifdef _WIN32
  HANDLE threads[MAXIMUM_WAIT_OBJECTS];
  for (int i = 0; i < count; i++)
    if (!(threads[i] = CreateThread(NULL, 8 << 20, start, &routines[i], 0, NULL))) exit(2);
  may_start = 1;
  WaitForMultipleObjects(count, threads, TRUE, INFINITE);
#else
  pthread_t threads[64];
  for (int i = 0; i < count; i++)
    if (pthread_create(&threads[i], NULL, start, &routines[i])) exit(2);
  may_start = 1;
  for (int i = 0; i < count; i++) pthread_join(threads[i], NULL);
#endif
}
