#include "host/logs/kernel_frames.h"

#include "host/elf/elf_file.h"
#include "host/elf/named_section.h"
#include "shared/base/affix.h"
#include "shared/wire/kernel_fact.h"

enum { SMALLEST_PAGE = 4 << 10, MAX_BANNER_SIZE = 1024 };

struct loaded_module {
    char *name;
    struct identity build_id;
};

struct kernel_frames {
    struct log_files *files;
    struct kernel_sources sources;
    struct identity given, running; /* of --vmlinux, and of the device's kernel */
    VECTOR(struct loaded_module) modules;
    struct kernel *kernel; /* where code lies in the boot of --kallsyms or of the device */
    bool has_asked_device;
    bool was_plain; /* the last bare address was named, and was not the entry of an exception */
    bool was_exception;
};

struct error *kernel_frames_create(struct log_files *files, const struct kernel_sources *sources,
                                   struct kernel_frames **out)
{
    AUTO_FREE struct kernel_frames *frames = must_calloc(1, sizeof(*frames));
    frames->files = files;
    frames->sources = *sources;
    if (sources->vmlinux) {
        AUTO_ELF_FILE struct elf_file *file = NULL;
        TRY(error_prefix(elf_file_open(sources->vmlinux, &file), "cannot use %s",
                         sources->vmlinux));
        frames->given = file->build_id.kind ? file->build_id : elf_file_code_hash(file);
    }
    TRY(kernel_create(files->store, sources->kallsyms, &(struct warning_sink){0}, &frames->kernel));
    *out = TAKE(frames);
    return NULL;
}

void kernel_frames_destroy(struct kernel_frames *frames)
{
    if (!frames)
        return;
    vector_for_each (module, &frames->modules)
        free(module->name);
    vector_deinit(&frames->modules);
    kernel_destroy(frames->kernel);
    free(frames);
}

static void take_fact(void *context, const struct message *fact)
{
    struct kernel_frames *frames = context;
    struct kernel_fact kernel = {0};
    AUTO(kernel_code_fact_deinit) struct kernel_code_fact code = {0};
    if (kernel_fact_read(fact, &kernel))
        frames->running = kernel.build_id;
    else if (kernel_code_fact_read(fact, &code) && code.module)
        vector_push(&frames->modules, (struct loaded_module){TAKE(code.name), code.build_id});
    kernel_add_fact(frames->kernel, fact);
}

static void ask_device(struct kernel_frames *frames)
{
    if (frames->sources.ask_device && !frames->has_asked_device)
        frames->sources.ask_device(frames->sources.context, take_fact, frames);
    frames->has_asked_device = true;
}

/* Of the module of that name on the device, or with NULL of its kernel. */
static struct identity running_build(struct kernel_frames *frames, const char *module)
{
    ask_device(frames);
    vector_for_each (loaded, &frames->modules) {
        if (module && !strcmp(loaded->name, module))
            return loaded->build_id;
    }
    return module ? (struct identity){0} : frames->running;
}

/* A vmlinux has over 100,000 local symbols, which come first. So this goes backwards. */
static uint64_t find_global(struct object *object, const char *name)
{
    size_t count;
    Elf *const *files = object_symbol_files(object, &count);
    GElf_Shdr header;
    GElf_Sym symbol;
    Elf_Data *table =
        elf_getdata(named_section_find(count ? files[0] : NULL, ".symtab", &header), NULL);
    for (size_t i = table ? table->d_size / gelf_fsize(files[0], ELF_T_SYM, 1, EV_CURRENT) : 0;
         i-- && gelf_getsym(table, i, &symbol) && GELF_ST_BIND(symbol.st_info) != STB_LOCAL;) {
        if (GELF_ST_TYPE(symbol.st_info) == STT_OBJECT &&
            !strcmp(elf_strptr(files[0], header.sh_link, symbol.st_name) ?: "", name))
            return symbol.st_value;
    }
    return 0;
}

