#include "host/base/process.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host/base/environment.h"
#include "shared/base/file.h"

static bool is_to_be_ignored(int number, enum process_kind kind)
{
    struct sigaction ours = {0};
    if (kind == PROCESS_FOREGROUND)
        return !sigaction(number, NULL, &ours) && ours.sa_handler == SIG_IGN;
    /* ssh keeps ignoring these signals if it inherits them ignored. */
    return kind == PROCESS_ON_TERMINAL &&
           (number == SIGINT || number == SIGQUIT || number == SIGHUP);
}

static void pass_descriptors(const struct process_options *options)
{
    /* Move the descriptors first, in case one has the number of a standard stream. */
    int moved[ARRAY_SIZE(options->streams)];
    for (size_t i = 0; i < ARRAY_SIZE(moved); i++)
        moved[i] = fcntl(options->streams[i], F_DUPFD_CLOEXEC, ARRAY_SIZE(moved));
    for (size_t i = 0; i < ARRAY_SIZE(moved); i++)
        dup2(moved[i], i);
    for (size_t i = 0; i < ARRAY_SIZE(options->kept) && options->kept[i]; i++)
        fcntl(options->kept[i], F_SETFD, 0);
}

/* This runs in the child of a threaded process, so it must not allocate. */
static _Noreturn void run_child(const struct process_options *options, int report)
{
    if (options->kind == PROCESS_DETACHED || options->kind == PROCESS_BOUND)
        setsid();
    if (options->kind == PROCESS_BOUND)
        prctl(PR_SET_PDEATHSIG, SIGKILL);
    pass_descriptors(options);
    for (int number = 1; number < NSIG; number++)
        signal(number, is_to_be_ignored(number, options->kind) ? SIG_IGN : SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    execvpe(options->arguments[0], options->arguments, environment_for_children());
    file_write_all(report, &(int){errno}, sizeof(int));
    _exit(EXIT_FAILURE);
}

/* posix_spawn() can neither make a signal ignored nor bind a child's life to ours. */
struct error *process_start(const struct process_options *options, pid_t *pid)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return error_errno(errno, "cannot run %s", options->arguments[0]);
    AUTO_CLOSE int reports = ends[0], report = ends[1];

    /* Our own handlers must not run in the child. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t child = fork();
    if (!child)
        run_child(options, report);
    int failure = child < 0 ? errno : 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);

    close_at(&report);
    if (!failure && TEMP_FAILURE_RETRY(read(reports, &failure, sizeof(failure))) > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
    if (failure)
        return error_errno(failure, "cannot run %s", options->arguments[0]);
    *pid = child;
    return NULL;
}
