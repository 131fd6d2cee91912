/* Stepping through events. */
#include "reader/cursor.h"

#include <inttypes.h>

#include "log/decode.h"
#include "query/execution/timeline.h"

/* Only a few dozen cache lines can load at once, and a record's first line also waits for the page
 * tables. So a batch prefetches the first line of many records, and all lines of a few. */
#define PREFETCH_STARTS 32
#define PREFETCH_DISTANCE 5
#define MAX_PREFETCH_BYTES 768

static int find_time(beck_cursor *cursor, int64_t time_us, bool by_own_time, uint64_t *position,
                     beck_error *error)
{
    struct follower *follower = &cursor->follower;
    return (by_own_time ? beck__timeline_find_own : beck__timeline_find)(
        &follower->reader->source, &follower->locator, time_us, follower->snapshot.head.position,
        position, error);
}

static int bound_times(beck_cursor *cursor, beck_error *error)
{
    uint64_t head = cursor->follower.snapshot.head.position;
    if (cursor->until_us > 0) {
        /* Search from the floor: `until_us` limits the resume position even below the range. */
        uint64_t position = cursor->follower.snapshot.floor.position + 1;
        int rc = find_time(cursor, cursor->until_us, false, &position, error);
        if (rc < 0)
            return rc;
        if (position <= head) {
            cursor->ceiling = min_u64(cursor->ceiling, position - 1);
            cursor->range.high = min_u64(cursor->range.high, cursor->ceiling);
            cursor->until_us = 0;
        }
    }
    if (cursor->since_us > 0) {
        uint64_t position = min_u64(cursor->range.low, head + 1);
        int rc = find_time(cursor, cursor->since_us, cursor->since_own_time, &position, error);
        if (rc < 0)
            return rc;
        cursor->range.low = max_u64(cursor->range.low, position);
        if (position <= head)
            cursor->since_us = 0;
    }
    return 0;
}

/* The head comes from shared memory, which has no checksums. If it is too high, a walk that tries
 * each position could go on for days. */
static int check_last_position(beck_cursor *cursor, beck_error *error)
{
    const struct range *range = &cursor->range;
    if (!cursor->walk.tries_positions || range->low > range->high ||
        range->high <= cursor->follower.snapshot.floor.position)
        return 0;
    uint64_t place;
    return locate_places(&cursor->follower.locator, INDEX_PRIMARY, &range->high, 1, &place, error);
}

int beck__cursor_bound_range(beck_cursor *cursor, beck_error *error)
{
    int rc = bound_times(cursor, error);
    return rc < 0 ? rc : check_last_position(cursor, error);
}

/* Whether a trim has overtaken the cursor. */
static bool is_behind(const beck_cursor *cursor)
{
    return cursor->range.low <=
           min_u64(cursor->range.high, cursor->follower.snapshot.floor.position);
}

int beck__cursor_refresh(beck_cursor *cursor, beck_error *error)
{
    struct follower *follower = &cursor->follower;
    if (!follower->must_reopen && !follower->has_new_head)
        return 0;
    if (is_behind(cursor) && cursor->known == NULL)
        return beck__reader_fail_trimmed(&follower->snapshot, cursor->range.low - 1, error);
    int rc =
        (follower->has_new_head ? beck__walk_refresh : beck__walk_reopen)(&cursor->walk, error);
    if (rc == 0)
        rc = beck__cursor_bound_range(cursor, error);
    if (rc == 0 && cursor->after_refresh != NULL)
        rc = cursor->after_refresh(cursor, error);
    if (rc == 0)
        follower->must_reopen = follower->has_new_head = false;
    return rc;
}

bool beck__cursor_retries(beck_cursor *cursor, int *rc, beck_error *error)
{
    /* A cursor without gaps may be behind during its refresh, whose failure would only repeat. */
    bool may_repeat =
        cursor->known != NULL && (cursor->follower.must_reopen || cursor->follower.has_new_head);
    bool has_moved = follower_retries(&cursor->follower, rc, error);
    if (!is_read_failure(*rc))
        return false;
    cursor_put_back(cursor);
    /* A trimmed record looks damaged. The next step reports the trim instead. */
    return has_moved || (*rc == BECK_EDAMAGED && is_behind(cursor) && !may_repeat);
}

uint64_t beck__cursor_end_position(const beck_cursor *cursor)
{
    uint64_t least = cursor->walk.reverse ? 0 : cursor->position;
    uint64_t last = min_u64(cursor->ceiling, cursor->follower.snapshot.head.position);
    const struct leaf *stream = cursor->walk.stream;
    if (stream == NULL || stream->lookup.index.state.count <= stream->max_ordinal)
        return max_u64(least, last);
    /* The cursor has not dealt with the stream's first event beyond its range of versions. */
    uint64_t beyond;
    if (index_read_one(&cursor->follower.reader->indexes, &stream->lookup.index,
                       stream->max_ordinal, &beyond, NULL) < 0)
        return least;
    return max_u64(least, min_u64(last, beyond - 1));
}

