/* Disassembles the parts of an annotation. */
#pragma once

#include "host/views/annotate/annotation.h"

/*
 * Replaces each part's sampled addresses with all of its instructions, and moves its start to the
 * file's own addresses. A part whose code is not to be had stays as it is, and the error says why.
 */
struct error *listing_add_code(struct annotation *annotation, struct object *object);
