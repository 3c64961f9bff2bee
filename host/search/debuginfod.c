#include "host/search/debuginfod.h"

#include <dlfcn.h>
#include <elfutils/debuginfod.h>
#include <errno.h>
#include <ftw.h>
#include <inttypes.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/random.h>
#include <xxhash.h>

#include "host/base/environment.h"
#include "shared/base/clock.h"
#include "shared/base/file.h"
#include "shared/base/table.h"
#include "shared/base/vector.h"

#define LIBRARY "libdebuginfod.so.1"
#define FOLDER_PREFIX "farstack-debuginfod-"

enum { DEFAULT_TIMEOUT_SECONDS = 10, CONNECT_GRACE_SECONDS = 2 };

/* How long a failure, or the absence of a file, is remembered. */
static const uint64_t memory_span = 120 * NS_PER_SECOND;

struct library {
    __typeof__(debuginfod_begin) *begin;
    __typeof__(debuginfod_end) *end;
    __typeof__(debuginfod_find_executable) *find_executable, *find_debuginfo;
    __typeof__(debuginfod_set_progressfn) *set_progressfn;
    __typeof__(debuginfod_set_user_data) *set_user_data;
    __typeof__(debuginfod_get_url) *get_url;
};

struct debuginfod {
    char *urls, *folder; /* NULL unless a server is set */
    struct warning_sink warnings;
    long timeout_seconds;

    pthread_mutex_t lock;
    pthread_cond_t download_ended;
    struct library library;
    VECTOR(debuginfod_client *) idle_clients; /* each keeps its connections open */
    struct table under_way;                   /* build IDs, by their hash */
    struct table missing;                     /* files that no server had */
    char *failure;                            /* the latest, or NULL */
    uint64_t time_lost, expiry;               /* to failures; of that and `missing` */
    bool has_warned;
};

/* What the progress callback knows of its request. */
struct request {
    const struct library *library;
    uint64_t deadline;
    bool missed_deadline;
};

static long timeout_seconds(void)
{
    long timeout = strtol(getenv("DEBUGINFOD_TIMEOUT") ?: "", NULL, 10);
    return timeout > 0 && timeout <= INT32_MAX ? timeout : DEFAULT_TIMEOUT_SECONDS;
}

static const char *server_list(void)
{
    const char *urls = getenv("DEBUGINFOD_URLS") ?: "";
    return urls[strspn(urls, " \t\n")] ? urls : NULL;
}

/*
 * The library gets a cache of its own, which is emptied after each request. Ours keeps what has
 * been verified, and in a lasting one "not found" would hide a file that has since been published.
 */
void debuginfod_configure(const char *urls)
{
    if (urls)
        environment_set_private("DEBUGINFOD_URLS", urls);
    if (!server_list())
        return;
    uint64_t random = 0;
    getentropy(&random, sizeof(random));
    AUTO_FREE char *folder =
        must_format("%s/" FOLDER_PREFIX "%016" PRIx64, file_temporary_folder("/var/tmp"), random);
    AUTO_FREE char *timeout = must_format("%ld", timeout_seconds());
    environment_set_private("DEBUGINFOD_CACHE_PATH", folder);
    environment_set_private("DEBUGINFOD_TIMEOUT", timeout);
    environment_set_private("DEBUGINFOD_RETRY_LIMIT", "0");
}

struct debuginfod *debuginfod_create(struct warning_sink warnings)
{
    const char *urls = server_list(), *folder = getenv("DEBUGINFOD_CACHE_PATH") ?: "";
    /* Without debuginfod_configure() the folder is the user's, which must not be emptied. */
    bool is_set = urls && strstr(basename(folder), FOLDER_PREFIX);
    struct debuginfod *debuginfod = must_malloc(sizeof(*debuginfod));
    *debuginfod = (struct debuginfod){.urls = is_set ? must_strdup(urls) : NULL,
                                      .folder = is_set ? must_strdup(folder) : NULL,
                                      .warnings = warnings,
                                      .timeout_seconds = timeout_seconds(),
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .download_ended = PTHREAD_COND_INITIALIZER};
    return debuginfod;
}

