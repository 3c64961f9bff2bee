/* Files that share a label, and the cache and the pool that they pass through. */
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>

#include "host/search/cache_upkeep.h"
#include "tests/unit/host/objects/workshop.h"

#define WITH_ID "-Wl,--build-id=0x" ID " "
#define TWIN(edit, options) "sed '" edit "' work.c > t/work.c; cd t; gcc " LINK options " -o twin"

WORKSHOP_TEST(every_copy_of_a_build_serves_every_other)
{
    static const char *const linkers[] = {"gcc", "gcc -fuse-ld=lld", "gcc -Wl,-z,noseparate-code"};
    static const char *const copies[] = {
        "cp full copy",
        "strip full -o copy",
        "strip -g full -o copy",
        "strip -x full -o copy",
        "eu-strip full -o copy",
        "objcopy --compress-debug-sections full copy",
        "strip full -o copy; patchelf --set-rpath $(seq -s: 900) copy",
        "strip full -o copy; head -c 4 /dev/zero | dd of=copy bs=1 seek=60 conv=notrunc",
    };
    for (size_t i = 0; i < ARRAY_SIZE(linkers); i++) {
        shell("%s " LINK WITH_ID "-o full; objcopy --only-keep-debug full debug\n"
              "strip full -o stripped",
              linkers[i]);
        for (size_t j = 0; j < ARRAY_SIZE(copies); j++) {
            shell("%s", copies[j]);
            memcpy(shop->symbols, (const char *[]){"full", NULL}, sizeof(shop->symbols));
            assert_fully_known(shop, workshop_open_measured(shop, "copy"));
            memcpy(shop->symbols, (const char *[]){"stripped", "debug"}, sizeof(shop->symbols));
            assert_fully_known(shop, workshop_open_measured(shop, "copy"));
        }
    }
}

WORKSHOP_TEST(another_build_with_the_same_build_id_is_refused)
{
    static const struct {
        const char *build, *on_device, *reason;
    } cases[] = {
        {TWIN("s/+= 3/+= 5/", WITH_ID), "stripped", "its code differs"},
        {TWIN("s/exported/imported/", WITH_ID), "stripped", "its functions have other names"},
        {TWIN("s/hidden/secret/", WITH_ID), "full", "its functions have other names"},
        {TWIN("1i\\/**/", WITH_ID), "full", "its line table differs"},
        {TWIN("s/+ 1/* n * n + 99999/", WITH_ID) "; objcopy --only-keep-debug twin", "stripped",
         "its code has another size"},
    };
    shop->symbols[0] = "t/twin";
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        shell("mkdir -p t; %s", cases[i].build);
        struct object *object = workshop_open_measured(shop, cases[i].on_device);
        assert_null(object_code(object));
        assert_null(object_dwarf(object));
        assert_warned_once(shop, "it has the same build ID, but");
        assert_logged(shop, object, cases[i].reason);
    }
}

WORKSHOP_TEST(without_a_fingerprint_the_files_still_have_to_agree)
{
    shell("mkdir t; " TWIN("s/+ 1/* n * n + 99999/", WITH_ID) "; objcopy --only-keep-debug twin");
    memcpy(shop->symbols, (const char *[]){"stripped", "t/twin"}, sizeof(shop->symbols));
    struct object *object = workshop_open(shop, ID, DEVICE_PATH);
    assert_non_null(object_code(object));
    assert_null(object_dwarf(object));
}

WORKSHOP_TEST(equal_files_at_two_paths_each_get_their_own_names)
{
    shell("mkdir t; " TWIN("s/hidden/secret/", WITH_ID) "; mv twin b.so; cp ../full a.so");
    shop->symbols[0] = "t";
    workshop_reopen(shop);
    struct identity identity = measure("stripped");
    assert_true(address_of(object_store_get(shop->store, &identity, "/lib/a.so"), "hidden"));
    assert_true(address_of(object_store_get(shop->store, &identity, "/lib/b.so"), "secret"));
}

