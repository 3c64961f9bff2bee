/* A diff as JUnit XML: a test case for each tested function, and one for having enough samples. */
#include "host/output/markup.h"
#include "host/views/diff/diff_words.h"

static void write_problem(const char *element, const char *message, FILE *out)
{
    fprintf(out, "<%s message=\"", element);
    xml_write(out, message);
    fputs("\">", out);
    xml_write(out, message);
    fprintf(out, "</%s>", element);
}

static void write_function(const struct diff *diff, const struct diff_function *function,
                           bool fails, FILE *out)
{
    fputs("    <testcase classname=\"", out);
    xml_write(out, *function->file ? function->file : "[unknown]");
    fputs("\" name=\"", out);
    xml_write(out, function->name);
    fputs("\" time=\"0\">", out);
    if (fails) {
        AUTO_FREE char *growth = diff_describe_growth(diff, function);
        write_problem("failure", growth, out);
    }
    fputs("</testcase>\n", out);
}

static void write_notes(const struct diff *diff, const char *outcome, FILE *out)
{
    fputs("    <system-out>", out);
    xml_write(out, outcome);
    putc('\n', out);
    for (enum diff_side side = 0; side < DIFF_SIDES; side++) {
        AUTO_FREE char *description = diff_describe_side(diff, side);
        fputs(side == DIFF_BASE ? "Base: " : "New: ", out);
        xml_write(out, description);
        putc('\n', out);
    }
    fputs("</system-out>\n    <system-err>", out);
    vector_for_each (warning, &diff->warnings) {
        xml_write(out, *warning);
        putc('\n', out);
    }
    fputs("</system-err>\n", out);
}

void diff_write_junit(const struct diff *diff, const struct diff_layout *layout, FILE *out)
{
    size_t shown = diff_shown(diff, layout, false);
    size_t failures = diff->outcome == OUTCOME_FAILED ? diff_flagged(diff) : 0;
    bool undecided = diff->outcome == OUTCOME_UNDECIDED, gated = diff->options.gated;
    AUTO_FREE char *outcome = diff_describe_outcome(diff);
    fprintf(out,
            "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites>\n"
            "  <testsuite name=\"farstack diff\" tests=\"%zu\" failures=\"%zu\" errors=\"%d\" "
            "skipped=\"%d\" time=\"0\">\n"
            "    <testcase classname=\"farstack\" name=\"enough samples\" time=\"0\">",
            shown + 1, failures, undecided && gated, undecided && !gated);
    if (undecided)
        write_problem(gated ? "error" : "skipped", outcome, out);
    fputs("</testcase>\n", out);
    for (size_t i = 0; i < shown; i++)
        write_function(diff, diff->ranking.items[i], i < failures, out);
    write_notes(diff, outcome, out);
    fputs("  </testsuite>\n</testsuites>\n", out);
}
