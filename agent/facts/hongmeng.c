#include "agent/facts/hongmeng.h"

#include <dirent.h>
#include <sys/utsname.h>

#include "shared/base/file.h"
#include "shared/base/vector.h"
#include "shared/model/openharmony.h"
#include "shared/perf/kallsyms.h"
#include "shared/wire/symbols_fact.h"

enum { MAX_LIST_SIZE = 64 << 20 };

typedef VECTOR(struct kallsyms_symbol) symbol_vector;

bool hongmeng_is_running(void)
{
    struct utsname system;
    return !uname(&system) && openharmony_is_hongmeng(system.release);
}

static uint32_t find_devhost(const char *proc)
{
    DIR *folder = opendir(proc);
    if (!folder)
        return 0;
    uint32_t found = 0;
    for (struct dirent *entry; !found && (entry = readdir(folder));) {
        uint32_t pid = strtoul(entry->d_name, NULL, 10);
        AUTO_FREE char *command = pid ? file_read_line("%s/%u/cmdline", proc, pid) : NULL;
        if (command && !strcmp(command, HONGMENG_DEVHOST))
            found = pid;
    }
    closedir(folder);
    return found;
}

static int by_address(const void *left, const void *right)
{
    const struct kallsyms_symbol *a = left, *b = right;
    return COMPARE(a->address, b->address) ?: strcmp(b->name, a->name);
}

static bool same_file(const struct kallsyms_symbol *a, const struct kallsyms_symbol *b)
{
    return !strcmp(a->module ?: "", b->module ?: "");
}

/* Sends the run of one file's symbols that starts at `symbol`, and returns where it ends. */
static const struct kallsyms_symbol *send_file(const struct kallsyms_symbol *symbol,
                                               const struct kallsyms_symbol *end,
                                               struct symbols_fact list,
                                               const struct fact_sink *sink)
{
    AUTO_FREE char *module = symbol->module ? must_format("/liblinux/%s.ko", symbol->module) : NULL;
    list.path = module ?: list.path;
    /* The list has no sizes, so nothing bounds the last symbol of a file, and it is left out. */
    for (; symbol + 1 < end && same_file(symbol, symbol + 1); symbol++) {
        struct listed_symbol listed = {symbol->address, symbol[1].address - symbol->address,
                                       symbol->name};
        if (listed.size && kallsyms_is_text(symbol))
            symbols_fact_add(&list, &listed, sink);
    }
    symbols_fact_finish(&list, sink);
    return symbol + 1;
}

static void send_service(const char *list_path, uint32_t pid, const char *file,
                         const struct fact_sink *sink)
{
    AUTO_BUFFER struct buffer text = {0};
    AUTO_ERROR struct error *error = file_read(list_path, MAX_LIST_SIZE, &text);
    if (error || !pid)
        return;
    AUTO_VECTOR symbol_vector symbols = {0};
    for (char *rest = buffer_string(&text), *line; (line = strsep(&rest, "\n"));) {
        struct kallsyms_symbol symbol;
        if (kallsyms_parse_line(line, &symbol) && symbol.address)
            vector_push(&symbols, symbol);
    }
    if (!symbols.count)
        return;
    vector_sort(&symbols, by_address);
    struct symbols_fact list = {.path = file, .absolute = true, .service = pid};
    const struct kallsyms_symbol *end = symbols.items + symbols.count;
    for (const struct kallsyms_symbol *next = symbols.items; next < end;)
        next = send_file(next, end, list, sink);
}

void hongmeng_send_services(const char *proc, const struct fact_sink *sink)
{
    AUTO_FREE char *sysmgr = must_format("%s/%u/uallsyms", proc, HONGMENG_SYSMGR_PID);
    AUTO_FREE char *devhost = must_format("%s/devhost/root/kallsyms", proc);
    send_service(sysmgr, HONGMENG_SYSMGR_PID, HONGMENG_SYSMGR, sink);
    send_service(devhost, find_devhost(proc), HONGMENG_DEVHOST_LIBRARY, sink);
}
