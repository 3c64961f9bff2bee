#include "agent/serve/file_sender.h"

#include <sys/param.h>
#include <zstd.h>

#include "agent/serve/file_by_path.h"
#include "shared/wire/protocol.h"

static void refuse(struct link *link, uint64_t id, const char *reason)
{
    MESSAGE_WRITER(message, MESSAGE_FILE);
    message_put_uint(&message, "id", id);
    message_put_string(&message, "error", reason);
    link_send_message(link, &message);
}

void file_sender_cancel(struct file_sender *sender)
{
    if (sender->id)
        close(sender->span.fd);
    file_digest_deinit(&sender->digest);
    *sender = (struct file_sender){0};
}

static void reject_prefix(struct file_sender *sender)
{
    sender->prefix = PREFIX_REJECTED;
    sender->sent = 0;
}

static struct error *open_mapped(struct mapped_files *files, const struct identity *identity,
                                 struct file_span *span)
{
    const struct mapped_file *file = mapped_files_find(files, identity);
    return file ? mapped_files_open(files, file, span)
                : error_create("no profiled program has mapped it, or the agent could not open it");
}

static void tell_identity(struct link *link, uint64_t id, const struct identity *identity)
{
    MESSAGE_WRITER(message, MESSAGE_FILE);
    message_put_uint(&message, "id", id);
    message_put_identity(&message, "identity", identity);
    link_send_message(link, &message);
}

void file_sender_begin(struct file_sender *sender, struct mapped_files *files, struct link *link,
                       const struct message *fetch)
{
    file_sender_cancel(sender);
    uint64_t id = message_get_uint(fetch->root, "id");
    struct identity identity = message_get_identity(fetch->root, "identity");
    AUTO_FREE char *path = message_dup_string(fetch->root, "path");
    bool asks_identity = !identity.kind;
    AUTO_ERROR struct error *error = !id     ? error_create("the request has no id")
                                     : files ? open_mapped(files, &identity, &sender->span)
                                             : file_by_path_open(path, &identity, &sender->span);
    if (error) {
        refuse(link, id, error->message);
        return;
    }
    sender->id = id;
    if (asks_identity) {
        tell_identity(link, id, &identity);
        file_sender_cancel(sender);
        return;
    }
    sender->sent = message_get_uint(fetch->root, "offset");
    struct cursor claimed = message_get_bytes(fetch->root, "sha256");
    if (sender->sent > sender->span.size) {
        reject_prefix(sender);
    } else if (sender->sent && cursor_left(&claimed)) {
        sender->prefix = PREFIX_UNCHECKED;
        cursor_read(&claimed, sender->claimed, sizeof(sender->claimed));
    }
}

/* One step a turn of the loop. False while there is more to read. */
static bool check_prefix(struct file_sender *sender)
{
    enum { STEP = 1 << 20 };
    struct file_digest *digest = &sender->digest;
    bool is_readable =
        file_digest_advance(digest, &sender->span, MIN(sender->sent, digest->offset + STEP));
    if (is_readable && digest->offset < sender->sent)
        return false;
    uint8_t ours[FILE_DIGEST_SIZE] = {0};
    file_digest_finish(digest, ours);
    if (is_readable && !memcmp(ours, sender->claimed, sizeof(ours)))
        sender->prefix = PREFIX_ACCEPTED;
    else
        reject_prefix(sender);
    return true;
}

size_t file_sender_send_piece(struct file_sender *sender, struct link *link, size_t limit)
{
    enum { LEVEL = 1, BOUND = ZSTD_COMPRESSBOUND(FILE_PIECE_SIZE) };
    if (!sender->id)
        return 0;
    MESSAGE_WRITER(message, MESSAGE_FILE);
    message_put_uint(&message, "id", sender->id);
    if (sender->prefix == PREFIX_UNCHECKED && !check_prefix(sender)) {
        message_put_bool(&message, "checking", true);
        link_send_message(link, &message);
        return 0;
    }
    size_t size = MIN(sender->span.size - sender->sent, limit), packed = 0;
    AUTO_FREE uint8_t *bytes = must_malloc(FILE_PIECE_SIZE + BOUND);
    if (!file_span_read(&sender->span, sender->sent, bytes, size) ||
        ZSTD_isError(packed = ZSTD_compress(bytes + size, BOUND, bytes, size, LEVEL))) {
        refuse(link, sender->id, "it cannot be read");
        file_sender_cancel(sender);
        return 0;
    }
    if (sender->prefix == PREFIX_REJECTED)
        message_put_bool(&message, "restart", true);
    sender->prefix = PREFIX_ACCEPTED;
    message_put_uint(&message, "size", sender->span.size);
    message_put_bytes(&message, "data", bytes + size, packed);
    link_send_message(link, &message);
    sender->sent += size;
    if (sender->sent == sender->span.size)
        file_sender_cancel(sender);
    return size;
}
