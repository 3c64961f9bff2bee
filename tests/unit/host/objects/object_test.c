#include "host/objects/frame_tables.h"
#include "shared/base/file.h"
#include "shared/binary/fingerprint.h"
#include "tests/unit/host/objects/workshop.h"

#define WITH_ID "-Wl,--build-id=0x" ID " "

static struct object *open_from(struct workshop *shop, const char *symbols, const char *path)
{
    shop->symbols[0] = symbols;
    return workshop_open(shop, ID, path);
}

static uint64_t read_hex(const char *path)
{
    AUTO_FREE char *line = file_read_line("%s", path);
    assert_non_null(line);
    return strtoull(line, NULL, 16);
}

WORKSHOP_TEST(offsets_and_addresses_go_through_their_segment)
{
    static const char *const links[] = {"-Wl,-Ttext-segment=0x400000", "-fuse-ld=lld"};
    for (size_t i = 0; i < ARRAY_SIZE(links); i++) {
        shell(
            "gcc " LINK WITH_ID "%s -o full; objcopy -O binary -j .text full text\n"
            "objdump -h full | awk '$2 == \".text\" { print $4 > \"at\"; print $6 > \"offset\" }'",
            links[i]);
        struct object *object = open_from(shop, "full", DEVICE_PATH);
        uint64_t address = 0;
        assert_true(object_link_address(object, read_hex("offset"), 0, &address));
        assert_int_equal(address, read_hex("at"));
        assert_false(object_link_address(object, 1 << 30, 0, &(uint64_t){0}));

        AUTO_BUFFER struct buffer text = {0};
        assert_ok(file_read("text", SIZE_MAX, &text));
        size_t size = 0;
        const uint8_t *bytes = object_bytes_at(object, address, &size);
        assert_true(size >= text.size);
        assert_memory_equal(bytes, text.bytes, text.size);
        assert_int_equal(object_arch(object), ARCH_NATIVE);
    }
}

WORKSHOP_TEST(compressed_sections_are_read)
{
    static const char *const formats[] = {"zlib", "zlib-gnu", "zstd"};
    for (size_t i = 0; i < ARRAY_SIZE(formats); i++) {
        shell("objcopy --compress-debug-sections=%s full packed; ! cmp -s full packed", formats[i]);
        assert_fully_known(shop, open_from(shop, "packed", DEVICE_PATH));
    }
}

WORKSHOP_TEST(minidebuginfo_gives_names_and_debug_frame_until_better_is_found)
{
    shell("gcc " LINK WITH_ID "-fno-asynchronous-unwind-tables -fno-unwind-tables -o full\n"
          "objcopy --only-keep-debug full mini\n"
          "objcopy -S -K hidden --keep-section=.debug_frame mini; xz mini\n"
          "strip full -o stripped; objcopy --add-section .gnu_debugdata=mini.xz stripped");
    struct object *object = open_from(shop, "stripped", DEVICE_PATH);
    uint64_t address = address_of(object, "hidden");
    struct fde fde;
    assert_true(frame_tables_find(object, address, &fde));
    assert_int_equal(fde.start, address);
    assert_int_not_equal(address_of(object, "exported"), 0);
    assert_null(object_dwarf(object));

    shop->symbols[1] = "full";
    assert_fully_known(shop, open_from(shop, "stripped", DEVICE_PATH));
}

WORKSHOP_TEST(a_dwz_file_is_found_by_build_id_and_a_wrong_one_is_never_used)
{
    shell("sed s/inner/wrong/g work.c > wrong.c; SOURCE=wrong.c; gcc " LINK "-o a; cp a b\n"
          "dwz -m wrong.dwz a b; mkdir t; cp full twin; dwz -m \"$PWD/shared.dwz\" full twin");
    assert_fully_known(shop, open_from(shop, "full", DEVICE_PATH));

    shell("mv shared.dwz t/renamed; mv wrong.dwz shared.dwz");
    struct object *object = open_from(shop, "full", DEVICE_PATH);
    assert_null(dwarf_getalt(object_dwarf(object)));
    assert_int_equal(line_of(object, "exported"), 3);
    assert_logged(shop, object, "shared.dwz: dwz file: refused: build ID");
    assert_warned_once(shop, "shared.dwz");

    shop->symbols[1] = "t";
    assert_fully_known(shop, open_from(shop, "full", DEVICE_PATH));
}

WORKSHOP_TEST(a_dwz_file_of_strings_alone_is_found_by_its_relative_link)
{
    shell("echo 'long inner, hidden, exported;' > b.c; SOURCE=b.c; gcc " LINK "-o b\n"
          "put full t/lib/full; mkdir t/.dwz; dwz -r -m t/.dwz/shared t/lib/full b\n"
          "! readelf -S t/.dwz/shared | grep -q debug_info");
    assert_fully_known(shop, open_from(shop, "t/lib/full", DEVICE_PATH));
}

