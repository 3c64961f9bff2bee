/* A log for `symbolize`, whose frames may lie in one small file. Parts: a byte of flags, the log.
 */
#include "host/views/log/log_filter.h"
#include "host/views/log/missing_files.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/scratch.h"

enum { FLAG_JSON = 1, FLAG_ARCH_SHIFT = 1 };

static void filter_log(struct object_store *store, const char *vmlinux, bool json,
                       struct cursor log, FILE *out)
{
    AUTO(log_namer_destroy_at) struct log_namer *namer = NULL;
    REQUIRE(
        succeeded(log_namer_create(store, &(struct kernel_sources){.vmlinux = vmlinux}, &namer)));
    AUTO_CLOSE int fd = scratch_descriptor(log);
    AUTO(line_reader_deinit) struct line_reader reader = {fd, .name = "log"};
    lseek(fd, 0, SEEK_SET);
    REQUIRE(succeeded(line_reader_fill(&reader)));
    succeeded(
        log_filter_run(&(struct log_filter){namer, json, false, out, scene_warnings}, &reader));
    missing_files_print(log_namer_files(namer), false, out);
    missing_files_print_json(log_namer_files(namer), out);
}

static size_t run(struct cursor input)
{
    uint8_t flags = cursor_u8(&input);
    AUTO_BUFFER struct buffer image = {0};
    image_put_example(&image, ARCH_ARM64 + (flags >> FLAG_ARCH_SHIFT) % 3);
    AUTO_FREE char *path = scratch_write("log/app", cursor_over(image.bytes, image.size));
    const char *symbols = path;
    const struct object_search search = {&symbols, 1, .vmlinux = path, .own_files_only = true,
                                         .warnings = scene_warnings};
    AUTO(object_store_destroy_at) struct object_store *store = NULL;
    REQUIRE(succeeded(object_store_create(&search, &store)));
    AUTO_FREE char *text = NULL;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    filter_log(store, path, flags & FLAG_JSON, input, out);
    fclose(out);
    return memmem(text, size, "-> f", strlen("-> f")) != NULL;
}

static void seed(seed_list *seeds)
{
    static const char *const logs[] = {
        "#00 pc 0000000000010104  /a.apk!app (offset 0x1000) (f+4) (BuildId: 61626300)\r\n",
        "\033[1m#00 pc 00010104 /bin/app(f+4)\033[0m\n#00 pc 00010104 /bin/app(n::f<int>(int)+4)",
        "    #0 0x10104 in f (/bin/app+0x10104) (BuildId: 61626300)\n#1 0x2 (app+0x10103)\n",
        "app[7]: {{{reset}}}{{{module:0:app:elf:61626300}}}\n"
        "app[7]: {{{mmap:0x50000:0x1000:load:0:rx:0x10000}}}{{{bt:0:0x50104:pc}}}{{{pc:0x5}}}\n",
        "./app(f+0x4) [0x10104]\nlinux-vdso.so.1(__kernel_rt_sigreturn+0x0)[0x7]\n./app[0x10104]\n",
        "app[7]: segfault at 0 ip 50104 sp 7 error 6 in app[104,50000+1000]\nCode: 90 <00> 00\n",
        "app[7]: unhandled exception: fault in app[50000+1000]\npc : 50104\nlr : 50108\n",
        "CPU: 0 PID: 1 Comm: a Not tainted 6.1 #1\npc : f+0x4/0x8\nCall trace:\n f+0x4/0x8 [m 12]\n"
        "[<80010104>] (__irq_svc) from [<80010104>] (f+0x4/0x8)\npc : 0xffff800000010104\n"
        "Code: d503233f (b9000001)\nKernel Offset: 0xffff800000000000 from 0x0\n",
    };
    for (size_t i = 0; i < ARRAY_SIZE(logs); i++) {
        struct buffer *out = seed_add(seeds);
        buffer_put_u8(out, 0);
        buffer_put(out, logs[i], strlen(logs[i]));
    }
}

FUZZ_TARGET(log, 2048);
