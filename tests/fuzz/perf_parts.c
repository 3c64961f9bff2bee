#include "tests/fuzz/perf_parts.h"

#include "host/import/perf_header.h"
#include "tests/fuzz/fuzz.h"

#define TASK UINT64_C(0x700000007)
#define KERNEL UINT64_C(0xffff800008010000)
#define MODULE UINT64_C(0xffff800000a00000)
#define CODE UINT64_C(0x10000)
#define STACK UINT64_C(0x700000)
#define USUAL                                                                                      \
    (PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_PERIOD |                    \
     PERF_SAMPLE_CALLCHAIN)

/*
 * Each letter of `format` takes one argument: b, h and i are ints of 1, 2 and 4 bytes, q is a
 * uint64_t, z a terminated string, p one that is padded to words, and s one after its size. A digit
 * takes none, and is a word of that value. A full stop ends the part.
 */
static void pack(struct buffer *out, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    for (const char *letter = format; *letter; letter++) {
        if (strchr("bhi", *letter)) {
            size_t size = *letter == 'b' ? 1 : *letter == 'h' ? 2 : 4;
            buffer_put(out, &(int){va_arg(arguments, int)}, size);
        } else if (strchr("zps", *letter)) {
            const char *text = va_arg(arguments, const char *);
            buffer_put(out, &(uint32_t){strlen(text) + 1}, *letter == 's' ? 4 : 0);
            buffer_put_string(out, text);
            buffer_put(out, &(uint64_t){0}, *letter == 'p' ? 7 - strlen(text) % 8 : 0);
        } else if (*letter == '.') {
            PART_PUT_LITERAL(out, "");
        } else if (*letter == 'q') {
            buffer_put_u64(out, va_arg(arguments, uint64_t));
        } else {
            buffer_put_u64(out, *letter - '0');
        }
    }
    va_end(arguments);
}

#define FEATURE(out, id, format, ...) pack(out, "bb" format ".", PART_FEATURE, id, ##__VA_ARGS__)
#define RECORD(out, type, misc, format, ...)                                                       \
    pack(out, "bhh" format ".", PART_RECORD, type, misc, ##__VA_ARGS__)

static void put_attr(struct buffer *out, struct perf_event_attr attr)
{
    attr.size = 128;
    attr.sample_id_all = true;
    attr.sample_period = attr.sample_period ?: 1000;
    buffer_put_u8(out, PART_ATTR);
    part_put(out, &attr, offsetof(struct perf_event_attr, sample_stack_user));
}

static void put_opening(struct buffer *out, struct perf_event_attr attr)
{
    put_attr(out, attr);
    FEATURE(out, FEATURE_ARCH, "s", "aarch64");
}

static void put_map(struct buffer *out, int misc, uint64_t start, const char *path)
{
    RECORD(out, PERF_RECORD_MMAP2, misc, "qqq0000iipq1", TASK, start, (uint64_t)0x1000, 5, 2, path,
           TASK);
}

static void put_tasks(struct buffer *out, const char *path)
{
    put_map(out, PERF_RECORD_MISC_KERNEL, KERNEL, "[kernel.kallsyms]_stext");
    put_map(out, PERF_RECORD_MISC_KERNEL, MODULE, "/lib/m.ko");
    RECORD(out, PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC, "qpq1", TASK, "app", TASK);
    put_map(out, PERF_RECORD_MISC_USER, CODE, path);
}

static void put_sample(struct buffer *out)
{
    RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, "qq596qqqqqq", KERNEL + 8, TASK,
           (uint64_t)PERF_CONTEXT_KERNEL, MODULE + 8, KERNEL + 8, (uint64_t)PERF_CONTEXT_USER,
           CODE + 8, CODE + 32);
}