WORKSHOP_TEST(two_builds_with_one_build_id_can_both_be_added)
{
    shell("mkdir t; " TWIN("s/hidden/secret/", WITH_ID) "; cp ../full .");
    struct cache_additions counts = {0};
    assert_ok(cache_add("t", &shop->search.warnings, &counts));
    assert_int_equal(counts.added, 2);
    assert_true(address_of(workshop_open_measured(shop, "t/twin"), "secret"));
    assert_fully_known(shop, workshop_open_measured(shop, "full"));
}

static struct object *open_on(struct workshop *shop, const char *device, const char *sends)
{
    shop->search.device = device;
    workshop_attach_device(shop, sends);
    return workshop_open_measured(shop, "full");
}

WORKSHOP_TEST(what_one_device_sent_serves_no_other_that_does_not_vouch_for_it)
{
    /* The fingerprint does not cover the DWARF's strings. */
    shell("sed s/inner/wrong/ full > forged; ! cmp -s full forged");
    assert_false(knows_inlining(open_on(shop, "liar", "forged")));
    assert_null(object_code(open_on(shop, "absent", NULL)));
    assert_null(object_code(workshop_open(shop, ID, DEVICE_PATH)));
    assert_fully_known(shop, open_on(shop, "honest", "full"));
    assert_fully_known(shop, open_on(shop, "honest", NULL));
}

WORKSHOP_TEST(devices_with_the_same_file_share_one_copy)
{
    assert_fully_known(shop, open_on(shop, "first", "full"));
    assert_fully_known(shop, open_on(shop, "second", "full"));
    shell("test $(find cache -name 'code*' -links 2 | wc -l) = 2");
}

/* Appends 4 KiB of the file "stripped", and loses the link unless that was the rest. */
static struct error *fetch_a_piece(void *context __attribute__((unused)),
                                   const struct identity *identity __attribute__((unused)),
                                   const char *path __attribute__((unused)), int fd)
{
    AUTO_BUFFER struct buffer whole = {0};
    TRY(file_read("stripped", SIZE_MAX, &whole));
    size_t had = lseek(fd, 0, SEEK_END), left = whole.size - had;
    assert_true(file_write_all(fd, whole.bytes + had, left < 4096 ? left : 4096));
    return left <= 4096 ? NULL : error_errno(ENOTCONN, "the link is gone");
}

WORKSHOP_TEST(a_fetch_that_was_cut_short_goes_on_in_the_next_run)
{
    struct stat status;
    assert_int_equal(stat("stripped", &status), 0);
    shop->search.device = "board";
    shop->search.fetch = fetch_a_piece;
    for (off_t sent = 4096; sent < status.st_size; sent += 4096)
        assert_null(object_code(workshop_open_measured(shop, "stripped")));
    assert_non_null(object_code(workshop_open_measured(shop, "stripped")));
    shell("cmp stripped cache/farstack/build-id/" ID "/code*; rmdir cache/farstack/partial");
}

WORKSHOP_TEST(the_quota_evicts_old_downloads_and_nothing_that_was_added)
{
    struct cache_additions counts = {0};
    assert_ok(cache_add("debug", &shop->search.warnings, &counts));
    setenv("FARSTACK_CACHE_QUOTA", "1K", true);
    workshop_attach_device(shop, "stripped");
    assert_non_null(object_code(workshop_open_measured(shop, "stripped")));
    shell("ls cache/farstack/build-id/" ID "/code.from-* >/dev/null\n"
          "touch -d @1000 cache/farstack/build-id/*");
    workshop_attach_device(shop, "other");
    assert_non_null(object_code(workshop_open_measured(shop, "other")));
    unsetenv("FARSTACK_CACHE_QUOTA");
    shell("cd cache/farstack/build-id; cmp ../../../other " OTHER_ID "/code*\n"
          "test \"$(ls " ID " | xargs)\" = 'name symbols+dwarf'");
}

static void join_pool(struct workshop *shop, size_t budget)
{
    shop->symbols[0] = ".";
    shop->search.symbol_count = 1;
    assert_ok(search_pool_create(&shop->search, budget, &shop->search.pool));
}

static void leave_pool(struct workshop *shop)
{
    object_store_destroy(TAKE(shop->store));
    search_pool_destroy(shop->search.pool);
}

