/*
 * tiny_art (file | memory) PATH [forever]
 *
 * Stands in for ART. It maps a file that has Work.smali in it, or copies a dex file to anonymous
 * memory and lists it, and then is "interpreting" a(), b() and c(), one inside the other.
 */
#include <fcntl.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "../shapes/gate.h"

void nterp(const void *dex_pc, void (*callee)(void));
void switch_stub(const void *dex_pc, void (*callee)(void));

struct entry {
    struct entry *next, *previous;
    const char *image;
    uint64_t size, registered_at;
    uint32_t seqlock;
};

struct descriptor {
    uint32_t version, action;
    struct entry *relevant, *first;
    char magic[8];
    uint32_t flags, descriptor_size, entry_size, seqlock;
    uint64_t changed_at;
};

/* The zygote leaves an app two entries without an image. */
static struct entry zygote_head, application_tail = {.next = &zygote_head};
__attribute__((used)) volatile struct descriptor __jit_debug_descriptor = {
    .version = 1, .first = &application_tail, .magic = "Android2"};
__attribute__((used)) volatile struct descriptor __dex_debug_descriptor = {.version = 1,
                                                                           .magic = "Android2"};

static const char *places[3];

/* It overwrites the registers that hold the places, so that they have to come from the stack. */
FRAME static void native_leaf(void)
{
#ifdef __aarch64__
    __asm__ volatile("mov x19, 0; mov x22, 0; mov x25, 0" ::: "x19", "x22", "x25");
#else
    __asm__ volatile("xor %%ebx, %%ebx; xor %%r12d, %%r12d; xor %%r15d, %%r15d" ::
                         : "rbx", "r12", "r15");
#endif
    for (volatile int i = 0; i < 3000000; i++)
        continue;
}

FRAME static void invoke_c(void)
{
    switch_stub(places[2], native_leaf);
}

FRAME static void invoke_b(void)
{
    nterp(places[1], invoke_c);
}

int main(int argc, char **argv)
{
    REQUIRE(argc >= 3);
    int fd = open(argv[2], O_RDONLY);
    size_t size = lseek(fd, 0, SEEK_END);
    char *bytes;
    if (!strcmp(argv[1], "file")) {
        bytes = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
    } else {
        static struct entry entry;
        bytes = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        REQUIRE(pread(fd, bytes, size, 0) > 0 && mprotect(bytes, size, PROT_READ) == 0);
        entry = (struct entry){.image = bytes, .size = size};
        __dex_debug_descriptor.first = &entry;
        /* The JIT's cache, which is what makes the agent look for descriptors. */
        REQUIRE(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
    }
    for (uint32_t i = 0; i < 3; i++) {
        const char *constant = memmem(bytes, size, &(uint32_t){0x51510001 + i}, sizeof(i));
        REQUIRE(constant);
        places[i] = constant - 2;
    }
    REQUIRE(puts("ready") > 0 && fflush(stdout) == 0);
    while (argc > 3 || clock() < CLOCKS_PER_SEC)
        nterp(places[0], invoke_b);
    return 0;
}
