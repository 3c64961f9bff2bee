/*
 * The second engine: libunwind, through its remote accessors. It finds and runs the unwind entries
 * by itself, from .eh_frame_hdr alone. Sites only place and name its frames. One thread.
 */
#pragma once

#include "host/unwind/walk.h"

struct libunwind_engine;

/* Fails if libunwind is not installed. */
struct error *libunwind_engine_create(struct libunwind_engine **out);
void libunwind_engine_destroy(struct libunwind_engine *engine);

/* Only for timing libunwind at its best: its cache can give wrong frames. */
void libunwind_engine_use_cache(struct libunwind_engine *engine);

/* As walk_stack(). Fails for a sample of an architecture that libunwind was not built for. */
struct error *libunwind_engine_walk(struct libunwind_engine *engine, const struct walk_input *input,
                                    struct walk *walk);
