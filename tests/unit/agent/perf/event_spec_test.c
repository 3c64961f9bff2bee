/* Event names against a made-up sysfs: a phone with two clusters, and two memory controllers. */
#include <stdio.h>

#include "agent/perf/event_plan.h"
#include "agent/system/id_list.h"
#include "tests/unit/unit.h"

enum { LITTLE = 8, BIG = 9, LITTLE_CPU = 3, BIG_CPU = 7 };

static const char tree[] =
    "put() { mkdir -p \"${1%/*}\"; echo \"$2\" >\"$1\"; }\n"
    "put sys/kernel/debug/tracing/events/sched/sched_switch/id 312\n"
    "mkdir -p sys/bus/event_source/devices; cd sys/bus/event_source/devices\n"
    "put a55/type 8; put a55/cpus 0-3; put a55/format/event config:0-15\n"
    "put a55/events/refill event=0x0003\n"
    "put a78/type 9; put a78/cpus 4-5,7; put a78/format/event config:0-7,32-35\n"
    "put a78/format/long config1:0; put a78/format/bank config2:4-7\n"
    "put a78/events/refill event=0x43; put a78/events/banked 'event=1,bank=?'\n"
    "for n in 0 1; do put ddr$n/type 2$n; put ddr$n/cpumask 0; put ddr$n/events/reads config=5\n"
    "put ddr$n/events/reads.scale 6.1e-5; put ddr$n/events/reads.unit MiB; done\n";

struct device {
    char root[32];
    pmu_list pmus;
    struct event_spec spec;
};

static int make_device(void **state)
{
    struct device *device = *state = must_calloc(1, sizeof(*device));
    snprintf(device->root, sizeof(device->root), "/tmp/farstack-sysfs-XXXXXX");
    assert_non_null(mkdtemp(device->root));
    AUTO_FREE char *script = must_format("set -e; cd %s\n%s", device->root, tree);
    int status = system(script);
    pmu_list_read(device->root, &device->pmus);
    return status;
}

static int remove_device(void **state)
{
    AUTO_FREE struct device *device = *state;
    AUTO_FREE char *script = must_format("rm -r %s", device->root);
    pmu_list_deinit(&device->pmus);
    event_spec_deinit(&device->spec);
    return system(script);
}

static struct error *parse(struct device *device, const char *text)
{
    event_spec_deinit(&device->spec);
    return event_spec_parse(&device->spec, device->root, &device->pmus, text);
}

/* A counter for any CPU would belong to one cluster, and miss the time on the other. */
TEST(without_sysfs_a_hardware_event_is_counted_on_each_cpu)
{
    uint32_t ids[] = {1};
    const id_list one = {ids, 1, 1};
    const struct perf_target target = {.tids = one, .all_cpus = one};
    const char *const names[] = {"cycles", "r11", "page-faults"};
    for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
        struct planned_event event = {.cpus = one};
        assert_null(event_spec_parse(&event.spec, "", &(pmu_list){0}, names[i]));
        const struct event_plan plan = {.events = {&event, 1, 1}};
        assert_int_equal(event_plan_suits_any_cpu(&plan, &target), i == 2);
        event_spec_deinit(&event.spec);
    }
}

