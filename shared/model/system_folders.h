/* Where a device keeps programs and libraries, for a log that gives only a file's name. */
#pragma once

static const char *const system_folders[] = {
    "/usr/bin",
    "/usr/sbin",
    "/usr/local/bin",
    "/bin",
    "/sbin",
    "/usr/lib/aarch64-linux-gnu",
    "/lib/aarch64-linux-gnu",
    "/usr/lib/x86_64-linux-gnu",
    "/lib/x86_64-linux-gnu",
    "/usr/lib64",
    "/lib64",
    "/usr/lib",
    "/usr/local/lib",
    "/lib",
    "/usr/lib/arm-linux-gnueabihf",
    "/lib/arm-linux-gnueabihf",
    "/system/bin",
    "/system/lib64",
    "/system/lib",
    "/vendor/bin",
    "/vendor/lib64",
    "/vendor/lib",
};
