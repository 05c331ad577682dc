/* manual.c: prints the man page or a shell's completions, from the tables that the commands themselves use. */
#include <stdio.h>

#include "cli/cli.h"

/* `path` is the words after the program's name, each with a space before it. */
typedef void visit_fn(const struct command *command, const char *path);

static void walk(const struct command *command, const char *path, visit_fn *visit)
{
    visit(command, path);
    for (const struct command *const *sub = command->subcommands; sub != NULL && *sub != NULL; sub++) {
        struct buf longer = {0};
        buf_printf(&longer, "%s %s", path, (*sub)->name);
        walk(*sub, longer.data, visit);
        buf_free(&longer);
    }
}

static bool is_common(const struct flag *flag)
{
    return strcmp(flag->name, "config") == 0 || strcmp(flag->name, "help") == 0;
}

static void print_roff(const char *text)
{
    fputs("\\&", stdout);
    for (; *text != '\0'; text++) {
        const char *escape = *text == '-' ? "\\-" : *text == '\\' ? "\\e" : *text == '\n' ? "\n\\&" : NULL;
        if (escape != NULL)
            fputs(escape, stdout);
        else
            putchar(*text);
    }
}

static void visit_man(const struct command *command, const char *path)
{
    bool top = command == &command_top;
    if (!top && command->subcommands != NULL)
        return;
    if (!top)
        printf(".SS \"penstock%s %s\"\n", path, command->operands != NULL ? command->operands : "");
    print_roff(command->summary);
    if (command->details != NULL) {
        putchar('\n');
        print_roff(command->details);
    }
    puts(top ? "\n.SH OPTIONS" : "");
    const struct flag *flag;
    for (size_t i = 0; (flag = cli_flag_at(command, i)) != NULL; i++) {
        if (!top && is_common(flag))
            continue;
        printf(".TP\n\\fB%s\\-\\-", strcmp(flag->name, "config") == 0 ? "\\-c, " : "");
        print_roff(flag->name);
        printf("\\fP \\fI%s\\fP\n", flag->value != NULL ? flag->value : "");
        print_roff(flag->help);
        putchar('\n');
    }
    if (top)
        puts(".SH COMMANDS");
}

static void print_man(void)
{
    puts(".TH PENSTOCK 1 \"\" \"penstock " PENSTOCK_VERSION "\"\n"
         ".SH NAME\npenstock \\- run Kafka jobs that must not be lost or done twice\n"
         ".SH SYNOPSIS\n.B penstock\n.I COMMAND\n.RI [ OPTIONS ]\n"
         ".SH DESCRIPTION");
    walk(&command_top, "", visit_man);
    puts(".SH SEE ALSO\nThe manual is in\n.I share/doc/penstock\nunder the installation's prefix. Start with\n"
         ".IR README.md .");
}

static void visit_bash(const struct command *command, const char *path)
{
    printf("    '%s') commands='", path);
    for (const struct command *const *sub = command->subcommands; sub != NULL && *sub != NULL; sub++)
        printf(" %s", (*sub)->name);
    const struct flag *flag;
    for (int valued = 0; valued <= 1; valued++) {
        printf("' %s='", valued ? "valued" : "switches");
        for (size_t i = 0; (flag = cli_flag_at(command, i)) != NULL; i++) {
            if ((flag->value != NULL) == valued)
                printf(" --%s", flag->name);
        }
    }
    puts("' ;;");
}

static void print_bash(void)
{
    puts("_penstock_table() {\n    case $1 in");
    walk(&command_top, "", visit_bash);
    puts(
        "    esac\n}\n\n"
        "_penstock() {\n"
        "    local commands switches valued word path= value=\n"
        "    _penstock_table ''\n"
        "    for word in \"${COMP_WORDS[@]:1:COMP_CWORD-1}\"; do\n"
        "        if [[ $value ]]; then\n"
        "            [[ $word == = ]] || value=\n"
        "        elif [[ \" -c$valued \" == *\" $word \"* ]]; then\n"
        "            value=next\n"
        "        elif [[ \"$commands \" == *\" $word \"* ]]; then\n"
        "            path+=\" $word\"\n"
        "            _penstock_table \"$path\"\n"
        "        fi\n"
        "    done\n"
        "    COMPREPLY=()\n"
        "    [[ $value ]] || COMPREPLY=($(compgen -W \"$commands$switches$valued\" -- \"${COMP_WORDS[COMP_CWORD]}\"))\n"
        "}\n\n"
        "complete -o default -F _penstock penstock");
}

static void print_fish_line(const char *path, const char *option, const char *name, const char *help)
{
    printf("complete -c penstock -n '__penstock_in%s' %s %s -d '", path, option, name);
    for (; *help != '\0'; help++)
        printf("%s%c", *help == '\'' || *help == '\\' ? "\\" : "", *help);
    puts("'");
}

static void visit_fish(const struct command *command, const char *path)
{
    printf("set -ga __penstock_paths '%s'\n", path);
    for (const struct command *const *sub = command->subcommands; sub != NULL && *sub != NULL; sub++)
        print_fish_line(path, "-f -a", (*sub)->name, (*sub)->summary);
    const struct flag *flag;
    for (size_t i = 0; (flag = cli_flag_at(command, i)) != NULL; i++)
        print_fish_line(path, flag->value != NULL ? "-r -l" : "-l", flag->name, flag->help);
}

static void print_fish(void)
{
    puts("function __penstock_in\n"
         "    set -l path ''\n"
         "    for word in (commandline -opc)\n"
         "        contains -- \"$path $word\" $__penstock_paths; and set path \"$path $word\"\n"
         "    end\n"
         "    test (string trim -- $path) = \"$argv\"\n"
         "end\n");
    walk(&command_top, "", visit_fish);
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        void (*print)(void);
    } formats[] = {{"1", print_man}, {"bash", print_bash}, {"fish", print_fish}};
    for (size_t i = 0; argc == 2 && i < COUNT_OF(formats); i++) {
        if (strcmp(argv[1], formats[i].name) == 0) {
            formats[i].print();
            return fflush(stdout) != 0;
        }
    }
    fputs("Usage: manual 1|bash|fish\n", stderr);
    return 2;
}
