/* 32-bit ARM's unwind tables, through a walk. Parts: the sample, .ARM.exidx, .ARM.extab, the code.
 */
#include <sys/param.h>

#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scene.h"

enum { ROOM = 0x100, EXIDX = IMAGE_FIRST + ROOM, EXTAB = EXIDX + ROOM };

static struct cursor fitted(struct cursor part)
{
    return cursor_slice(&part, MIN(cursor_left(&part), ROOM));
}

static size_t run(struct cursor input)
{
    struct cursor sample = part_next(&input), exidx = part_next(&input), extab = part_next(&input);
    const struct image_section sections[] = {
        {".text", SHT_PROGBITS, fitted(input), ROOM},
        {".ARM.exidx", SHT_ARM_EXIDX, fitted(exidx), ROOM},
        {".ARM.extab", SHT_PROGBITS, extab, 0},
    };
    return scene_walk_sections(ARCH_ARM, sections, ARRAY_SIZE(sections), sample);
}

static uint32_t relative(uint32_t to, uint32_t from)
{
    return (to - from) & INT32_MAX;
}

static void seed(seed_list *seeds)
{
    /* Twice: push {r4, lr}; sub sp, #8; bl; add sp, #8; pop {r4, pc}; udf; udf */
    static const uint16_t code[] = {0xb510, 0xb082, 0xf7ff, 0xfffc, 0xb002, 0xbd10, 0xde00, 0xde00,
                                    0xb510, 0xb082, 0xf7ff, 0xfffc, 0xde00, 0xde00, 0xde00, 0xde00};
    static const uint32_t tables[][3] = {
        {0x8001a8b0},                         /* compact */
        {0x8101c900, 0xb103a8b0},             /* longer */
        {0x7fffff00, 0x01b200c1, 0x978409b0}, /* after a personality routine */
    };
    for (size_t i = 0; i < ARRAY_SIZE(tables); i++) {
        const uint32_t index[] = {
            relative(IMAGE_FIRST, EXIDX),           0x8001a8b0,
            relative(IMAGE_FIRST + 16, EXIDX + 8),  relative(EXTAB, EXIDX + 12),
            relative(IMAGE_FIRST + 32, EXIDX + 16), 1};
        struct buffer *out = seed_add(seeds);
        scene_put_sample(out, true, 4, 24);
        part_put(out, index, sizeof(index));
        part_put(out, tables[i], sizeof(tables[i]));
        buffer_put(out, code, sizeof(code));
    }
}

FUZZ_TARGET(ehabi, 1024);
