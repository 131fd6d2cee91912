/* Opening a cursor, and turning its options into a range of positions. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/options.h"
#include "reader/kept.h"

/* A bound counted from 1, where negative ones count back from `end`. 0 is before everything. */
static uint64_t from_start(int64_t bound, uint64_t end)
{
    if (bound >= 0)
        return (uint64_t)bound;
    uint64_t back = -(uint64_t)bound;
    return back > end ? 0 : end + 1 - back;
}

/* `from` and `to` as a range of versions or positions. */
static struct range resolve(const beck_read_options *options, uint64_t end)
{
    return (struct range){
        max_u64(from_start(options->from, end), 1),
        options->to == 0 ? UINT64_MAX : from_start(options->to, end),
    };
}

static int bound_versions(beck_cursor *cursor, const beck_read_options *options, beck_error *error)
{
    struct leaf *stream = cursor->walk.stream;
    struct index seen = stream->lookup.index;
    if (options->from < 0 || options->to < 0) {
        int rc = beck__index_clip(&cursor->follower.reader->indexes, &seen,
                                  cursor->follower.snapshot.head.position, error);
        if (rc < 0)
            return rc;
    }
    struct range versions = resolve(options, seen.state.count);
    stream->min_ordinal = versions.low - 1;
    stream->max_ordinal = versions.high;
    return 0;
}

/* keep_last() for a cursor that has to fetch events to select them. */
static int keep_last_fetched(beck_cursor *cursor, uint64_t count, beck_error *error)
{
    struct range whole = cursor->range;
    beck__walk_rewind(&cursor->walk, true);
    int rc = 1;
    for (uint64_t kept = 1; kept <= count && (rc = beck__cursor_select(cursor, error)) > 0;
         kept++) {
        cursor->batch_at++;
        if (kept % LONG_SEARCH == 0 && beck__cursor_check_cancel(cursor, error) < 0) {
            rc = BECK_EINTERRUPTED;
            break;
        }
    }
    if (rc > 0)
        whole.low = cursor->event.position;
    cursor->range = whole;
    cursor->batch_at = cursor->batch_size = 0;
    return rc;
}

/* Raises the range to its last `count` selected events, by walking back over them. Returns 1 if it
 * has so many, else 0. */
static int keep_last(beck_cursor *cursor, uint64_t count, beck_error *error)
{
    struct range rest = cursor->range;
    beck__walk_rewind(&cursor->walk, true);
    for (uint64_t steps = 1; count > 0; steps++) {
        uint64_t skipped = count;
        int rc = steps % LONG_SEARCH_SKIPS == 0 ? beck__cursor_check_cancel(cursor, error) : 0;
        if (rc == 0)
            rc = beck__cursor_skip(cursor, &rest, &skipped, error);
        if (rc < 0 || skipped == 0)
            return rc;
        count -= skipped;
    }
    cursor->range.low = rest.high + 1;
    return 1;
}

/* Applies the stream's rule, and then `last`. The range was to start at the position `low`. */
static int narrow_to_kept(beck_cursor *cursor, const beck_read_options *options, uint64_t low,
                          beck_error *error)
{
    cursor->checks_markers = false; /* A first try may have set it. */
    int trimmed = options->whole ? beck__cursor_misses_trimmed(cursor, low, error) : 0;
    int expired = trimmed < 0 ? trimmed : beck__cursor_apply_rule(cursor, error);
    if (expired < 0)
        return expired;
    int rc = options->last == 0 ? 0
                                : (cursor_is_exact(cursor) ? keep_last : keep_last_fetched)(
                                      cursor, options->last, error);
    cursor->checks_markers = options->whole != 0;
    if (rc != 0 || !options->whole || trimmed + expired == 0)
        return rc < 0 ? rc : 0;
    return beck__fail(error, BECK_ETRIMMED, "the start of the range %s (" WHOLE_REMEDY ")",
                      expired                       ? "has expired under a retention rule"
                      : cursor->walk.stream != NULL ? "was trimmed"
                                                    : "may have been trimmed");
}

static int apply_list(beck_cursor *cursor, const beck_read_options *options, beck_error *error)
{
    const struct snapshot *snapshot = &cursor->follower.snapshot;
    const uint64_t *listed = cursor->listed = options->positions;
    size_t count = cursor->listed_count = options->position_count;
    for (size_t i = 0; i < count; i++) {
        if (listed[i] <= (i == 0 ? 0 : listed[i - 1]))
            return beck__fail(error, BECK_EINVAL, "the positions must ascend, from 1");
    }
    cursor->ceiling = count == 0 ? 0 : listed[count - 1];
    cursor->range = (struct range){count == 0 ? 1 : listed[0], cursor->ceiling};
    cursor->remaining = UINT64_MAX;
    if (cursor->ceiling > snapshot->head.position)
        return beck__fail(error, BECK_ERANGE, "position %" PRIu64 " is past the head, %" PRIu64,
                          cursor->ceiling, snapshot->head.position);
    return count > 0 && listed[0] <= snapshot->floor.position
               ? beck__reader_fail_trimmed(snapshot, listed[0] - 1, error)
               : 0;
}

