#include "host/device/agent_install.h"

#include <libgen.h>
#include <mbedtls/md.h>

#include "shared/base/file.h"
#include "shared/base/hex.h"
#include "shared/model/arch.h"

enum { AGENT_MAX_SIZE = 256 << 20 };

/* $base is the folder that was chosen. */
static const char enter_script[] =
    "say() { echo \"" TOOL_MARK "$1\"; exit; }; "
    "own=$base/farstack-$(id -u); "
    "[ -e \"$own\" ] || [ -h \"$own\" ] || (umask 077; mkdir \"$own\") || [ -d \"$own\" ] || "
    "say unwritable; "
    "[ -h \"$own\" ] && say untrusted; "
    "CDPATH= cd \"$own\" && [ -O . ] || say untrusted; "
    "case $(ls -ld .) in drwx--[-S]---*) ;; *) say untrusted;; esac";

/* $agent is its name there; $size, $sha256 and $md5 describe the build. */
static const char verify_script[] =
    "has() { command -v \"$1\" >/dev/null; }; "
    "whole() { [ -f \"$1\" ] && [ $(wc -c <\"$1\") = $size ] && "
    "if has sha256sum; then sha256sum <\"$1\" | { read -r sum _; [ \"$sum\" = $sha256 ]; }; "
    "elif has md5sum; then md5sum <\"$1\" | { read -r sum _; [ \"$sum\" = $md5 ]; }; fi; }";

/* Test the folder with a small file before the large one is sent. */
static const char check_script[] = "whole $agent && $agent --version >/dev/null 2>&1 && say ready; "
                                   "trap 'rm -f agent-$$' EXIT; "
                                   "echo exit >agent-$$ && chmod 700 agent-$$ || say unwritable; "
                                   "./agent-$$ 2>/dev/null || say noexec; "
                                   "say missing";

/* Another run may be about to start a recent build, so only old ones are removed. */
static const char copy_script[] = "find . -name 'agent-*' -mmin +60 -exec rm -f {} + 2>/dev/null; "
                                  "trap 'rm -f agent-$$' EXIT; trap exit HUP TERM PIPE; "
                                  "cat >agent-$$ && chmod 700 agent-$$ || say unwritable; "
                                  "whole agent-$$ || say damaged; "
                                  "./agent-$$ --version >/dev/null || say unrunnable; "
                                  "mv -f agent-$$ $agent || say unwritable; "
                                  "say ready";

struct build {
    struct buffer bytes;
    char *variables; /* for verify_script */
};

static void build_deinit(struct build *build)
{
    buffer_deinit(&build->bytes);
    free(build->variables);
}

char *agent_path_beside(const char *name)
{
    AUTO_FREE char *self = realpath("/proc/self/exe", NULL);
    return must_format("%s/%s", self ? dirname(self) : ".", name);
}

static struct error *read_agent(const char *device, const char *machine, struct buffer *bytes)
{
    const char *program = arch_agent_for(machine);
    if (program) {
        AUTO_FREE char *cross = agent_path_beside(program);
        AUTO_FREE char *native = agent_path_beside("farstack-agent");
        bool use_native = arch_of_uname(machine) == ARCH_NATIVE && access(cross, F_OK);
        return error_remedy(
            error_prefix(file_read(use_native ? native : cross, AGENT_MAX_SIZE, bytes),
                         "there is no agent for %s, which is %s", device, machine),
            "build it with scripts/build, and keep it beside farstack");
    }
    return error_create("there is no agent for %s: its architecture is \"%s\", and farstack knows "
                        "arm64, ARMv7 and x86-64; record on a device of one of those",
                        device, machine);
}

static void digest(mbedtls_md_type_t type, const struct buffer *bytes, char *hex)
{
    const mbedtls_md_info_t *kind = mbedtls_md_info_from_type(type);
    uint8_t sum[MBEDTLS_MD_MAX_SIZE] = {0};
    mbedtls_md(kind, bytes->bytes, bytes->size, sum);
    hex_encode(sum, mbedtls_md_get_size(kind), hex);
}

static struct error *choose_build(const struct remote_shell *shell, struct build *build,
                                  struct installed_agent *agent)
{
    AUTO_REPLY struct shell_reply reply = {0};
    TRY(remote_shell_ask(shell, "echo \"" TOOL_MARK "$(uname -m) $(id -u) $(pwd)\"", NULL, &reply));
    char *rest = reply.answer;
    const char *machine = strsep(&rest, " "), *uid = strsep(&rest, " ");
    agent->is_root = uid && !strcmp(uid, "0");
    agent->home = must_strdup(rest ? rest : "/");
    TRY(read_agent(shell->name, machine, &build->bytes));

