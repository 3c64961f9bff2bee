/* Disassembles the parts of an annotation. */
#pragma once

#include "host/annotate/annotation.h"

/*
 * Replaces each part's sampled addresses with all its instructions, and converts its start to the
 * file's own addresses. A part whose code is unavailable stays unchanged, and the error says why.
 */
struct error *listing_add_code(struct annotation *annotation, struct object *object);
