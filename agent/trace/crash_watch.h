/*
 * Takes the stack of a launched command that dies of a signal. Without root only ptrace can. The
 * command stops for a moment at each signal, new thread and exec, but never at a system call, and
 * its child processes are left alone. The watch gives way wherever it would slow or change it.
 */
#pragma once

#include "shared/model/stopped_thread.h"

struct crash_watch;

/* `take` is called on the watch's thread. The process has its memory and files until it returns. */
struct crash_sink {
    void (*take)(void *context, struct stopped_thread *thread);
    void *context;
};

/* `pid` is a child that has one thread, and has yet to exec. The watch never reaps it. */
struct crash_watch *crash_watch_start(uint32_t pid, struct crash_sink sink);

/* Once the child has ended. Returns why it was not watched to its end, or NULL. Takes NULL. */
const char *crash_watch_finish(struct crash_watch *watch);
