#include "tests/fuzz/scratch.h"

#include <dirent.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "shared/base/file.h"
#include "tests/fuzz/fuzz.h"

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    return remove(path);
}

static void remove_folder(void)
{
    enum { OPEN_FOLDERS = 16 };
    nftw(scratch_folder(), remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_folder(void)
{
    static char *folder;
    if (!folder) {
        folder = must_format("%s/farstack-fuzz-XXXXXX", getenv("TMPDIR") ?: "/tmp");
        REQUIRE(mkdtemp(folder));
        setenv("XDG_CACHE_HOME", folder, true);
        atexit(remove_folder);
    }
    return folder;
}

static void make_folders(char *path)
{
    for (char *slash = path + strlen(scratch_folder()); (slash = strchr(slash + 1, '/'));) {
        *slash = 0;
        mkdir(path, 0700);
        *slash = '/';
    }
}

char *scratch_write(const char *name, struct cursor contents)
{
    char *path = must_format("%s/%s", scratch_folder(), name);
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) {
        make_folders(path);
        fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, 0600);
    }
    REQUIRE(file_write_all(fd, contents.at, cursor_left(&contents)));
    REQUIRE(!ftruncate(fd, cursor_left(&contents)));
    return path;
}

int scratch_descriptor(struct cursor contents)
{
    int fd = memfd_create("farstack-fuzz", MFD_CLOEXEC);
    REQUIRE(file_write_all(fd, contents.at, cursor_left(&contents)));
    return fd;
}

static bool is_confined;

void scratch_confine(bool confined)
{
    scratch_folder();
    is_confined = confined;
}

static bool starts_with(const char *text, const char *prefix)
{
    return !strncmp(text, prefix, strlen(prefix));
}

static char *confine(const char *path)
{
    if (is_confined && strstr(path, ".."))
        return must_strdup("");
    if (!is_confined || starts_with(path, scratch_folder()) || starts_with(path, "/proc/self/fd/"))
        return must_strdup(path);
    return must_format("%s/%s", scratch_folder(), path);
}

#define CONFINED(function, ...)                                                                    \
    AUTO_FREE char *inside = confine(path);                                                        \
    return __real_##function(inside, ##__VA_ARGS__)

STAND_IN(int, open64, const char *path, int flags, ...)
{
    CONFINED(open64, flags, 0644);
}

STAND_IN(FILE *, fopen64, const char *path, const char *mode)
{
    CONFINED(fopen64, mode);
}

STAND_IN(int, stat64, const char *path, struct stat64 *status)
{
    CONFINED(stat64, status);
}

STAND_IN(int, access, const char *path, int mode)
{
    CONFINED(access, mode);
}

STAND_IN(DIR *, opendir, const char *path)
{
    CONFINED(opendir);
}

STAND_IN(char *, realpath, const char *path, char *resolved)
{
    CONFINED(realpath, resolved);
}

STAND_IN(int, scandir64, const char *path, struct dirent64 ***entries,
         int (*filter)(const struct dirent64 *),
         int (*compare)(const struct dirent64 **, const struct dirent64 **))
{
    CONFINED(scandir64, entries, filter, compare);
}
