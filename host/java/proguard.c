/* The format is that of R8's doc/retrace.md. */
#include "host/java/proguard.h"

#include <ctype.h>
#include <sys/param.h>
#include <xxhash.h>

#include "shared/base/affix.h"
#include "shared/base/file.h"

enum { MAX_ALTERNATIVES = 8, MAX_INLINE_DEPTH = 256 };

struct line_range {
    uint32_t first, last;
    bool is_given;
};

/* "1:3:void other.Class.name(int):10:12 -> a", where either range may be missing. */
struct member {
    struct line_range lines, original_lines;
    const char *class; /* or NULL for the enclosing one */
    const char *name, *new_name;
    uint32_t order;
};

struct class
{
    const char *name, *new_name;
    char *body, *end;   /* its lines, each ended by a zero; `body` is NULL once they are parsed */
    const char *source; /* or NULL */
    VECTOR(struct member) members; /* by new name, and then in the file's order */
};

struct proguard {
    struct buffer text;
    char *id;
    VECTOR(struct class) classes;
    struct table by_name, by_new_name;
    struct string_pool strings;
};

static uint64_t key_of(const char *name, size_t length)
{
    return XXH3_64bits(name, length);
}

char *proguard_find_id(const void *head, size_t size)
{
    static const char key[] = "# pg_map_id: ";
    AUTO_FREE char *text = must_strndup(head, MIN(size, PROGUARD_HEAD_SIZE));
    const char *id = strstr(text, key);
    size_t length = id ? strcspn(id + strlen(key), " \r\n") : 0;
    return length ? must_strndup(id + strlen(key), length) : NULL;
}

/* Cuts "left -> right" in two, and returns the right part or NULL. */
static char *split_at_arrow(char *line)
{
    char *arrow = strstr(line, " -> ");
    if (!arrow)
        return NULL;
    *arrow = 0;
    return arrow + strlen(" -> ");
}

static bool add_class(struct proguard *mapping, char *line, char *next)
{
    char *new_name = split_at_arrow(line);
    if (!new_name || strlen(new_name) < 2 || !has_suffix(new_name, ":"))
        return false;
    new_name[strlen(new_name) - 1] = 0;
    vector_push(&mapping->classes,
                (struct class){.name = line, .new_name = new_name, .body = next, .end = next});
    table_put(&mapping->by_name, key_of(line, strlen(line)), mapping->classes.count);
    table_put(&mapping->by_new_name, key_of(new_name, strlen(new_name)), mapping->classes.count);
    return true;
}

/* Returns the number of the first line that is not understood, or 0. */
static size_t index_classes(struct proguard *mapping)
{
    char *line = buffer_string(&mapping->text), *end = line + mapping->text.size;
    line += has_prefix(line, "\xef\xbb\xbf") ? 3 : 0;
    for (size_t number = 1; line < end; number++) {
        char *stop = memchr(line, '\n', end - line) ?: end, *next = MIN(stop + 1, end);
        if (memchr(line, 0, stop - line))
            return number;
        for (*stop = 0; stop > line && isspace((unsigned char)stop[-1]);)
            *--stop = 0;
        char *word = line + strspn(line, " \t");
        bool is_remark = !*word || *word == '#';
        if (!is_remark && !strchr(word, '(') && has_suffix(word, ":")) {
            if (!add_class(mapping, word, next))
                return number;
        } else if (!is_remark && (!mapping->classes.count || !strstr(word, " -> "))) {
            return number;
        } else if (mapping->classes.count) {
            mapping->classes.items[mapping->classes.count - 1].end = next;
        }
        line = next;
    }
    return 0;
}

struct error *proguard_parse(const char *name, struct buffer *text, struct proguard **out)
{
    struct proguard *mapping = must_calloc(1, sizeof(*mapping));
    mapping->text = *text;
    *text = (struct buffer){0};
    mapping->id = proguard_find_id(buffer_string(&mapping->text), mapping->text.size);
    size_t bad_line = index_classes(mapping);
    if (!bad_line && mapping->classes.count) {
        *out = mapping;
        return NULL;
    }
    proguard_destroy(mapping);
    static const char remedy[] = "give the mapping.txt of the app's build, in UTF-8";
    return bad_line
               ? error_create("%s is not a ProGuard mapping: line %zu is neither a class nor "
                              "a member of one; %s",
                              name, bad_line, remedy)
               : error_create("%s is not a ProGuard mapping: it has no class; %s", name, remedy);
}

