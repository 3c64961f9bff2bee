#include "tests/unit/host/objects/workshop.h"

#include <dwarf.h>
#include <stdio.h>

#include "host/elf/elf_file.h"
#include "shared/binary/elf_probe.h"
#include "shared/binary/fingerprint.h"

void shell(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *script = must_vformat(format, arguments);
    va_end(arguments);
    AUTO_FREE char *command =
        must_format("set -e; put() { install -D \"$1\" \"$2\"; }; %s", script);
    if (system(command) != 0)
        fail_msg("failed: %s", script);
}

static char *enter_new_folder(void)
{
    char *folder = must_format("%s/farstack-test-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    assert_non_null(mkdtemp(folder));
    assert_int_equal(chdir(folder), 0);
    return folder;
}

static void remove_folder(const char *folder)
{
    assert_int_equal(chdir("/"), 0);
    shell("rm -rf '%s'", folder);
}

int workshop_stock(void **state __attribute__((unused)))
{
    AUTO_FREE char *folder = enter_new_folder();
    setenv("STOCK", folder, true);
    setenv("SOURCE", "work.c", true);
    unsetenv("DEBUGINFOD_URLS");
    shell("cat > work.c <<END\n"
          "static inline void inner(volatile int *p) { while (*p) *p += 3; }\n"
          "__attribute__((noinline)) static int hidden(volatile int *p) { inner(p); return *p; }\n"
          "int exported(int n) { volatile int v = n; return hidden(&v) + 1; }\n"
          "END\n"
          "gcc " LINK "-Wl,--build-id=0x" ID " -o full\n"
          "gcc " LINK "-Wl,--build-id=0x" OTHER_ID " -o other\n"
          "objcopy --only-keep-debug full debug; strip full -o stripped");
    return 0;
}

int workshop_unstock(void **state __attribute__((unused)))
{
    remove_folder(getenv("STOCK"));
    return 0;
}

static void collect_warning(void *context, const char *message)
{
    struct workshop *shop = context;
    shop->warning_count++;
    buffer_printf(&shop->warnings, "%s\n", message);
}

int workshop_setup(void **state)
{
    struct workshop *shop = *state = must_calloc(1, sizeof(*shop));
    shop->folder = enter_new_folder();
    AUTO_FREE char *cache = must_format("%s/cache", shop->folder);
    setenv("XDG_CACHE_HOME", cache, true);
    shop->search.warnings = (struct warning_sink){collect_warning, shop};
    shop->search.symbols = shop->symbols;
    shell("cp \"$STOCK\"/* .");
    return 0;
}

int workshop_teardown(void **state)
{
    struct workshop *shop = *state;
    object_store_destroy(shop->store);
    buffer_deinit(&shop->warnings);
    buffer_deinit(&shop->log);
    remove_folder(shop->folder);
    free(shop->folder);
    free(shop);
    return 0;
}

static struct error *fetch(void *context, const struct identity *identity __attribute__((unused)),
                           const char *path __attribute__((unused)), int fd)
{
    struct workshop *shop = context;
    shop->fetch_count++;
    if (!shop->device_file)
        return error_create("the link is down");
    AUTO_BUFFER struct buffer bytes = {0};
    TRY(file_read(shop->device_file, SIZE_MAX, &bytes));
    assert_true(!ftruncate(fd, 0) && !lseek(fd, 0, SEEK_SET));
    assert_true(file_write_all(fd, bytes.bytes, bytes.size));
    return NULL;
}

void workshop_attach_device(struct workshop *shop, const char *file)
{
    shop->search.device = shop->search.device ?: "board";
    shop->search.fetch = fetch;
    shop->search.fetch_context = shop;
    shop->device_file = file;
}

void workshop_reopen(struct workshop *shop)
{
    object_store_destroy(TAKE(shop->store));
    shop->warnings.size = shop->warning_count = 0;
    shop->search.symbol_count = (shop->symbols[0] != NULL) + (shop->symbols[1] != NULL);
    assert_ok(object_store_create(&shop->search, &shop->store));
}

struct object *workshop_open(struct workshop *shop, const char *build_id, const char *path)
{
    workshop_reopen(shop);
    struct identity identity = identity_parse(IDENTITY_BUILD_ID, build_id);
    return object_store_get(shop->store, &identity, path);
}

struct object *workshop_open_by_hash(struct workshop *shop, const char *file, const char *path)
{
    workshop_reopen(shop);
    struct file_span span = {.fd = -1};
    assert_ok(elf_file_open_span(file, &span));
    struct identity identity = elf_probe_code_hash(&span);
    close(span.fd);
    return object_store_get(shop->store, &identity, path);
}

struct identity measure(const char *file)
{
    struct file_span span = {.fd = -1};
    assert_ok(elf_file_open_span(file, &span));
    struct elf_reader reader;
    assert_true(elf_reader_over_span(&reader, &span));
    struct identity identity = elf_probe_build_id(&span);
    identity = identity.kind ? identity : elf_probe_code_hash(&span);
    identity.fingerprint = fingerprint_take(&reader);
    close(span.fd);
    return identity;
}

struct object *workshop_open_measured(struct workshop *shop, const char *file)
{
    workshop_reopen(shop);
    struct identity identity = measure(file);
    return object_store_get(shop->store, &identity, DEVICE_PATH);
}

static uint64_t address_in(Elf *file, const char *name)
{
    for (Elf_Scn *section = NULL; (section = elf_nextscn(file, section));) {
        GElf_Shdr header;
        GElf_Sym symbol;
        uint64_t address;
        if (!gelf_getshdr(section, &header) ||
            (header.sh_type != SHT_SYMTAB && header.sh_type != SHT_DYNSYM))
            continue;
        for (int i = 0; gelf_getsym(elf_getdata(section, NULL), i, &symbol); i++) {
            if (!strcmp(elf_strptr(file, header.sh_link, symbol.st_name) ?: "", name) &&
                elf_symbol_address(file, &symbol, &address))
                return address;
        }
    }
    return 0;
}

uint64_t address_of(struct object *object, const char *symbol)
{
    size_t count;
    Elf *const *files = object_symbol_files(object, &count);
    uint64_t address = 0;
    for (size_t i = 0; i < count && !address; i++)
        address = address_in(files[i], symbol);
    return address;
}

int line_of(struct object *object, const char *symbol)
{
    uint64_t thumb_bit = object_arch(object) == ARCH_ARM ? 1 : 0;
    uint64_t address = address_of(object, symbol) & ~thumb_bit;
    Dwarf *dwarf = object_dwarf(object);
    Dwarf_Die unit;
    int line = 0;
    if (dwarf && dwarf_addrdie(dwarf, address, &unit))
        dwarf_lineno(dwarf_getsrc_die(&unit, address), &line);
    return line;
}

static bool is_named(Dwarf_Die *die, const char *name)
{
    return !strcmp(dwarf_diename(die) ?: "", name);
}

static bool has_inlined_inner(Dwarf_Die *parent)
{
    Dwarf_Die die;
    for (int end = dwarf_child(parent, &die); !end; end = dwarf_siblingof(&die, &die)) {
        if (dwarf_tag(&die) == DW_TAG_inlined_subroutine
                ? is_named(&die, "inner") && is_named(parent, "hidden")
                : has_inlined_inner(&die))
            return true;
    }
    return false;
}

bool knows_inlining(struct object *object)
{
    Dwarf *dwarf = object_dwarf(object);
    Dwarf_Die die, split;
    uint8_t type;
    for (Dwarf_CU *unit = NULL;
         dwarf && !dwarf_get_units(dwarf, unit, &unit, NULL, &type, &die, &split);) {
        if (type == DW_UT_skeleton ? split.addr && has_inlined_inner(&split)
                                   : has_inlined_inner(&die))
            return true;
    }
    return false;
}

void assert_fully_known(struct workshop *shop, struct object *object)
{
    assert_non_null(object_code(object));
    assert_int_not_equal(address_of(object, "hidden"), 0);
    assert_int_equal(line_of(object, "exported"), 3);
    assert_true(knows_inlining(object));
    assert_string_equal(buffer_string(&shop->warnings), "");
}

static void assert_contains(struct buffer *text, const char *part)
{
    if (!strstr(buffer_string(text), part))
        fail_msg("\"%s\" lacks \"%s\"", buffer_string(text), part);
}

void assert_logged(struct workshop *shop, struct object *object, const char *part)
{
    size_t count;
    const struct object_lookup *lookups = object_lookups(object, &count);
    shop->log.size = 0;
    for (size_t i = 0; i < count; i++)
        buffer_printf(&shop->log, "%s: %s\n", lookups[i].place, lookups[i].outcome);
    assert_contains(&shop->log, part);
}

void assert_warned_once(struct workshop *shop, const char *part)
{
    assert_contains(&shop->warnings, part);
    if (shop->warning_count != 1)
        fail_msg("more than one warning: %s", buffer_string(&shop->warnings));
}