WORKSHOP_TEST(dwo_files_are_found_after_they_move)
{
    static const char *const compilers[] = {"gcc -gdwarf-5", "gcc -gdwarf-4", "clang -gdwarf-5"};
    for (size_t i = 0; i < ARRAY_SIZE(compilers); i++) {
        shell("rm -rf t; %s -O2 -fPIC -gsplit-dwarf -c work.c\n"
              "gcc -shared -nostdlib work.o " WITH_ID "-o split; put split t/bin/split",
              compilers[i]);
        assert_true(knows_inlining(open_from(shop, "t/bin/split", DEVICE_PATH)));
        shell("put work.dwo t/objects/work.dwo; rm work.dwo");
        assert_true(knows_inlining(open_from(shop, "t", DEVICE_PATH)));
        assert_int_equal(shop->warning_count, 0);
        assert_false(knows_inlining(open_from(shop, "t/bin/split", DEVICE_PATH)));
        assert_warned_once(shop, "work.dwo");
        shell("mv t/objects/work.dwo t/bin");
        assert_true(knows_inlining(open_from(shop, "t/bin/split", DEVICE_PATH)));
    }
}

static void build_module(const char *prefix)
{
    shell("%sgcc -O2 -g -ffunction-sections -c work.c\n"
          "%sld -r --build-id=0x" ID " work.o -o my-mod.ko; rm -rf t; mkdir t\n"
          "%sobjcopy --only-keep-debug --compress-debug-sections my-mod.ko debug\n"
          "%sstrip -g my-mod.ko -o stripped",
          prefix, prefix, prefix, prefix);
}

WORKSHOP_TEST(a_modules_sections_symbols_and_dwarf_agree_on_addresses)
{
    static const char *const targets[] = {"", "aarch64-linux-gnu-", "arm-linux-gnueabihf-"};
    for (size_t i = 0; i < ARRAY_SIZE(targets); i++) {
        build_module(targets[i]);
        shop->symbols[1] = NULL;
        uint64_t hidden = 0, exported = 0, size = 0;
        struct object *object = open_from(shop, "stripped", "my_mod.ko");
        assert_true(object_section_address(object, ".text.exported", &exported, &size));
        assert_true(object_section_address(object, ".text.hidden", &hidden, &size));
        assert_true(hidden + size < exported || exported < hidden);
        assert_false(object_section_address(object, ".symtab", &(uint64_t){0}, &size));

        object = open_from(shop, "debug", "my_mod.ko");
        assert_int_equal(address_of(object, "hidden") & ~1, hidden);
        assert_int_equal(address_of(object, "exported") & ~1, exported);
        assert_int_equal(line_of(object, "exported"), 3);
        assert_fully_known(shop, open_from(shop, "my-mod.ko", "my_mod.ko"));
    }
}

WORKSHOP_TEST(compressed_modules_are_found_under_either_spelling)
{
    static const char *const packers[][2] = {{"xz", "xz"}, {"zstd", "zst"}, {"gzip", "gz"}};
    build_module("");
    for (size_t i = 0; i < ARRAY_SIZE(packers); i++) {
        shell("rm -r t; %s < my-mod.ko > packed; put packed t/lib/modules/6.1/my-mod.ko.%s",
              packers[i][0], packers[i][1]);
        shop->search.sysroot = NULL;
        assert_fully_known(shop, open_from(shop, "t", "my_mod.ko"));
        shop->search.sysroot = "t";
        assert_fully_known(shop, open_from(shop, NULL, "my_mod.ko"));
        shell("truncate -s 300 t/lib/modules/6.1/*");
        assert_null(object_code(open_from(shop, NULL, "my_mod.ko")));
        assert_warned_once(shop, "cut or corrupt");
    }
}

WORKSHOP_TEST(a_bad_symbol_file_costs_its_names_and_one_warning)
{
    static const char *const faults[] = {
        ": > bad",
        "head -c 40 full > bad",
        "head -c 5000 full > bad",
        "head -c -100 full > bad",
        "head -c -100 debug > bad",
        "cp work.c bad",
        "cp full bad; printf '\\363' | dd of=bad bs=1 seek=18 conv=notrunc status=none",
        "arm-linux-gnueabihf-gcc " LINK WITH_ID "-o bad",
    };
    shop->search.sysroot = "root";
    shell("put stripped root" DEVICE_PATH);
    for (size_t i = 0; i < ARRAY_SIZE(faults); i++) {
        shell("%s; put bad root/opt/app/.debug/libwork.so", faults[i]);
        struct object *object = workshop_open(shop, ID, DEVICE_PATH);
        assert_non_null(object_code(object));
        assert_int_equal(address_of(object, "hidden"), 0);
        assert_int_not_equal(address_of(object, "exported"), 0);
        assert_null(object_dwarf(object));
        assert_warned_once(shop, "root/opt/app/.debug/libwork.so");
        assert_logged(shop, object, ".debug/libwork.so: refused: it");
    }
}

