#include "host/pipeline/chains.h"

/* Without registers, only its maps say that a process is a 32-bit one. */
static enum arch arch_of(const struct process *process, enum arch kernel)
{
    return address_space_next(&process->code, UINT32_MAX) ? kernel : object_narrow_arch(kernel);
}

/* The recorder vouches for these frames, so one outside all maps does not end the stack. */
static void walk_calls(const struct walk_input *input, struct walk *walk)
{
    const struct chain *chain = &input->sample->user;
    walk->count = walk->chained = 0;
    walk->continued = false;
    for (uint32_t i = 0; i < chain->length; i++)
        walk_push(input, walk, chain->addresses[i] & input->target.address_mask, false, 0);
    bool is_whole = !walk->count || sites_is_entry(input->sites, input->scope.arch,
                                                   walk->frames[walk->count - 1].site);
    walk->end = is_whole ? STACK_COMPLETE : STACK_NO_UNWIND_INFO;
}

/* Where the unwinders of simpleperf and hiperf stop in bionic and musl. */
static bool is_root_name(const char *name)
{
    static const char *const names[] = {
        "_start",         "_start_c",       "_start_main", "__clone",
        "__bionic_clone", "__start_thread", "__libc_init", "libc_start_main_stage2"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        if (!strcmp(name, names[i]))
            return true;
    }
    return false;
}

void chains_walk_user(struct walk_input *input, enum arch kernel, struct frames *frames,
                      struct walk *walk)
{
    input->scope.arch = unwind_arch_of(arch_of(input->scope.process, kernel));
    if (input->sample->chains_in_calls)
        walk_calls(input, walk);
    else
        walk_stack(input, walk);
    if (walk->end != STACK_NO_UNWIND_INFO || !walk->count)
        return;
    const struct listed_symbol *root =
        frames_listed_symbol(frames, frames_of_site(frames, walk->frames[walk->count - 1].site));
    if (root && is_root_name(root->name))
        walk->end = STACK_COMPLETE;
}

static uint32_t service_frame(struct frames *frames, struct tasks *tasks, struct sites *sites,
                              uint32_t pid, uint64_t address, bool is_return, uint64_t time)
{
    uint32_t frame;
    if (frames_of_service(frames, pid, address, is_return, &frame))
        return frame;
    struct site_scope scope = {NULL, tasks_thread(tasks, pid, pid)->process, time};
    scope.arch = unwind_arch_of(arch_of(scope.process, tasks->origin.arch));
    /* Only a return address can be without a site. */
    struct site *site = sites_find(sites, &scope, address, is_return);
    return frames_of_site(frames, site ?: sites_find_slowly(sites, &scope, address, false));
}

uint32_t chains_add_kernel(struct frames *frames, struct tasks *tasks, struct sites *sites,
                           const struct event *event, uint32_t stack)
{
    const struct chain *chain = &event->sample.kernel;
    /* Each part, from a mark or the start to the next mark, begins with an interrupted pc. */
    for (size_t end = chain->length, start; end; end = start ? start - 1 : 0) {
        for (start = end; start && !chain_is_mark(chain->addresses[start - 1]);)
            start--;
        uint32_t service = start ? (uint32_t)chain->addresses[start - 1] : 0;
        for (size_t i = end; i-- > start;) {
            uint64_t address = chain->addresses[i];
            bool is_return = i > start && !event->sample.chains_in_calls;
            uint32_t frame = service ? service_frame(frames, tasks, sites, service, address,
                                                     is_return, event->time)
                                     : frames_of_kernel(frames, address, is_return, event->time);
            stack = profile_intern_stack(frames->profile, stack, frame);
        }
    }
    return stack;
}
