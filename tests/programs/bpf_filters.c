/*
 * bpf_filters load NAME     loads a BPF program, prints its id, and keeps it until it is killed
 * bpf_filters run ID        runs that program
 * bpf_filters cycle         loads, runs and unloads "first" and then "second"
 */
#include <linux/bpf.h>
#include <linux/btf.h>
#include <stdint.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#include "shapes/gate.h"

enum { LENGTH = 4000 };

static int bpf(enum bpf_cmd command, union bpf_attr *attr)
{
    int result = syscall(SYS_bpf, command, attr, sizeof(*attr));
    REQUIRE(result >= 0);
    return result;
}

/* Type 3 is `int NAME(void)`. Only here can a name be longer than 15 bytes. */
static int load_types(const char *name)
{
    struct {
        struct btf_header header;
        uint32_t types[10];
        char strings[64];
    } btf = {
        {BTF_MAGIC, BTF_VERSION, 0, sizeof(btf.header), 0, sizeof(btf.types), sizeof(btf.types),
         sizeof(btf.strings)},
        {1, BTF_KIND_INT << 24, 4, 32, 0, BTF_KIND_FUNC_PROTO << 24, 1, 5, BTF_KIND_FUNC << 24, 2},
        "\0int",
    };
    snprintf(btf.strings + 5, sizeof(btf.strings) - 5, "%s", name);
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.btf = (uintptr_t)&btf;
    attr.btf_size = sizeof(btf);
    return bpf(BPF_BTF_LOAD, &attr);
}

static int load(const char *name)
{
    static struct bpf_insn code[LENGTH] = {{.code = BPF_ALU64 | BPF_MOV | BPF_K}};
    for (int i = 1; i < LENGTH - 1; i++)
        code[i] = (struct bpf_insn){.code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3};
    code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
    struct bpf_func_info function = {.type_id = 3};
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
    attr.insns = (uintptr_t)code;
    attr.insn_cnt = LENGTH;
    attr.license = (uintptr_t) "GPL";
    attr.prog_btf_fd = load_types(name);
    attr.func_info = (uintptr_t)&function;
    attr.func_info_cnt = 1;
    attr.func_info_rec_size = sizeof(function);
    return bpf(BPF_PROG_LOAD, &attr);
}

static inline __attribute__((always_inline)) void run_and_close(int program)
{
    static char packet[64];
    union bpf_attr attr;
    for (clock_t end = clock() + CLOCKS_PER_SEC / 3; clock() < end;) {
        memset(&attr, 0, sizeof(attr));
        attr.test.prog_fd = program;
        attr.test.data_in = (uintptr_t)packet;
        attr.test.data_size_in = sizeof(packet);
        attr.test.repeat = 1000;
        bpf(BPF_PROG_TEST_RUN, &attr);
    }
    close(program);
}

FRAME static void run_first(void)
{
    run_and_close(load("first"));
}

FRAME static void run_second(void)
{
    run_and_close(load("second"));
}

int main(int argc, char **argv)
{
    /* Before Linux 5.11, a BPF program counts as locked memory. */
    setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){RLIM_INFINITY, RLIM_INFINITY});
    union bpf_attr attr;
    memset(&attr, 0, sizeof(attr));
    if (argc == 3 && !strcmp(argv[1], "load")) {
        struct bpf_prog_info info = {0};
        attr.info.bpf_fd = load(argv[2]);
        attr.info.info = (uintptr_t)&info;
        attr.info.info_len = sizeof(info);
        bpf(BPF_OBJ_GET_INFO_BY_FD, &attr);
        dprintf(STDOUT_FILENO, "%u\n", info.id);
        pause();
    } else if (argc == 3) {
        attr.prog_id = atoi(argv[2]);
        run_and_close(bpf(BPF_PROG_GET_FD_BY_ID, &attr));
    } else {
        run_first();
        run_second();
    }
    return 0;
}
