#include "host/annotate/listing.h"

#include <inttypes.h>
#include <sys/param.h>

#include "host/annotate/code_map.h"
#include "host/symbolize/demangle.h"
#include "host/symbolize/symbolizer.h"
#include "shared/base/buffer.h"

enum { MAX_FUNCTION_SIZE = 4 << 20 };

struct lister {
    struct annotation *annotation;
    const struct profile_file *file;
    struct code_map map;
    struct disassembler *disassembler;
    struct symbolizer *symbolizer;
    struct source_frames found;
};

static void lister_deinit(struct lister *lister)
{
    code_map_deinit(&lister->map);
    disassembler_destroy(lister->disassembler);
    symbolizer_destroy(lister->symbolizer);
    vector_deinit(&lister->found.frames);
}

static const char *keep(struct lister *lister, const char *text)
{
    return string_pool_keep(&lister->annotation->strings, text);
}

static struct source_place keep_place(struct lister *lister, const struct source_frame *frame)
{
    return (struct source_place){keep(lister, frame->function), keep(lister, frame->file),
                                 frame->line};
}

/* Sets the instruction's source position from the symbolizer's latest result. */
static void place_instruction(struct lister *lister, const struct code_part *part,
                              struct instruction *instruction)
{
    const struct source_frame *frames = lister->found.frames.items;
    size_t count = lister->found.frames.count, depth = count;
    while (depth > 1 &&
           strcmp(frames[depth - 1].function ?: "", lister->annotation->function.name) != 0)
        depth--;
    instruction->is_own = depth > 1 || !part->is_host;
    instruction->own = keep_place(lister, depth ? &frames[depth - 1] : &(struct source_frame){0});
    if (depth < count)
        instruction->inlined = keep_place(lister, &frames[count - 1]);
}

static const char *name_target(struct lister *lister, const struct code_part *part,
                               const struct instruction *instruction, uint64_t target)
{
    /* Until a module is loaded, its branches to other sections point nowhere. */
    const char *symbol = code_map_relocation(&lister->map, instruction->address, instruction->size);
    if (symbol)
        return *symbol ? demangle_symbol(&lister->annotation->strings, symbol) : NULL;
    symbolizer_name(lister->symbolizer, lister->map.object, target, &lister->found);
    uint64_t start = lister->found.start;
    if (!start || !lister->found.frames.count)
        return NULL;
    const char *name = start == part->start ? part->function : lister->found.frames.items->function;
    AUTO_BUFFER struct buffer text = {0};
    if (name)
        buffer_printf(&text, "%s", name);
    else
        buffer_printf(&text, "%s+0x%" PRIx64, profile_base_name(lister->file->path), start);
    if (target != start)
        buffer_printf(&text, "+0x%" PRIx64, target - start);
    return keep(lister, buffer_string(&text));
}

static struct instruction decode(struct lister *lister, const struct code_part *part,
                                 uint64_t address, const uint8_t *bytes, size_t room)
{
    struct decoded decoded =
        disassembler_decode(lister->disassembler, code_map_mode(&lister->map, part->start, address),
                            bytes, MIN(room, MAX_INSTRUCTION_SIZE), address);
    struct instruction instruction = {.address = address,
                                      .size = decoded.size,
                                      .text = keep(lister, decoded.text),
                                      .is_call = decoded.is_call};
    memcpy(instruction.bytes, bytes, decoded.size);
    place_instruction(lister, part, &instruction);
    if (decoded.has_target)
        instruction.target = name_target(lister, part, &instruction, decoded.target);
    return instruction;
}

/* `shift` leads from the profile's addresses to the file's. */
static bool list_part(struct lister *lister, struct code_part *part, uint64_t shift)
{
    const struct instruction *sampled = part->instructions.items;
    const struct instruction *end = sampled + part->instructions.count;
    size_t size = 0;
    const uint8_t *bytes = object_bytes_at(lister->map.object, part->start + shift, &size);
    uint64_t last = end[-1].address - end[-1].is_call - part->start; /* an offset */
    size = MIN(size, MAX_FUNCTION_SIZE);
    if (!bytes || sampled->address < part->start || last >= size)
        return false;

    AUTO_FREE void *old __attribute__((unused)) = TAKE(part->instructions.items);
    vector_deinit(&part->instructions);
    part->start += shift;
    for (size_t offset = 0; offset < size;) {
        uint64_t address = part->start + offset;
        symbolizer_name(lister->symbolizer, lister->map.object, address, &lister->found);
        if (offset > last && lister->found.start != part->start)
            break;
        /* Every sampled address starts an instruction, even if the bytes before it were misread. */
        while (sampled < end && sampled->address + shift <= address)
            sampled++;
        size_t room =
            sampled < end ? MIN(sampled->address + shift - address, size - offset) : size - offset;
        offset +=
            vector_push(&part->instructions, decode(lister, part, address, bytes + offset, room))
                ->size;
    }
    return part->has_code = true;
}

/* A profile counts the kernel's addresses from _stext, and a module's from where it was loaded. */
static bool find_shift(const struct lister *lister, const struct code_part *part, uint64_t *shift)
{
    *shift = 0;
    if (lister->file->kind == FILE_KERNEL)
        return code_map_find_symbol(&lister->map, "_stext", shift);
    if (lister->file->kind != FILE_MODULE)
        return part->start;
    bool found = code_map_find_symbol(&lister->map, part->function, shift);
    *shift -= part->start;
    return found;
}

static struct error *missing_code(const struct profile_file *file)
{
    if (profile_file_is_runtime(file) || file->kind == FILE_UNKNOWN)
        return error_create("there are no instructions: code that lies in no file is not recorded");
    struct identity_text identity = identity_format(&file->identity);
    return error_create("there are no instructions: no copy of %s%s%s was found; give %s",
                        file->path, *identity.text ? " with the identity " : "", identity.text,
                        file->kind == FILE_KERNEL ? "--vmlinux" : "--symbols or --sysroot");
}

/* Why the listing may not be what ran, or NULL. */
static struct error *doubt_code(const struct lister *lister)
{
    if (lister->file->kind == FILE_KERNEL || lister->file->kind == FILE_MODULE)
        return error_create("the kernel patches its code as it runs, so some instructions may "
                            "differ from those in the file");
    bool has_mapping_symbols = false;
    vector_for_each (mark, &lister->map.marks)
        has_mapping_symbols |= mark->is_mapping;
    if (object_arch(lister->map.object) == ARCH_ARM && !has_mapping_symbols)
        return error_create("%s is stripped, so ARM, Thumb and data may be taken for each other; "
                            "give --symbols a copy with its symbols",
                            lister->file->path);
    return NULL;
}

struct error *listing_add_code(struct annotation *annotation, struct object *object)
{
    const struct profile_file *file = &annotation->profile->files.items[annotation->function.file];
    if (!object || !object_code(object))
        return missing_code(file);
    AUTO(lister_deinit) struct lister lister = {.annotation = annotation, .file = file};
    TRY(disassembler_create(&lister.disassembler));
    lister.symbolizer = symbolizer_create(true);
    code_map_init(&lister.map, object);
    const char *unplaced = NULL;
    vector_for_each (part, &annotation->parts) {
        uint64_t shift;
        if (!find_shift(&lister, part, &shift) || !list_part(&lister, part, shift))
            unplaced = part->function;
    }
    return unplaced ? error_create("there are no instructions for %s: %s does not say where it "
                                   "lies; give --symbols a copy with its symbols",
                                   unplaced, file->path)
                    : doubt_code(&lister);
}