    char sha256[2 * MBEDTLS_MD_MAX_SIZE + 1], md5[sizeof(sha256)];
    digest(MBEDTLS_MD_SHA256, &build->bytes, sha256);
    digest(MBEDTLS_MD_MD5, &build->bytes, md5);
    agent->program = must_format("./agent-%.16s", sha256);
    build->variables = must_format("agent=%s size=%zu sha256=%s md5=%s", agent->program,
                                   build->bytes.size, sha256, md5);
    return NULL;
}

static const char *obstacle_of(const struct shell_reply *reply)
{
    if (!strcmp(reply->answer, "untrusted"))
        return "its farstack-UID folder belongs to another user, is open to others or is a link";
    if (!strcmp(reply->answer, "noexec"))
        return "programs may not run there: noexec";
    if (!strcmp(reply->answer, "damaged"))
        return "the copy arrived damaged";
    return reply->complaint;
}

/* Leaves "ready" in the reply, or what is wrong with the folder that `enter` leads to. */
static struct error *install_in(const struct remote_shell *shell, const char *enter,
                                const struct build *build, struct shell_reply *reply)
{
    AUTO_FREE char *start = must_format("%s; %s; %s", enter, build->variables, verify_script);
    AUTO_FREE char *check = must_format("%s; %s", start, check_script);
    AUTO_FREE char *copy = must_format("%s; %s", start, copy_script);
    TRY(remote_shell_ask(shell, check, NULL, reply));
    if (!strcmp(reply->answer, "missing"))
        TRY(remote_shell_ask(shell, copy, &build->bytes, reply));
    if (!strcmp(reply->answer, "unrunnable"))
        return error_create("the agent does not run on %s: %s; it needs Linux 4.9 or later, and on "
                            "32-bit ARM a floating-point unit",
                            shell->name, reply->complaint);
    return NULL;
}

struct error *agent_install(const struct remote_shell *shell, const char *agent_dir,
                            const char *const *folders, struct installed_agent *agent)
{
    AUTO(build_deinit) struct build build = {0};
    TRY(choose_build(shell, &build, agent));
    AUTO_FREE char *chosen = agent_dir ? shell_quote(agent_dir) : NULL;
    const char *const only[] = {chosen, NULL};

    AUTO_BUFFER struct buffer obstacles = {0};
    for (const char *const *folder = chosen ? only : folders; *folder; folder++) {
        AUTO_FREE char *enter =
            must_format("base=%s; case $base in /*) ;; *) base=./$base;; esac; %s%s", *folder,
                        chosen ? "mkdir -p \"$base\" 2>/dev/null; " : "", enter_script);
        AUTO_REPLY struct shell_reply reply = {0};
        TRY(install_in(shell, enter, &build, &reply));
        if (!strcmp(reply.answer, "ready")) {
            agent->enter = TAKE(enter);
            return NULL;
        }
        buffer_printf(&obstacles, "%s%s (%s)", obstacles.size ? ", " : "",
                      agent_dir ? agent_dir : *folder, obstacle_of(&reply));
    }
    return error_create("cannot put the agent on %s: %s; give --agent-dir a folder where this user "
                        "may write and run programs",
                        shell->name, buffer_string(&obstacles));
}

void installed_agent_deinit(struct installed_agent *agent)
{
    free(agent->home);
    free(agent->enter);
    free(agent->program);
}

char *installed_agent_script(const struct installed_agent *agent, const char *arguments, bool sudo)
{
    AUTO_FREE char *command = must_format("%s %s", agent->program, arguments);
    if (!sudo || agent->is_root)
        return must_format("%s; exec %s", agent->enter, command);
    /*
     * Each way is first tried without input, or it could read the key as a password. Android's own
     * su takes a user and a command, and every other su takes -c.
     */
    AUTO_FREE char *quoted = shell_quote(command);
    return must_format("%s; works() { \"$@\" </dev/null >/dev/null; }; agent=%s; "
                       "if command -v sudo >/dev/null; then "
                       "works sudo -n $agent --version && exec sudo -n %s; "
                       "else works su 0 $agent --version 2>/dev/null && exec su 0 %s; "
                       "works su -c \"$agent --version\" && exec su -c %s; fi; say unprivileged",
                       agent->enter, agent->program, command, command, quoted);
}
