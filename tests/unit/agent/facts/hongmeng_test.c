#include "agent/facts/hongmeng.h"

#include <inttypes.h>

#include "shared/model/openharmony.h"
#include "shared/wire/symbols_fact.h"
#include "tests/unit/unit.h"

static void print_symbols(void *text, struct message_writer *writer)
{
    AUTO_MESSAGE struct message fact;
    assert_ok(message_parse(&fact, writer->buffer.bytes, writer->buffer.size));
    AUTO_FREE char *path = message_dup_string(fact.root, "path");
    AUTO_BUFFER struct buffer bytes = {0};
    assert_true(fact_get_packed(&fact, "symbols", &bytes));
    struct cursor cursor = cursor_over(bytes.bytes, bytes.size);
    for (struct listed_symbol symbol; symbols_fact_next(&cursor, &symbol);)
        buffer_printf(text, "%" PRIu64 " %s %" PRIx64 "+%" PRIx64 " %s\n",
                      message_get_uint(fact.root, "service"), path, symbol.start, symbol.size,
                      symbol.name);
}

TEST(each_service_symbol_goes_to_its_process_and_file)
{
    AUTO_BUFFER struct buffer text = {0};
    hongmeng_send_services(TESTS_DIR "/unit/agent/facts/hongmeng_proc",
                           &(struct fact_sink){print_symbols, &text});
    assert_string_equal(buffer_string(&text), "2 sysmgr.elf 1000+40 handle_fault\n"
                                              "31 /lib/libdh-linux.so 1000+80 vfs_read\n"
                                              "31 /liblinux/ufs.ko 9000+20 ufs_queue\n");
}

TEST(only_an_apps_bundle_has_a_path_outside_the_sandbox)
{
    AUTO_FREE char *path = openharmony_bundle_path("/data/storage/el1/bundle/a.so", "com.x:render");
    assert_string_equal(path, "/data/app/el1/bundle/public/com.x/a.so");
    assert_null(openharmony_bundle_path("/system/lib/a.so", "com.x"));
    assert_null(openharmony_bundle_path("/data/storage/el1/bundle/a.so", "../../x.y"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_service_symbol_goes_to_its_process_and_file),
        cmocka_unit_test(only_an_apps_bundle_has_a_path_outside_the_sandbox),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
