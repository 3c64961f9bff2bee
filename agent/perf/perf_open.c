#include "agent/perf/perf_open.h"

#include <errno.h>
#include <sys/syscall.h>

#include "agent/system/machine.h"
#include "agent/system/proc.h"

int perf_open(const struct perf_event_attr *attr, int tid, int cpu)
{
    return syscall(SYS_perf_event_open, attr, tid, cpu, -1, PERF_FLAG_FD_CLOEXEC);
}

int perf_probe(const struct perf_event_attr *attr, int tid, int cpu)
{
    AUTO_CLOSE int fd = perf_open(attr, tid, cpu);
    return fd < 0 ? errno : 0;
}

/* kernel.perf_event_paranoid. */
static int perf_paranoia(void)
{
    return proc_read_number("/proc/sys/kernel/perf_event_paranoid", 2);
}

bool perf_is_unsupported(int errnum)
{
    return errnum == ENOENT || errnum == EOPNOTSUPP || errnum == ENODEV || errnum == EINVAL;
}

bool perf_is_denied(int errnum)
{
    return errnum == EACCES || errnum == EPERM;
}

char *perf_paranoia_advice(int level)
{
    int now = perf_paranoia();
    AUTO_FREE char *command = machine_is_android() && now > 1 && level >= 1
                                  ? must_strdup("setprop security.perf_harden 0")
                                  : must_format("sysctl kernel.perf_event_paranoid=%d", level);
    return must_format("kernel.perf_event_paranoid is %d; run the agent as root, or run `%s` on "
                       "the device",
                       now, command);
}

static struct error *explain_denial(const struct perf_event_attr *attr, int tid)
{
    int needed = attr->exclude_kernel ? 2 : 1;
    if (tid == ALL_TASKS)
        needed = 0;
    if (geteuid() == 0)
        return error_create("permission denied, although the agent is root; allow perf_event_open "
                            "in the container's seccomp profile or the security policy, and grant "
                            "CAP_PERFMON");
    if (perf_paranoia() > needed) {
        AUTO_FREE char *advice = perf_paranoia_advice(needed);
        return error_create("%s", advice);
    }
    return error_create("permission denied; run the agent as root%s",
                        tid > 0 ? ", or as the user who owns the process" : "");
}

static struct error *explain(int errnum, const struct perf_event_attr *attr, int tid)
{
    if (perf_is_denied(errnum))
        return explain_denial(attr, tid);
    if (errnum == ENOSYS)
        return error_create("the kernel has no perf events; build it with CONFIG_PERF_EVENTS");
    if (errnum == ESRCH)
        return error_create("there is no task %d; look for it with `ps` on the device", tid);
    if (perf_is_unsupported(errnum))
        return error_create("this device cannot %s it; `farstack list` shows what it has",
                            attr->sample_period ? "sample" : "count");
    return error_create("%s", strerror(errnum));
}

struct error *perf_explain(int errnum, const char *name, const struct perf_event_attr *attr,
                           int tid)
{
    struct error *error = error_prefix(explain(errnum, attr, tid), "cannot open %s", name);
    error->errnum = errnum;
    return error;
}
