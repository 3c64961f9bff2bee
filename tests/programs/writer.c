/* Writes a secret to /dev/null: 3 times 7 bytes from few(), and twice 11 from many(). */
#include <fcntl.h>
#include <unistd.h>

enum { DESCRIPTOR = 42 };
static const char secret[] = "hunter2hunter2";

__attribute__((noipa)) static int few(void)
{
    return write(DESCRIPTOR, secret, 7) != 7;
}

__attribute__((noipa)) static int many(void)
{
    return write(DESCRIPTOR, secret, 11) != 11;
}

int main(void)
{
    dup2(openat(AT_FDCWD, "/dev/null", O_WRONLY | O_NOCTTY), DESCRIPTOR);
    return few() + few() + few() + many() + many();
}
