#include "agent/trace/crash_watch.h"

#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "agent/system/machine.h"
#include "agent/trace/new_program.h"
#include "agent/trace/tracee.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"

enum { OPTIONS = PTRACE_O_TRACECLONE | PTRACE_O_TRACEEXEC };

/* A stop costs two context switches. At 20 microseconds each, this rate takes 2% of one CPU. */
enum { STOPS_PER_SECOND = 500, STOPS_IN_A_BURST = 2000 };

struct crash_watch {
    uint32_t pid;
    struct crash_sink sink;
    pthread_t tracer;
    bool has_tracer, has_crashed;
    sem_t seized;
    const char *obstacle;
    uint64_t paid_until; /* the time by which the stops so far are within the rate */
    VECTOR(struct stopped_thread) dying; /* threads that have taken a fatal signal */
};

static bool is_fatal(uint32_t tid, int signal)
{
    enum { MAX_STATUS_SIZE = 1 << 20 };
    if (!crash_signal_name(signal))
        return false;
    AUTO_FREE char *path = must_format("/proc/%u/status", tid);
    AUTO_BUFFER struct buffer status = {0};
    error_destroy(file_read(path, MAX_STATUS_SIZE, &status));
    const char *caught = strstr(buffer_string(&status), "\nSigCgt:");
    const char *ignored = strstr(buffer_string(&status), "\nSigIgn:");
    return caught && ignored &&
           !((strtoull(strchr(caught, ':') + 1, NULL, 16) |
              strtoull(strchr(ignored, ':') + 1, NULL, 16)) >>
                 (signal - 1) &
             1);
}

/* The stack is copied as the thread exits, so that the other threads die no later than usual. */
static void note_signal(struct crash_watch *watch, uint32_t tid, int signal)
{
    siginfo_t info;
    if (!is_fatal(tid, signal) || !tracee_request(PTRACE_GETSIGINFO, tid, (uintptr_t)&info))
        return;
    struct stopped_thread thread = {watch->pid, tid, clock_now(), .arch = ARCH_NATIVE};
    stopped_thread_set_signal(&thread, &info, sizeof(info));
    struct register_set set = tracee_get_registers(tid);
    if (!set.arch || !stopped_thread_set_registers(&thread, set.arch, set.wide, set.size))
        return;
    vector_push(&watch->dying, thread);
    tracee_request(PTRACE_SETOPTIONS, tid, OPTIONS | PTRACE_O_TRACEEXIT);
}

static void take_crash(struct crash_watch *watch, uint32_t tid)
{
    unsigned long status = 0;
    tracee_request(PTRACE_GETEVENTMSG, tid, (uintptr_t)&status);
    vector_for_each (thread, &watch->dying) {
        if (watch->has_crashed || thread->tid != tid || thread->signal.number != WTERMSIG(status))
            continue;
        AUTO(tracee_memory_deinit) struct tracee_memory memory;
        tracee_memory_init(&memory, watch->pid, tid);
        tracee_copy_stacks(&memory, thread);
        watch->sink.take(watch->sink.context, thread);
        stopped_thread_deinit(thread);
        watch->has_crashed = true;
    }
}

static const char *check_program(uint32_t pid)
{
    if (new_program_lacks_rights(pid) && new_program_exec_again(pid))
        return "it runs with other rights than the agent's; add --sudo";
    if (new_program_minds_tracer(pid))
        return "it has a sanitizer or a crash reporter, or looks for a debugger; give its report "
               "or its core file to `farstack symbolize`";
    return NULL;
}

static const char *count_stop(struct crash_watch *watch)
{
    const uint64_t price = NS_PER_SECOND / STOPS_PER_SECOND, now = clock_now();
    watch->paid_until = MAX(watch->paid_until, now) + price;
    if (watch->paid_until - now <= STOPS_IN_A_BURST * price || watch->dying.count)
        return NULL;
    return "it takes so many signals, or starts so many threads, that watching would slow it; give "
           "its core file to `farstack symbolize`";
}

static void serve_stop(struct crash_watch *watch, uint32_t tid, int event, int signal)
{
    if (event == PTRACE_EVENT_EXEC && (watch->obstacle = check_program(watch->pid)))
        return;
    if (event == PTRACE_EVENT_EXIT)
        take_crash(watch, tid);
    else if (!event)
        note_signal(watch, tid, signal);

    if (event == PTRACE_EVENT_STOP && syscall(SYS_tgkill, watch->pid, tid, 0) && errno == ESRCH)
        tracee_request(PTRACE_DETACH, tid, 0); /* clone(2) has made a process */
    else if (event == PTRACE_EVENT_STOP && signal != SIGTRAP)
        tracee_request(PTRACE_LISTEN, tid, 0); /* job control has stopped it */
    else
        tracee_request(PTRACE_CONT, tid, event ? 0 : signal);
    watch->obstacle = count_stop(watch);
}

/* Stops are never consumed, so a signal is still delivered if this thread ends meanwhile. */
static void *trace(void *context)
{
    struct crash_watch *watch = context;
    if (!tracee_request(PTRACE_SEIZE, watch->pid, OPTIONS))
        watch->obstacle = "ptrace is not allowed, or it has a tracer already; give its core file "
                          "to `farstack symbolize`";
    sem_post(&watch->seized);
    const int options = WEXITED | __WALL | __WNOTHREAD;
    siginfo_t info;
    while (!watch->obstacle && !TEMP_FAILURE_RETRY(waitid(P_ALL, 0, &info, options | WNOWAIT))) {
        if (info.si_code == CLD_TRAPPED || info.si_code == CLD_STOPPED)
            serve_stop(watch, info.si_pid, info.si_status >> 8, info.si_status & 0xff);
        else if ((uint32_t)info.si_pid == watch->pid)
            break;
        else
            waitid(P_PID, info.si_pid, &info, options | WNOHANG);
    }
    return NULL;
}

struct crash_watch *crash_watch_start(uint32_t pid, struct crash_sink sink)
{
    struct crash_watch *watch = must_calloc(1, sizeof(*watch));
    *watch = (struct crash_watch){.pid = pid, .sink = sink};
    sem_init(&watch->seized, 0, 0);
    if (machine_is_android() || !access("/system/bin/processdump", F_OK))
        watch->obstacle = "the system's own crash reporter needs ptrace; give its report to "
                          "`farstack symbolize`";
    else
        watch->has_tracer = !pthread_create(&watch->tracer, NULL, trace, watch);
    if (watch->has_tracer)
        TEMP_FAILURE_RETRY(sem_wait(&watch->seized));
    return watch;
}

const char *crash_watch_finish(struct crash_watch *watch)
{
    if (!watch)
        return NULL;
    if (watch->has_tracer)
        pthread_join(watch->tracer, NULL);
    const char *obstacle = watch->has_crashed ? NULL : watch->obstacle;
    sem_destroy(&watch->seized);
    vector_deinit(&watch->dying);
    free(watch);
    return obstacle;
}
