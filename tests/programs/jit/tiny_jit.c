/*
 * tiny_jit (map | dump | gdb | android) FOLDER
 *
 * Runs `first` and then `second` at one address, and announces them through that interface. FOLDER
 * has each one's code as NAME.bin, and its ELF image as NAME.elf.
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../shapes/gate.h"

enum { CODE_SIZE = 1 << 16, REGISTER = 1, UNREGISTER = 2 };

struct entry {
    struct entry *next, *previous;
    const char *image;
    uint64_t size, registered_at;
    uint32_t seqlock;
};

__attribute__((used)) volatile struct {
    uint32_t version, action;
    volatile struct entry *relevant, *first;
    char magic[8];
    uint32_t flags, descriptor_size, entry_size, seqlock;
    uint64_t changed_at;
} __jit_debug_descriptor = {.version = 1};

struct function {
    const char *name;
    char *code;
    size_t size;
};

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
}

static size_t read_part(const char *name, const char *ending, char *out)
{
    char path[64];
    snprintf(path, sizeof(path), "%s.%s", name, ending);
    int fd = open(path, O_RDONLY);
    ssize_t size = read(fd, out, CODE_SIZE);
    REQUIRE(size > 0 && close(fd) == 0);
    return size;
}

static int create(const char *format)
{
    char path[64];
    snprintf(path, sizeof(path), format, getpid());
    int fd = open(path, O_RDWR | O_CREAT | O_TRUNC, 0600);
    REQUIRE(fd >= 0);
    return fd;
}

static void announce_in_map(const struct function *function)
{
    static int fd;
    fd = fd ?: create("/tmp/perf-%d.map");
    dprintf(fd, "%lx %zx %s\n", (unsigned long)function->code, function->size, function->name);
}

static void announce_in_dump(const struct function *function)
{
    static int fd;
    static uint64_t loads;
    if (!fd) {
        fd = create("/tmp/jit-%d.dump");
        uint32_t header[10] = {0x4a695444, 1, sizeof(header), 0, 0, getpid()};
        REQUIRE(write(fd, header, sizeof(header)) > 0);
        REQUIRE(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0) != MAP_FAILED);
    }
    uint64_t name_size = strlen(function->name) + 1, address = (uintptr_t)function->code;
    uint64_t load[] = {(56 + name_size + function->size) << 32,
                       now(),
                       0,
                       address,
                       address,
                       function->size,
                       loads++};
    REQUIRE(write(fd, load, sizeof(load)) > 0 && write(fd, function->name, name_size) > 0);
    REQUIRE(write(fd, function->code, function->size) > 0);
}

/* One entry and one buffer serve both functions, as they would after a free and a malloc. */
static void announce_to_gdb(const struct function *function)
{
    static volatile struct entry entry = {.seqlock = 1};
    static char image[CODE_SIZE];
    __jit_debug_descriptor.seqlock++;
    __jit_debug_descriptor.first = NULL;
    __jit_debug_descriptor.action = UNREGISTER;
    entry.seqlock |= 1;
    entry.image = image;
    entry.size = read_part(function->name, "elf", image);
    entry.registered_at = now();
    entry.seqlock++;
    __jit_debug_descriptor.first = __jit_debug_descriptor.relevant = &entry;
    __jit_debug_descriptor.action = REGISTER;
    __jit_debug_descriptor.seqlock++;
}

FRAME static void called_back(void)
{
    for (volatile int i = 0; i < 300000; i++)
        continue;
}

typedef void announcer(const struct function *function);

static inline __attribute__((always_inline)) void run(const char *name, char *code,
                                                      announcer *announce)
{
    struct function function = {name, code, read_part(name, "bin", code)};
    __builtin___clear_cache(code, code + function.size);
    announce(&function);
    /* Bit 0 chooses Thumb on 32-bit ARM. */
    void (*start)(void (*)(void)) = (void *)(code + (sizeof(void *) == 4));
    for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 4; clock() < end;)
        start(called_back);
}

FRAME static void run_first(char *code, announcer *announce)
{
    run("first", code, announce);
}

FRAME static void run_second(char *code, announcer *announce)
{
    run("second", code, announce);
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 3 && chdir(argv[2]) == 0);
    announcer *announce = !strcmp(argv[1], "map")    ? announce_in_map
                          : !strcmp(argv[1], "dump") ? announce_in_dump
                                                     : announce_to_gdb;
    if (!strcmp(argv[1], "android"))
        memcpy((char *)__jit_debug_descriptor.magic, "Android2", 8);
    char *code = mmap((void *)ADDRESS, CODE_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(code == (void *)ADDRESS);
    run_first(code, announce);
    run_second(code, announce);
    return 0;
}
