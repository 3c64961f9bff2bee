/* A stored profile under a sound checksum, through to a view. The first byte picks the view. */
#include "host/profile/stored.h"
#include "tests/fuzz/capture_file.h"
#include "tests/fuzz/example.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/views.h"

static size_t run(struct cursor input)
{
    uint8_t choice = cursor_u8(&input);
    AUTO_BUFFER struct buffer sealed = {0};
    capture_file_seal_profile(input, &sealed);
    AUTO_PROFILE struct profile profile;
    if (!succeeded(profile_decode(sealed.bytes, sealed.size, NULL, &profile)))
        return 0;
    views_store(&profile);
    views_show(&profile, choice);
    return profile.samples.count;
}

static void seed(seed_list *seeds)
{
    static const uint8_t choices[] = {1, 2, 10, 3, 18, 26, 34, 42, 50, 58}; /* each kind of view */
    AUTO_BUFFER struct buffer parts = {0};
    for (size_t i = 0; i < ARRAY_SIZE(choices); i++) {
        parts.size = 0;
        example_put_recording(&parts, i % EXAMPLE_COUNT);
        struct buffer *out = seed_add(seeds);
        buffer_put_u8(out, choices[i]);
        capture_file_put_profile(out, cursor_over(parts.bytes, parts.size));
    }
}

FUZZ_TARGET(profile, 4096);
