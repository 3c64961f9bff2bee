#include "host/objects/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <ftw.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>

#include "shared/base/clock.h"
#include "shared/base/file.h"
#include "shared/base/vector.h"

#define LIBRARY "libdebuginfod.so.1"

enum { DEFAULT_TIMEOUT_SECONDS = 10, CONNECT_GRACE_SECONDS = 2 };

struct library {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find_executable, *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    __typeof__(debuginfod_get_url) *get_url;
};

struct server {
    char *url;
    char *failure; /* why it was given up on, or NULL */
};

struct debuginfod {
    VECTOR(struct server) servers;
    struct warning_sink warnings;
    long timeout_seconds;
    struct library library;
    debuginfod_client *client;
    uint64_t deadline;
    bool missed_deadline;
};

/* Held while a request has its settings in the environment, which all threads share. */
static pthread_mutex_t environment_lock = PTHREAD_MUTEX_INITIALIZER;

struct debuginfod *debuginfod_create(const char *urls, struct warning_sink warnings)
{
    struct debuginfod *debuginfod = must_calloc(1, sizeof(*debuginfod));
    debuginfod->warnings = warnings;
    pthread_mutex_lock(&environment_lock);
    long timeout = strtol(getenv("DEBUGINFOD_TIMEOUT") ?: "", NULL, 10);
    debuginfod->timeout_seconds =
        timeout > 0 && timeout <= INT32_MAX ? timeout : DEFAULT_TIMEOUT_SECONDS;
    AUTO_FREE char *list = must_strdup(urls ?: getenv("DEBUGINFOD_URLS") ?: "");
    pthread_mutex_unlock(&environment_lock);
    for (char *rest = list, *url; (url = strsep(&rest, " \t\n"));) {
        if (url[0])
            vector_push(&debuginfod->servers, (struct server){.url = must_strdup(url)});
    }
    return debuginfod;
}

/* The library stays loaded: libcurl's TLS libraries leave handlers behind. */
void debuginfod_destroy(struct debuginfod *debuginfod)
{
    if (debuginfod->client)
        debuginfod->library.end(debuginfod->client);
    vector_for_each (server, &debuginfod->servers) {
        free(server->url);
        free(server->failure);
    }
    vector_deinit(&debuginfod->servers);
    free(debuginfod);
}

const char *debuginfod_server_url(const struct debuginfod *debuginfod, size_t server)
{
    return server < debuginfod->servers.count ? debuginfod->servers.items[server].url : NULL;
}

/* A callback is given only the client, so it has to find the library anew. */
static struct debuginfod *requester_of(debuginfod_client *client)
{
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD);
    __typeof__(debuginfod_get_user_data) *get = dlsym(handle, "debuginfod_get_user_data");
    dlclose(handle);
    return get(client);
}

/* The library's own time-out starts only once it is connected. It has a URL once data flows. */
static int check_deadline(debuginfod_client *client, long done __attribute__((unused)),
                          long total __attribute__((unused)))
{
    struct debuginfod *requester = requester_of(client);
    requester->missed_deadline =
        !requester->library.get_url(client) && clock_now() > requester->deadline;
    return requester->missed_deadline;
}

