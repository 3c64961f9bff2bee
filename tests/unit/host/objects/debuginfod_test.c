#include <arpa/inet.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "host/base/environment.h"
#include "host/search/debuginfod.h"
#include "tests/unit/host/objects/workshop.h"

/* A loopback port that refuses connections until the socket listens. */
static int bind_port(int *port)
{
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    socklen_t size = sizeof(address);
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    assert_int_equal(bind(fd, (struct sockaddr *)&address, size), 0);
    assert_int_equal(getsockname(fd, (struct sockaddr *)&address, &size), 0);
    *port = ntohs(address.sin_port);
    setenv("no_proxy", "127.0.0.1", true);
    return fd;
}

static pid_t start_server(int *port)
{
    shell("gcc -shared -fPIC -o loopback.so '%s/programs/files/loopback.c'", TESTS_DIR);
    close(bind_port(port));
    AUTO_FREE char *command = must_format(
        "LD_PRELOAD=./loopback.so exec debuginfod -p %d -d :memory: -c 1 -F served >log 2>&1",
        *port);
    pid_t server = fork();
    if (!server) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        execl("/bin/sh", "sh", "-c", command, NULL);
        _exit(127);
    }
    shell("export DEBUGINFOD_URLS=http://127.0.0.1:%d DEBUGINFOD_CACHE_PATH=$PWD/probe\n"
          "for try in $(seq 300); do\n"
          "    rm -rf probe\n"
          "    (debuginfod-find executable " ID " && debuginfod-find debuginfo " ID ") "
          ">/dev/null 2>&1 && exit\n"
          "    sleep 0.1\n"
          "done; cat log; exit 1",
          *port);
    return server;
}

WORKSHOP_TEST(a_server_comes_before_the_device_and_its_files_are_cached)
{
    shell("mkdir served; cp stripped debug served");
    int port, dead_port;
    pid_t server = start_server(&port);
    int dead = bind_port(&dead_port);
    AUTO_FREE char *url = must_format("http://127.0.0.1:%d", port);
    AUTO_FREE char *both =
        must_format("ima:enforcing http://127.0.0.1:%d ima:ignore %s", dead_port, url);
    assert_null(object_code(workshop_open(shop, ID, DEVICE_PATH)));

    debuginfod_configure(both);
    assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
    close(dead);

    shell("rm -r cache");
    AUTO_FREE char *fedoras = must_format("ima:enforcing ima:ignore %s", url);
    setenv("DEBUGINFOD_URLS", fedoras, true);
    debuginfod_configure(NULL);
    workshop_attach_device(shop, NULL);
    assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
    assert_int_equal(shop->fetch_count, 0);

    struct object *unknown = workshop_open(shop, OTHER_ID, DEVICE_PATH);
    assert_null(object_code(unknown));
    assert_logged(shop, unknown, "/buildid/" OTHER_ID "/executable: not found");
    assert_int_equal(shop->warning_count, 0);

    unsetenv("DEBUGINFOD_URLS");
    kill(server, SIGKILL);
    waitpid(server, NULL, 0);
    assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
}

WORKSHOP_TEST(a_silent_server_is_given_up_on_once)
{
    int port;
    AUTO_CLOSE int silent = bind_port(&port);
    assert_int_equal(listen(silent, 16), 0);
    AUTO_FREE char *url = must_format("http://127.0.0.1:%d", port);
    setenv("DEBUGINFOD_TIMEOUT", "1", true);
    debuginfod_configure(url);
    workshop_attach_device(shop, "stripped");
    struct object *object = workshop_open(shop, ID, DEVICE_PATH);
    assert_non_null(object_code(object));
    assert_null(object_dwarf(object));
    assert_warned_once(shop, "it stalled for 1 s");

    assert_int_equal(fcntl(silent, F_SETFL, O_NONBLOCK), 0);
    assert_int_equal(close(accept(silent, NULL, NULL)), 0);
    assert_int_equal(accept(silent, NULL, NULL), -1);
    unsetenv("DEBUGINFOD_TIMEOUT");
}

/* Returns its argument if each request was refused. */
static void *ask_repeatedly(void *debuginfod)
{
    bool sound = true;
    for (uint8_t round = 0; round < 10; round++) {
        struct identity id = identity_make(IDENTITY_BUILD_ID, (uint8_t[4]){round}, 4);
        AUTO(debuginfod_download_deinit) struct debuginfod_download download;
        AUTO_ERROR struct error *error =
            debuginfod_download(debuginfod, DEBUGINFOD_EXECUTABLE, &id, &download);
        sound &= error && strstr(error->message, "refused");
    }
    return sound ? debuginfod : NULL;
}

WORKSHOP_TEST(threads_share_the_servers_and_one_warning_and_children_see_no_setting)
{
    int port;
    AUTO_CLOSE int dead = bind_port(&port);
    assert_true(dead >= 0);
    AUTO_FREE char *url = must_format("http://127.0.0.1:%d", port);
    debuginfod_configure(url);
    struct debuginfod *debuginfod = debuginfod_create(shop->search.warnings);
    pthread_t threads[3];
    void *results[ARRAY_SIZE(threads)];
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        assert_int_equal(pthread_create(&threads[i], NULL, ask_repeatedly, debuginfod), 0);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        pthread_join(threads[i], &results[i]);
    debuginfod_destroy(debuginfod);
    for (size_t i = 0; i < ARRAY_SIZE(threads); i++)
        assert_non_null(results[i]);
    assert_warned_once(shop, "Connection refused");
    shell("test ! -e \"$DEBUGINFOD_CACHE_PATH\"");
    for (char **variable = environment_for_children(); *variable; variable++)
        assert_null(strstr(*variable, "DEBUGINFOD_"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(a_server_comes_before_the_device_and_its_files_are_cached),
        workshop_test(a_silent_server_is_given_up_on_once),
        workshop_test(threads_share_the_servers_and_one_warning_and_children_see_no_setting),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
