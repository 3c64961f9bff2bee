/* The options that name a command's device, or devices. */
#pragma once

#include "host/cli/options/record_options.h"
#include "host/device/transport.h"

struct device_list {
    VECTOR(struct transport_options) devices;
    struct transport_options early; /* what came before any --device */
};

extern const struct option_group single_device_group; /* struct transport_options */
extern const struct option_group device_list_group;   /* struct device_list */

/*
 * Applies the options that serve all devices: those before the first --device, and a key that was
 * given only once. Without any --device, the list holds only this machine.
 */
struct error *device_list_complete(const struct command *command, struct device_list *list);
