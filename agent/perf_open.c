#include "agent/perf_open.h"

#include <errno.h>
#include <sys/syscall.h>

#include "agent/proc.h"

int perf_open(const struct perf_event_attr *attr, int tid, int cpu)
{
    return syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_paranoia(void)
{
    return proc_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

bool perf_is_unsupported(int errnum)
{
    return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV || errnum == EINVAL;
}

static struct error *explain_denial(int tid)
{
    int level = perf_paranoia(), needed = tid == ALL_TASKS ? 0 : 2;
    if (geteuid() == 0)
        return error_create("permission denied, although the agent is root; allow perf_event_open "
                            "in the container's seccomp profile or the security policy, and grant "
                            "CAP_PERFMON");
    if (level > needed)
        return error_create("kernel.perf_event_paranoid is %d; run the agent as root, or run "
                            "`sysctl kernel.perf_event_paranoid=%d` on the device",
                            level, needed);
    return error_create("permission denied; run the agent as root%s",
                        tid == ALL_TASKS ? "" : ", or as the user who owns the process");
}

static struct error *explain(int errnum, int tid)
{
    if (errnum == EACCES || errnum == EPERM)
        return explain_denial(tid);
    if (errnum == ENOSYS)
        return error_create("the kernel has no perf events; build it with CONFIG_PERF_EVENTS");
    if (errnum == ESRCH)
        return error_create("there is no task %d; look for it with `ps` on the device", tid);
    if (perf_is_unsupported(errnum))
        return error_create("this device cannot sample it; try `-e cpu-clock`");
    return error_create("%s", strerror(errnum));
}

struct error *perf_explain(int errnum, const char *event, int tid)
{
    struct error *error = error_prefix(explain(errnum, tid), "cannot open %s", event);
    error->errnum = errnum;
    return error;
}
