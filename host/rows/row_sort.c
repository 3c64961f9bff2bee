#include "host/rows/row_sort.h"

#include <sys/param.h>

enum { WAYS = 8, FIRST_RUN_ROWS = WAYS * ROW_BLOCK_ROWS };

struct sorting {
    row_order *compare;
    void *context;
    size_t row_size;
    const uint8_t *rows; /* of the first run that is being sorted */
};

static bool is_sorted(const struct row_list *list, const struct sorting *sorting)
{
    AUTO_FREE void *previous = must_malloc(list->row_size);
    ROW_READER(reader, list);
    for (size_t i = 0; i < list->count; i++) {
        const void *row = row_reader_at(&reader, i);
        if (i && sorting->compare(previous, row, sorting->context) > 0)
            return false;
        memcpy(previous, row, list->row_size);
    }
    return true;
}

static int compare_places(const void *a, const void *b, void *context)
{
    const struct sorting *sorting = context;
    uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return sorting->compare(sorting->rows + left * sorting->row_size,
                            sorting->rows + right * sorting->row_size, sorting->context)
               ?: COMPARE(left, right);
}

static void make_runs(struct row_list *list, struct sorting sorting)
{
    AUTO(row_list_deinit) struct row_list input = row_list_take(list);
    size_t most = MIN(input.count, (size_t)FIRST_RUN_ROWS), size = sorting.row_size;
    AUTO_FREE uint8_t *rows = must_calloc(most, size);
    AUTO_FREE uint32_t *places = must_calloc(most, sizeof(*places));
    sorting.rows = rows;
    ROW_READER(reader, &input);
    while (list->count < input.count) {
        size_t count = MIN(input.count - list->count, most);
        for (size_t i = 0; i < count; i++) {
            memcpy(rows + i * size, row_reader_next(&reader), size);
            places[i] = i;
        }
        qsort_r(places, count, sizeof(*places), compare_places, &sorting);
        for (size_t i = 0; i < count; i++)
            row_list_push(list, rows + places[i] * size, size);
    }
}

struct run {
    struct row_reader reader;
    size_t end;
    const void *row; /* its next, or NULL */
};

static void advance(struct run *run)
{
    run->row = run->reader.next < run->end ? row_reader_next(&run->reader) : NULL;
}

/* The run whose row comes first, of all but `other`; NULL if they are used up. */
static struct run *first_run(struct run *runs, const struct run *other,
                             const struct sorting *sorting)
{
    struct run *best = NULL;
    for (struct run *run = runs; run < runs + WAYS; run++) {
        if (run != other && run->row &&
            (!best || sorting->compare(run->row, best->row, sorting->context) < 0))
            best = run;
    }
    return best;
}

/* Rows mostly come in long streaks from one run, and each of those takes one comparison. */
static void merge(struct run *runs, struct row_list *list, const struct sorting *sorting)
{
    for (struct run *best = first_run(runs, NULL, sorting), *rival; best; best = rival) {
        rival = first_run(runs, best, sorting);
        do {
            row_list_push(list, best->row, sorting->row_size);
            advance(best);
        } while (best->row && (!rival || sorting->compare(best->row, rival->row, sorting->context) <
                                             (best < rival)));
    }
}

static void merge_runs(struct row_list *list, size_t length, const struct sorting *sorting)
{
    AUTO(row_list_deinit) struct row_list input = row_list_take(list);
    struct run runs[WAYS] = {0};
    for (size_t start = 0; start < input.count;) {
        for (struct run *run = runs; run < runs + WAYS; run++) {
            run->reader.list = &input;
            run->reader.next = start;
            run->end = start = MIN(start + length, input.count);
            advance(run);
        }
        merge(runs, list, sorting);
    }
    for (size_t i = 0; i < WAYS; i++)
        row_reader_deinit(&runs[i].reader);
}

void row_list_sort(struct row_list *list, row_order *compare, void *context)
{
    struct sorting sorting = {compare, context, list->row_size, NULL};
    if (!list->count || is_sorted(list, &sorting))
        return;
    make_runs(list, sorting);
    for (size_t length = FIRST_RUN_ROWS; length < list->count; length *= WAYS)
        merge_runs(list, length, &sorting);
}
