#include "host/device/fetcher.h"

#include <errno.h>
#include <zstd.h>

#include "shared/base/file.h"
#include "shared/wire/protocol.h"

static const uint64_t max_file_size = UINT64_C(4) << 30;

struct fetch {
    const struct identity *identity;
    int fd;
    uint64_t id; /* 0 until it has been asked for on this link */
    uint64_t received;
    struct error *error;
};

static void finish(struct fetcher *fetcher, struct error *error)
{
    TAKE(fetcher->current)->error = error;
    pthread_cond_broadcast(&fetcher->answered);
}

static struct error *unreachable(const char *why)
{
    struct error *error = error_create("%s", why);
    error->errnum = ENOTCONN;
    return error;
}

static struct error *device_gone(void)
{
    return unreachable("the link to it is gone");
}

static void on_silence(uv_timer_t *timer)
{
    struct fetcher *fetcher = timer->data;
    pthread_mutex_lock(&fetcher->lock);
    if (fetcher->current && fetcher->current->id) {
        fetcher->given_up |= !fetcher->impatient;
        finish(fetcher, unreachable("the agent does not answer"));
    }
    pthread_mutex_unlock(&fetcher->lock);
}

static void watch_for_silence(struct fetcher *fetcher)
{
    if (fetcher->patience_ms)
        uv_timer_start(&fetcher->silence, on_silence, fetcher->patience_ms, 0);
}

static void ask(struct fetcher *fetcher)
{
    pthread_mutex_lock(&fetcher->lock);
    struct fetch *fetch = fetcher->current;
    if (fetch && !fetch->id && fetcher->link) {
        fetch->id = ++fetcher->last_id;
        fetch->received = 0;
        watch_for_silence(fetcher);
        lseek(fetch->fd, 0, SEEK_SET);
        MESSAGE_WRITER(request, MESSAGE_FETCH);
        message_put_uint(&request, "id", fetch->id);
        message_put_identity(&request, "identity", fetch->identity);
        link_send_message(fetcher->link, &request);
    }
    pthread_mutex_unlock(&fetcher->lock);
}

static void on_wanted(uv_async_t *async)
{
    ask(async->data);
}

void fetcher_init(struct fetcher *fetcher, uv_loop_t *loop)
{
    *fetcher = (struct fetcher){.wanted.data = fetcher,
                                .silence.data = fetcher,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .answered = PTHREAD_COND_INITIALIZER};
    uv_async_init(loop, &fetcher->wanted, on_wanted);
    uv_timer_init(loop, &fetcher->silence);
}

void fetcher_close(struct fetcher *fetcher)
{
    uv_close((uv_handle_t *)&fetcher->wanted, NULL);
    uv_close((uv_handle_t *)&fetcher->silence, NULL);
}

struct error *fetcher_fetch(void *context, const struct identity *identity,
                            const char *path __attribute__((unused)), int fd)
{
    struct fetcher *fetcher = context;
    struct fetch fetch = {.identity = identity, .fd = fd};
    pthread_mutex_lock(&fetcher->lock);
    while (fetcher->current)
        pthread_cond_wait(&fetcher->answered, &fetcher->lock);
    if (fetcher->given_up || (fetcher->impatient && !fetcher->link)) {
        fetch.error = device_gone();
    } else {
        fetcher->current = &fetch;
        uv_async_send(&fetcher->wanted);
    }
    while (fetcher->current == &fetch)
        pthread_cond_wait(&fetcher->answered, &fetcher->lock);
    pthread_mutex_unlock(&fetcher->lock);
    return fetch.error;
}

void fetcher_set_link(struct fetcher *fetcher, struct link *link)
{
    pthread_mutex_lock(&fetcher->lock);
    fetcher->link = link;
    if (fetcher->current && fetcher->impatient && !link)
        finish(fetcher, device_gone());
    else if (fetcher->current)
        fetcher->current->id = 0;
    pthread_mutex_unlock(&fetcher->lock);
    ask(fetcher);
}

static struct error *write_piece(struct fetch *fetch, const msgpack_object *piece, uint64_t size)
{
    AUTO_FREE char *refusal = message_dup_string(piece, "error");
    if (*refusal)
        return error_create("%s", refusal);
    if (size > max_file_size)
        return error_create("it is larger than 4 GiB, the limit for a fetched file");
    struct cursor data = message_get_bytes(piece, "data");
    AUTO_FREE void *bytes = must_malloc(FILE_PIECE_SIZE);
    size_t unpacked = ZSTD_decompress(bytes, FILE_PIECE_SIZE, data.at, cursor_left(&data));
    if (ZSTD_isError(unpacked) || !unpacked || fetch->received + unpacked > size)
        return error_create("the agent sent a damaged piece");
    fetch->received += unpacked;
    return file_write_all(fetch->fd, bytes, unpacked) ? NULL
                                                      : error_errno(errno, "cannot store it");
}

void fetcher_receive(struct fetcher *fetcher, const struct message *piece)
{
    pthread_mutex_lock(&fetcher->lock);
    struct fetch *fetch = fetcher->current;
    if (fetch && fetch->id && fetch->id == message_get_uint(piece->root, "id")) {
        uint64_t size = message_get_uint(piece->root, "size");
        struct error *error = write_piece(fetch, piece->root, size);
        watch_for_silence(fetcher);
        if (error || fetch->received == size)
            finish(fetcher, error);
    }
    pthread_mutex_unlock(&fetcher->lock);
}

void fetcher_set_patience(struct fetcher *fetcher, uint64_t milliseconds)
{
    fetcher->patience_ms = milliseconds;
    watch_for_silence(fetcher);
}

void fetcher_give_up(struct fetcher *fetcher)
{
    pthread_mutex_lock(&fetcher->lock);
    fetcher->given_up = true;
    fetcher->link = NULL;
    if (fetcher->current)
        finish(fetcher, device_gone());
    pthread_mutex_unlock(&fetcher->lock);
}
