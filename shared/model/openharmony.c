#include "shared/model/openharmony.h"

#include <string.h>

#include "shared/base/affix.h"
#include "shared/base/alloc.h"

bool openharmony_is_hongmeng(const char *release)
{
    return strstr(release, "hmkernel") || strstr(release, "HongMeng");
}

bool openharmony_is_arkts(const char *path)
{
    static const char anonymous[] = "[anon:ArkTS Code";
    static const char *const endings[] = {".hap", ".hsp", ".abc", ".hqf"};
    const char *ending = strrchr(path, '.');
    for (size_t i = 0; ending && i < ARRAY_SIZE(endings); i++) {
        if (!strcmp(ending, endings[i]))
            return true;
    }
    return has_prefix(path, anonymous);
}

char *openharmony_bundle_path(const char *path, const char *process_name)
{
    static const char sandbox[] = "/data/storage/el1/bundle/";
    /* An app's additional processes are named BUNDLE:PURPOSE. */
    int length = strcspn(process_name, ":");
    if (!has_prefix(path, sandbox) || process_name[0] == '.' ||
        !memchr(process_name, '.', length) || memchr(process_name, '/', length))
        return NULL;
    return must_format("/data/app/el1/bundle/public/%.*s/%s", length, process_name,
                       path + strlen(sandbox));
}
