// go:build cgo

#include <pthread.h>

#include "_cgo_export.h"

void callBack(void) { blockInGo(0); }

static void* run(void* unused) {
  blockInGo(1);
  return unused;
}

void callBackFromThread(void) {
  pthread_t thread;
  pthread_create(&thread, 0, run, 0);
}