static void prefetch_first(beck_cursor *cursor)
{
    size_t count = cursor->batch_size;
    cursor->prefetch_size =
        atomic_load_explicit(&cursor->follower.reader->record_size, memory_order_relaxed);
    beck__fetch_aim(&cursor->follower.locator.fetcher, cursor->places, count, cursor->addresses);
    for (size_t i = 0; i < min_u64(count, PREFETCH_STARTS); i++)
        fetch_prefetch_start(cursor->addresses[i]);
    for (size_t i = 0; i < min_u64(count, PREFETCH_DISTANCE); i++)
        fetch_prefetch(cursor->addresses[i], cursor->prefetch_size);
}

/* beck__walk_take() for a list of positions. */
static void take_listed(beck_cursor *cursor, size_t *count)
{
    const uint64_t *listed = cursor->listed;
    size_t at = 0;
    for (size_t end = cursor->listed_count; at < end;) {
        size_t middle = at + (end - at) / 2;
        if (listed[middle] < cursor->range.low)
            at = middle + 1;
        else
            end = middle;
    }
    *count = min_u64(*count, cursor->listed_count - at);
    memcpy(cursor->positions, listed + at, *count * sizeof *listed);
    cursor->range.low =
        at + *count < cursor->listed_count ? listed[at + *count] : cursor->range.high + 1;
}

int beck__cursor_check_cancel(beck_cursor *cursor, beck_error *error)
{
    cursor->walk.seeks_left = LONG_SEARCH_SEEKS;
    if (cursor->is_cancelled != NULL && cursor->is_cancelled(cursor->context))
        return beck__fail(error, BECK_EINTERRUPTED, "the search was cancelled");
    return beck__follower_check_interrupt(&cursor->follower, error);
}

/* An intersection can seek through all of its indexes without finding a position. */
static int take_walked(beck_cursor *cursor, size_t *count, beck_error *error)
{
    size_t wanted = *count;
    /* The first try has only the seeks that earlier steps have left, so it is no long search. */
    for (bool is_first = true;; is_first = false) {
        *count = wanted;
        int rc = beck__walk_take(&cursor->walk, &cursor->range, cursor->positions, count, error);
        if (rc != BECK__EPAUSED || (rc = beck__cursor_check_cancel(cursor, error)) < 0)
            return rc;
        if (cursor->pauses_in_walk && !is_first)
            return BECK__EPAUSED;
    }
}

static int load_batch(beck_cursor *cursor, beck_error *error)
{
    cursor->batch_at = cursor->batch_size = 0;
    /* A small limit needs few positions, unless a matcher or a filter may reject them. */
    size_t count =
        cursor_is_exact(cursor) ? min_u64(CURSOR_BATCH, cursor->remaining) : CURSOR_BATCH;
    int rc = beck__cursor_refresh(cursor, error);
    if (rc == 0 && cursor->listed != NULL)
        take_listed(cursor, &count);
    else if (rc == 0)
        rc = take_walked(cursor, &count, error);
    if (rc < 0 || count == 0)
        return rc;
    assert(count <= CURSOR_BATCH);
    cursor->batch_size = count;
    rc = locate_places(&cursor->follower.locator, INDEX_PRIMARY, cursor->positions, count,
                       cursor->places, error);
    if (rc == 0 && count > 1)
        prefetch_first(cursor);
    return rc;
}

PREFETCHER prefetch_next(const beck_cursor *cursor)
{
    size_t ahead = cursor->batch_at + PREFETCH_DISTANCE;
    if (ahead < cursor->batch_size)
        fetch_prefetch(cursor->addresses[ahead], 0);
}

/* A store's records tend to be of one size. Other threads read this, so it is seldom written. */
static void note_size(beck_cursor *cursor)
{
    size_t size = min_u64(cursor->record.size + 32, MAX_PREFETCH_BYTES);
    if (size > cursor->prefetch_size + 64 || size + 256 < cursor->prefetch_size)
        atomic_store_explicit(&cursor->follower.reader->record_size, (uint32_t)size,
                              memory_order_relaxed);
}

/* The time that the first event of a batch takes tells whether the rest is in memory. */
static inline int fetch_event(beck_cursor *cursor, beck_error *error)
{
    struct io *io = &cursor->follower.reader->io;
    size_t at = cursor->batch_at;
    bool is_probe = at == 0 && cursor->batch_size > 2;
    uint64_t began_ns = is_probe ? io->ops->monotonic_ns(io) : 0;
    bool is_advised = is_probe && io_is_cold(io, began_ns);
    if (is_advised)
        beck__fetch_advise(&cursor->follower.locator.fetcher, cursor->places, cursor->batch_size);
    prefetch_next(cursor);
    int rc = locate_event_at(&cursor->follower.locator, cursor->positions[at], cursor->places[at],
                             &cursor->record, error);
    if (is_probe && rc == 0)
        note_size(cursor);
    if (is_probe && !is_advised && io_was_cold(io, began_ns))
        beck__fetch_advise(&cursor->follower.locator.fetcher, cursor->places + 1,
                           cursor->batch_size - 1);
    return rc;
}