static void compare_banner(struct log_file *file, const struct kernel_version *version)
{
    size_t size;
    uint64_t address = find_global(file->object, "linux_banner");
    const uint8_t *bytes = address ? object_bytes_at(file->object, address, &size) : NULL;
    if (!bytes)
        return;
    AUTO_FREE char *banner =
        must_strndup((const char *)bytes, size < MAX_BANNER_SIZE ? size : MAX_BANNER_SIZE);
    struct kernel_version ours;
    if (parse_kernel_version(banner, &ours, &(bool){0}) &&
        (strcmp(ours.release, version->release) != 0 || strcmp(ours.build, version->build) != 0))
        log_file_contradict(file, "it is Linux %s %s, and the log is of %s %s", ours.release,
                            ours.build, version->release, version->build);
}

/* `module` is NULL for the kernel itself. */
static struct log_file *file_of(struct kernel_frames *frames, const struct kernel_boot *boot,
                                const char *module, const struct identity *module_id)
{
    const struct kernel_version *version = &boot->version;
    const struct identity *logged = module ? module_id : &version->build_id;
    AUTO_FREE char *name = module ? must_format("%s.ko", module) : must_strdup("vmlinux");
    AUTO_FREE char *context = must_format("%s %s", version->release, version->build);
    bool is_new;
    struct log_file *file = log_files_get(frames->files, name, logged, context, &is_new);
    if (!is_new)
        return file;
    file->is_kernel = true;
    struct identity identity = logged->kind                    ? *logged
                               : !module && frames->given.kind ? frames->given
                                                               : running_build(frames, module);
    AUTO_FREE char *path = module ? must_strdup(name)
                                  : must_format("/usr/lib/debug/boot/vmlinux-%s", version->release);
    struct object_store *store = frames->files->store;
    log_file_set_object(
        file, identity.kind
                  ? object_store_get(store, &identity, module ? name : "[kernel]")
                  : object_store_get_by_path(store, path, &(struct map_hint){.is_low = true}));
    if (file->object && !module && *version->release)
        compare_banner(file, version);
    return file;
}

static bool ends_its_section(struct object *object, const struct symbol_extent *symbol)
{
    size_t count;
    Elf *elf = object_symbol_files(object, &count)[0];
    GElf_Shdr header;
    for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
        if (gelf_getshdr(section, &header) && (header.sh_flags & SHF_EXECINSTR) &&
            symbol->start - header.sh_addr < header.sh_size)
            return symbol->next - header.sh_addr >= header.sh_size;
    }
    return false;
}

/* The kernel's size is the distance to the next symbol that it knows, which may be a label. */
static bool has_size(struct log_files *files, struct object *object,
                     const struct symbol_extent *symbol, uint64_t size)
{
    uint64_t end = symbol->start + size;
    return end == symbol->end ||
           (end <= symbol->next && symbolizer_has_symbol_at(files->symbolizer, object, end)) ||
           (end > symbol->end && ends_its_section(object, symbol));
}

/* Static functions can share a name. `frame->size` is 0 if it is not known. */
static bool find_from_symbol(struct log_files *files, struct log_file *file,
                             const struct logged_frame *frame, uint64_t *address)
{
    AUTO_VECTOR symbol_extents found = {0};
    symbolizer_find_symbols(files->symbolizer, file->object, frame->symbol, &found);
    size_t fitting = 0;
    vector_for_each (symbol, &found) {
        uint64_t candidate = symbol->start + frame->offset;
        if ((frame->size ? has_size(files, file->object, symbol, frame->size)
                         : candidate <= symbol->next) &&
            (frame->path || !frame->runtime || (candidate ^ frame->runtime) % SMALLEST_PAGE <= 1)) {
            *address = candidate;
            fitting++;
        }
    }
    /* A name that the file lacks may be that of generated code, such as BPF's. */
    if (found.count && !fitting)
        log_file_contradict(file, "%s has another size or place in it", frame->symbol);
    return fitting == 1;
}

static void place_symbol(struct kernel_frames *frames, const struct kernel_boot *boot,
                         const struct logged_frame *frame, struct placed_frame *out)
{
    struct log_file *file = out->file = file_of(frames, boot, frame->path, &frame->build_id);
    uint64_t address = 0;
    if (!file->object || !find_from_symbol(frames->files, file, frame, &address))
        return;
    address &= ~arch_mode_bits(object_arch(file->object));
    /* A stale register or stack word that follows no call says nothing of the crash. */
    if (frame->role == ADDRESS_LINK &&
        (!frame->offset || call_before(file->object, address) == CALL_ABSENT))
        out->file = NULL;
    else
        placed_frame_set(out, address, frame->offset ? frame->role : ADDRESS_PC);
}

