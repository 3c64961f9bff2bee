#include "host/unwind/libunwind_target.h"

#include <dwarf.h>
#include <sys/param.h>

#include "shared/base/cursor.h"

/* A DWARF expression can loop. libunwind reads each byte of a table on its own. */
enum { MAX_READS_IN_A_FRAME = 1 << 20 };

void libunwind_target_enter(struct libunwind_target *target, struct object *object, uint64_t bias)
{
    target->object = object;
    target->bias = bias;
    target->reads = 0;
    target->missed = STACK_GOES_ON;
}

/* A word may reach over either end of a segment. */
static bool read_file_word(struct object *object, uint64_t address, unw_word_t *value)
{
    uint8_t word[sizeof(*value)] = {0};
    const uint8_t *bytes = NULL;
    for (size_t skipped = 0, size; skipped < sizeof(word) && !bytes; skipped++) {
        bytes = object_bytes_at(object, address + skipped, &size);
        if (bytes)
            memcpy(word + skipped, bytes, MIN(size, sizeof(word) - skipped));
    }
    memcpy(value, word, sizeof(word));
    return bytes;
}

static int access_mem(unw_addr_space_t space __attribute__((unused)), unw_word_t address,
                      unw_word_t *value, int write, void *argument)
{
    struct libunwind_target *target = argument;
    if (write || ++target->reads > MAX_READS_IN_A_FRAME) {
        target->missed = STACK_BAD_FRAME;
        return -UNW_EINVAL;
    }
    uint64_t word = 0;
    enum stack_end end = stack_read(&target->stack, address, &word);
    *value = word;
    if (end == STACK_WORD_WITHHELD)
        target->missed = end;
    if (end == STACK_GOES_ON || end == STACK_WORD_WITHHELD ||
        (target->object && read_file_word(target->object, address - target->bias, value)))
        return 0;
    if (target->missed == STACK_GOES_ON)
        target->missed = end;
    return -UNW_EINVAL;
}

/* On both architectures, libunwind numbers the general registers and the pc as DWARF does. */
static int access_reg(unw_addr_space_t space __attribute__((unused)), unw_regnum_t number,
                      unw_word_t *value, int write, void *argument)
{
    struct libunwind_target *target = argument;
    if (write || !registers_has(target->registers, number)) {
        target->missed = target->stack.sieved ? STACK_WORD_WITHHELD : STACK_BAD_FRAME;
        return -UNW_EBADREG;
    }
    *value = target->registers->values[number];
    return 0;
}

static bool find_eh_frame_hdr(struct object *object, uint64_t *address)
{
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(object_code(object), i, &header); i++) {
        if (header.p_type == PT_GNU_EH_FRAME) {
            *address = header.p_vaddr;
            return true;
        }
    }
    return false;
}

/* libunwind searches only this form of .eh_frame_hdr, which is the one that linkers write. */
static bool find_search_table(const struct libunwind_target *target, unw_dyn_info_t *table)
{
    static const uint8_t form[] = {1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4};
    enum { HEADER_SIZE = 12, ENTRY_SIZE = 8 };
    uint64_t address;
    size_t size;
    const uint8_t *bytes = target->object && find_eh_frame_hdr(target->object, &address)
                               ? object_bytes_at(target->object, address, &size)
                               : NULL;
    if (!bytes || size < HEADER_SIZE || memcmp(bytes, form, sizeof(form)) != 0)
        return false;
    struct cursor count = cursor_over(bytes + HEADER_SIZE - sizeof(uint32_t), sizeof(uint32_t));
    uint64_t table_size = (uint64_t)cursor_u32(&count) * ENTRY_SIZE;
    *table = (unw_dyn_info_t){.end_ip = ~(unw_word_t)0,
                              .format = UNW_INFO_FORMAT_REMOTE_TABLE,
                              .u.rti = {.segbase = address + target->bias,
                                        .table_len = table_size / sizeof(unw_word_t),
                                        .table_data = address + target->bias + HEADER_SIZE}};
    return table_size && table_size <= size - HEADER_SIZE;
}

static int find_proc_info(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *out,
                          int need_unwind_info, void *argument)
{
    const struct libunwind_target *target = argument;
    unw_dyn_info_t table;
    if (!find_search_table(target, &table) || ip >= table.end_ip)
        return -UNW_ENOINFO;
    return target->library->dwarf_search_unwind_table(space, ip, &table, out, need_unwind_info,
                                                      argument);
}

/* libunwind frees by itself what its table search returned. */
static void put_unwind_info(unw_addr_space_t space __attribute__((unused)),
                            unw_proc_info_t *info __attribute__((unused)),
                            void *argument __attribute__((unused)))
{
}

static int get_dyn_info_list_addr(unw_addr_space_t space __attribute__((unused)),
                                  unw_word_t *address, void *argument __attribute__((unused)))
{
    *address = 0;
    return -UNW_ENOINFO;
}

static int access_fpreg(unw_addr_space_t space __attribute__((unused)),
                        unw_regnum_t number __attribute__((unused)), unw_fpreg_t *value,
                        int write __attribute__((unused)), void *argument __attribute__((unused)))
{
    memset(value, 0, sizeof(*value));
    return -UNW_EBADREG;
}

unw_addr_space_t libunwind_target_create_space(const struct libunwind_library *library)
{
    unw_accessors_t accessors = {.find_proc_info = find_proc_info,
                                 .put_unwind_info = put_unwind_info,
                                 .get_dyn_info_list_addr = get_dyn_info_list_addr,
                                 .access_mem = access_mem,
                                 .access_reg = access_reg,
                                 .access_fpreg = access_fpreg};
    unw_addr_space_t space = library->create_addr_space(&accessors, 0);
    /*
     * libunwind's cache is keyed by address alone. It would mix up processes, and take a function's
     * first instruction for the return address of a call that ends the previous function.
     */
    if (space)
        library->set_caching_policy(space, UNW_CACHE_NONE);
    return space;
}
