#include "agent/serve/rendezvous.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <pthread.h>
#include <sys/un.h>

#include "shared/base/file.h"
#include "shared/base/hex.h"
#include "shared/link/endpoint.h"
#include "shared/link/key.h"

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in ip;
        struct sockaddr_un local;
        struct sockaddr_storage storage;
    };
    socklen_t size;
};

static struct error *parse_place(const char *place, struct address *address)
{
    *address = (struct address){.size = sizeof(address->ip)};
    if (*place != '@' && *place != '/') {
        AUTO_FREE char *endpoint = must_format("127.0.0.1:%s", place);
        return endpoint_parse_numeric(endpoint, &address->storage);
    }
    size_t length = strlen(place);
    if (length >= sizeof(address->local.sun_path))
        return error_create("%s is too long for the name of a socket", place);
    address->local.sun_family = AF_UNIX;
    memcpy(address->local.sun_path, place, length + 1);
    if (*place == '@')
        address->local.sun_path[0] = 0;
    address->size = offsetof(struct sockaddr_un, sun_path) + length;
    return NULL;
}

static struct error *listen_at(const char *place, struct address *address, int *listener)
{
    TRY(parse_place(place, address));
    AUTO_CLOSE int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0 || bind(fd, &address->any, address->size) || listen(fd, 1) ||
        getsockname(fd, &address->any, &address->size))
        return error_errno(errno, "cannot listen on a local socket");
    *listener = take_fd(&fd);
    return NULL;
}

/* bind() succeeds even if the loopback interface is down, so test it with a connection. */
static struct error *listen_on_loopback(int *listener, char **place)
{
    struct address address;
    AUTO_CLOSE int fd = -1, trial = -1;
    TRY(listen_at("0", &address, &fd));
    AUTO_FREE char *port = must_format("%u", ntohs(address.ip.sin_port));
    TRY(rendezvous_connect(port, &trial));
    *listener = take_fd(&fd);
    *place = TAKE(port);
    return NULL;
}

struct error *rendezvous_listen(bool abstract, int *listener, char **place)
{
    AUTO_ERROR struct error *no_network = abstract ? NULL : listen_on_loopback(listener, place);
    if (!abstract && !no_network)
        return NULL;
    uint8_t random[8];
    char digits[2 * sizeof(random) + 1];
    TRY(random_bytes(random, sizeof(random)));
    hex_encode(random, sizeof(random), digits);
    *place = must_format("@farstack-%s", digits);
    return listen_at(*place, &(struct address){0}, listener);
}

struct error *rendezvous_connect(const char *place, int *connected)
{
    struct address address;
    TRY(parse_place(place, &address));
    AUTO_CLOSE int fd = socket(address.any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    /* With the loopback down and a default route, nothing would ever answer. */
    setsockopt(fd, IPPROTO_TCP, TCP_SYNCNT, &(int){1}, sizeof(int));
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (fd < 0 || connect(fd, &address.any, address.size))
        return error_errno(errno, "cannot connect to %s", place);
    *connected = take_fd(&fd);
    return NULL;
}

static void copy(int from, int to)
{
    char bytes[1 << 15];
    for (ssize_t size; (size = TEMP_FAILURE_RETRY(read(from, bytes, sizeof(bytes)))) > 0;) {
        if (!file_write_all(to, bytes, size))
            return;
    }
}

static void *copy_input(void *context)
{
    int agent = *(int *)context;
    free(context);
    copy(STDIN_FILENO, agent);
    shutdown(agent, SHUT_WR);
    return NULL;
}

struct error *rendezvous_relay(const char *place)
{
    /* It stays open, since the thread may use it until the process ends. */
    int agent = -1;
    TRY(rendezvous_connect(place, &agent));
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, copy_input, must_memdup(&agent, sizeof(agent)));
    if (failure)
        return error_errno(failure, "cannot start a thread");
    pthread_detach(thread);
    copy(agent, STDOUT_FILENO);
    return NULL;
}
