/* gzip's streams, whose size is not known before they are unpacked. */
#include "host/elf/decompress.h"
#include "shared/base/file.h"
#include "tests/unit/host/objects/workshop.h"

static struct error *unpack(const char *path, struct buffer *out)
{
    AUTO_BUFFER struct buffer packed = {0};
    TRY(file_read(path, SIZE_MAX, &packed));
    return decompress(packed.bytes, packed.size, out);
}

WORKSHOP_TEST(contents_are_appended_whatever_the_ratio_and_the_room)
{
    static const char *const makers[] = {":", "cat full", "seq 100000", "yes | head -c 3000000"};
    for (size_t i = 0; i < ARRAY_SIZE(makers); i++) {
        shell("%s > plain; gzip < plain > packed", makers[i]);
        AUTO_BUFFER struct buffer expected = {0};
        buffer_put_u8(&expected, 7);
        assert_null(file_read("plain", SIZE_MAX, &expected));
        for (size_t room = 0; room <= 2; room++) {
            AUTO_BUFFER struct buffer out = {0};
            buffer_reserve(&out, 1 + expected.size * room / 2);
            buffer_put_u8(&out, 7);
            assert_null(unpack("packed", &out));
            assert_int_equal(out.size, expected.size);
            assert_memory_equal(out.bytes, expected.bytes, out.size);
        }
    }
}

WORKSHOP_TEST(the_limit_holds_to_the_byte)
{
    enum { LIMIT = 128 << 20 };
    for (int extra = 0; extra <= 2; extra++) {
        shell("head -c %d /dev/zero | gzip > packed", LIMIT + extra);
        AUTO_BUFFER struct buffer out = {0};
        AUTO_ERROR struct error *error = unpack("packed", &out);
        assert_true(extra ? error && strstr(error->message, "grows past 128 MiB")
                          : !error && out.size == LIMIT);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(contents_are_appended_whatever_the_ratio_and_the_room),
        workshop_test(the_limit_holds_to_the_byte),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