/* After an event that is not selected. `passed` counts those of the present step. */
static int check_search(beck_cursor *cursor, uint64_t passed, beck_error *error)
{
    int rc = ++cursor->rejected % LONG_SEARCH == 0 ? beck__cursor_check_cancel(cursor, error) : 0;
    if (rc < 0 || !cursor->pauses || passed % LONG_SEARCH != 0)
        return rc;
    cursor->position = cursor->positions[cursor->batch_at - 1];
    return BECK__EPAUSED;
}

int beck__cursor_select(beck_cursor *cursor, beck_error *error)
{
    for (uint64_t passed = 0;; passed++, cursor->batch_at++) {
        int rc = passed == 0 ? 0 : check_search(cursor, passed, error);
        if (rc == 0 && cursor->batch_at == cursor->batch_size)
            rc = load_batch(cursor, error);
        if (rc < 0 || cursor->batch_size == 0)
            return rc;
        rc = fetch_event(cursor, error);
        /* A matcher on the content would pass over the marker. */
        if (rc == 0 && cursor->checks_markers && cursor->record.is_expired &&
            (rc = beck__walk_may_accept(&cursor->walk, &cursor->record, error)) > 0)
            rc = beck__fail(error, BECK_ETRIMMED,
                            "position %" PRIu64 " has expired under a retention rule (" WHOLE_REMEDY
                            ")",
                            cursor->record.position);
        if (rc == 0)
            rc = walk_is_exact(&cursor->walk)
                     ? 1
                     : beck__walk_accepts(&cursor->walk, &cursor->record, error);
        if (rc < 0)
            return rc;
        if (rc == 0)
            continue;
        record_lend(&cursor->record, &cursor->event, cursor->tags);
        if (cursor->filter == NULL || cursor->filter(cursor->context, &cursor->event))
            return 1;
    }
}

static int ask_hook(beck_cursor *cursor, beck_error *error)
{
    beck_reader *reader = cursor->follower.reader;
    cursor->origin.locator.build = cursor->follower.snapshot.build;
    int rc = follower_check_history(&cursor->follower, 0, error);
    if (rc == 0)
        rc = beck__origin_of_event(reader, &cursor->record, &cursor->origin, error);
    if (rc < 0)
        return rc;
    const struct buffer *metadata = &cursor->origin.bytes;
    const char *reason =
        reader->before_read(reader->context, &cursor->event, metadata->data, metadata->size);
    if (reason == NULL)
        return 1;
    return beck__fail(error, BECK_EREFUSED, "position %" PRIu64 ", of \"%s\", was refused: %s",
                      cursor->event.position, cursor->event.stream, reason);
}

static inline void pass_event(beck_cursor *cursor)
{
    cursor->position = cursor->positions[cursor->batch_at++];
    cursor->remaining--;
}

/* The common case: an intact event in a mapping, with no matcher, filter or hook to ask. */
static inline bool try_fast_step(beck_cursor *cursor)
{
    size_t at = cursor->batch_at;
    if (at == cursor->batch_size || cursor->remaining == 0 || !cursor_is_exact(cursor) ||
        cursor->follower.reader->before_read != NULL)
        return false;
    struct fetcher *fetcher = &cursor->follower.locator.fetcher;
    uint32_t size;
    const uint8_t *bytes = fetch_mapped(fetcher, cursor->places[at], &size);
    struct record record;
    if (bytes == NULL ||
        record_decode(bytes, size, fetcher->salt, cursor->places[at], &record) != RECORD_VALID ||
        record.kind != RECORD_EVENT || record.position != cursor->positions[at])
        return false;
    record_lend(&record, &cursor->event, cursor->tags);
    prefetch_next(cursor);
    pass_event(cursor);
    return true;
}

int beck_cursor_next(beck_cursor *cursor, const beck_event **event, beck_error *error)
{
    if (cursor == NULL || event == NULL)
        return beck__fail_null(error);
    *event = &cursor->event;
    if (try_fast_step(cursor))
        return 1;
    int rc;
    do {
        rc = cursor->remaining == 0 ? 0 : beck__cursor_select(cursor, error);
        if (rc > 0 && cursor->follower.reader->before_read != NULL)
            rc = ask_hook(cursor, error);
    } while (beck__cursor_retries(cursor, &rc, error));
    if (rc > 0)
        pass_event(cursor);
    else if (rc == 0)
        cursor_reach_end(cursor);
    *event = rc > 0 ? &cursor->event : NULL;
    return rc == BECK__EPAUSED ? rc : reader_result(cursor->follower.reader, rc, error);
}

uint64_t beck_cursor_position(const beck_cursor *cursor)
{
    return cursor == NULL ? 0 : cursor->position;
}
