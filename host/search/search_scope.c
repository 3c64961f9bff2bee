#include "host/search/search_scope.h"

struct error *search_scope_init(struct search_scope *scope, const struct object_search *search)
{
    *scope = (struct search_scope){
        .search = *search, .pool = search->pool, .copy_size = FILE_IMAGE_COPY_SIZE};
    if (!scope->pool)
        TRY(search_pool_create(search, 0, &scope->pool));
    scope->trees = search_pool_take_trees(scope->pool);
    return NULL;
}

void search_scope_deinit(struct search_scope *scope)
{
    search_pool_release_trees(scope->pool, scope->trees);
    if (!scope->search.pool)
        search_pool_destroy(scope->pool);
    vector_for_each (image, &scope->images)
        buffer_deinit(&image->bytes);
    vector_deinit(&scope->images);
    table_deinit(&scope->warned);
    string_pool_deinit(&scope->strings);
}

void search_scope_warn(struct search_scope *scope, const char *subject, const char *format, ...)
{
    uint64_t key = string_pool_intern(&scope->strings, subject);
    if (table_get(&scope->warned, key))
        return;
    table_put(&scope->warned, key, 1);
    va_list arguments;
    va_start(arguments, format);
    AUTO_FREE char *message = must_vformat(format, arguments);
    va_end(arguments);
    warning_emit(&scope->search.warnings, "%s", message);
}
