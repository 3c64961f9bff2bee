/* Shapes of threads and processes. Those that need a second program run twin.c. */
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "shapes.h"

FRAME static void second_job(void)
{
    spin();
}

FRAME static void *thread_main(void *unused)
{
    gate_arm("thread");
    spin();
    gate_arm("renamed");
    second_job();
    return NULL;
}

SHAPE(thread)
{
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, thread_main, NULL) == 0);
    pthread_join(thread, NULL);
}

FRAME static void forked_child(void)
{
    gate_arm("fork");
    spin();
}

/* The child never touches the pages of this buffer, which lie between it and main. */
SHAPE(fork)
{
    char buffer[24 << 10];
    memset(buffer, 1, sizeof(buffer));
    KEEP(buffer);
    pid_t child = fork();
    if (child == 0) {
        forked_child();
        _exit(0);
    }
    await_success(child);
}

SHAPE(exec)
{
    gate_arm("before_exec");
    spin();
    REQUIRE(execl("./twin", "twin", "after_exec", NULL) == 0);
}

static int copy_into(int target, const char *path)
{
    int source = open(path, O_RDONLY);
    REQUIRE(source >= 0 && target >= 0);
    while (sendfile(target, source, NULL, 1 << 20) > 0) {
    }
    close(source);
    return target;
}

static void copy(const char *from, const char *to)
{
    close(copy_into(creat(to, 0755), from));
}

SHAPE(deleted)
{
    copy("twin", "doomed");
    REQUIRE(execl("./doomed", "doomed", "deleted", NULL) == 0);
}

SHAPE(replaced)
{
    copy("twin", "doomed");
    copy("shapes", "successor");
    REQUIRE(execl("./doomed", "doomed", "replaced", NULL) == 0);
}

SHAPE(memfd)
{
    int program = copy_into(memfd_create("twin", 0), "twin");
    REQUIRE(fexecve(program, (char *[]){"twin", "memfd", NULL}, environ) == 0);
}

/* Outside the namespace, the same path is another program. */
SHAPE(namespace)
{
    REQUIRE(unshare(CLONE_NEWNS) == 0 && mount("twin", "shapes", NULL, MS_BIND, NULL) == 0);
    REQUIRE(execl("./shapes", "shapes", "namespace", NULL) == 0);
}

SHAPE(first_owner)
{
    gate_arm("pid_first");
    spin();
}

SHAPE(pid_reuse)
{
    pid_t first = launch("./shapes", "first_owner");
    await_success(first);
    /* Another task may take the pid first. */
    for (int attempt = 0; attempt < 100; attempt++) {
        int last_pid = open("/proc/sys/kernel/ns_last_pid", O_WRONLY);
        REQUIRE(dprintf(last_pid, "%d", first - 1) > 0 && close(last_pid) == 0);
        pid_t second = fork();
        if (second == 0 && getpid() == first)
            REQUIRE(execl("./twin", "twin", "pid_again", NULL) == 0);
        if (second == 0)
            _exit(0);
        await_success(second);
        if (second == first)
            return;
        usleep(10000);
    }
    exit(1);
}
