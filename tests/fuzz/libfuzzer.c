/*
 * The targets under libFuzzer, which passes over arguments that start with two dashes.
 *
 *   farstack-fuzz --list                          each target, and the size of its largest input
 *   farstack-fuzz --target=NAME --seeds=FOLDER    writes its seeds
 *   farstack-fuzz --target=NAME [--cpu-seconds=N] ARGUMENT...
 *
 * libFuzzer's limits are in wall time, which a busy machine uses up. These are in CPU time.
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

#include "shared/base/file.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerInitialize(int *count, char ***arguments);
int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

enum { HANG_SECONDS = 10 };

static const struct fuzz_target *chosen;
static timer_t hang_timer;

static timer_t create_timer(int signal)
{
    timer_t timer;
    struct sigevent event = {.sigev_notify = SIGEV_SIGNAL, .sigev_signo = signal};
    REQUIRE(!timer_create(CLOCK_PROCESS_CPUTIME_ID, &event, &timer));
    return timer;
}

static void set_timer(timer_t timer, time_t seconds)
{
    timer_settime(timer, 0, &(struct itimerspec){.it_value.tv_sec = seconds}, NULL);
}

static const char *find_argument(char **arguments, const char *prefix)
{
    for (; *arguments; arguments++) {
        if (!strncmp(*arguments, prefix, strlen(prefix)))
            return *arguments + strlen(prefix);
    }
    return NULL;
}

static void write_seeds(const char *folder)
{
    AUTO(seed_list_deinit) seed_list seeds = {0};
    chosen->seed(&seeds);
    vector_for_each (seed, &seeds) {
        AUTO_FREE char *path = must_format("%s/seed-%td", folder, seed - seeds.items);
        AUTO_CLOSE int fd = creat(path, 0644);
        REQUIRE(file_write_all(fd, seed->bytes, seed->size));
        REQUIRE(fuzz_run(chosen, seed->bytes, seed->size));
    }
}

int LLVMFuzzerInitialize(int *count, char ***arguments)
{
    (void)count;
    const char *name = find_argument(*arguments, "--target="),
               *folder = find_argument(*arguments, "--seeds=");
    bool lists = find_argument(*arguments, "--list");
    for (const struct fuzz_target *const *target = fuzz_targets; *target; target++) {
        if (lists)
            printf("%s %zu\n", (*target)->name, (*target)->max_size);
        if (name && !strcmp(name, (*target)->name))
            chosen = *target;
    }
    if (lists)
        exit(0);
    if (!chosen) {
        fputs("no such target: give --target=NAME, with a name from --list\n", stderr);
        exit(2);
    }
    if (folder) {
        write_seeds(folder);
        exit(0);
    }
    /* libFuzzer ends in good order on the first signal, and keeps the input on the second. */
    set_timer(create_timer(SIGUSR1), atol(find_argument(*arguments, "--cpu-seconds=") ?: "0"));
    hang_timer = create_timer(SIGABRT);
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    set_timer(hang_timer, HANG_SECONDS);
    fuzz_run(chosen, bytes, size);
    set_timer(hang_timer, 0);
    return 0;
}
