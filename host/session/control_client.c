#include "host/session/control_client.h"

#include <errno.h>
#include <poll.h>

#include "host/session/control_socket.h"
#include "shared/base/clock.h"

enum { RETRY_MS = 20 };

static struct error *connect_to(const char *path, bool patient, uint64_t deadline, int *fd)
{
    struct sockaddr_un address;
    TRY(control_socket_address(path, &address));
    *fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    while (*fd < 0 || connect(*fd, (struct sockaddr *)&address, sizeof(address))) {
        if (!patient || (errno != ENOENT && errno != ECONNREFUSED) || clock_now() >= deadline)
            return error_remedy(error_errno(errno, "no recording answers at %s", path),
                                "start one with `farstack record --control %s`, and `wait` for it",
                                path);
        poll(NULL, 0, RETRY_MS);
    }
    return NULL;
}

static struct error *read_answer(int fd, uint64_t deadline)
{
    while (poll(&(struct pollfd){fd, POLLIN, 0}, 1, RETRY_MS) <= 0) {
        if (clock_now() >= deadline)
            return error_create("the recording did not answer in time; raise --timeout");
    }
    char line[CONTROL_LINE_MAX + 1] = "";
    if (read(fd, line, CONTROL_LINE_MAX) <= 0)
        return error_create("the recording has ended");
    line[strcspn(line, "\n")] = 0;
    const char *why = strchr(line, ' ');
    return !strcmp(line, "ok") ? NULL : error_create("%s", why ? why + 1 : line);
}

struct error *control_client_send(const char *path, const char *line, uint64_t deadline)
{
    AUTO_CLOSE int fd = -1;
    TRY(connect_to(path, !strcmp(line, "wait"), deadline, &fd));
    AUTO_FREE char *whole = must_format("%s\n", line);
    if (send(fd, whole, strlen(whole), MSG_NOSIGNAL) < 0)
        return error_create("the recording has ended");
    return read_answer(fd, deadline);
}
