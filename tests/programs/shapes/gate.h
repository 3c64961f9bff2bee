/* Marks the samples that belong to a shape.
 *
 * A second thread gives the measured thread the shape's name once it is in its hot loop, and takes
 * the name away before it lets the loop end. So every sample under that name was taken in the
 * loop, and none while setting up. */
#pragma once

#include <stdio.h>
#include <stdlib.h>

/* A function that stays one frame under its own name. */
#ifdef __clang__
#define FRAME __attribute__((noinline, used))
#else
#define FRAME __attribute__((noipa, used))
#endif

#define REQUIRE(condition)                                                                         \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            perror(#condition);                                                                    \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

enum gate { GATE_ARMED, GATE_HOT, GATE_DONE };

extern volatile enum gate gate;

#define HOT_LOOP(state) for ((state) = GATE_HOT; (state) != GATE_DONE;)

/* Names the calling thread for the length of its next HOT_LOOP: a quarter second of its CPU. */
void gate_arm(const char *name);

/* A HOT_LOOP in a leaf that needs no stack. */
void spin(void);