/* The library stays loaded: libcurl's TLS libraries leave handlers behind. */
void debuginfod_destroy(struct debuginfod *debuginfod)
{
    vector_for_each (client, &debuginfod->idle_clients)
        debuginfod->library.end(*client);
    vector_deinit(&debuginfod->idle_clients);
    table_deinit(&debuginfod->under_way);
    table_deinit(&debuginfod->missing);
    free(debuginfod->failure);
    free(debuginfod->folder);
    free(debuginfod->urls);
    free(debuginfod);
}

bool debuginfod_is_set(const struct debuginfod *debuginfod)
{
    return debuginfod->urls;
}

/* A callback is given only the client, so it has to find the library anew. */
static struct request *request_of(debuginfod_client *client)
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
    struct request *request = request_of(client);
    request->missed_deadline =
        !request->library->get_url(client) && clock_now() > request->deadline;
    return request->missed_deadline;
}

static struct error *load_library(struct library *out)
{
    struct library library;
    void *handle = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
#define BIND(name) (library.name = dlsym(handle, "debuginfod_" #name))
    if (!handle || !BIND(begin) || !BIND(end) || !BIND(find_executable) || !BIND(find_debuginfo) ||
        !BIND(set_progressfn) || !BIND(set_user_data) || !BIND(get_url))
        return error_create("%s; install libdebuginfod1", dlerror());
#undef BIND
    *out = library;
    return NULL;
}

/* Under the lock. */
static struct error *take_client(struct debuginfod *debuginfod, debuginfod_client **out)
{
    if (!debuginfod->library.begin)
        TRY(load_library(&debuginfod->library));
    /* Its name was seen in a shared folder, where someone else may have taken it since. */
    struct stat status;
    if (mkdir(debuginfod->folder, 0700) &&
        (errno != EEXIST || lstat(debuginfod->folder, &status) || status.st_uid != geteuid()))
        return error_remedy(error_errno(errno, "cannot create %s", debuginfod->folder),
                            "check TMPDIR");
    *out = debuginfod->idle_clients.count
               ? debuginfod->idle_clients.items[--debuginfod->idle_clients.count]
               : debuginfod->library.begin();
    return *out ? NULL : error_create(LIBRARY " does not start; reinstall libdebuginfod1");
}

static struct error *query(const struct debuginfod *debuginfod, debuginfod_client *client,
                           enum debuginfod_file file, uint64_t deadline,
                           struct debuginfod_download *out)
{
    const struct library *library = &debuginfod->library;
    struct request request = {.library = library, .deadline = deadline};
    library->set_user_data(client, &request);
    library->set_progressfn(client, check_deadline);
    int result =
        (file == DEBUGINFOD_EXECUTABLE ? library->find_executable : library->find_debuginfo)(
            client, out->build_id.bytes, out->build_id.size, &out->path);
    if (result == -ETIME || (result < 0 && request.missed_deadline))
        return error_create("it stalled for %ld s; check the server, or raise DEBUGINFOD_TIMEOUT",
                            debuginfod->timeout_seconds);
    if (result < 0 && result != -ENOENT)
        return error_create("%s; check --debuginfod or DEBUGINFOD_URLS", strerror(-result));
    if (result >= 0 && library->get_url(client)) {
        free(out->place);
        out->place = must_strdup(library->get_url(client));
    }
    out->fd = result < 0 ? -1 : result;
    return NULL;
}

static uint64_t key_of(const struct identity *build_id)
{
    return XXH3_64bits(build_id->bytes, build_id->size);
}

static bool has_stalled(const struct debuginfod *debuginfod)
{
    return debuginfod->time_lost >= debuginfod->timeout_seconds * NS_PER_SECOND * 9 / 10;
}

