/* Works out what may come next on a command line, for the scripts of `farstack completion`. */
#pragma once

#include <stdio.h>

/*
 * `words` follow "farstack", and the last one, which may be empty, is being typed. Each line that
 * is printed is a whole word, then perhaps a tab and its meaning; or one of ":files", ":folders"
 * and ":command N", which says that words[N] begins the command line of another program.
 */
void completer_print(char *const *words, size_t count, FILE *out);
