#include "host/search/cache.h"

#include <signal.h>
#include <sys/wait.h>

#include "host/search/cache_upkeep.h"
#include "tests/unit/host/objects/workshop.h"

static struct cache_additions add(struct workshop *shop, const char *path)
{
    struct cache_additions counts = {0};
    assert_ok(cache_add(path, &shop->search.warnings, &counts));
    return counts;
}

WORKSHOP_TEST(a_blob_comes_back_under_any_key_and_stays_inside_the_cache)
{
    static const char *const keys[] = {"boot-1", "../../../escape", "", "/", ".."};
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
        assert_ok(cache_write_blob("kallsyms", keys[i], &i, sizeof(i)));
    for (size_t i = 0; i < ARRAY_SIZE(keys); i++) {
        AUTO_BUFFER struct buffer blob = {0};
        assert_false(cache_read_blob("kallsyms", keys[i], sizeof(i) - 1, &blob));
        assert_true(cache_read_blob("kallsyms", keys[i], sizeof(i), &blob));
        assert_int_equal(blob.size, sizeof(i));
        assert_memory_equal(blob.bytes, &i, sizeof(i));
    }
    shell("test $(ls cache/farstack/kallsyms/*/data | wc -l) = %zu", ARRAY_SIZE(keys));
}

WORKSHOP_TEST(a_reader_never_sees_half_of_a_write)
{
    enum { SIZE = 1 << 18, ROUNDS = 50 };
    AUTO_FREE uint8_t *bytes = must_calloc(1, SIZE);
    assert_ok(cache_write_blob("test", "shared", bytes, SIZE));
    pid_t writer = fork();
    for (int i = 0; i < ROUNDS && !writer; i++) {
        if (cache_write_blob("test", "shared", memset(bytes, i, SIZE), SIZE))
            _exit(1);
    }
    if (!writer)
        _exit(0);
    int status = 0;
    do {
        AUTO_BUFFER struct buffer blob = {0};
        assert_true(cache_read_blob("test", "shared", SIZE, &blob));
        assert_int_equal(blob.size, SIZE);
        assert_int_equal(blob.bytes[0], blob.bytes[SIZE - 1]);
    } while (!waitpid(writer, &status, WNOHANG));
    assert_int_equal(status, 0);
}

WORKSHOP_TEST(pruning_disturbs_neither_a_writer_nor_a_reader)
{
    enum { ROUNDS = 300 };
    pid_t test = getpid(), pruner = fork();
    while (!pruner) {
        struct cache_removals counts;
        if (cache_prune(INT32_MAX, 0, &counts) || getppid() != test)
            _exit(1);
    }
    for (int i = 0; i < ROUNDS; i++) {
        add(shop, "full");
        object_code(workshop_open(shop, ID, DEVICE_PATH));
        assert_int_equal(shop->warning_count, 0);
    }
    int status;
    assert_true(!kill(pruner, SIGKILL) && waitpid(pruner, &status, 0) == pruner);
    assert_true(WIFSIGNALED(status));
}

WORKSHOP_TEST(added_files_outlive_their_build)
{
    shell("mkdir t; cp stripped debug work.c t; gcc -c work.c -o t/work.o\n"
          "head -c 5000 other > t/cut");
    assert_int_equal(add(shop, "t").added, 2);
    assert_warned_once(shop, "t/cut");
    assert_int_equal(add(shop, "t").present, 2);
    shell("rm -r t");
    assert_fully_known(shop, workshop_open(shop, ID, DEVICE_PATH));
}

WORKSHOP_TEST(files_without_a_build_id_and_dwo_files_can_be_added)
{
    shell("mkdir t; cd t; gcc -O2 -g -fPIC -gsplit-dwarf -c ../work.c\n"
          "gcc -shared -nostdlib -Wl,--build-id=none work.o -o lib\n"
          "objcopy --only-keep-debug lib w.dbg; objcopy -S --add-gnu-debuglink=w.dbg lib");
    assert_int_equal(add(shop, "t").added, 3);
    shell("mv t/lib .; rm -r t");
    assert_fully_known(shop, workshop_open_by_hash(shop, "lib", DEVICE_PATH));
}

WORKSHOP_TEST(archives_and_compressed_modules_can_be_added)
{
    shell("mkdir t; zip -q0 t/a.apk other; gcc -O2 -g -c work.c\n"
          "ld -r --build-id=0x" ID " work.o -o t/m.ko; xz t/m.ko");
    assert_int_equal(add(shop, "t").added, 2);
    assert_fully_known(shop, workshop_open(shop, ID, "m.ko"));
    assert_fully_known(shop, workshop_open(shop, OTHER_ID, DEVICE_PATH));
}

WORKSHOP_TEST(using_a_file_saves_it_from_pruning)
{
    add(shop, "full");
    add(shop, "other");
    shell("touch -d @1000 cache/farstack/build-id/*");
    assert_non_null(object_code(workshop_open(shop, ID, DEVICE_PATH)));
    struct cache_removals counts;
    assert_ok(cache_prune(2000, UINT64_MAX, &counts));
    assert_int_equal(counts.removed, 1);
    shell("test $(ls cache/farstack/build-id) = " ID);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(a_blob_comes_back_under_any_key_and_stays_inside_the_cache),
        workshop_test(a_reader_never_sees_half_of_a_write),
        workshop_test(pruning_disturbs_neither_a_writer_nor_a_reader),
        workshop_test(added_files_outlive_their_build),
        workshop_test(files_without_a_build_id_and_dwo_files_can_be_added),
        workshop_test(archives_and_compressed_modules_can_be_added),
        workshop_test(using_a_file_saves_it_from_pruning),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