/* The library does not say which of several servers is silent, and the others are still needed. */
static bool has_given_up(const struct debuginfod *debuginfod)
{
    return has_stalled(debuginfod) && !strchr(debuginfod->urls, ' ');
}

static void forget_if_expired(struct debuginfod *debuginfod)
{
    if (clock_now() < debuginfod->expiry)
        return;
    table_clear(&debuginfod->missing);
    debuginfod->time_lost = 0;
    debuginfod->expiry = clock_now() + memory_span;
}

static void note_failure(struct debuginfod *debuginfod, const struct error *error, uint64_t start)
{
    free(debuginfod->failure);
    debuginfod->failure = must_strdup(error->message);
    debuginfod->time_lost += clock_now() - start;
    debuginfod->expiry = clock_now() + memory_span;
    if (!debuginfod->has_warned)
        warning_emit(&debuginfod->warnings, "no answer from the debuginfod server %s: %s",
                     debuginfod->urls, error->message);
    debuginfod->has_warned = true;
}

/* Under the lock, which it lets go of while the servers are asked. */
static struct error *ask(struct debuginfod *debuginfod, enum debuginfod_file file,
                         struct debuginfod_download *out)
{
    uint64_t start = clock_now();
    long patience =
        CONNECT_GRACE_SECONDS + (has_stalled(debuginfod) ? 0 : debuginfod->timeout_seconds);
    debuginfod_client *client = NULL;
    struct error *error = take_client(debuginfod, &client);
    if (!error) {
        pthread_mutex_unlock(&debuginfod->lock);
        error = query(debuginfod, client, file, start + patience * NS_PER_SECOND, out);
        pthread_mutex_lock(&debuginfod->lock);
        vector_push(&debuginfod->idle_clients, client);
    }
    if (error)
        note_failure(debuginfod, error, start);
    else if (out->fd < 0)
        table_put(&debuginfod->missing, key_of(&out->build_id) + file, true);
    return error;
}

struct error *debuginfod_download(struct debuginfod *debuginfod, enum debuginfod_file file,
                                  const struct identity *build_id, struct debuginfod_download *out)
{
    *out = (struct debuginfod_download){
        .fd = -1,
        .place = must_format("%s/buildid/%s/%s", debuginfod->urls, identity_format(build_id).text,
                             file == DEBUGINFOD_EXECUTABLE ? "executable" : "debuginfo"),
        .owner = debuginfod,
        .build_id = *build_id};
    uint64_t key = key_of(build_id);
    pthread_mutex_lock(&debuginfod->lock);
    /* Two requests for one build ID would share a folder. */
    while (table_get(&debuginfod->under_way, key))
        pthread_cond_wait(&debuginfod->download_ended, &debuginfod->lock);
    table_put(&debuginfod->under_way, key, true);
    forget_if_expired(debuginfod);
    struct error *error = NULL;
    if (has_given_up(debuginfod))
        error = error_create("%s", debuginfod->failure);
    else if (!table_get(&debuginfod->missing, key + file))
        error = ask(debuginfod, file, out);
    pthread_mutex_unlock(&debuginfod->lock);
    return error;
}

static int remove_entry(const char *path, const struct stat *status __attribute__((unused)),
                        int type __attribute__((unused)), struct FTW *walk __attribute__((unused)))
{
    return remove(path);
}

void debuginfod_download_deinit(struct debuginfod_download *download)
{
    struct debuginfod *debuginfod = download->owner;
    close_at(&download->fd);
    free(download->path);
    free(download->place);
    pthread_mutex_lock(&debuginfod->lock);
    table_remove(&debuginfod->under_way, key_of(&download->build_id));
    AUTO_FREE char *own =
        must_format("%s/%s", debuginfod->folder, identity_format(&download->build_id).text);
    nftw(debuginfod->under_way.count ? own : debuginfod->folder, remove_entry, 4,
         FTW_DEPTH | FTW_PHYS);
    pthread_cond_broadcast(&debuginfod->download_ended);
    pthread_mutex_unlock(&debuginfod->lock);
}
