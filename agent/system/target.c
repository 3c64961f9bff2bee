#include "agent/system/target.h"

#include "agent/system/proc.h"
#include "shared/base/file.h"

enum { IDS_PER_ANDROID_USER = 100000 };

static bool thread_is_alive(uint32_t tid)
{
    char state = proc_thread_state(tid);
    return state && state != 'Z';
}

/* A leader that has exited is a zombie, but its threads may run on. */
static bool process_is_alive(uint32_t pid)
{
    return thread_is_alive(pid) || proc_count_threads(pid) > 1;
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

struct app app_of(const struct record_request *request)
{
    return (struct app){request->app ?: "", request->android_user};
}

bool app_has_process(const struct app *app, uint32_t pid)
{
    return pid != (uint32_t)getpid() && has_name(pid, app->name) && process_is_alive(pid) &&
           (!app->user.is_chosen || proc_user_of(pid) / IDS_PER_ANDROID_USER == app->user.number);
}

void app_list_processes(const struct app *app, id_list *pids)
{
    AUTO_VECTOR id_list all = {0};
    proc_list_numbers("/proc", "", &all);
    vector_for_each (pid, &all) {
        if (app_has_process(app, *pid))
            vector_push(pids, *pid);
    }
}

static struct error *choose_cpus(struct perf_target *target, const id_list *wanted)
{
    proc_possible_cpus(&target->all_cpus);
    id_list_append(&target->cpus, wanted->count ? wanted : &target->all_cpus);
    id_list_normalize(&target->cpus);
    vector_for_each (cpu, &target->cpus) {
        if (id_list_has(&target->all_cpus, *cpu))
            continue;
        AUTO_FREE char *present = id_list_format(&target->all_cpus);
        return error_create("there is no CPU %u; choose among %s", *cpu, present);
    }
    return NULL;
}

static struct error *no_such_task(const char *kind, uint32_t id)
{
    return error_create("there is no %s %u; look for it with `ps` on the device", kind, id);
}

static struct error *choose_tasks(struct perf_target *target, const struct record_request *request)
{
    vector_for_each (pid, &request->pids) {
        if (!process_is_alive(*pid))
            return no_such_task("process", *pid);
        vector_push(&target->pids, *pid);
    }
    vector_for_each (tid, &request->tids) {
        if (!thread_is_alive(*tid))
            return no_such_task("thread", *tid);
        vector_push(&target->tids, *tid);
    }
    struct app app = app_of(request);
    bool has_app = *app.name;
    if (has_app)
        app_list_processes(&app, &target->pids);
    id_list_normalize(&target->pids);
    vector_for_each (pid, &target->pids)
        proc_list_threads(*pid, &target->tids);
    /* A thread that is named twice would be sampled twice. */
    id_list_normalize(&target->tids);
    if ((has_app || request->pids.count) && !target->tids.count)
        return error_create("the target ended before it could be measured");
    return NULL;
}

struct error *target_init(struct perf_target *target, const struct record_request *request,
                          pid_t launched)
{
    *target = (struct perf_target){0};
    TRY(choose_cpus(target, &request->cpus));
    if (request->system_wide)
        return NULL;
    TRY(choose_tasks(target, request));
    target->inherit = !request->tids.count;
    /* Beside another target, a command only says how long to record. */
    target->starts_at_exec = !target->tids.count;
    if (target->starts_at_exec && !launched)
        return error_create("there is nothing to record; give a command, -p, -t or -a");
    if (target->starts_at_exec)
        vector_push(&target->tids, launched);
    return NULL;
}

void target_copy(struct perf_target *copy, const struct perf_target *target)
{
    *copy =
        (struct perf_target){.starts_at_exec = target->starts_at_exec, .inherit = target->inherit};
    id_list_append(&copy->tids, &target->tids);
    id_list_append(&copy->pids, &target->pids);
    id_list_append(&copy->cpus, &target->cpus);
    id_list_append(&copy->all_cpus, &target->all_cpus);
}

void target_deinit(struct perf_target *target)
{
    vector_deinit(&target->tids);
    vector_deinit(&target->pids);
    vector_deinit(&target->cpus);
    vector_deinit(&target->all_cpus);
}

bool target_is_alive(const struct perf_target *target)
{
    const id_list *named = target->pids.count ? &target->pids : &target->tids;
    vector_for_each (id, named) {
        if (target->inherit ? process_is_alive(*id) : thread_is_alive(*id))
            return true;
    }
    return !named->count;
}
