/* The options that name a command's device, or devices. */
#pragma once

#include "host/cli/options/record_options.h"
#include "host/device/transport.h"

struct device_list {
    VECTOR(struct device_options) devices;
    struct device_options early; /* what came before any --device */
};

extern const struct option_group single_device_group; /* struct device_options */
extern const struct option_group device_list_group;   /* struct device_list */

/*
 * Applies the options that serve all devices: those before the first --device, and a key that was
 * given only once. Without any --device, the list holds only this machine.
 */
struct error *device_list_complete(const struct command *command, struct device_list *list);

/* How to reach the device for that request, on the default loop. It borrows their strings. */
struct transport_options device_transport_options(const struct device_options *device,
                                                  const struct record_request *request,
                                                  int command_output);