static void put_perf(struct buffer *out)
{
    put_opening(out, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .sample_type = USUAL});
    FEATURE(out, FEATURE_COMMAND, "is", 1, "perf");
    FEATURE(out, FEATURE_EVENTS, "iiis1", 1, 0, 1, "cpu-clock");
    FEATURE(out, FEATURE_BUILD_ID, "ihhi123p", 0, PERF_RECORD_MISC_USER, 44, 7, "/app");
    put_tasks(out, "/app");
    put_map(out, PERF_RECORD_MISC_USER, 2 * CODE, "[vdso]");
    RECORD(out, PERF_RECORD_FORK, 0, "qq2q2", TASK + 1, TASK + 1, TASK);
    RECORD(out, PERF_RECORD_KSYMBOL, 0, "qihhpq3", MODULE - 64, 64, 1, 0, "bpf_prog", TASK);
    put_sample(out);
    RECORD(out, RECORD_FINISHED_ROUND, 0, "");
    RECORD(out, RECORD_COMPRESSED, 0, "ihh13q6", PERF_RECORD_LOST, 0, 40, TASK);
    RECORD(out, PERF_RECORD_SWITCH, PERF_RECORD_MISC_SWITCH_OUT, "q7", TASK);
    RECORD(out, PERF_RECORD_EXIT, 0, "qq8q8", TASK, TASK, TASK);
}

static void put_deferred(struct buffer *out)
{
    put_opening(out, (struct perf_event_attr){.type = PERF_TYPE_SOFTWARE, .sample_type = USUAL});
    put_tasks(out, "/app");
    RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL, "qq593qq1", KERNEL, TASK, KERNEL,
           (uint64_t)-640);
    put_sample(out);
    RECORD(out, PERF_RECORD_DEFERRED_CHAIN, 0, "12qqq6", CODE + 8, CODE + 32, TASK);
    RECORD(out, PERF_RECORD_EXIT, 0, "qq8q8", TASK, TASK, TASK);
}

static void put_snapshots(struct buffer *out)
{
    put_opening(out, (struct perf_event_attr){.sample_type = USUAL | PERF_SAMPLE_READ |
                                                             PERF_SAMPLE_REGS_USER |
                                                             PERF_SAMPLE_STACK_USER,
                                              .read_format = PERF_FORMAT_GROUP | PERF_FORMAT_ID,
                                              .sample_regs_user = UINT64_C(15) << 29});
    put_tasks(out, "//anon");
    RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, "qq5919102qqqqqqqq", CODE, TASK, STACK,
           CODE + 4, STACK, CODE, (uint64_t)16, STACK + 16, CODE + 16, (uint64_t)16);
}

static void put_tracepoint(struct buffer *out)
{
    static const char format[] = "name: sched_switch\nID: 3\nformat:\n"
                                 "\tfield:char common_flags;\toffset:0;\tsize:1;\tsigned:0;\n"
                                 "\tfield:int common_pid;\toffset:4;\tsize:4;\n"
                                 "\tfield:char prev_comm[2];\toffset:2;\tsize:2;\n"
                                 "\tfield:pid_t prev_pid;\toffset:4;\tsize:4;\n"
                                 "\tfield:long prev_state;\toffset:1;\tsize:1;\n"
                                 "\tfield:__data_loc char[] path;\toffset:0;\tsize:4;\n"
                                 "\tfield:__rel_loc char[] note;\toffset:8;\tsize:4;\n"
                                 "\tfield:pid_t next_pid;\toffset:8;\tsize:4;\n";
    put_opening(out, (struct perf_event_attr){.type = PERF_TYPE_TRACEPOINT,
                                              .config = 3,
                                              .sample_period = 1,
                                              .sample_type = USUAL | PERF_SAMPLE_RAW});
    FEATURE(out, FEATURE_TRACING_DATA, "zhiz0z0iiziqz", "\27\10Dtracing0.6", 0, 4096, "header_page",
            "header_event", 0, 1, "sched", 1, (uint64_t)sizeof(format), format);
    put_tasks(out, "/app");
    for (uint64_t time = 5; time < 9; time++) {
        int leaves = 7 + time % 2, comes = 8 - time % 2;
        RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, "qiiq10ibbhii", CODE, 7, leaves,
               time, 12, 0, 1, 'a', leaves, comes);
    }
}

