#include "host/unwind/libunwind_engine.h"

#include "host/unwind/libunwind_target.h"

/* What libunwind makes of the code at a site. */
enum frame_kind {
    FRAME_UNASKED,
    FRAME_UNKNOWN, /* unw_step() would guess, and not say so */
    FRAME_PLAIN,
    FRAME_SIGNAL,
};

struct libunwind_engine {
    struct libunwind_library library;
    unw_addr_space_t space;
    struct table kind_by_site;
    struct libunwind_target target;
    unw_cursor_t cursor;
};

struct error *libunwind_engine_create(struct libunwind_engine **out)
{
    AUTO_FREE struct libunwind_engine *engine = must_calloc(1, sizeof(*engine));
    TRY(libunwind_library_load(&engine->library));
    engine->space = libunwind_target_create_space(&engine->library);
    if (!engine->space)
        return error_create("libunwind cannot unwind other processes; leave out --unwinder");
    *out = TAKE(engine);
    return NULL;
}

void libunwind_engine_destroy(struct libunwind_engine *engine)
{
    if (!engine)
        return;
    engine->library.destroy_addr_space(engine->space);
    table_deinit(&engine->kind_by_site);
    free(engine);
}

void libunwind_engine_use_cache(struct libunwind_engine *engine)
{
    engine->library.set_caching_policy(engine->space, UNW_CACHE_GLOBAL);
}

static int accept_row(void *token __attribute__((unused)), void *row __attribute__((unused)),
                      size_t size __attribute__((unused)), unw_word_t start __attribute__((unused)),
                      unw_word_t end __attribute__((unused)))
{
    return 0;
}

static enum frame_kind examine_frame(const struct libunwind_engine *engine, const struct site *site)
{
    /* This fails without an entry, and on an opcode such as the one that 1.6 lacks for signing. */
    unw_cursor_t cursor = engine->cursor;
    bool has_entry = engine->library.reg_states_iterate(&cursor, accept_row, NULL) >= 0;
    /* On x86-64 this is about the entry that was read last. */
    if ((has_entry || ARCH_NATIVE == ARCH_ARM64) && engine->library.is_signal_frame(&cursor) > 0)
        return FRAME_SIGNAL;
    /* The guess on ARM64 is the link register, and a stub leaves that alone. */
    bool guess_holds =
        ARCH_NATIVE == ARCH_ARM64 && !site->place.is_return && code_is_in_plt(&site->place);
    return has_entry || guess_holds ? FRAME_PLAIN : FRAME_UNKNOWN;
}

/* Moves the cursor from the frame at `*pc` to its caller. */
static enum stack_end step(struct libunwind_engine *engine, const struct site *site, uint64_t *pc,
                           bool *is_return)
{
    struct object *object = site->place.object;
    if (site->rule->kind == RULE_ROOT && site->is_return != site->place.is_return)
        return STACK_COMPLETE; /* the end of a fiber, whose entry is not that of a root */
    if (!object)
        return site->file->object && !object_code(site->file->object) ? STACK_FILE_MISSING
                                                                      : STACK_NO_UNWIND_INFO;
    uint64_t bias = *pc - site->place.address;
    enum frame_kind kind = table_get(&engine->kind_by_site, (uintptr_t)site);
    if (kind == FRAME_UNASKED) {
        libunwind_target_enter(&engine->target, object, bias);
        kind = examine_frame(engine, site);
        table_put(&engine->kind_by_site, (uintptr_t)site, kind);
    }
    if (kind == FRAME_UNKNOWN)
        return STACK_NO_UNWIND_INFO;

    libunwind_target_enter(&engine->target, object, bias);
    int status = engine->library.step(&engine->cursor);
    unw_word_t caller = 0;
    if (status > 0)
        status = engine->library.get_reg(&engine->cursor, UNW_REG_IP, &caller);
    /* Only a signal frame has words that libunwind reads without needing them. */
    enum stack_end missed = engine->target.missed;
    if (missed != STACK_GOES_ON && (kind != FRAME_SIGNAL || !caller))
        return missed;
    if (!caller)
        return status < 0 ? STACK_BAD_FRAME : STACK_COMPLETE;
    *pc = caller;
    *is_return = kind != FRAME_SIGNAL;
    return STACK_GOES_ON;
}

static enum stack_end walk_snapshot(struct libunwind_engine *engine, const struct walk_input *input,
                                    struct walk *walk)
{
    const struct snapshot *snapshot = &input->sample->snapshot;
    const struct stack_view *stack = &engine->target.stack;
    uint64_t pc = snapshot->registers.values[registers_pc(snapshot->arch)];
    enum stack_end end = walk_push(input, walk, pc, false, stack->start);
    if (engine->library.init_remote(&engine->cursor, engine->space, &engine->target) < 0)
        return STACK_BAD_FRAME;

    while (end == STACK_GOES_ON) {
        struct walk_frame callee = walk->frames[walk->count - 1];
        uint64_t callee_pc = pc;
        bool is_return = true;
        end = step(engine, callee.site, &pc, &is_return);
        if (end != STACK_GOES_ON)
            break;
        unw_word_t sp = 0;
        engine->library.get_reg(&engine->cursor, UNW_REG_SP, &sp);
        if (is_return && (sp < callee.sp || (sp == callee.sp && pc == callee_pc)))
            return STACK_BAD_FRAME;
        bool left_the_stack = !is_return && !stack_holds(stack, sp);
        end = walk_push(input, walk, pc, is_return, left_the_stack ? 0 : sp);
        if (left_the_stack)
            return STACK_OTHER_STACK;
    }
    return end;
}

struct error *libunwind_engine_walk(struct libunwind_engine *engine, const struct walk_input *input,
                                    struct walk *walk)
{
    const struct snapshot *snapshot = &input->sample->snapshot;
    if (!snapshot->arch) {
        walk_stack(input, walk); /* there is nothing to unwind */
        return NULL;
    }
    walk->count = 0;
    walk->continued = false;
    walk->had_no_stack = !snapshot->stack_size;
    walk->end = STACK_NO_UNWIND_INFO;
    if (snapshot->arch != ARCH_NATIVE || !input->scope.arch)
        return error_create("cannot unwind %s samples with libunwind: it unwinds only this "
                            "machine's own architecture; leave out --unwinder",
                            arch_name(snapshot->arch));

    engine->target = (struct libunwind_target){
        .library = &engine->library, .registers = &snapshot->registers, .stack = walk_view(input)};
    walk->end = walk_snapshot(engine, input, walk);
    size_t count = walk->count;
    walk_push_leaf(input, walk, snapshot_pc(snapshot), snapshot_sp(snapshot));
    walk->count = count;
    /* The dynamic loader's entry point has no unwind entry to say that it is the root. */
    const struct code_place *last = &walk->frames[walk->count - 1].site->place;
    if (walk->end != STACK_TOO_DEEP && last->object &&
        entry_points_contain(&input->sites->cache->entries, input->scope.arch, last))
        walk->end = STACK_COMPLETE;
    return NULL;
}
