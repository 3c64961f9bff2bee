/* twin NAME: a second program, which spins under that name. Two names first remove its file. */
#include <string.h>
#include <unistd.h>

#include "gate.h"

FRAME static void twin_work(void)
{
    spin();
}

int main(int argc, char **argv)
{
    REQUIRE(argc == 2);
    if (strcmp(argv[1], "deleted") == 0)
        REQUIRE(unlink(argv[0]) == 0);
    if (strcmp(argv[1], "replaced") == 0)
        REQUIRE(rename("successor", argv[0]) == 0);
    gate_arm(argv[1]);
    twin_work();
    return 0;
}
