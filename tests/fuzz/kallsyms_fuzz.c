/*
 * The kernel's lists, as the agent reads them and the host then names addresses, and as the user's
 * --kallsyms file. Parts: kallsyms, /proc/modules, that again later, notes, a section's address.
 */
#include "agent/facts/hongmeng.h"
#include "agent/facts/kernel_watch.h"
#include "host/symbolize/kernel_name.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"
#include "tests/fuzz/scratch.h"

enum { MAX_LOOKUPS = 32 };

static void add_fact(void *context, struct message_writer *writer)
{
    AUTO_MESSAGE struct message fact;
    REQUIRE(succeeded(message_parse(&fact, writer->buffer.bytes, writer->buffer.size)));
    kernel_add_fact(context, &fact);
}

/* Looks up the number that starts each line, and the address before it. */
static size_t look_up(struct scene *scene, struct kernel *kernel, struct cursor list)
{
    AUTO_FREE char *text = must_strndup((const char *)list.at, cursor_left(&list));
    size_t names = 0, lookups = 0;
    for (char *rest = text, *line; lookups < MAX_LOOKUPS && (line = strsep(&rest, "\n"));) {
        for (unsigned back = 0; back < 2; back++, lookups++) {
            uint64_t address = strtoull(line, NULL, 16) - back;
            uint32_t unit = kernel_locate(kernel, address, back ? 1 : INT64_MAX);
            touch_string(kernel_unit(kernel, unit).name);
            kernel_name(kernel, scene->symbolizer, unit, address, &scene->frames);
            names += scene_has_name(scene);
        }
    }
    return names;
}

static void watch_kernel(struct kernel *kernel, struct cursor later_modules)
{
    struct fact_sink sink = {add_fact, kernel};
    struct kernel_watch *watch = kernel_watch_create("/kernel");
    kernel_watch_poll(watch, &sink);
    kernel_watch_poll(watch, &sink);
    free(scratch_write("kernel/proc/modules", later_modules));
    kernel_watch_poll(watch, &sink);
    kernel_watch_destroy(watch);
    hongmeng_send_services("/hongmeng", &sink);
}

static size_t run(struct cursor input)
{
    struct cursor list = part_next(&input), modules = part_next(&input), later = part_next(&input);
    struct cursor notes = part_next(&input);
    AUTO_FREE char *path = scratch_write("kernel/proc/kallsyms", list);
    free(scratch_write("hongmeng/2/uallsyms", list));
    free(scratch_write("kernel/proc/modules", modules));
    free(scratch_write("kernel/sys/kernel/notes", notes));
    free(scratch_write("kernel/sys/module/m/sections/.text", input));

    AUTO(scene_deinit) struct scene scene;
    scene_init(&scene);
    struct kernel *kernel = NULL;
    const char *users_file = cursor_left(&list) % 2 ? path : NULL;
    if (!succeeded(kernel_create(scene.store, users_file, &scene_warnings, &kernel)))
        return 0;
    watch_kernel(kernel, later);
    size_t names = look_up(&scene, kernel, list);
    kernel_destroy(kernel);
    return names;
}

static void seed(seed_list *seeds)
{
    static const char list[] = "ffff800008010000 T _stext\n"
                               "ffff800008010000 t $x\n"
                               "ffff800008010040 T work\n"
                               "ffff800008010040 W __alias\n"
                               "ffff800008010100 D _etext\n"
                               "ffff800000a00000 t hash\t[m]\n"
                               "ffff800000a00080 t init_module\t[m]\n"
                               "ffff800000b00000 t bpf_prog_1\t[bpf]\n\n";
    for (size_t cut = 1; cut <= 2; cut++) {
        struct buffer *out = seed_add(seeds);
        part_put(out, list, sizeof(list) - cut);
        PART_PUT_LITERAL(out, "m 16384 0 - Live 0xffff800000a00000\n");
        PART_PUT_LITERAL(out, "m 16384 0 - Live 0xffff800000a00000\n"
                              "n 8192 1 m, Loading 0xffff800000a08000 (O)\n");
        PART_PUT_LITERAL(out, "\4\0\0\0\4\0\0\0\3\0\0\0GNU\0abcd");
        buffer_printf(out, "0xffff800000a00000\n");
    }
}

FUZZ_TARGET(kallsyms, 4096);
