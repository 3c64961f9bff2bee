/* shapes NAME...: runs each shape in a process of its own, in the folder that holds the program.
 * tests/support/shapes.py has the stacks that they were written to have. */
#include <libgen.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "shapes.h"

static struct {
    const char *name;
    void (*run)(void);
} shapes[64];
static int shape_count;

void shape_add(const char *name, void (*run)(void))
{
    shapes[shape_count].name = name;
    shapes[shape_count++].run = run;
}

pid_t launch(const char *program, const char *argument)
{
    pid_t child = fork();
    REQUIRE(child >= 0);
    if (child == 0)
        REQUIRE(execl(program, program, argument, NULL) == 0);
    return child;
}

void await_success(pid_t child)
{
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status == 0);
}

int main(int argc, char **argv)
{
    REQUIRE(argc > 1 && chdir(dirname(argv[0])) == 0);
    if (argc > 2) {
        for (int i = 1; i < argc; i++)
            await_success(launch("./shapes", argv[i]));
        return 0;
    }
    for (int i = 0; i < shape_count; i++) {
        if (strcmp(shapes[i].name, argv[1]) == 0) {
            shapes[i].run();
            return 0;
        }
    }
    fprintf(stderr, "no shape is called %s\n", argv[1]);
    return 1;
}
