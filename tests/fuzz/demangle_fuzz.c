/* One symbol, through the demanglers that run in farstack's own process. */
#include "host/symbolize/demangle.h"
#include "tests/fuzz/fuzz.h"

static size_t run(struct cursor input)
{
    AUTO(string_pool_deinit) struct string_pool pool = {0};
    AUTO_FREE char *symbol = must_strndup((const char *)input.at, cursor_left(&input));
    const char *name = demangle_symbol(&pool, symbol);
    REQUIRE(*name || !*symbol);
    REQUIRE(*demangle_any_name(&pool, symbol) || !*symbol);
    return strcmp(name, symbol) != 0;
}

static void seed(seed_list *seeds)
{
    static const char *const symbols[] = {"_ZNK5space3Box3getEi.isra.0.cold@@V1",
                                          "_RNvNtCs1234_7mycrate3foo3bar",
                                          "_Z4workPZ4workiE14_Z4worki.Frame.actor",
                                          "__AArch64ADRPThunk__Z1fITnDaLi7EEvv",
                                          "camlA__$2b_1",
                                          "La/B;c([ILd;)V"};
    for (size_t i = 0; i < ARRAY_SIZE(symbols); i++)
        buffer_printf(seed_add(seeds), "%s", symbols[i]);
}

FUZZ_TARGET(demangle, 256);
