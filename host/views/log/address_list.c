#include "host/views/log/address_list.h"

#include "host/logs/scan.h"
#include "host/output/text.h"
#include "host/symbolize/symbolizer.h"
#include "host/views/frames/named_frame.h"
#include "host/views/log/batch_output.h"

#define NO_ADDRESS "not a hexadecimal address"

struct answers {
    struct address_list *list;
    struct symbolizer *symbolizer;
    struct source_frames names;
    struct buffer word, text;
};

static void answers_deinit(struct answers *answers)
{
    symbolizer_destroy(answers->symbolizer);
    vector_deinit(&answers->names.frames);
    buffer_deinit(&answers->word);
    buffer_deinit(&answers->text);
}

static bool parse_address(const char *word, uint64_t *address)
{
    (void)(scan_word(&word, "0x") || scan_word(&word, "0X"));
    return scan_hex(&word, address) && !*word;
}

static void answer(struct answers *answers, const char *word)
{
    struct address_list *list = answers->list;
    uint64_t address;
    bool is_address = parse_address(word, &address);
    list->bad_lines += !is_address;
    if (is_address)
        symbolizer_name(answers->symbolizer, list->object, address, &answers->names);
    const struct named_frame frame = {&answers->names, .hides_inlined = list->hides_inlined};
    if (list->json) {
        struct json root = json_open(NULL, JSON_COMPACT);
        json_redirect(root, &answers->text);
        if (is_address) {
            json_put_address(root, "address", address);
            named_frame_put(&frame, root);
        } else {
            json_put_string(root, "text", word);
            json_put_string(root, "error", NO_ADDRESS);
        }
        json_close(root);
        return;
    }
    text_append_safe(&answers->text, word);
    buffer_put_u8(&answers->text, '\n');
    if (is_address && answers->names.frames.count)
        named_frame_append(&frame, ADDED_LINE, "\n", &answers->text);
    else
        buffer_printf(&answers->text, ADDED_LINE "%s\n", is_address ? "??" : NO_ADDRESS);
}

struct error *address_list_answer_words(struct address_list *list, char *const *words, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (!parse_address(words[i], &(uint64_t){0}))
            return error_create("'%s' is " NO_ADDRESS "; with --exe, give addresses such as 0x1f4c",
                                words[i]);
    }
    AUTO(answers_deinit) struct answers answers = {list, .symbolizer = symbolizer_create(true)};
    for (size_t i = 0; i < count; i++)
        answer(&answers, words[i]);
    return batch_write(list->store, &answers.text, list->out);
}

static const char *trimmed(const struct line *line, struct buffer *word)
{
    scan_clean(line->text, line->size, word);
    const char *text = buffer_string(word);
    scan_spaces(&text);
    return text;
}

struct error *address_list_answer_lines(struct address_list *list, struct line_reader *reader)
{
    AUTO(answers_deinit) struct answers answers = {list, .symbolizer = symbolizer_create(true)};
    do {
        TRY(line_reader_fill(reader));
        TRY(line_reader_check_encoding(reader));
        for (struct line line; line_reader_next(reader, &line);) {
            const char *word = trimmed(&line, &answers.word);
            if (*word)
                answer(&answers, word);
            if (answers.text.size >= BATCH_OUTPUT_SIZE)
                TRY(batch_write(list->store, &answers.text, list->out));
        }
        TRY(batch_write(list->store, &answers.text, list->out));
    } while (!reader->has_ended);
    return NULL;
}
