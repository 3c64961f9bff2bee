#include "agent/serve/file_sender.h"

#include <sys/param.h>
#include <zstd.h>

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
    *sender = (struct file_sender){0};
}

void file_sender_begin(struct file_sender *sender, struct mapped_files *files, struct link *link,
                       const struct message *fetch)
{
    file_sender_cancel(sender);
    uint64_t id = message_get_uint(fetch->root, "id");
    struct identity identity = message_get_identity(fetch->root, "identity");
    const struct mapped_file *file = id ? mapped_files_find(files, &identity) : NULL;
    AUTO_ERROR struct error *error =
        file ? mapped_files_open(files, file, &sender->span)
             : error_create("no profiled program has mapped it, or the agent could not open it");
    if (error)
        refuse(link, id, error->message);
    else
        sender->id = id;
}

bool file_sender_send_piece(struct file_sender *sender, struct link *link)
{
    enum { LEVEL = 1, BOUND = ZSTD_COMPRESSBOUND(FILE_PIECE_SIZE) };
    if (!sender->id)
        return false;
    size_t size = MIN(sender->span.size - sender->sent, FILE_PIECE_SIZE), packed = 0;
    AUTO_FREE uint8_t *bytes = must_malloc(FILE_PIECE_SIZE + BOUND);
    if (!file_span_read(&sender->span, sender->sent, bytes, size) ||
        ZSTD_isError(packed = ZSTD_compress(bytes + size, BOUND, bytes, size, LEVEL))) {
        refuse(link, sender->id, "it cannot be read");
        file_sender_cancel(sender);
        return true;
    }
    MESSAGE_WRITER(message, MESSAGE_FILE);
    message_put_uint(&message, "id", sender->id);
    message_put_uint(&message, "size", sender->span.size);
    message_put_bytes(&message, "data", bytes + size, packed);
    link_send_message(link, &message);
    sender->sent += size;
    if (sender->sent == sender->span.size)
        file_sender_cancel(sender);
    return true;
}
