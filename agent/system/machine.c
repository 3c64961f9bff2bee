#include "agent/system/machine.h"

#include <sys/prctl.h>
#include <sys/utsname.h>

#include "agent/system/proc.h"
#include "shared/base/file.h"

enum arch machine_arch(void)
{
    struct utsname system;
    /* An arm64 kernel reports "armv8l" to a process with a 32-bit personality. */
    if (!uname(&system) &&
        (!strcmp(system.machine, "aarch64") || !strcmp(system.machine, "armv8l")))
        return ARCH_ARM64;
    return ARCH_NATIVE;
}

bool machine_is_android(void)
{
    return !access("/system/bin/setprop", F_OK);
}

uint64_t machine_address_mask(void)
{
#ifdef __aarch64__
    /* XPACLRI clears the signature of a user pointer, and does nothing on older cores. */
    register uint64_t pointer __asm__("x30") = (UINT64_C(1) << 55) - 1;
    __asm__("hint #7" : "+r"(pointer));
    return pointer;
#else
    return machine_arch() == ARCH_ARM64 ? (UINT64_C(1) << 48) - 1 : UINT64_MAX;
#endif
}

static void put_file_line(struct message_writer *hello, const char *key, const char *path)
{
    AUTO_FREE char *line = file_read_line("%s", path);
    if (line && *line)
        message_put_string(hello, key, line);
}

void machine_describe(struct message_writer *hello)
{
    struct utsname system = {0};
    uname(&system);
    AUTO_VECTOR id_list cpus = {0};
    proc_possible_cpus(&cpus);
    int sve = machine_arch() == ARCH_ARM64 ? prctl(PR_SVE_GET_VL) : -1;

    message_put_uint(hello, "arch", machine_arch());
    message_put_uint(hello, "page_size", getpagesize());
    message_put_uint(hello, "address_mask", machine_address_mask());
    message_put_uint(hello, "sve_vector_length", sve < 0 ? 0 : sve & PR_SVE_VL_LEN_MASK);
    message_put_uint(hello, "cpus", cpus.count);
    message_put_string(hello, "hostname", system.nodename);
    message_put_string(hello, "kernel", system.release);
    put_file_line(hello, "boot_id", "/proc/sys/kernel/random/boot_id");
    put_file_line(hello, "model",
                  machine_arch() == ARCH_X86_64 ? "/sys/class/dmi/id/product_name"
                                                : "/sys/firmware/devicetree/base/model");
}