/* Whether an earlier job parsed the file, which shows in a mark that this leaves in its copy. */
static bool was_parsed(struct workshop *shop, const char *build_id)
{
    char *bytes = elf_rawfile(object_code(workshop_open(shop, build_id, DEVICE_PATH)), NULL);
    return bytes[EI_PAD]++;
}

WORKSHOP_TEST(a_pool_keeps_parsed_files_within_its_budget_until_they_change)
{
    shell("rm debug stripped; truncate -s 100000 full other");
    join_pool(shop, 150000);
    assert_false(was_parsed(shop, ID));
    assert_true(was_parsed(shop, ID));
    assert_false(was_parsed(shop, OTHER_ID));
    assert_false(was_parsed(shop, ID));
    shell("touch -d @1000 full");
    assert_false(was_parsed(shop, ID));
    leave_pool(shop);
}

WORKSHOP_TEST(a_pooled_file_gets_its_dwz_file_again)
{
    shell("rm debug stripped; cp full twin; dwz -m \"$PWD/shared.dwz\" full twin");
    join_pool(shop, SEARCH_POOL_BUDGET);
    for (int round = 0; round < 2; round++) {
        assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
        shell("touch -d @1000 shared.dwz");
    }
    leave_pool(shop);
}

struct job {
    struct object_search search;
    sem_t fetching, released;
    bool found;
};

static struct error *fetch_slowly(void *context,
                                  const struct identity *identity __attribute__((unused)),
                                  const char *path __attribute__((unused)),
                                  int fd __attribute__((unused)))
{
    struct job *job = context;
    sem_post(&job->fetching);
    sem_wait(&job->released);
    return error_create("the link is down");
}

static void *run_job(void *context)
{
    struct job *job = context;
    AUTO(object_store_destroy_at) struct object_store *store = NULL;
    error_destroy(object_store_create(&job->search, &store));
    struct identity present = identity_parse(IDENTITY_BUILD_ID, ID),
                    absent = identity_parse(IDENTITY_BUILD_ID, "abcd");
    job->found = object_dwarf(object_store_get(store, &present, DEVICE_PATH));
    object_code(object_store_get(store, &absent, "/absent"));
    return NULL;
}

WORKSHOP_TEST(a_job_that_waits_for_a_download_holds_up_no_other)
{
    join_pool(shop, SEARCH_POOL_BUDGET);
    struct job jobs[3];
    pthread_t threads[ARRAY_SIZE(jobs)];
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        jobs[i] = (struct job){.search = shop->search};
        jobs[i].search.fetch = fetch_slowly;
        jobs[i].search.fetch_context = &jobs[i];
        sem_init(&jobs[i].fetching, 0, 0);
        sem_init(&jobs[i].released, 0, 0);
        assert_int_equal(pthread_create(&threads[i], NULL, run_job, &jobs[i]), 0);
    }
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++)
        sem_wait(&jobs[i].fetching);
    assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
    for (size_t i = 0; i < ARRAY_SIZE(jobs); i++) {
        sem_post(&jobs[i].released);
        pthread_join(threads[i], NULL);
        assert_true(jobs[i].found);
    }
    leave_pool(shop);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(every_copy_of_a_build_serves_every_other),
        workshop_test(another_build_with_the_same_build_id_is_refused),
        workshop_test(without_a_fingerprint_the_files_still_have_to_agree),
        workshop_test(equal_files_at_two_paths_each_get_their_own_names),
        workshop_test(two_builds_with_one_build_id_can_both_be_added),
        workshop_test(what_one_device_sent_serves_no_other_that_does_not_vouch_for_it),
        workshop_test(devices_with_the_same_file_share_one_copy),
        workshop_test(a_fetch_that_was_cut_short_goes_on_in_the_next_run),
        workshop_test(the_quota_evicts_old_downloads_and_nothing_that_was_added),
        workshop_test(a_pool_keeps_parsed_files_within_its_budget_until_they_change),
        workshop_test(a_pooled_file_gets_its_dwz_file_again),
        workshop_test(a_job_that_waits_for_a_download_holds_up_no_other),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