TEST(each_name_selects_what_its_cpu_needs)
{
    static const struct {
        const char *text;
        int cpu;
        uint32_t type;
        uint64_t config, config1, config2;
    } cases[] = {
        {"refill", LITTLE_CPU, LITTLE, 3, 0, 0},
        {"refill:u", BIG_CPU, BIG, 0x43, 0, 0},
        {"cpu/event=0x1ff/", LITTLE_CPU, LITTLE, 0x1ff, 0, 0},
        {"cpu/event=0x1ff/k", BIG_CPU, BIG, 0x1000000ff, 0, 0},
        {"a78/refill,long/", BIG_CPU, BIG, 0x43, 1, 0},
        {"a78/refill,event=010/", BIG_CPU, BIG, 10, 0, 0},
        {"a78/banked,bank=3/", BIG_CPU, BIG, 1, 0, 0x30},
        {"a55/config=7,config2=0x9/", LITTLE_CPU, LITTLE, 7, 0, 9},
        {"r1B", BIG_CPU, PERF_TYPE_RAW, 0x1b, 0, 0},
        {"branch-misses", BIG_CPU, PERF_TYPE_HARDWARE, PERF_COUNT_HW_BRANCH_MISSES, 0, 0},
        {"ref-cycles", LITTLE_CPU, PERF_TYPE_HARDWARE, PERF_COUNT_HW_REF_CPU_CYCLES, 0, 0},
        {"cs", 6, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_CONTEXT_SWITCHES, 0, 0},
        {"emulation-faults", 6, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_EMULATION_FAULTS, 0, 0},
        {"dTLB-store-misses", BIG_CPU, PERF_TYPE_HW_CACHE,
         PERF_COUNT_HW_CACHE_DTLB | PERF_COUNT_HW_CACHE_OP_WRITE << 8 |
             PERF_COUNT_HW_CACHE_RESULT_MISS << 16,
         0, 0},
        {"sched:sched_switch:k", 6, PERF_TYPE_TRACEPOINT, 312, 0, 0},
        {"ddr1/reads/", 0, 21, 5, 0, 0},
    };
    struct device *device = *state;
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
        struct perf_event_attr attr = {0};
        assert_ok(parse(device, cases[i].text));
        assert_true(event_spec_select(&device->spec, cases[i].cpu, &attr));
        assert_int_equal(attr.type, cases[i].type);
        assert_int_equal(attr.config, cases[i].config);
        assert_int_equal(attr.config1, cases[i].config1);
        assert_int_equal(attr.config2, cases[i].config2);
    }
}

TEST(a_cpu_outside_the_events_clusters_has_none)
{
    struct device *device = *state;
    struct perf_event_attr attr;
    assert_ok(parse(device, "a78/refill/"));
    assert_false(event_spec_select(&device->spec, LITTLE_CPU, &attr));
    assert_ok(parse(device, "cycles"));
    assert_false(event_spec_select(&device->spec, 6, &attr));
}

TEST(modes_and_units_are_kept)
{
    struct device *device = *state;
    assert_ok(parse(device, "a55/refill/u"));
    assert_true(device->spec.user && !device->spec.kernel && !device->spec.device_wide);
    assert_ok(parse(device, "ddr0/reads/"));
    assert_true(device->spec.device_wide);
    assert_string_equal(device->spec.scale, "6.1e-5");
    assert_string_equal(device->spec.unit, "MiB");
}

TEST(bad_names_are_explained)
{
    static const char *const cases[][2] = {
        {"", "there is no event"},
        {"r12345678901234567", "there is no event"},
        {"a99/refill/", "there is no event"},
        {"reads", "both ddr0 and ddr1 have it; write ddr0/reads/"},
        {"a55/refill", "PMU/NAME/"},
        {"a55/../a78/", "PMU/NAME/"},
        {"a55//", "a55 has no event or term"},
        {"a55/long/", "a55 has no event or term \"long\""},
        {"a55/event=0x10000/", "0x10000 does not fit event, which is config:0-15"},
        {"a55/event=-1/", "event needs a number"},
        {"a55/config=99999999999999999999/", "config needs a number"},
        {"a78/banked/", "bank needs a number"},
        {"cycles:p", "the only modifiers"},
        {"sched:nothing", "no such tracepoint"},
        {"..:events", "no such tracepoint"},
    };
    for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
        assert_error(parse(*state, cases[i][0]), cases[i][1]);
}

TEST(cpus_are_written_as_ranges)
{
    uint32_t cpus[] = {7, 0, 2, 1, 4, 7, 8};
    id_list list = {cpus, ARRAY_SIZE(cpus), ARRAY_SIZE(cpus)};
    id_list_normalize(&list);
    AUTO_FREE char *text = id_list_format(&list);
    assert_string_equal(text, "0-2,4,7-8");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(without_sysfs_a_hardware_event_is_counted_on_each_cpu),
        cmocka_unit_test(each_name_selects_what_its_cpu_needs),
        cmocka_unit_test(a_cpu_outside_the_events_clusters_has_none),
        cmocka_unit_test(modes_and_units_are_kept),
        cmocka_unit_test(bad_names_are_explained),
        cmocka_unit_test(cpus_are_written_as_ranges),
    };
    return cmocka_run_group_tests(tests, make_device, remove_device);
}