static bool narrows_list(const beck_read_options *options)
{
    return options->stream != NULL || options->query != NULL || options->reverse ||
           (options->from | options->to | options->since_us | options->until_us) != 0 ||
           (options->after | options->before | options->last | options->limit | options->whole) !=
               0;
}

static int apply_options(struct follower *follower, const void *given, beck_error *error)
{
    beck_cursor *cursor = (beck_cursor *)follower;
    const beck_read_options *options = given;
    int rc = beck__walk_refresh(&cursor->walk, error);
    if (rc < 0 || options->positions != NULL)
        return rc < 0 ? rc : apply_list(cursor, options, error);
    uint64_t head = cursor->follower.snapshot.head.position;
    struct range range = {1, UINT64_MAX};
    uint64_t floor = cursor->follower.snapshot.floor.position;
    if (options->after != 0 && options->after < floor)
        return beck__reader_fail_trimmed(&cursor->follower.snapshot, options->after, error);
    if (cursor->walk.stream != NULL)
        rc = bound_versions(cursor, options, error);
    else
        range = resolve(options, head);

    range.low = max_u64(range.low, min_u64(options->after, INDEX_MAX_POSITION) + 1);
    cursor->ceiling = options->before == 0 ? range.high : min_u64(range.high, options->before - 1);
    if (options->until_us < 0)
        cursor->ceiling = 0;
    cursor->range = (struct range){max_u64(range.low, floor + 1), min_u64(cursor->ceiling, head)};
    cursor->since_us = options->since_us;
    cursor->since_own_time = options->since_own_time != 0;
    cursor->until_us = options->until_us;
    if (rc == 0)
        rc = beck__cursor_bound_range(cursor, error);
    if (rc == 0)
        rc = narrow_to_kept(cursor, options, range.low, error);

    beck__walk_rewind(&cursor->walk, options->reverse);
    cursor->remaining = options->limit == 0 ? UINT64_MAX : options->limit;
    cursor->position = options->after;
    return rc;
}

static int start(beck_cursor *cursor, beck_reader *reader, const beck_read_options *options,
                 beck_error *error)
{
    struct slice stream = slice_of("");
    if (options->stream != NULL && strcmp(options->stream, NAME_ALL) != 0) {
        int rc = beck__name_check(NAME_STREAM, options->stream, &stream, error);
        if (rc < 0)
            return rc;
        slice_copy(cursor->stream, stream);
        stream.text = cursor->stream;
    }
    cursor->filter = options->filter;
    cursor->is_cancelled = options->is_cancelled;
    cursor->context = options->context;
    cursor->origin.locator = reader_locator(reader, &cursor->follower.snapshot);
    int rc = beck__walk_init(&cursor->walk, &reader->source, stream, options->query, error);
    cursor->walk.seeks_left = LONG_SEARCH_SEEKS;
    return rc < 0 ? rc
                  : beck__follower_start(&cursor->follower, reader, options->durable, apply_options,
                                         options, error);
}

int beck_cursor_open(beck_reader *reader, const beck_read_options *given, beck_cursor **out,
                     beck_error *error)
{
    if (out != NULL)
        *out = NULL;
    if (reader == NULL || out == NULL)
        return beck__fail_null(error);
    beck_read_options options;
    int rc = beck__options_read(&options, sizeof options, given, error);
    if (rc < 0)
        return rc;
    if (options.positions != NULL && narrows_list(&options))
        return beck__fail(error, BECK_EINVAL, "`positions` goes only with `filter` and `durable`");
    beck_cursor *cursor = malloc(sizeof *cursor);
    if (cursor == NULL)
        return beck__fail_memory(error);
    memset(cursor, 0, offsetof(beck_cursor, record));
    rc = start(cursor, reader, &options, error);
    if (rc < 0)
        beck_cursor_close(cursor);
    else
        *out = cursor;
    return rc;
}

void beck_cursor_close(beck_cursor *cursor)
{
    if (cursor == NULL)
        return;
    beck__follower_fini(&cursor->follower);
    beck__walk_fini(&cursor->walk);
    beck__origin_cache_fini(&cursor->origin);
    free(cursor);
}
