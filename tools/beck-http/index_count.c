#include "index_count.h"

#include "common/scope_query.h"

static beck_query *query_of(const beck_index_info *info)
{
    switch (info->kind) {
    case BECK_KIND_CATEGORY:
        return beck_query_category(info->name);
    case BECK_KIND_TYPE:
        return beck_query_type(info->name);
    case BECK_KIND_TAG:
        return beck_query_tag(info->name);
    default:
        return beck_query_stream(info->name);
    }
}

int index_count(struct request *request, beck_reader *reader, const beck_index_info *info,
                enum expired expired, uint64_t *count, beck_error *error)
{
    beck_query *query = query_of(info);
    int rc = request_check(request, error); /* A short count would not notice. */
    if (rc == 0)
        rc = beck_query_check(query, error);
    /* Only a derived stream can have a name in the scope and events outside it. */
    if (rc == 0 && info->kind == BECK_KIND_DERIVED)
        rc = scope_confine(request->scope, &query, WITH_NOTICES, error);
    beck_read_options options = {sizeof options, .query = query, .before = info->last_position + 1};
    if (info->kind == BECK_KIND_STREAM && expired == WITHOUT_EXPIRED) {
        options.stream = info->name;
        options.query = NULL;
    }
    beck_cursor *cursor = NULL;
    if (rc == 0 && (rc = beck_cursor_open(reader, &options, &cursor, error)) == 0) {
        request_watch(request, cursor);
        rc = beck_cursor_count(cursor, count, error);
        request_watch(request, NULL);
    }
    beck_cursor_close(cursor);
    beck_query_free(query);
    return rc;
}
