#include "agent/facts/bpf_list.h"

#include <errno.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "agent/facts/btf.h"
#include "shared/base/clock.h"
#include "shared/base/hex.h"

enum { MAX_FUNCTIONS = 256, MAX_BTF_SIZE = 16 << 20 };

struct program_info {
    struct bpf_prog_info info;
    uint64_t addresses[MAX_FUNCTIONS];
    uint32_t sizes[MAX_FUNCTIONS];
    uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
    struct bpf_func_info types[MAX_FUNCTIONS];
};

/* The kernel wants every byte that a command does not use to be zero. */
static int bpf_with_id(enum bpf_cmd command, uint32_t id, uint32_t *next_id)
{
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.start_id = id;
    int result = syscall(SYS_bpf, command, &attr, sizeof(attr));
    if (next_id)
        *next_id = attr.next_id;
    return result;
}

static bool get_info(enum bpf_cmd open_command, uint32_t id, void *info, size_t size)
{
    AUTO_CLOSE int fd = bpf_with_id(open_command, id, NULL);
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.info.bpf_fd = fd;
    attr.info.info_len = size;
    attr.info.info = (uintptr_t)info;
    return fd >= 0 && !syscall(SYS_bpf, BPF_OBJ_GET_INFO_BY_FD, &attr, sizeof(attr));
}

static bool read_program(uint32_t id, struct program_info *program)
{
    /* An older kernel refuses fields that it does not know, so ask only for what it has counted. */
    struct bpf_prog_info counts = {0}, *info = &program->info;
    if (!get_info(BPF_PROG_GET_FD_BY_ID, id, &counts, sizeof(counts)) || !counts.jited_prog_len ||
        !counts.nr_jited_ksyms || counts.nr_jited_ksyms > MAX_FUNCTIONS)
        return false;
    info->nr_jited_ksyms = info->nr_jited_func_lens = counts.nr_jited_ksyms;
    info->jited_ksyms = (uintptr_t)program->addresses;
    info->jited_func_lens = (uintptr_t)program->sizes;
    if (counts.nr_prog_tags == counts.nr_jited_ksyms) {
        info->nr_prog_tags = counts.nr_prog_tags;
        info->prog_tags = (uintptr_t)program->tags;
    }
    if (counts.nr_func_info == counts.nr_jited_ksyms) {
        info->nr_func_info = counts.nr_func_info;
        info->func_info_rec_size = sizeof(*program->types);
        info->func_info = (uintptr_t)program->types;
    }
    return get_info(BPF_PROG_GET_FD_BY_ID, id, info, sizeof(*info)) && info->jited_ksyms &&
           info->nr_jited_ksyms == counts.nr_jited_ksyms;
}

static void read_btf(uint32_t id, struct buffer *btf)
{
    struct bpf_btf_info info = {0};
    if (!id || !get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)) ||
        info.btf_size > MAX_BTF_SIZE)
        return;
    uint32_t size = info.btf_size;
    info = (struct bpf_btf_info){.btf = (uintptr_t)buffer_reserve(btf, size), .btf_size = size};
    if (get_info(BPF_BTF_GET_FD_BY_ID, id, &info, sizeof(info)))
        btf->size = size;
}

/* As bpf_prog_ksym_set_name() makes it, so that it matches kallsyms and the perf records. */
static char *function_name(const struct program_info *program, uint32_t i, const struct buffer *btf)
{
    const struct bpf_prog_info *info = &program->info;
    char tag[2 * BPF_TAG_SIZE + 1];
    hex_encode(info->prog_tags ? program->tags[i] : info->tag, BPF_TAG_SIZE, tag);
    const char *name = btf_type_name(btf->bytes, btf->size, program->types[i].type_id);
    if (!*name)
        name = i ? "F" : info->name;
    return must_format("bpf_prog_%s%s%s", tag, *name ? "_" : "", name);
}

static struct bpf_program add_program(struct bpf_list *list, uint32_t id,
                                      const struct fact_sink *sink)
{
    struct bpf_program added = {.id = id, .first_fact = *list->next_id + 1};
    AUTO_FREE struct program_info *program = must_calloc(1, sizeof(*program));
    if (!read_program(id, program))
        return added;
    AUTO_BUFFER struct buffer btf = {0};
    read_btf(program->info.btf_id, &btf);
    for (; added.functions < program->info.nr_jited_ksyms; added.functions++) {
        AUTO(kernel_code_fact_deinit)
        struct kernel_code_fact code = {
            .id = ++*list->next_id,
            .name = function_name(program, added.functions, &btf),
            .base = program->addresses[added.functions],
            .size = program->sizes[added.functions],
            .came = {list->seen_at, list->seen_at ? clock_now() : 0},
            .polled = true,
        };
        kernel_code_fact_emit(&code, sink);
    }
    return added;
}

/* Removes the programs from `index` on whose ids are below `limit`. */
static void drop_programs(struct bpf_list *list, size_t index, uint64_t limit,
                          const struct fact_sink *sink)
{
    while (index < list->programs.count && list->programs.items[index].id < limit) {
        const struct bpf_program *program = &list->programs.items[index];
        for (uint32_t i = 0; i < program->functions; i++) {
            struct kernel_gone_fact gone = {program->first_fact + i, {list->seen_at, clock_now()}};
            kernel_gone_fact_emit(&gone, sink);
        }
        vector_splice(&list->programs, index, 1, 0);
    }
}

void bpf_list_scan(struct bpf_list *list, const struct fact_sink *sink)
{
    if (list->denied)
        return;
    uint64_t started = clock_now();
    size_t index = 0;
    for (uint32_t id = 0; !bpf_with_id(BPF_PROG_GET_NEXT_ID, id, &id); index++) {
        drop_programs(list, index, id, sink);
        if (index == list->programs.count || list->programs.items[index].id != id) {
            struct bpf_program added = add_program(list, id, sink);
            *vector_splice(&list->programs, index, 0, 1) = added;
        }
    }
    list->denied = errno != ENOENT;
    drop_programs(list, index, UINT64_MAX, sink);
    list->seen_at = started;
}

void bpf_list_deinit(struct bpf_list *list)
{
    vector_deinit(&list->programs);
}
