#include "agent/launch.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "shared/file.h"

/* In the child of a threaded process, so it must not allocate. */
static _Noreturn void run_child(char **arguments, int gate, const int output[2],
                                const struct rlimit *files)
{
    sigset_t none;
    sigemptyset(&none);
    for (int number = 1; number < NSIG; number++) {
        if (number != SIGHUP || output[0] >= 0) /* under nohup, stay so */
            signal(number, SIG_DFL);
    }
    sigprocmask(SIG_SETMASK, &none, NULL);
    setrlimit(RLIMIT_NOFILE, files);
    if (output[0] >= 0) {
        setsid();
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(output[0], STDOUT_FILENO);
        dup2(output[1], STDERR_FILENO);
    }
    char go;
    if (TEMP_FAILURE_RETRY(read(gate, &go, 1)) == 1) {
        execvp(arguments[0], arguments);
        int failure = errno;
        file_write_all(gate, &failure, sizeof(failure));
    }
    _exit(STATUS_FAILED);
}

static bool make_pipe(int *ours, int *theirs)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC))
        return false;
    *ours = ends[0];
    *theirs = ends[1];
    return !fcntl(*ours, F_SETFL, O_NONBLOCK);
}

struct error *launch_prepare(struct launch *launch, const struct record_request *request,
                             const struct rlimit *files)
{
    AUTO_FREE char **arguments = must_calloc(request->command.count + 1, sizeof(*arguments));
    memcpy(arguments, request->command.items, request->command.count * sizeof(*arguments));

    int gate[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, gate))
        return error_errno(errno, "cannot start %s", arguments[0]);
    launch->gate = gate[0];
    launch->own_group = !request->inherit_stdio;
    AUTO_CLOSE int child_gate = gate[1], out = -1, err = -1;
    bool ready = request->inherit_stdio ||
                 (make_pipe(&launch->output[0], &out) && make_pipe(&launch->output[1], &err));
    pid_t pid = ready ? fork() : -1;
    if (pid < 0)
        return error_errno(errno, "cannot start %s", arguments[0]);
    if (!pid) {
        close(launch->gate);
        run_child(arguments, child_gate, (int[]){out, err}, files);
    }
    launch->pid = pid;
    return NULL;
}

struct error *launch_release(struct launch *launch, const char *name)
{
    int failure = 0;
    AUTO_CLOSE int gate = take_fd(&launch->gate);
    if (!file_write_all(gate, "", 1))
        return error_errno(errno, "cannot start %s", name);
    if (TEMP_FAILURE_RETRY(read(gate, &failure, sizeof(failure))) <= 0)
        return NULL;

    struct error *error = error_errno(failure, "cannot run %s", name);
    if (failure != ENOENT)
        return error_with_status(
            error_remedy(error,
                         "check that it is an executable file for the device's architecture"),
            STATUS_CANNOT_RUN);
    bool exists = strchr(name, '/') && !access(name, F_OK);
    return error_with_status(
        error_remedy(error, exists ? "its interpreter or dynamic loader is missing"
                                   : "give a command that exists on the device"),
        STATUS_NOT_FOUND);
}

void launch_signal(const struct launch *launch, int signal)
{
    if (launch->pid && (!launch->own_group || kill(-launch->pid, signal)))
        kill(launch->pid, signal);
}

static bool reap(struct launch *launch, int options)
{
    int status;
    if (!launch->pid || TEMP_FAILURE_RETRY(waitpid(launch->pid, &status, options)) != launch->pid)
        return false;
    launch->pid = 0;
    launch->status = WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
    return true;
}

bool launch_reap(struct launch *launch)
{
    return reap(launch, WNOHANG);
}

void launch_deinit(struct launch *launch)
{
    launch_signal(launch, SIGKILL);
    reap(launch, 0);
    close_at(&launch->gate);
    close_at(&launch->output[0]);
    close_at(&launch->output[1]);
}
