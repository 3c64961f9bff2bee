/* Symbol files that are cut or rewritten in place while they are in use. */
#include <signal.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "host/elf/file_image.h"
#include "tests/unit/host/objects/workshop.h"

static struct object *open_padded_to(struct workshop *shop, size_t size)
{
    shell("truncate -s '>%zu' full; touch -d @1000 full", size);
    shop->symbols[0] = "full";
    struct object *object = workshop_open(shop, ID, DEVICE_PATH);
    assert_non_null(object_code(object));
    return object;
}

WORKSHOP_TEST(a_small_file_that_is_overwritten_keeps_its_names)
{
    struct object *object = open_padded_to(shop, FILE_IMAGE_COPY_SIZE);
    shell("echo short > full");
    assert_fully_known(shop, object);
    assert_ok(object_store_check(shop->store));
}

WORKSHOP_TEST(a_large_file_that_is_cut_kills_nobody_and_is_reported)
{
    struct object *object = open_padded_to(shop, FILE_IMAGE_COPY_SIZE + 1);
    shell("truncate -s 0 full");
    assert_int_equal(address_of(object, "hidden"), 0);
    assert_null(object_dwarf(object));
    /* Even once it looks as before, zeros have been read. */
    shell("truncate -s %d full; touch -d @1000 full", FILE_IMAGE_COPY_SIZE + 1);
    assert_error(object_store_check(shop->store), "full was overwritten");
}

WORKSHOP_TEST(a_large_file_that_becomes_another_build_is_reported)
{
    open_padded_to(shop, FILE_IMAGE_COPY_SIZE + 1);
    shell("dd if=other of=full conv=notrunc status=none");
    assert_error(object_store_check(shop->store), "full was overwritten");
}

WORKSHOP_TEST(after_starting_over_a_large_file_keeps_its_names)
{
    open_padded_to(shop, FILE_IMAGE_COPY_SIZE + 1);
    object_store_start_over(shop->store);
    struct identity identity = identity_parse(IDENTITY_BUILD_ID, ID);
    struct object *object = object_store_get(shop->store, &identity, DEVICE_PATH);
    assert_non_null(object_code(object));
    shell("truncate -s 0 full");
    assert_fully_known(shop, object);
    assert_ok(object_store_check(shop->store));
}

WORKSHOP_TEST(a_large_file_that_is_replaced_by_renaming_keeps_its_names)
{
    struct object *object = open_padded_to(shop, FILE_IMAGE_COPY_SIZE + 1);
    shell("mv other full");
    assert_fully_known(shop, object);
    assert_ok(object_store_check(shop->store));
}

WORKSHOP_TEST(a_bus_error_in_other_memory_is_still_fatal)
{
    pid_t child = fork();
    if (!child) {
        signal(SIGBUS, SIG_DFL);
        open_padded_to(shop, FILE_IMAGE_COPY_SIZE + 1);
        volatile char *past_the_end =
            mmap(NULL, 1, PROT_READ, MAP_SHARED, memfd_create("empty", 0), 0);
        _exit(*past_the_end);
    }
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGBUS);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(a_small_file_that_is_overwritten_keeps_its_names),
        workshop_test(a_large_file_that_is_cut_kills_nobody_and_is_reported),
        workshop_test(a_large_file_that_becomes_another_build_is_reported),
        workshop_test(after_starting_over_a_large_file_keeps_its_names),
        workshop_test(a_large_file_that_is_replaced_by_renaming_keeps_its_names),
        workshop_test(a_bus_error_in_other_memory_is_still_fatal),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
