#include "host/symbolize/isolated_demangler.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

#define HAVE_DECL_BASENAME 1
#include <libiberty/demangle.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): libc++abi declares it only for C++. */
char *__cxa_demangle(const char *mangled, char *buffer, size_t *size, int *status);

enum { IDLE_MS = 1000, CPU_LIMIT_US = 250 * 1000 };

/* One child serves the whole process, since a fork costs as much as hundreds of names. */
static struct {
    pthread_mutex_t lock;
    pid_t pid; /* or 0 */
    int socket;
} child = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool transfer(int socket, void *bytes, size_t size, bool sending)
{
    for (size_t done = 0; done < size;) {
        char *rest = (char *)bytes + done;
        ssize_t part = sending ? send(socket, rest, size - done, MSG_NOSIGNAL)
                               : recv(socket, rest, size - done, 0);
        if (!part || (part < 0 && errno != EINTR))
            return false;
        done += part < 0 ? 0 : part;
    }
    return true;
}

static bool send_text(int socket, const char *text)
{
    AUTO_BUFFER struct buffer message = {0};
    buffer_put_u32(&message, strlen(text));
    buffer_put(&message, text, strlen(text));
    return transfer(socket, message.bytes, message.size, true);
}

static bool receive_text(int socket, struct buffer *out)
{
    uint32_t size;
    out->size = 0;
    if (!transfer(socket, &size, sizeof(size), false) || size > MAX_DEMANGLED_SIZE ||
        !transfer(socket, buffer_reserve(out, size), size, false))
        return false;
    out->size = size;
    return true;
}

static bool answer(int socket)
{
    AUTO_BUFFER struct buffer request = {0};
    if (poll(&(struct pollfd){socket, POLLIN, 0}, 1, IDLE_MS) != 1 ||
        !receive_text(socket, &request))
        return false;
    setitimer(ITIMER_PROF, &(struct itimerval){.it_value.tv_usec = CPU_LIMIT_US}, NULL);
    const char *text = buffer_string(&request), *mangled = text + 1;
    AUTO_FREE char *name = *text == MANGLING_D     ? dlang_demangle(mangled, DMGL_PARAMS)
                           : *text == MANGLING_ADA ? ada_demangle(mangled, 0)
                                                   : __cxa_demangle(mangled, NULL, NULL, NULL);
    return send_text(socket, name && strlen(name) <= MAX_DEMANGLED_SIZE ? name : "");
}

/* The child keeps none of its parent's files open, and a crash of it leaves no core file. */
static _Noreturn void serve(int socket)
{
    sigset_t timer;
    sigemptyset(&timer);
    sigaddset(&timer, SIGPROF);
    signal(SIGPROF, SIG_DFL);
    pthread_sigmask(SIG_UNBLOCK, &timer, NULL);
    prctl(PR_SET_DUMPABLE, 0);
    dup2(socket, STDIN_FILENO);
    closefrom(STDIN_FILENO + 1);
    while (answer(STDIN_FILENO))
        continue;
    _exit(0);
}

static bool start_child(void)
{
    int ends[2];
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends))
        return false;
    /* None of the parent's handlers may run in the child. */
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pid_t pid = fork();
    if (!pid)
        serve(ends[1]);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    close(ends[1]);
    if (pid < 0) {
        close(ends[0]);
        return false;
    }
    child.pid = pid;
    child.socket = ends[0];
    return true;
}

static bool ask_child(const char *request, struct buffer *out)
{
    if (send_text(child.socket, request) && receive_text(child.socket, out))
        return true;
    close(child.socket);
    while (waitpid(child.pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    child.pid = 0;
    return false;
}

bool isolated_demangle(enum mangling mangling, const char *mangled, struct buffer *out)
{
    AUTO_FREE char *request = must_format("%c%s", mangling, mangled);
    pthread_mutex_lock(&child.lock);
    /* An earlier child may have ended for want of work. */
    bool answered =
        (child.pid && ask_child(request, out)) || (start_child() && ask_child(request, out));
    pthread_mutex_unlock(&child.lock);
    return answered && out->size;
}
