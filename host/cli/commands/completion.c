#include <string.h>

#include "host/cli/commands/command_table.h"
#include "host/cli/commands/completer.h"
#include "host/cli/options/options.h"

/* bash splits words at = and :, so they are joined again, and only the last piece is replaced. */
static const char bash_script[] =
    "# Completion of farstack for bash.\n"
    "_farstack() {\n"
    "    local line=${COMP_LINE:0:COMP_POINT} words=() starts=() i word answer\n"
    "    for ((i = 0; i <= COMP_CWORD; i++)); do\n"
    "        word=${COMP_WORDS[i]}\n"
    "        if ((i == 0)) || [[ $line == [[:space:]]* ]]; then\n"
    "            words+=('') starts+=(\"$i\")\n"
    "            line=${line#\"${line%%[![:space:]]*}\"}\n"
    "        fi\n"
    "        words[-1]+=${line:0:${#word}}\n"
    "        line=${line:${#word}}\n"
    "    done\n"
    "    local piece=$2 typed=${words[-1]} program=${words[0]/#\\~/$HOME}\n"
    "    local kept=${typed%\"$piece\"}\n"
    "    COMPREPLY=()\n"
    "    while IFS=$'\\t' read -r answer _; do\n"
    "        case $answer in\n"
    "        :files) compopt -o default ;;\n"
    "        :folders) compopt -o dirnames ;;\n"
    "        ':command '*)\n"
    "            i=${starts[${answer#* } + 1]}\n"
    "            if declare -F _command_offset >/dev/null; then\n"
    "                _command_offset \"$i\"\n"
    "                return\n"
    "            fi\n"
    "            compopt -o default\n"
    "            ((i < COMP_CWORD)) || [[ $piece == */* ]] ||\n"
    "                mapfile -t COMPREPLY < <(compgen -c -- \"$piece\")\n"
    "            ;;\n"
    "        *)\n"
    "            COMPREPLY+=(\"${answer#\"$kept\"}\")\n"
    "            [[ $answer != *:// ]] || compopt -o nospace\n"
    "            ;;\n"
    "        esac\n"
    "    done < <(\"$program\" completion words \"${words[@]:1}\" 2>/dev/null)\n"
    "}\n"
    "complete -F _farstack farstack\n";

static const char zsh_script[] =
    "#compdef farstack\n"
    "_farstack() {\n"
    "    local answer name program=${(Q)words[1]/#\\~/$HOME} result=1\n"
    "    local -a whole begun answers\n"
    "    answers=(${(f)\"$($program completion words \"${(@Q)words[2,CURRENT-1]}\" \\\n"
    "        \"${(Q)PREFIX}\" 2>/dev/null)\"})\n"
    "    local joined=${(M)PREFIX#--*=}\n"
    "    [[ -z $joined ]] || compset -P 1 '*='\n"
    "    for answer in $answers; do\n"
    "        name=${${answer%%$'\\t'*}#$joined}\n"
    "        case $answer in\n"
    "        :files) _files && result=0 ;;\n"
    "        :folders) _files -/ && result=0 ;;\n"
    "        ':command '*)\n"
    "            shift $((${answer#* } + 1)) words\n"
    "            ((CURRENT -= ${answer#* } + 1))\n"
    "            _normal\n"
    "            return\n"
    "            ;;\n"
    "        *://) begun+=($name) ;;\n"
    "        *$'\\t'*) whole+=(\"$name:${answer#*$'\\t'}\") ;;\n"
    "        *) whole+=($name) ;;\n"
    "        esac\n"
    "    done\n"
    "    (($#whole)) && _describe farstack whole && result=0\n"
    "    (($#begun)) && compadd -S '' -a begun && result=0\n"
    "    return result\n"
    "}\n"
    "if [[ $funcstack[1] == _farstack ]]; then\n"
    "    _farstack \"$@\"\n"
    "else\n"
    "    compdef _farstack farstack\n"
    "fi\n";

static struct error *run(int argc, char **argv, int *status __attribute__((unused)))
{
    /* The completion scripts call this. Its words are not options of this command. */
    if (argc > 1 && !strcmp(argv[1], "words")) {
        completer_print(argv + 2, argc - 2, stdout);
        return NULL;
    }
    struct operands operands;
    TRY(options_parse(&completion_command, (const struct option_binding[]){{0}}, argc, argv,
                      &operands));
    const char *shell = operands.count == 1 ? operands.items[0] : "";
    if (strcmp(shell, "bash") != 0 && strcmp(shell, "zsh") != 0)
        return usage_error(&completion_command, "name the shell: bash or zsh");
    fputs(*shell == 'b' ? bash_script : zsh_script, stdout);
    return NULL;
}

const struct command completion_command = {
    .name = "completion",
    .summary = "print the script that completes farstack's commands in a shell",
    .usage = "(bash | zsh)",
    .description = "The script asks farstack itself for commands, options and values, so it never\n"
                   "goes out of date. An installed farstack comes with both.\n",
    .examples = "source <(farstack completion bash)\n"
                "autoload -U compinit && compinit && source <(farstack completion zsh)\n",
    .run = run,
};