WORKSHOP_TEST(the_search_goes_on_past_dwarf_that_proves_corrupt)
{
    shell("objcopy --compress-debug-sections full bad\n"
          "at=$(objdump -h bad | awk '$2 == \".debug_info\" { print $6 }')\n"
          "printf corrupt | dd of=bad bs=1 seek=$((0x$at + 40)) conv=notrunc status=none");
    shop->symbols[1] = "debug";
    assert_int_equal(line_of(open_from(shop, "bad", DEVICE_PATH), "exported"), 3);
    assert_warned_once(shop, "bad for " DEVICE_PATH ": .debug_info");
}

WORKSHOP_TEST(a_devices_file_with_damaged_sections_still_gives_code)
{
    shell("head -c -100 stripped > cut");
    workshop_attach_device(shop, "cut");
    assert_non_null(object_code(workshop_open(shop, ID, DEVICE_PATH)));
    assert_warned_once(shop, "sections are cut");
}

WORKSHOP_TEST(an_image_joins_the_object_of_its_identity)
{
    AUTO_BUFFER struct buffer image = {0};
    assert_ok(file_read("full", SIZE_MAX, &image));
    struct object *object = workshop_open(shop, ID, "[vdso]");
    assert_null(object_code(object));
    object_store_add_image(shop->store, "text", "not ELF", 7);
    object_store_add_image(shop->store, "empty", NULL, 0);
    object_store_add_image(shop->store, "[vdso]", image.bytes, image.size);
    assert_fully_known(shop, object);
}

WORKSHOP_TEST(each_image_without_an_identity_is_an_object_of_its_own)
{
    shell("gcc -O2 -g -c work.c");
    AUTO_BUFFER struct buffer image = {0};
    assert_ok(file_read("work.o", SIZE_MAX, &image));
    workshop_reopen(shop);
    struct object *first = object_store_add_lone_image(shop->store, "jit", image.bytes, image.size);
    assert_ptr_not_equal(object_store_add_lone_image(shop->store, "jit", image.bytes, image.size),
                         first);
    assert_fully_known(shop, first);
}

static void use_mutations(struct workshop *shop, const char *path, uint64_t seed)
{
    enum { ROUNDS = 500, CHANGES = 4, HEADERS_SIZE = 2000 };
    AUTO_BUFFER struct buffer original = {0};
    assert_ok(file_read(path, SIZE_MAX, &original));
    int usable = 0;
    for (int round = 0; round < ROUNDS; round++) {
        AUTO_FREE uint8_t *bytes = must_memdup(original.bytes, original.size);
        for (int i = 0; i < CHANGES; i++) {
            size_t near = next_random(&seed) % HEADERS_SIZE;
            size_t places[] = {near / 8, original.size - 1 - near,
                               next_random(&seed) % original.size};
            bytes[places[next_random(&seed) % ARRAY_SIZE(places)]] = next_random(&seed);
        }
        workshop_reopen(shop);
        struct object *object =
            object_store_add_lone_image(shop->store, path, bytes, original.size);
        size_t size = 0;
        const uint8_t *code =
            object ? object_bytes_at(object, address_of(object, "exported"), &size) : NULL;
        assert_true(size <= original.size);
        struct elf_reader reader;
        if (elf_reader_over_memory(&reader, bytes, original.size))
            fingerprint_take(&reader);
        usable += code && object_dwarf(object);
    }
    assert_in_range(usable, 1, ROUNDS - 1);
}

WORKSHOP_TEST(mutated_files_are_used_or_refused_without_a_fault)
{
    use_mutations(shop, "full", 1);
    build_module("");
    use_mutations(shop, "my-mod.ko", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        workshop_test(offsets_and_addresses_go_through_their_segment),
        workshop_test(compressed_sections_are_read),
        workshop_test(minidebuginfo_gives_names_and_debug_frame_until_better_is_found),
        workshop_test(a_dwz_file_is_found_by_build_id_and_a_wrong_one_is_never_used),
        workshop_test(a_dwz_file_of_strings_alone_is_found_by_its_relative_link),
        workshop_test(dwo_files_are_found_after_they_move),
        workshop_test(a_modules_sections_symbols_and_dwarf_agree_on_addresses),
        workshop_test(compressed_modules_are_found_under_either_spelling),
        workshop_test(a_bad_symbol_file_costs_its_names_and_one_warning),
        workshop_test(the_search_goes_on_past_dwarf_that_proves_corrupt),
        workshop_test(a_devices_file_with_damaged_sections_still_gives_code),
        workshop_test(an_image_joins_the_object_of_its_identity),
        workshop_test(each_image_without_an_identity_is_an_object_of_its_own),
        workshop_test(mutated_files_are_used_or_refused_without_a_fault),
    };
    return cmocka_run_group_tests(tests, workshop_stock, workshop_unstock);
}
