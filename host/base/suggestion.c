#include "host/base/suggestion.h"

#include <ctype.h>
#include <stdbool.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST = 64, MOST_EDITS = 3, SHORTEST_PART = 3 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Insertions, deletions, replacements and swaps of neighbours, whatever the case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    unsigned char cost[LONGEST + 1][LONGEST + 1];
    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
            best = MIN(best, cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate)
{
    const char *word = suggestion->word;
    size_t length = strlen(word), other = strlen(candidate);
    size_t distance =
        MAX(length, other) <= LONGEST ? edit_distance(word, length, candidate, other) : (size_t)-1;
    if (distance > MIN((length + 1) / 3, MOST_EDITS)) {
        if (length < SHORTEST_PART || !strcasestr(candidate, word))
            return;
        /*
         * A name that contains the word ranks after any misspelling, and the shortest ranks first.
         */
        distance = MOST_EDITS + other;
    }
    if (!suggestion->best || distance < suggestion->distance)
        *suggestion = (struct suggestion){word, candidate, distance};
}