struct error *proguard_read(const char *path, struct proguard **out)
{
    AUTO_BUFFER struct buffer text = {0};
    TRY(file_read(path, PROGUARD_MAX_SIZE, &text));
    return proguard_parse(path, &text, out);
}

void proguard_destroy(struct proguard *mapping)
{
    if (!mapping)
        return;
    vector_for_each (class, &mapping->classes)
        vector_deinit(&class->members);
    vector_deinit(&mapping->classes);
    table_deinit(&mapping->by_name);
    table_deinit(&mapping->by_new_name);
    string_pool_deinit(&mapping->strings);
    buffer_deinit(&mapping->text);
    free(mapping->id);
    free(mapping);
}

const char *proguard_id(const struct proguard *mapping)
{
    return mapping->id;
}

/* Reads "1" or "1:3". */
static struct line_range read_range(char **text)
{
    if (!isdigit((unsigned char)**text))
        return (struct line_range){0};
    uint32_t first = strtoul(*text, text, 10);
    bool has_last = **text == ':' && isdigit((unsigned char)(*text)[1]);
    return (struct line_range){first, has_last ? strtoul(*text + 1, text, 10) : first, true};
}

static void add_member(struct class *class, char *line)
{
    struct member member = {.new_name = split_at_arrow(line), .order = class->members.count};
    member.lines = read_range(&line);
    char *open = strchr(line, '('), *close = open ? strchr(open, ')') : NULL;
    if (!close || !member.new_name)
        return; /* a field */
    close += close[1] == ':' ? 2 : 1;
    member.original_lines = read_range(&close);
    *open = 0;
    char *space = strchr(line, ' '), *name = space ? space + 1 : line, *dot = strrchr(name, '.');
    if (dot)
        *dot = 0;
    member.class = dot ? name : NULL;
    member.name = dot ? dot + 1 : name;
    vector_push(&class->members, member);
}

static const char *read_source(char *comment)
{
    static const char key[] = "\"fileName\":\"";
    char *name = strstr(comment, "\"sourceFile\"") ? strstr(comment, key) : NULL;
    if (!name)
        return NULL;
    name += strlen(key);
    name[strcspn(name, "\"")] = 0;
    return name;
}

static int compare_members(const void *left, const void *right)
{
    const struct member *a = left, *b = right;
    return strcmp(a->new_name, b->new_name) ?: COMPARE(a->order, b->order);
}

static struct class *find_class(struct proguard *mapping, const struct table *table,
                                const char *name, size_t length)
{
    size_t number = table_get(table, key_of(name, length));
    struct class *class = number ? &mapping->classes.items[number - 1] : NULL;
    if (!class || !class->body)
        return class;
    for (char *line = TAKE(class->body), *next; line < class->end; line = next) {
        next = line + strlen(line) + 1;
        line += strspn(line, " \t");
        if (*line == '#')
            class->source = class->source ?: read_source(line);
        else
            add_member(class, line);
    }
    if (class->members.count)
        qsort(class->members.items, class->members.count, sizeof(struct member), compare_members);
    return class;
}

const char *proguard_find_class(struct proguard *mapping, const char *class)
{
    size_t number = table_get(&mapping->by_new_name, key_of(class, strlen(class)));
    return number ? mapping->classes.items[number - 1].name : NULL;
}

/* Without a comment that says otherwise, a class is in the Java file of its outermost class. */
static const char *source_of(struct proguard *mapping, const char *name)
{
    const struct class *class = find_class(mapping, &mapping->by_name, name, strlen(name));
    if (class && class->source)
        return class->source;
    const char *dot = strrchr(name, '.'), *simple = dot ? dot + 1 : name;
    AUTO_FREE char *file = must_format("%.*s.java", (int)strcspn(simple, "$"), simple);
    return string_pool_keep(&mapping->strings, file);
}

static void add_frame(struct proguard *mapping, const char *class, const char *name, uint32_t line,
                      java_frames *out)
{
    AUTO_FREE char *method = must_format("%s.%s", class, name);
    vector_push(out, (struct java_frame){string_pool_keep(&mapping->strings, method),
                                         source_of(mapping, class), line});
}

struct member_run {
    const struct member *first, *after;
};

