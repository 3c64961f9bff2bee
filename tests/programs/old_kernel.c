/*
 * old_kernel VERSION COMMAND...: refuses the system calls and perf attributes that came after that
 * version of Linux, as it would. VERSION is 409, 419 and so on, or "apple" for a PMU that insists
 * on exclude_guest. At the end it prints how many events it has refused.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/perf_event.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static int version;
static atomic_int listener = -1, refusals;

static int judge(const struct perf_event_attr *attr)
{
    if (!version)
        return attr->config != PERF_COUNT_SW_DUMMY && !attr->exclude_guest ? EOPNOTSUPP : 0;
    /* The flags follow read_format. 4.9 has 28 of them, 4.19 has 29, and 5.1 added the 30th. */
    __u64 flags = (&attr->read_format)[1];
    if (flags >> (version < 412 ? 28 : 29) || attr->read_format >= PERF_FORMAT_LOST ||
        attr->sample_type >> (version < 414 ? 19 : 20))
        return EINVAL;
    return attr->aux_sample_size || attr->sig_data ? E2BIG : 0;
}

static void *answer(void *unused)
{
    for (;;) {
        struct seccomp_notif call = {0};
        if (ioctl(listener, SECCOMP_IOCTL_NOTIF_RECV, &call))
            continue;
        struct perf_event_attr attr = {0};
        process_vm_readv(call.pid, &(struct iovec){&attr, sizeof(attr)}, 1,
                         &(struct iovec){(void *)call.data.args[0], sizeof(attr)}, 1, 0);
        int failure = judge(&attr);
        refusals += failure != 0;
        struct seccomp_notif_resp reply = {.id = call.id,
                                           .error = -failure,
                                           .flags = failure ? 0 : SECCOMP_USER_NOTIF_FLAG_CONTINUE};
        ioctl(listener, SECCOMP_IOCTL_NOTIF_SEND, &reply);
    }
    return unused;
}

int main(int count, char **words)
{
    if (count < 3)
        return 2;
    version = atoi(words[1]);
    /* System calls are numbered in the order of their arrival. */
    unsigned first_unknown = !version ? ~0U : version < 411 ? SYS_statx : SYS_rseq + 1;
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first_unknown, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_perf_event_open, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_USER_NOTIF),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    /* The filter does not bind a thread that exists already. */
    pthread_t thread;
    pthread_create(&thread, NULL, answer, NULL);
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    listener = syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_NEW_LISTENER,
                       &(struct sock_fprog){sizeof(rules) / sizeof(*rules), rules});
    if (listener < 0) {
        perror("seccomp");
        return 2;
    }
    pid_t child = fork();
    if (!child) {
        execvp(words[2], words + 2);
        _exit(127);
    }
    int status;
    waitpid(child, &status, 0);
    fprintf(stderr, "refused %d\n", refusals);
    return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