static struct error *start_client(struct debuginfod *debuginfod)
{
    struct library *library = &debuginfod->library;
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define BIND(name) (library->name = dlsym(handle, "debuginfod_" #name))
    if (!handle || !BIND(begin) || !BIND(end) || !BIND(find_executable) || !BIND(find_debuginfo) ||
        !BIND(set_progressfn) || !BIND(set_user_data) || !BIND(get_url))
        return error_create("%s; install libdebuginfod1", dlerror());
#undef BIND
    debuginfod->client = library->begin();
    if (!debuginfod->client)
        return error_create(LIBRARY " does not start; reinstall libdebuginfod1");
    library->set_user_data(debuginfod->client, debuginfod);
    library->set_progressfn(debuginfod->client, check_deadline);
    return NULL;
}

/*
 * setenv() can free the list that another thread's getenv() is reading. So the settings go in front
 * of a copy of the list, in storage that never goes away.
 */
static char **environment_with(const char *url, const char *folder, long timeout)
{
    enum { SETTINGS = 4, MAX_VARIABLES = 1 << 13 };
    static char texts[SETTINGS][PATH_MAX], *list[MAX_VARIABLES];
    snprintf(texts[0], PATH_MAX, "DEBUGINFOD_URLS=%s", url);
    snprintf(texts[1], PATH_MAX, "DEBUGINFOD_CACHE_PATH=%s", folder);
    snprintf(texts[2], PATH_MAX, "DEBUGINFOD_TIMEOUT=%ld", timeout);
    snprintf(texts[3], PATH_MAX, "DEBUGINFOD_RETRY_LIMIT=0");
    size_t count = 0;
    for (; count < SETTINGS; count++)
        list[count] = texts[count];
    for (char **variable = environ; variable && *variable && count + 1 < MAX_VARIABLES; variable++)
        list[count++] = *variable;
    list[count] = NULL;
    return list;
}

/* A descriptor, or a negative errno. */
static int query(struct debuginfod *debuginfod, const char *url, const char *folder,
                 enum debuginfod_file file, const struct identity *build_id)
{
    pthread_mutex_lock(&environment_lock);
    char **original = environ;
    __atomic_store_n(&environ, environment_with(url, folder, debuginfod->timeout_seconds),
                     __ATOMIC_RELEASE);
    debuginfod->missed_deadline = false;
    debuginfod->deadline =
        clock_now() + (debuginfod->timeout_seconds + CONNECT_GRACE_SECONDS) * NS_PER_SECOND;
    const struct library *library = &debuginfod->library;
    int result =
        (file == DEBUGINFOD_EXECUTABLE ? library->find_executable : library->find_debuginfo)(
            debuginfod->client, build_id->bytes, build_id->size, NULL);
    __atomic_store_n(&environ, original, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&environment_lock);
    return debuginfod->missed_deadline && result < 0 ? -ETIME : result;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

/*
 * The library gets an empty cache each time. Ours keeps what has been verified, and in the
 * library's, one server's "not found" would hide the file on the next server.
 */
static struct error *request(struct debuginfod *debuginfod, const char *url,
                             enum debuginfod_file file, const struct identity *build_id, int *fd)
{
    if (!debuginfod->client)
        TRY(start_client(debuginfod));
    AUTO_FREE char *folder = must_format("%s/farstack-XXXXXX", file_temporary_folder("/tmp"));
    if (!mkdtemp(folder))
        return error_remedy(error_errno(errno, "cannot create %s", folder), "check TMPDIR");
    int result = query(debuginfod, url, folder, file, build_id);
    nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
    if (result == -ETIME)
        return error_create("it stalled for %ld s; check the server, or raise DEBUGINFOD_TIMEOUT",
                            debuginfod->timeout_seconds);
    if (result < 0 && result != -ENOENT)
        return error_create("%s; check --debuginfod or DEBUGINFOD_URLS", strerror(-result));
    *fd = result < 0 ? -1 : result;
    return NULL;
}

struct error *debuginfod_download(struct debuginfod *debuginfod, size_t server,
                                  enum debuginfod_file file, const struct identity *build_id,
                                  int *fd)
{
    struct server *asked = &debuginfod->servers.items[server];
    if (!asked->failure) {
        AUTO_ERROR struct error *error = request(debuginfod, asked->url, file, build_id, fd);
        if (!error)
            return NULL;
        asked->failure = TAKE(error->message);
        warning_emit(&debuginfod->warnings, "giving up on the debuginfod server %s: %s", asked->url,
                     asked->failure);
    }
    return error_create("%s", asked->failure);
}
