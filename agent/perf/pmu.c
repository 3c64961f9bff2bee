#include "agent/perf/pmu.h"

#include <ctype.h>
#include <errno.h>

#include "agent/system/proc.h"
#include "shared/base/file.h"

void pmu_list_read(const char *root, pmu_list *pmus)
{
    AUTO_FREE char *devices = must_format("%s/sys/bus/event_source/devices", root);
    AUTO(string_list_deinit) string_list names = {0};
    proc_list_names(devices, "", &names);
    vector_for_each (name, &names) {
        AUTO_FREE char *type = file_read_line("%s/%s/type", devices, *name);
        if (!type)
            continue;
        struct pmu pmu = {.folder = must_format("%s/%s", devices, *name),
                          .type = strtoul(type, NULL, 10)};
        pmu.name = basename(pmu.folder);
        if ((pmu.cpus = file_read_line("%s/cpus", pmu.folder)))
            pmu.kind = PMU_CLUSTER;
        else if ((pmu.cpus = file_read_line("%s/cpumask", pmu.folder)))
            pmu.kind = PMU_DEVICE_WIDE;
        vector_push(pmus, pmu);
    }
}

void pmu_list_deinit(pmu_list *pmus)
{
    vector_for_each (pmu, pmus) {
        free(pmu->folder);
        free(pmu->cpus);
    }
    vector_deinit(pmus);
}

char *pmu_event_file(const struct pmu *pmu, const char *name, const char *suffix)
{
    return strpbrk(name, "/.") ? NULL : file_read_line("%s/events/%s%s", pmu->folder, name, suffix);
}

/* Takes "config", "config1" or "config2" off the front of `text`. NULL if it is none of them. */
static uint64_t *take_word(const char **text, uint64_t *config)
{
    size_t length = strlen("config");
    if (strncmp(*text, "config", length) != 0)
        return NULL;
    *text += length;
    return **text == '1' || **text == '2' ? &config[*(*text)++ - '0'] : config;
}

/*
 * For a format such as "config:0-7,32-35", fills those ranges with the value's bits, lowest first.
 */
static bool deposit(const char *format, uint64_t value, uint64_t *config)
{
    uint64_t *word = take_word(&format, config);
    if (!word || *format != ':')
        return false;
    for (char *end = (char *)format; *end == ':' || *end == ',';) {
        unsigned long bit = strtoul(end + 1, &end, 10);
        unsigned long last = *end == '-' ? strtoul(end + 1, &end, 10) : bit;
        for (; bit <= last && bit < 64; bit++, value >>= 1)
            *word = (*word & ~(UINT64_C(1) << bit)) | (value & 1) << bit;
    }
    return !value;
}

static bool parse_value(const char *text, uint64_t *value)
{
    char *end;
    errno = 0;
    *value = strtoull(text, &end, strncasecmp(text, "0x", 2) ? 10 : 16);
    return isdigit((unsigned char)*text) && !*end && !errno;
}

/* "NAME=VALUE", or "NAME" for 1. */
static struct error *encode_term(const struct pmu *pmu, char *term, uint64_t *config)
{
    const char *name = strsep(&term, "="), *rest = name;
    uint64_t value = 1;
    if (term && !parse_value(term, &value))
        return error_create("%s needs a number, as in %s=0x11", name, name);
    uint64_t *word = take_word(&rest, config);
    if (word && !*rest) {
        *word = value;
        return NULL;
    }
    AUTO_FREE char *format = file_read_line("%s/format/%s", pmu->folder, name);
    if (!format)
        return error_create("%s has no event or term \"%s\"; see `farstack list %s`", pmu->name,
                            name, pmu->name);
    if (!deposit(format, value, config))
        return error_create("%s does not fit %s, which is %s", term ?: "1", name, format);
    return NULL;
}

/* An event's "NAME=?" is a value that the user's own terms must give. */
static struct error *encode_named(const struct pmu *pmu, char *definition, const char *terms,
                                  uint64_t *config)
{
    for (char *term; (term = strsep(&definition, ","));) {
        const char *open = strstr(term, "=?");
        if (!open || !memmem(terms, strlen(terms), term, open + 1 - term))
            TRY(encode_term(pmu, term, config));
    }
    return NULL;
}

struct error *pmu_encode(const struct pmu *pmu, const char *terms,
                         uint64_t config[PMU_CONFIG_WORDS])
{
    AUTO_FREE char *copy = must_strdup(terms);
    char *rest = copy;
    for (char *term; (term = strsep(&rest, ","));) {
        AUTO_FREE char *definition = pmu_event_file(pmu, term, "");
        TRY(definition ? encode_named(pmu, definition, terms, config)
                       : encode_term(pmu, term, config));
    }
    return NULL;
}
