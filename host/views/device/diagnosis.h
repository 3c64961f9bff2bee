/* Turns a device's answer about its limits into findings, each with the command that lifts it. */
#pragma once

#include <stdio.h>

#include "shared/wire/protocol.h"

enum verdict { VERDICT_OK, VERDICT_LIMITED, VERDICT_NO };

struct finding {
    const char *id, *title;
    enum verdict verdict;
    char *detail;
    char *command;      /* for the device's shell, or NULL if there is none */
    bool as_root;       /* whether the command needs root */
    const char *advice; /* where no command will do, or beside it; or NULL */
};

struct diagnosis {
    char *device; /* one line about it */
    bool android;
    uint64_t uid;
    VECTOR(struct finding) findings;
};

void diagnosis_init(struct diagnosis *diagnosis, const struct message *answer);
void diagnosis_deinit(struct diagnosis *diagnosis);
bool diagnosis_allows_sampling(const struct diagnosis *diagnosis);
void diagnosis_print(const struct diagnosis *diagnosis, bool json, FILE *out);
