/* token TEXT: spins with the text on its stack. */
#include "shapes/shapes.h"

int main(int argc, char **argv)
{
    _Alignas(16) char token[64];
    REQUIRE(argc == 2);
    snprintf(token, sizeof(token), "%s", argv[1]);
    KEEP(token);
    gate_arm("token");
    spin();
    KEEP(token);
    return 0;
}
