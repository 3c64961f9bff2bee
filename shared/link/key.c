#include "shared/link/key.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>

#include "shared/base/hex.h"

static const char heading[] = "farstack-key-1";
static const char identity_characters[] =
    "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._-";

struct error *random_bytes(void *out, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t got = TEMP_FAILURE_RETRY(getrandom((char *)out + done, size - done, 0));
        if (got < 0)
            return error_errno(errno, "cannot get random bytes");
        done += got;
    }
    return NULL;
}

static bool set_identity(struct key *key, const char *identity)
{
    size_t length = strlen(identity);
    if (!length || length > KEY_IDENTITY_MAX || strspn(identity, identity_characters) != length)
        return false;
    memcpy(key->identity, identity, length + 1);
    return true;
}

struct error *key_generate(const char *identity, struct key *key)
{
    uint8_t name[8];
    TRY(random_bytes(name, sizeof(name)));
    hex_encode(name, sizeof(name), key->identity);
    if (identity && !set_identity(key, identity))
        return error_create("\"%s\" cannot name a key; use up to %d letters, digits, dots, dashes "
                            "and underscores",
                            identity, KEY_IDENTITY_MAX);
    return random_bytes(key->secret, sizeof(key->secret));
}

char *key_format(const struct key *key)
{
    char secret[2 * KEY_SIZE + 1];
    hex_encode(key->secret, KEY_SIZE, secret);
    return must_format("%s %s %s\n", heading, key->identity, secret);
}

/* Reads a byte at a time, so as not to consume what follows the line. Skips blank lines. */
static bool read_line(int fd, char *line, size_t capacity)
{
    size_t length = 0;
    for (char c; length + 1 < capacity;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, &c, 1));
        if (got < 0)
            return false;
        if (!got || (c == '\n' && length))
            break;
        /* Ignore a byte-order mark, and the zero bytes of UTF-16. */
        if (c && isascii(c) && (length || !isspace(c)))
            line[length++] = c;
    }
    line[length] = 0;
    return true;
}

static bool parse(char *line, struct key *key)
{
    char *words[4], *rest = line;
    for (size_t i = 0; i < ARRAY_SIZE(words); i++)
        words[i] = strtok_r(i ? NULL : line, " \t\r", &rest);
    return words[0] && words[1] && words[2] && !words[3] && !strcmp(words[0], heading) &&
           set_identity(key, words[1]) && hex_decode(words[2], key->secret, KEY_SIZE) == KEY_SIZE;
}

struct error *key_load(const char *path, struct key *key)
{
    bool is_input = !strcmp(path, "-");
    const char *name = is_input ? "on standard input" : path;
    AUTO_CLOSE int fd = is_input ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    char line[256];
    if (fd < 0 || fstat(fd, &status) || !read_line(fd, line, sizeof(line)))
        return error_remedy(error_errno(errno, "cannot read the key %s", name),
                            "make one with `farstack keygen -o FILE`");
    if (!parse(line, key))
        return error_create("the key %s is not a farstack key; make one with `farstack keygen -o "
                            "FILE`",
                            name);
    if (!is_input && S_ISREG(status.st_mode) && (status.st_mode & (S_IRWXG | S_IRWXO)))
        return error_create("the key %s is open to other users; run `chmod 600 %s`", path, path);
    return NULL;
}
