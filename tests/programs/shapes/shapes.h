#pragma once

#include <sys/types.h>

#include "gate.h"

/* Defines the function shape_NAME, which main finds by name and calls with the gate not armed. */
#define SHAPE(name)                                                                                \
    static void shape_##name(void);                                                                \
    __attribute__((constructor)) static void add_##name(void)                                      \
    {                                                                                              \
        shape_add(#name, shape_##name);                                                            \
    }                                                                                              \
    FRAME static void shape_##name(void)

/* Keeps an object on the stack, and everything that was written to it. */
#define KEEP(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

void shape_add(const char *name, void (*run)(void));

/* Starts `program argument` in a new process. */
pid_t launch(const char *program, const char *argument);

/* Exits unless the child succeeds. */
void await_success(pid_t child);
