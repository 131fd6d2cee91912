/* Counting what a cursor has left, and finding where it would end. */
#include "reader/cursor.h"

int beck__cursor_skip(beck_cursor *cursor, struct range *range, uint64_t *count, beck_error *error)
{
    uint64_t wanted = *count;
    int rc;
    do {
        *count = wanted;
        rc = beck__walk_skip(&cursor->walk, range, count, error);
    } while (rc == BECK__EPAUSED && (rc = beck__cursor_check_cancel(cursor, error)) == 0);
    return rc;
}

/* Steps over some events on the indexes alone, and counts them. None means the end. */
static int pass_unfetched(beck_cursor *cursor, uint64_t *count, beck_error *error)
{
    cursor_put_back(cursor);
    struct walk *walk = &cursor->walk;
    uint64_t most = cursor->remaining;
    int rc;
    do {
        *count = most;
        rc = beck__cursor_refresh(cursor, error);
        if (rc == 0)
            rc = beck__cursor_skip(cursor, &cursor->range, count, error);
    } while (beck__cursor_retries(cursor, &rc, error));
    if (rc < 0)
        return reader_result(cursor->follower.reader, rc, error);

    cursor->remaining -= *count;
    if (*count == 0)
        cursor_reach_end(cursor);
    else if (*count == most)
        cursor->position = walk->reverse ? cursor->range.high + 1 : cursor->range.low - 1;
    return 0;
}

int beck_cursor_count(beck_cursor *cursor, uint64_t *count, beck_error *error)
{
    if (cursor == NULL || count == NULL)
        return beck__fail_null(error);
    bool uses_indexes_only = cursor_is_exact(cursor) && cursor->listed == NULL &&
                             cursor->follower.reader->before_read == NULL;
    uint64_t steps_between_checks = uses_indexes_only ? LONG_SEARCH_SKIPS : LONG_SEARCH;
    *count = 0;
    for (uint64_t steps = 1;; steps++) {
        uint64_t passed = 1;
        const beck_event *event = NULL;
        int rc = uses_indexes_only ? pass_unfetched(cursor, &passed, error)
                                   : beck_cursor_next(cursor, &event, error);
        if (rc < 0 || (uses_indexes_only ? passed == 0 : event == NULL))
            return rc;
        *count += passed;
        if (steps % steps_between_checks == 0 &&
            (rc = beck__cursor_check_cancel(cursor, error)) < 0)
            return rc;
    }
}

int beck_cursor_final_position(beck_cursor *cursor, uint64_t *position, beck_error *error)
{
    if (cursor == NULL || position == NULL)
        return beck__fail_null(error);
    cursor_put_back(cursor);
    /* A refresh can narrow the range by time, which must not be undone. */
    int rc;
    do
        rc = beck__cursor_refresh(cursor, error);
    while (beck__cursor_retries(cursor, &rc, error));
    if (rc < 0)
        return reader_result(cursor->follower.reader, rc, error);
    struct range range = cursor->range;
    uint64_t remaining = cursor->remaining;
    uint64_t most = range.low <= range.high ? range.high - range.low + 1 : 0;
    if (remaining > most) {
        *position = beck__cursor_end_position(cursor);
        return 0;
    }
    uint64_t present = cursor->position;
    uint64_t count;
    rc = beck_cursor_count(cursor, &count, error);
    *position = cursor->position;

    cursor->batch_at = cursor->batch_size = 0;
    cursor->range = range;
    cursor->remaining = remaining;
    cursor->position = present;
    beck__walk_rewind(&cursor->walk, cursor->walk.reverse);
    return rc;
}
