#include "host/objects/go_module.h"

#include "host/elf/relocatable.h"
#include "shared/base/cursor.h"
#include "shared/base/table.h"

/* Indexes of words. Those after `WORD_TEXT` move from one release of Go to the next. */
enum { WORD_NAMES = 1, WORD_ENTRY_COUNT = 17, WORD_TEXT = 22, WORD_LAST = 64 };
enum { MAX_HEADER_SIZE = 256, MAX_SECTIONS = 128, MAX_SEGMENTS = 8, MAX_TEXTS = 256 };

/* The words of a file as they are once it is loaded at its link-time address. */
struct loaded_words {
    struct object *object;
    unsigned size;
    struct table addends; /* by address; linkers may leave zeros in the file there */
};

static void read_addends(struct loaded_words *words, Elf *elf)
{
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (!gelf_getshdr(section, &header) || header.sh_type != SHT_RELA ||
            !(header.sh_flags & SHF_ALLOC))
            continue;
        Elf_Data *entries = elf_getdata(section, NULL);
        GElf_Rela entry;
        for (int i = 0; entries && relocatable_read_entry(entries, i, &entry); i++)
            if (!GELF_R_SYM(entry.r_info) && entry.r_addend)
                table_put(&words->addends, entry.r_offset, entry.r_addend);
        if (words->addends.count)
            return;
    }
}

static struct cursor bytes_at(const struct loaded_words *words, uint64_t address)
{
    size_t size = 0;
    const uint8_t *bytes = object_bytes_at(words->object, address, &size);
    return cursor_over(bytes, size);
}

static uint64_t word_at(const struct loaded_words *words, uint64_t base, uint64_t index)
{
    uint64_t address = base + index * words->size;
    struct cursor bytes = bytes_at(words, address);
    return table_get(&words->addends, address) ?: cursor_uint(&bytes, words->size);
}

/* A module starts with the addresses of the table and of the names that follow its header. */
static bool is_module(const struct loaded_words *words, uint64_t module)
{
    uint64_t table = word_at(words, module, 0);
    if (word_at(words, module, WORD_NAMES) - table - 1 >= MAX_HEADER_SIZE)
        return false;
    struct cursor header = bytes_at(words, table);
    uint32_t magic = cursor_u32(&header);
    cursor_u32(&header);
    return (magic == GO_MAGIC_1_18 || magic == GO_MAGIC_1_20) &&
           cursor_uint(&header, words->size) + 1 == word_at(words, module, WORD_ENTRY_COUNT);
}

static bool find_module(const struct loaded_words *words, Elf *elf, uint64_t *module)
{
    GElf_Phdr segment;
    for (int i = 0, seen = 0; seen < MAX_SEGMENTS && gelf_getphdr(elf, i, &segment); i++) {
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        seen++;
        struct cursor data = bytes_at(words, segment.p_vaddr);
        for (cursor_take(&data, -segment.p_vaddr % words->size); cursor_left(&data);
             cursor_take(&data, words->size)) {
            *module = segment.p_vaddr + cursor_offset(&data);
            if (is_module(words, *module))
                return true;
        }
    }
    return false;
}

/* The list of the code's parts is told by its first entry: offset 0, and the start of the code. */
static bool read_texts(const struct loaded_words *words, uint64_t module, unsigned index,
                       struct go_module *out)
{
    uint64_t list = word_at(words, module, index), count = word_at(words, module, index + 1);
    if (count - 1 >= MAX_TEXTS || word_at(words, module, index + 2) != count ||
        word_at(words, list, 0) || word_at(words, list, 2) != word_at(words, module, WORD_TEXT))
        return false;
    for (uint64_t i = 0; i < 3 * count; i += 3) {
        uint64_t offset = word_at(words, list, i);
        vector_push(&out->texts, (struct go_text){offset, word_at(words, list, i + 1) - offset,
                                                  word_at(words, list, i + 2)});
    }
    return true;
}

/* .go.buildinfo is told by its content, since llvm-strip garbles the names of Go's sections. */
static bool has_build_info(const struct loaded_words *words, Elf *elf)
{
    GElf_Shdr header;
    for (size_t i = 1; i < MAX_SECTIONS && gelf_getshdr(elf_getscn(elf, i), &header); i++) {
        struct cursor bytes = bytes_at(words, header.sh_addr);
        const void *start = cursor_take(&bytes, strlen(GO_BUILD_INFO_MAGIC));
        if (start && !memcmp(start, GO_BUILD_INFO_MAGIC, strlen(GO_BUILD_INFO_MAGIC)))
            return true;
    }
    return false;
}

bool go_module_find(struct object *object, struct go_module *out)
{
    Elf *elf = object_code(object);
    struct loaded_words words = {object, gelf_getclass(elf) == ELFCLASS32 ? 4 : 8, {0}};
    if (!elf || (elf_nextscn(elf, NULL) && !has_build_info(&words, elf)))
        return false;
    read_addends(&words, elf);
    uint64_t module = 0;
    unsigned index = find_module(&words, elf, &module) ? WORD_TEXT : WORD_LAST;
    while (index < WORD_LAST && !read_texts(&words, module, index, out))
        index++;
    if (index < WORD_LAST) {
        /*
         * The functions' data comes just before the list. Go 1.26 moved that data into the table,
         * and put the table's end between the two.
         */
        out->table = word_at(&words, module, 0);
        out->function_data = word_at(&words, module, index - 2);
        if (out->function_data < out->table)
            out->function_data = word_at(&words, module, index - 1);
    }
    table_deinit(&words.addends);
    return index < WORD_LAST;
}
