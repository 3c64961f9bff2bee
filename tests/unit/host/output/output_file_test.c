#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "host/output/output_file.h"
#include "shared/base/file.h"
#include "tests/unit/host/views/printed.h"

struct folder {
    char path[64], *file;
};

static struct error *write_text(const char *path, const char *text)
{
    AUTO(output_file_deinit) struct output_file file = {0};
    TRY(output_file_open(&file, path));
    fputs(text, file.stream);
    return output_file_commit(&file);
}

static void folder_init(struct folder *folder)
{
    *folder = (struct folder){"/tmp/farstack-output-XXXXXX", NULL};
    assert_non_null(mkdtemp(folder->path));
    folder->file = must_format("%s/out", folder->path);
    assert_ok(write_text(folder->file, "old"));
}

/* Also shows that no temporary file is left. */
static void folder_deinit(struct folder *folder)
{
    unlink(folder->file);
    free(folder->file);
    assert_int_equal(rmdir(folder->path), 0);
}

TEST(a_failed_write_is_reported_and_keeps_the_old_file)
{
    AUTO(folder_deinit) struct folder folder;
    folder_init(&folder);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){4, usual.rlim_max});
    AUTO_FREE char *long_text = must_format("%0100000d", 0);
    struct error *error = write_text(folder.file, long_text);
    setrlimit(RLIMIT_FSIZE, &usual);
    assert_error(error, "/out: File too large");
    assert_printed(file_read_line("%s", folder.file), "old");
}

TEST(a_link_and_the_permissions_of_its_file_survive)
{
    AUTO(folder_deinit) struct folder folder;
    folder_init(&folder);
    AUTO_FREE char *link = must_format("%s/link", folder.path);
    assert_int_equal(symlink("out", link) | chmod(folder.file, 0600), 0);
    assert_ok(write_text(link, "new"));
    unlink(link);
    assert_printed(file_read_line("%s", folder.file), "new");
    struct stat status;
    assert_true(!stat(folder.file, &status) && (status.st_mode & 0777) == 0600);
}

TEST(a_folder_and_a_missing_folder_are_refused)
{
    AUTO(folder_deinit) struct folder folder;
    folder_init(&folder);
    assert_error(write_text(folder.path, "x"), "Is a directory");
    AUTO_FREE char *missing = must_format("%s/none/out", folder.path);
    assert_error(write_text(missing, "x"), "No such file");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_failed_write_is_reported_and_keeps_the_old_file),
        cmocka_unit_test(a_link_and_the_permissions_of_its_file_survive),
        cmocka_unit_test(a_folder_and_a_missing_folder_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
