/* as_root COMMAND...: is set-user-ID, and lends the phone's stand-ins the rights of Android's own.
 */
#include <unistd.h>

int main(int count, char **words)
{
    if (count > 1 && !setuid(0))
        execvp(words[1], words + 1);
    return 127;
}
