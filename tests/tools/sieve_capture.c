/*
 * sieve-capture RAW SIEVED: puts the samples of a --raw-stacks capture through the agent's sieve,
 * so that a test can unwind the very same samples both ways.
 */
#include "tests/tools/reencoder.h"
#include "tests/tools/tool.h"

static void add(void *reencoder, const struct event *event)
{
    reencoder_add(reencoder, event);
}

int main(int argc, char **argv)
{
    if (argc != 3)
        tool_check(error_create("usage: sieve-capture RAW SIEVED"));
    static struct reencoder reencoder;
    reencoder_open(&reencoder, argv[1], argv[2]);
    capture_source_run(&reencoder.source, &(struct source_sink){.events = {add, &reencoder}}, NULL);
    reencoder_finish(&reencoder);
    return 0;
}