static struct member_run members_named(const struct class *class, const char *name)
{
    size_t low = 0, count = class->members.count;
    if (!count)
        return (struct member_run){0};
    const struct member *members = class->members.items;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (strcmp(members[middle].new_name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    size_t after = low;
    while (after < count && !strcmp(members[after].new_name, name))
        after++;
    return (struct member_run){members + low, members + after};
}

/*
 * Neighbours with one range are a chain of inlined calls, the innermost first. A caller has a
 * single original line, whereas ProGuard may give two overloads the same lines.
 */
static bool is_called_by_next(const struct member *member, const struct member *after)
{
    const struct member *next = member + 1;
    return next < after && member->lines.is_given && next->lines.is_given &&
           member->lines.first == next->lines.first && member->lines.last == next->lines.last &&
           next->original_lines.is_given && next->original_lines.first == next->original_lines.last;
}

static uint32_t original_line(const struct member *member, uint32_t line)
{
    const struct line_range *original = &member->original_lines;
    if (line == PROGUARD_NO_LINE)
        return 0;
    if (!original->is_given)
        return line;
    bool is_parallel = member->lines.is_given &&
                       original->last - original->first == member->lines.last - member->lines.first;
    return original->first + (is_parallel ? line - member->lines.first : 0);
}

static bool is_same_method(const struct member *a, const struct member *b)
{
    return !strcmp(a->name, b->name) && !strcmp(a->class ?: "", b->class ?: "");
}

/* The chains that may be meant, and the distinct methods that they end in. */
struct choice {
    struct member_run chain;
    size_t chains, count;
    const struct member *methods[MAX_ALTERNATIVES];
};

static void choose(struct choice *choice, struct member_run chain)
{
    choice->chain = chain;
    choice->chains++;
    for (size_t i = 0; i < choice->count; i++) {
        if (is_same_method(choice->methods[i], chain.after - 1))
            return;
    }
    if (choice->count < MAX_ALTERNATIVES)
        choice->methods[choice->count++] = chain.after - 1;
}

static void add_alternatives(struct proguard *mapping, const struct class *class,
                             const struct choice *choice, java_frames *out)
{
    const char *owner = choice->methods[0]->class ?: class->name;
    AUTO_BUFFER struct buffer names = {0};
    for (size_t i = 0; i < choice->count; i++) {
        const char *other = choice->methods[i]->class ?: class->name;
        bool is_elsewhere = strcmp(other, owner) != 0;
        buffer_printf(&names, "%s%s%s%s", i ? "|" : "", is_elsewhere ? other : "",
                      is_elsewhere ? "." : "", choice->methods[i]->name);
    }
    buffer_printf(&names, "%s", choice->count == MAX_ALTERNATIVES ? "|..." : "");
    add_frame(mapping, owner, buffer_string(&names), 0, out);
}

bool proguard_retrace(struct proguard *mapping, const char *method, uint32_t line, java_frames *out)
{
    out->count = 0;
    const char *dot = strrchr(method, '.');
    const struct class *class =
        dot ? find_class(mapping, &mapping->by_new_name, method, dot - method) : NULL;
    if (!class)
        return false;
    struct choice in_range = {0}, rangeless = {0}, any = {0};
    struct member_run run = members_named(class, dot + 1);
    for (struct member_run chain = {run.first, run.first}; chain.first != run.after;
         chain.first = chain.after) {
        while (is_called_by_next(chain.after++, run.after))
            continue;
        const struct line_range *lines = &chain.first->lines;
        choose(&any, chain);
        if (!lines->is_given)
            choose(&rangeless, chain);
        else if (line >= lines->first && line <= lines->last)
            choose(&in_range, chain);
    }
    const struct choice *choice = line == PROGUARD_NO_LINE ? &any
                                  : in_range.chains        ? &in_range
                                  : rangeless.chains       ? &rangeless
                                                           : &any;
    if (!choice->chains) {
        /* A method that is not listed has kept its name and its lines. */
        add_frame(mapping, class->name, dot + 1, line == PROGUARD_NO_LINE ? 0 : line, out);
    } else if (choice == &any || choice->chains > 1) {
        add_alternatives(mapping, class, choice, out);
    } else {
        for (const struct member *member = choice->chain.after;
             member != choice->chain.first && out->count < MAX_INLINE_DEPTH;) {
            member--;
            add_frame(mapping, member->class ?: class->name, member->name,
                      original_line(member, line), out);
        }
    }
    return true;
}
