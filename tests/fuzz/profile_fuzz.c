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
    if (!succeeded(profile_decode(sealed.bytes, sealed.size, &profile)))
        return 0;
    views_store(&profile);
    views_show(&profile, choice);
    return profile.samples.count;
}

static void seed(seed_list *seeds)
{
    for (enum example_subject subject = 0; subject < EXAMPLE_COUNT; subject++) {
        AUTO_BUFFER struct buffer parts = {0};
        example_put_recording(&parts, subject);
        struct buffer *out = seed_add(seeds);
        buffer_put_u8(out, subject + 1);
        capture_file_put_profile(out, cursor_over(parts.bytes, parts.size));
    }
}

FUZZ_TARGET(profile, 4096);
