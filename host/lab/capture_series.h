/*
 * Writes one recording into an archive as a series of captures. Each begins with a segment and
 * repeats the facts that still hold, so it opens alone. One thread.
 */
#pragma once

#include "host/capture/capture_writer.h"
#include "host/lab/archive.h"
#include "host/session/fact_lifetimes.h"

struct series_part {
    struct archive *archive;
    struct capture_writer writer;
    uint64_t reserved;
    uint64_t samples, lost;
    uint64_t start;     /* on the device's clock */
    uint64_t inherited; /* bytes of repeated facts */
    bool is_first;
};

struct error *series_part_add(struct series_part *part, enum block_kind kind, const void *bytes,
                              size_t size);

/* Hands the file over to the archive, or removes it if the recording never started. */
void series_part_destroy(struct series_part *part);

struct capture_series {
    /* Set by the caller. A capture ends at the segment boundary nearest to either limit. */
    struct archive *archive;
    const char *device;
    uint64_t rotate_time, segment_time, rotate_size;
    void (*on_part)(void *context, struct series_part *part); /* the callee owns it */
    void *context;

    struct series_part *current;
    struct series_part *previous; /* it still takes facts, which come after their samples */
    uint64_t rotated_at;
    uint64_t segment_offset; /* of the latest segment in `current`, or 0; the caller may clear it */
    struct buffer clock;     /* the latest such fact */
    struct fact_lifetimes lifetimes;
    fd_list unsynced; /* of parts that have been handed over */
    struct error *unsynced_error;
};

struct error *capture_series_add(struct capture_series *series, enum block_kind kind,
                                 const struct message *message);

/* Lists all that has been written since the last call. */
struct error *capture_series_list_unsynced(struct capture_series *series, fd_list *files);

/* To be called at least once a second. */
void capture_series_tick(struct capture_series *series);

/* Hands over the last parts, and releases the rest. */
void capture_series_finish(struct capture_series *series);