static bool can_move(struct log_files *files, struct object *vmlinux)
{
    static const char *const signs[] = {"kaslr_early_init", "kaslr_init", "kaslr_get_random_long"};
    AUTO_VECTOR symbol_extents found = {0};
    for (size_t i = 0; i < ARRAY_SIZE(signs) && !found.count; i++)
        symbolizer_find_symbols(files->symbolizer, vmlinux, signs[i], &found);
    return found.count;
}

/* A panic ends its boot, so a device's addresses are then those of a later one. */
static bool place_by_kallsyms(struct kernel_frames *frames, const struct kernel_boot *boot,
                              const struct logged_frame *frame, enum address_role role,
                              struct placed_frame *out)
{
    if (boot->has_panicked && !frames->sources.kallsyms)
        return false;
    if (!frames->sources.kallsyms)
        ask_device(frames);
    uint64_t inside = frame->runtime - (role != ADDRESS_PC);
    uint32_t unit = kernel_locate(frames->kernel, inside, INT64_MAX);
    struct kernel_place found = kernel_place(frames->kernel, unit, inside);
    if (!unit || !found.symbol)
        return false;
    const char *bracketed = kernel_unit(frames->kernel, unit).name;
    AUTO(logged_frame_deinit)
    struct logged_frame named = {.role = role,
                                 .path = unit == KERNEL_UNIT_CORE
                                             ? NULL
                                             : must_strndup(bracketed + 1, strlen(bracketed) - 2),
                                 .symbol = must_strdup(found.symbol),
                                 .offset = frame->runtime - found.start,
                                 .runtime = frame->runtime};
    place_symbol(frames, boot, &named, out);
    out->symbol = found.symbol;
    out->is_unverified = true;
    return true;
}

static const char *function_of(struct log_files *files, const struct placed_frame *frame)
{
    struct source_frames names = {0};
    if (frame->is_placed)
        symbolizer_name(files->symbolizer, frame->file->object, frame->address, &names);
    const char *function = names.frames.count ? names.frames.items[0].function : NULL;
    vector_deinit(&names.frames);
    return function;
}

static void place_address(struct kernel_frames *frames, const struct kernel_boot *boot,
                          const struct logged_frame *frame, struct placed_frame *out)
{
    enum address_role role = frame->role != ADDRESS_RETURN ? frame->role
                             : frames->was_exception       ? ADDRESS_PC
                             : frames->was_plain           ? ADDRESS_RETURN
                                                           : ADDRESS_UNKNOWN;
    struct log_file *core = file_of(frames, boot, NULL, NULL);
    core->has_bare_addresses = true;
    if (core->object && (boot->has_panicked || !can_move(frames->files, core->object))) {
        uint64_t address = frame->runtime - boot->slide, start, size;
        if (object_section_address(core->object, ".text", &start, &size) &&
            address - start < size) {
            out->file = core;
            placed_frame_set(out, address & ~arch_mode_bits(object_arch(core->object)), role);
        }
    }
    if (!out->file && !place_by_kallsyms(frames, boot, frame, role, out))
        out->file = core;
    /* This catches the addresses of another boot, as well as another build. */
    if (out->is_placed && role == ADDRESS_RETURN &&
        !log_file_weigh(out->file, call_before(out->file->object, out->address + 1))) {
        out->is_placed = false;
        out->symbol = NULL;
    }
    const char *function = out->symbol ?: function_of(frames->files, out);
    frames->was_exception = function && is_exception_entry(function, strlen(function));
    frames->was_plain = function && !frames->was_exception;
}

void kernel_frames_place(struct kernel_frames *frames, const struct kernel_boot *boot,
                         const struct logged_frame *frame, struct placed_frame *out)
{
    (frame->form == FORM_KERNEL_SYMBOL ? place_symbol : place_address)(frames, boot, frame, out);
}
