#include "agent/launch/account.h"

#include <ctype.h>
#include <grp.h>
#include <pwd.h>
#include <stdint.h>
#include <stdio.h>

static void close_table(FILE **table)
{
    if (*table)
        fclose(*table);
}

static FILE *open_table(const char *folder, const char *name)
{
    AUTO_FREE char *path = must_format("%s/%s", folder, name);
    return fopen(path, "re");
}

/* To the kernel the largest number means "unchanged", so it is not an ID. */
static bool parse_id(const char *text, uint32_t *id)
{
    char *end;
    unsigned long long number = strtoull(text, &end, 10);
    if (!isdigit((unsigned char)*text) || *end || number >= UINT32_MAX)
        return false;
    *id = number;
    return true;
}

static bool find_user(struct account *account, const char *folder, const char *user)
{
    bool is_number = parse_id(user, &account->uid);
    account->gid = account->uid;
    AUTO(close_table) FILE *table = open_table(folder, "passwd");
    for (const struct passwd *entry; table && (entry = fgetpwent(table));) {
        if (is_number ? entry->pw_uid != account->uid : strcmp(entry->pw_name, user) != 0)
            continue;
        account->uid = entry->pw_uid;
        account->gid = entry->pw_gid;
        account->name = must_strdup(entry->pw_name);
        account->home = must_strdup(entry->pw_dir ? entry->pw_dir : "/");
        return true;
    }
    return is_number;
}

/* Collects the user's supplementary groups, and returns whether `group` (or NULL) was found. */
static bool find_groups(struct account *account, const char *folder, const char *group)
{
    bool found = !group || parse_id(group, &account->gid);
    AUTO(close_table) FILE *table = open_table(folder, "group");
    for (const struct group *entry; table && (entry = fgetgrent(table));) {
        if (!found && !strcmp(entry->gr_name, group)) {
            account->gid = entry->gr_gid;
            found = true;
        }
        for (char **member = entry->gr_mem; account->name && member && *member; member++) {
            if (!strcmp(*member, account->name))
                vector_push(&account->groups, entry->gr_gid);
        }
    }
    return found;
}

struct error *account_init(struct account *account, const char *folder, const char *text)
{
    *account = (struct account){0};
    AUTO_FREE char *user = must_strdup(text);
    char *group = user;
    strsep(&group, ":");
    if (!find_user(account, folder, user))
        return error_create("there is no user \"%s\" in %s/passwd; give --user a number", user,
                            folder);
    if (!find_groups(account, folder, group))
        return error_create("there is no group \"%s\" in %s/group; give its number", group, folder);
    vector_push(&account->groups, account->gid);
    return NULL;
}

void account_deinit(struct account *account)
{
    vector_deinit(&account->groups);
    free(account->name);
    free(account->home);
}
