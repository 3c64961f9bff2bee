#include "host/output/output_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdbool.h>
#include <string.h>
#include <sys/stat.h>

#include "shared/base/file.h"

static struct error *write_error(const struct output_file *file, int errnum)
{
    return error_errno(errnum, "cannot write %s", file->name);
}

static struct error *open_temporary(struct output_file *file, const struct stat *existing)
{
    if (existing && access(file->name, W_OK))
        return write_error(file, errno);
    /* If the path is a symbolic link, replace its target. */
    file->target = existing ? realpath(file->name, NULL) : must_strdup(file->name);
    if (!file->target)
        return write_error(file, errno);
    if (!draft_open(&file->draft, file->target, DEFFILEMODE))
        return write_error(file, errno);
    AUTO_CLOSE int fd = fcntl(file->draft.fd, F_DUPFD_CLOEXEC, 0);
    file->stream = fd < 0 ? NULL : fdopen(fd, "a");
    if (!file->stream)
        return write_error(file, errno);
    take_fd(&fd);
    if (existing)
        fchmod(fileno(file->stream), existing->st_mode & 0777);
    return NULL;
}

static bool is_standard_output(const struct stat *file)
{
    struct stat output;
    return !fstat(STDOUT_FILENO, &output) && file_is_same(&output, file);
}

struct error *output_file_open(struct output_file *file, const char *path)
{
    struct stat status;
    bool exists = path && !stat(path, &status);
    if (!path || !strcmp(path, "-") || (exists && is_standard_output(&status))) {
        *file = (struct output_file){.stream = stdout, .name = "to standard output"};
        return NULL;
    }
    *file = (struct output_file){.name = path};
    if (!exists || S_ISREG(status.st_mode))
        return open_temporary(file, exists ? &status : NULL);
    file->stream = fopen(path, "we");
    return file->stream ? NULL : write_error(file, errno);
}

struct error *output_file_commit(struct output_file *file)
{
    /* A stream does not keep the cause of an earlier failure, but errno still holds it. */
    if (fflush(file->stream) || ferror(file->stream))
        return write_error(file, errno ? errno : EIO);
    if (file->stream != stdout && fclose(TAKE(file->stream)))
        return write_error(file, errno);
    if (file->target && !draft_publish(&file->draft, file->target))
        return write_error(file, errno);
    return NULL;
}

void output_file_deinit(struct output_file *file)
{
    if (file->stream && file->stream != stdout)
        fclose(file->stream);
    if (file->target)
        draft_deinit(&file->draft);
    free(file->target);
    *file = (struct output_file){0};
}
