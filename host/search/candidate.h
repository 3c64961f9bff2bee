/* Verifies each file that a search finds, keeps or refuses it, and logs the outcome. */
#pragma once

#include "host/search/file_set.h"

#define PLACE_DEVICE "the device"
#define PLACE_RECORDING "the recording"

/* Takes over a file whose identity is not in doubt, and keeps it if it adds something. */
void candidate_accept(struct file_set *set, const char *place, struct parsed_file *parsed);

/* Those of the recording's own images that the set has not been offered yet. */
void candidate_offer_images(struct file_set *set);

/* Each place is judged once for each object. `member` is a name within a zip archive, or NULL. */
void candidate_offer_path(struct file_set *set, const char *path, const char *member);

/* A file from a server or the device. NULL if it is refused; otherwise accept it. */
struct parsed_file *candidate_judge_download(struct file_set *set, const char *place, int fd);

/* Logs that a file, or a part of it, cannot be read, and warns once. Consumes `cause`. */
void candidate_report_damage(struct file_set *set, const char *place, struct error *cause);

/* "build ID" or "code hash". */
const char *candidate_identity_name(const struct identity *identity);
