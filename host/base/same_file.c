#include "host/base/same_file.h"

#include <sys/stat.h>

#include "shared/base/file.h"

bool paths_are_one_file(const char *a, const char *b)
{
    struct stat first, second;
    return !stat(a, &first) && !stat(b, &second) && file_is_same(&first, &second);
}

struct error *check_output_is_not(const char *output, const char *input)
{
    if (output && paths_are_one_file(output, input))
        return error_create("cannot write %s: it is the input; choose another name", output);
    return NULL;
}
