#include "host/symbolize/clone_suffix.h"

#include <ctype.h>
#include <fnmatch.h>
#include <string.h>

#include "shared/base/alloc.h"

enum { HASH_DIGITS = 32, LONGEST_WORD = 128 };

/* A number follows each of these. A number alone marks a nested function or a renamed static one.
 */
static const char *const numbered[] = {
    /* GCC */
    ".clone", ".constprop", ".isra", ".lto_priv", ".part", ".simdclone", "._loopfn", "._omp_cpyfn",
    "._omp_fn",
    /* LLVM and BOLT */
    ".content", ".llvm", ".memprof", ".org", ".specialized", ".__part", ".__uniq", NULL};

static const char *const plain[] = {".argelim",    ".argprom",      ".cfi",
                                    ".cfi_jt",     ".cold",         ".eh",
                                    ".localalias", ".omp_outlined", ".omp_outlined_debug__",
                                    ".Tgm",        ".warm",         "$local",
                                    NULL};

/* The versions of a function for several processors. These count only after an undotted name. */
static const char *const versions[] = {
    "._M*",    ".aes",     ".amx*",     ".arch_*", ".avx",       ".avx[0-9v_]*", ".bmi",
    ".bmi2",   ".default", ".f16c",     ".fma",    ".fma4",      ".ifunc",       ".mmx",
    ".pclmul", ".popcnt",  ".resolver", ".sse",    ".sse[234]*", ".ssse3",       NULL};

/* Where the last word starts, with its '.' or '$'; or 0. */
static size_t last_word(const char *symbol, size_t length)
{
    for (size_t start = length; start-- && length - start < LONGEST_WORD;)
        if (symbol[start] == '.' || symbol[start] == '$')
            return start;
    return 0;
}

static bool is_listed(const char *word, size_t length, const char *const *patterns)
{
    char text[LONGEST_WORD] = {0};
    if (length >= sizeof(text))
        return false;
    memcpy(text, word, length);
    for (; *patterns; patterns++)
        if (!fnmatch(*patterns, text, 0))
            return true;
    return false;
}

static bool consists_of(const char *text, size_t length, int (*is_wanted)(int))
{
    for (size_t i = 0; i < length; i++)
        if (!is_wanted((unsigned char)text[i]))
            return false;
    return length;
}

static size_t without_last_suffix(const char *symbol, size_t length, bool has_dots)
{
    size_t start = last_word(symbol, length), size = length - start;
    const char *word = symbol + start;
    if (!start)
        return length;
    if (size == 1 + HASH_DIGITS && consists_of(word + 1, HASH_DIGITS, isxdigit) &&
        !consists_of(word + 1, HASH_DIGITS, isdigit))
        return start;
    if (*word == '.' && consists_of(word + 1, size - 1, isdigit)) {
        size_t before = last_word(symbol, start);
        bool is_pair = before && (is_listed(symbol + before, start - before, numbered) ||
                                  is_listed(symbol + before, start - before, plain));
        return is_pair ? before : has_dots ? length : start;
    }
    if (has_dots)
        return length;
    bool is_version = is_listed(word, size, versions) && !memchr(symbol, '.', start);
    return is_version || is_listed(word, size, plain) ? start : length;
}

size_t clone_suffix_stem(const char *symbol, size_t length, bool has_dots)
{
    for (size_t shorter; (shorter = without_last_suffix(symbol, length, has_dots)) < length;)
        length = shorter;
    return length;
}
