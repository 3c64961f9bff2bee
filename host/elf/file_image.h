/*
 * The bytes of a file that may be truncated or rewritten while in use, as cp does.
 *
 * A small file is copied. A large one is mapped, because most of it is never read. A truncated part
 * then reads as zeros without SIGBUS, and the caller must check afterwards whether the file has
 * changed.
 */
#pragma once

#include "shared/base/file.h"

enum { FILE_IMAGE_COPY_SIZE = 1 << 20 };

struct file_image {
    uint8_t *bytes; /* aligned, and writable; changes never reach the disk */
    size_t size;
    struct file_mapping *mapping; /* NULL if `bytes` is on the heap */
};

/*
 * Copies up to `copy_size` bytes. An error gives the cause alone. Call file_image_deinit() in any
 * case.
 */
struct error *file_image_init(struct file_image *image, const struct file_span *span,
                              size_t copy_size);

/* Never copies. The image is left empty if the file is small or cannot be mapped. */
void file_image_map(struct file_image *image, const struct file_span *span);
void file_image_deinit(struct file_image *image);

/* Whether the bytes may differ from what the file held at first. */
bool file_image_has_changed(const struct file_image *image);
