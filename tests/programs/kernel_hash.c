/* kernel_hash ALGORITHM: hashes through an AF_ALG socket for a second of CPU. */
#include <linux/if_alg.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "shapes/gate.h"

FRAME static void hash_block(int operation)
{
    static char block[64 << 10];
    char digest[64];
    REQUIRE(write(operation, block, sizeof(block)) > 0);
    REQUIRE(read(operation, digest, sizeof(digest)) > 0);
}

int main(int argc, char **argv)
{
    struct sockaddr_alg address = {.salg_family = AF_ALG, .salg_type = "hash"};
    REQUIRE(argc == 2 && strlen(argv[1]) < sizeof(address.salg_name));
    strcpy((char *)address.salg_name, argv[1]);
    int algorithm = socket(AF_ALG, SOCK_SEQPACKET, 0);
    REQUIRE(bind(algorithm, (struct sockaddr *)&address, sizeof(address)) == 0);
    int operation = accept(algorithm, NULL, NULL);
    while (clock() < CLOCKS_PER_SEC)
        hash_block(operation);
    return 0;
}
