#include "host/pipeline/frames.h"

#include "host/symbolize/jit_name.h"
#include "host/symbolize/kernel_name.h"

void frames_init(struct frames *frames, struct profile *profile, struct kernel *kernel,
                 struct jit *jit)
{
    *frames = (struct frames){.profile = profile, .kernel = kernel, .jit = jit};
}

void frames_deinit(struct frames *frames)
{
    vector_deinit(&frames->origins);
    table_deinit(&frames->kernel_frames);
    table_deinit(&frames->object_by_file);
}

static uint32_t intern_file(struct frames *frames, enum file_kind kind, const char *path,
                            const struct identity *identity, struct object *object)
{
    uint32_t file = profile_intern_file(frames->profile, kind, path, identity);
    if (object)
        table_put_pointer(&frames->object_by_file, file, object);
    return file;
}

static void note_origin(struct frames *frames, uint32_t frame, struct frame_origin origin)
{
    while (frames->origins.count <= frame)
        vector_push(&frames->origins, origin);
}

uint32_t frames_add_site(struct frames *frames, struct site *site)
{
    const struct code_file *code = site->file;
    uint32_t file = PROFILE_UNKNOWN_FILE;
    if (code && (site->jit_entry || !code->object))
        file = intern_file(frames, FILE_JIT, "[jit]", NULL, NULL);
    else if (code)
        file = intern_file(frames, FILE_USER, code->path, &code->identity, code->object);
    uint32_t frame = profile_add_frame(frames->profile, file, site->place.address,
                                       site->runtime_address, site->is_return);
    note_origin(frames, frame, (struct frame_origin){.site = site});
    site->frame = frame + 1;
    return frame;
}

uint32_t frames_of_kernel(struct frames *frames, uint64_t address, bool is_return, uint64_t time)
{
    uint32_t number = kernel_locate(frames->kernel, address - is_return, time);
    /* A unit spans far less than 4 GiB, so the low half of an address will do within it. */
    uint64_t key = number == KERNEL_UNIT_UNKNOWN
                       ? address | UINT64_C(1) << 63
                       : ((uint64_t)number << 32 | (uint32_t)address) << 1 | is_return;
    uint32_t known = table_get(&frames->kernel_frames, key);
    if (known)
        return known - 1;

    struct kernel_unit unit = kernel_unit(frames->kernel, number);
    uint32_t file = intern_file(frames, number <= KERNEL_UNIT_CORE ? FILE_KERNEL : FILE_MODULE,
                                unit.name, &unit.identity, unit.object);
    uint32_t frame =
        profile_add_frame(frames->profile, file, address - unit.base, address, is_return);
    note_origin(frames, frame, (struct frame_origin){.kernel_unit = number});
    table_put(&frames->kernel_frames, key, frame + 1);
    return frame;
}

/* V8 announces its builtins, which lie in its own file with neither exports nor unwind entries. */
static void name_builtin(struct frames *frames, struct symbolizer *symbolizer,
                         const struct site *site, struct source_frames *found)
{
    uint64_t address = site->runtime_address - site->is_return;
    uint32_t entry = jit_locate(frames->jit, site->first_pid, address, site->first_time);
    jit_name(frames->jit, symbolizer, entry, address, found);
    if (found->start)
        found->start -= site->runtime_address - site->place.address;
}

static void find_names(struct frames *frames, struct symbolizer *symbolizer, uint32_t index,
                       struct source_frames *found)
{
    const struct profile_frame *frame = &frames->profile->frames.items[index];
    const struct frame_origin *origin = &frames->origins.items[index];
    const struct site *site = origin->site;
    uint64_t runtime_address = frame->runtime_address - frame->is_return;
    found->frames.count = 0;
    found->start = 0;
    if (!site) {
        kernel_name(frames->kernel, symbolizer, origin->kernel_unit, runtime_address, found);
        if (found->start)
            found->start -= frame->runtime_address - frame->address;
    } else if (site->jit_entry) {
        jit_name(frames->jit, symbolizer, site->jit_entry, runtime_address, found);
    } else if (site->place.object) {
        symbolizer_name(symbolizer, site->place.object, frame->address - frame->is_return, found);
        if (!found->frames.count)
            name_builtin(frames, symbolizer, site, found);
    }
}

static enum file_symbols symbols_of(struct object *object)
{
    size_t count;
    Elf *const *files = object_symbol_files(object, &count);
    for (size_t i = 0; i < count; i++) {
        for (Elf_Scn *section = NULL; (section = elf_nextscn(files[i], section));) {
            GElf_Shdr header;
            if (gelf_getshdr(section, &header) && header.sh_type == SHT_SYMTAB)
                return SYMBOLS_FULL;
        }
    }
    return count ? SYMBOLS_DYNAMIC : SYMBOLS_NONE;
}

static void describe_files(struct frames *frames)
{
    struct profile *profile = frames->profile;
    for (uint32_t index = 0; index < profile->files.count; index++) {
        struct object *object = table_get_pointer(&frames->object_by_file, index);
        if (!object)
            continue;
        struct profile_file *file = &profile->files.items[index];
        if (file->symbols == SYMBOLS_NONE && object_code(object))
            file->symbols = symbols_of(object);
        size_t count;
        const struct object_lookup *lookups = object_lookups(object, &count);
        for (size_t i = 0; i < count; i++)
            profile_add_lookup(profile, index, lookups[i].place, lookups[i].outcome);
    }
}

void frames_name_all(struct frames *frames, bool lines)
{
    struct profile *profile = frames->profile;
    struct symbolizer *symbolizer = symbolizer_create(lines);
    struct source_frames found = {0};
    AUTO_VECTOR VECTOR(struct profile_name) names = {0};
    for (uint32_t index = 0; index < frames->origins.count; index++) {
        find_names(frames, symbolizer, index, &found);
        names.count = 0;
        vector_for_each (name, &found.frames)
            vector_push(&names, (struct profile_name){name->function, name->file, name->line});
        profile_name_frame(profile, index, found.start, names.items, names.count);

        /* The kernel and JITs name their own code, without any file. */
        struct profile_file *file = &profile->files.items[profile->frames.items[index].file];
        if (file->kind != FILE_USER && names.count && names.items[0].function)
            file->symbols = SYMBOLS_FULL;
    }
    vector_deinit(&found.frames);
    symbolizer_destroy(symbolizer);
    describe_files(frames);
}
