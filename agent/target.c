#include "agent/target.h"

#include "agent/proc.h"
#include "shared/file.h"

static int compare_ids(const void *a, const void *b)
{
    return COMPARE(*(const uint32_t *)a, *(const uint32_t *)b);
}

/* A thread that is named twice would be sampled twice. */
static void remove_repeats(id_list *ids)
{
    vector_sort(ids, compare_ids);
    size_t kept = 0;
    vector_for_each (id, ids) {
        if (!kept || ids->items[kept - 1] != *id)
            ids->items[kept++] = *id;
    }
    ids->count = kept;
}

static struct error *no_such_task(const char *kind, uint32_t id)
{
    return error_create("there is no %s %u; look for it with `ps` on the device", kind, id);
}

static bool has_name(uint32_t pid, const char *name)
{
    char comm[TASK_NAME_SIZE];
    if (proc_read_name(pid, comm) && !strcmp(comm, name))
        return true;
    AUTO_FREE char *program = file_read_line("/proc/%u/cmdline", pid);
    size_t length = strlen(name);
    return program &&
           (!strcmp(basename(program), name) ||
            (!strncmp(program, name, length) && (!program[length] || program[length] == ':')));
}

/* A leader that has exited is a zombie too, but its threads run on. */
static bool is_alive(uint32_t pid)
{
    AUTO_FREE char *stat = file_read_line("/proc/%u/stat", pid);
    const char *after_name = stat ? strrchr(stat, ')') : NULL;
    if (!after_name || strncmp(after_name, ") Z", 3) != 0)
        return stat;
    AUTO_VECTOR id_list tids = {0};
    AUTO_FREE char *folder = must_format("/proc/%u/task", pid);
    return proc_list_numbers(folder, "", &tids) && tids.count > 1;
}

void target_find_app(const char *name, id_list *pids)
{
    AUTO_VECTOR id_list all = {0};
    proc_list_numbers("/proc", "", &all);
    vector_for_each (pid, &all) {
        if (*pid != (uint32_t)getpid() && has_name(*pid, name) && is_alive(*pid))
            vector_push(pids, *pid);
    }
}

struct error *target_init(struct perf_target *target, const struct record_request *request,
                          pid_t launched)
{
    *target = (struct perf_target){0};
    vector_for_each (cpu, &request->cpus)
        vector_push(&target->cpus, *cpu);
    remove_repeats(&target->cpus);
    if (!target->cpus.count)
        proc_possible_cpus(&target->cpus);
    if (request->system_wide)
        return NULL;

    vector_for_each (pid, &request->pids) {
        AUTO_FREE char *folder = must_format("/proc/%u/task", *pid);
        if (!proc_list_numbers(folder, "", &target->tids))
            return no_such_task("process", *pid);
    }
    vector_for_each (tid, &request->tids) {
        char name[TASK_NAME_SIZE];
        if (!proc_read_name(*tid, name))
            return no_such_task("thread", *tid);
        vector_push(&target->tids, *tid);
    }
    remove_repeats(&target->tids);
    target->inherit = !request->tids.count;
    /* Beside another target, a command only says how long to record. */
    target->starts_at_exec = !target->tids.count;
    if (target->starts_at_exec && !launched)
        return error_create("there is nothing to record; give a command, -p, -t or -a");
    if (target->starts_at_exec)
        vector_push(&target->tids, launched);
    return NULL;
}

void target_deinit(struct perf_target *target)
{
    vector_deinit(&target->tids);
    vector_deinit(&target->cpus);
}