static void put_spe(struct buffer *out)
{
    enum { PMU = 8, ARM_SPE = 4 };
    static const char packets[] = "X\xb0\x08\0\1\0\0\0\0\x80\x49\0\x52\x1e\0\x98\x40\0"
                                  "\x71\x50\0\0\0\0\0\0\0";
    put_opening(out, (struct perf_event_attr){.type = PMU, .sample_type = USUAL | PERF_SAMPLE_CPU});
    RECORD(out, RECORD_TIME_CONV, 0, "490001");
    RECORD(out, RECORD_AUXTRACE_INFO, 0, "qq1", (uint64_t)ARM_SPE, (uint64_t)PMU);
    put_tasks(out, "/app");
    RECORD(out, PERF_RECORD_ITRACE_START, 0, "qq10", TASK, TASK);
    RECORD(out, PERF_RECORD_SWITCH_CPU_WIDE, 0, "0q20", TASK);
    RECORD(out, RECORD_AUXTRACE, 0, "q00iiii", (uint64_t)sizeof(packets) - 2, 0, 7, 0, 0);
    PART_PUT_LITERAL(out, packets);
    RECORD(out, PERF_RECORD_AUX, 0, "091q90", TASK);
}

static void put_simpleperf(struct buffer *out)
{
    static const char kallsyms[] = "ffff800008010000 T _stext\nffff800008010100 T _etext\n"
                                   "ffff800000a00000 t hash\t[m]\n";
    put_opening(out, (struct perf_event_attr){.sample_type = USUAL});
    FEATURE(out, FEATURE_SIMPLEPERF_META, "zzzz", "event_type_info", "cpu-cycles,0,0", "timestamp",
            "17");
    FEATURE(out, FEATURE_SIMPLEPERF_FILES, "izi0i0iz0", 48, "/lib/m.ko", 1, 1, 16, "g");
    /* The path, the type, a symbol, and the file's offset. */
    FEATURE(out, FEATURE_SIMPLEPERF_FILES2, "iz", 21,
            "\n\4/app\20\2\"\7\10\1\20\100\32\1f\62\2\10");
    RECORD(out, RECORD_SIMPLEPERF_KALLSYMS, 0, "s", kallsyms);
    RECORD(out, RECORD_SIMPLEPERF_EVENT_ID, 0, "105");
    put_tasks(out, "/app");
    RECORD(out, RECORD_SIMPLEPERF_SPLIT, 0, "ihhq05", RECORD_SIMPLEPERF_CALLCHAIN, 0, 64, TASK);
    RECORD(out, RECORD_SIMPLEPERF_SPLIT, 0, "3qqq", CODE + 8, CODE + 16, CODE + 24);
    RECORD(out, RECORD_SIMPLEPERF_SPLIT_END, 0, "");
    put_sample(out);
}

static void put_hiperf(struct buffer *out)
{
    put_opening(out, (struct perf_event_attr){.sample_type = USUAL | PERF_SAMPLE_SERVER_PIDS});
    FEATURE(out, FEATURE_HIPERF_SYMBOLS, "isi00si0issiq0siqis", 2, "/a.hap!b.so", 0, "0102", 1, 64,
            "f", "sysmgr.elf", 0, UINT64_MAX, "", 1, 2 * CODE, 0, "g");
    FEATURE(out, FEATURE_HIPERF_STACKS, "iiiiiq", 1, 7, 0, 1, 1, CODE + 8);
    put_tasks(out, "/a.hap!b.so");
    RECORD(out, PERF_RECORD_MMAP, PERF_RECORD_MISC_USER, "iiqq0p", 2, 2, 2 * CODE, CODE,
           "sysmgr.elf");
    RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, "qq593qqq227", CODE, TASK, 2 * CODE + 8,
           (uint64_t)PERF_CONTEXT_USER, CODE + 8);
    RECORD(out, PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER, "qq6900q", CODE, TASK,
           (uint64_t)1 << 23 | 1);
}

void (*const perf_examples[])(struct buffer *parts) = {
    put_perf,       put_snapshots, put_tracepoint, put_spe,
    put_simpleperf, put_hiperf,    put_deferred,   NULL};
