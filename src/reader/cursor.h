/* A cursor: a walk, the range that it has left, and a batch of positions taken from it. */
#ifndef BECK_READER_CURSOR_H
#define BECK_READER_CURSOR_H

#include "query/execution/walk.h"
#include "reader/follower.h"

#define CURSOR_BATCH 128

/* A search checks whether to give up after so many events, seeks in indexes, or skips. */
#define LONG_SEARCH 4096
#define LONG_SEARCH_SEEKS 65536
#define LONG_SEARCH_SKIPS 64

#define WHOLE_REMEDY "start later, such as after a snapshot, or do not ask for the whole range"

/* What a consumer or a group remembers beside its position. */
struct known_controls {
    uint64_t at_start; /* The last control record when it was created. */
    uint64_t derived;  /* That of a move, or the last to define a derived stream that it knows. */
};

/* After a move, a stream that was deleted since the first start must still be delivered. */
static inline void known_controls_move(struct known_controls *known, struct known_controls now)
{
    *known = (struct known_controls){min_u64(known->at_start, now.at_start), now.derived};
}

struct beck_cursor {
    struct follower follower;
    struct walk walk;
    struct range range; /* Not taken from the walk yet. Ends at the snapshot's head or sooner. */
    uint64_t ceiling;   /* The caller's upper bound, which following never passes. */
    uint64_t remaining; /* Of the limit. */
    uint64_t position;  /* The resume position. */
    int64_t since_us;   /* Time bounds that no event has reached yet, or 0. */
    int64_t until_us;
    beck_filter *filter;
    beck_cancel *is_cancelled;
    void *context;     /* For those two. */
    uint64_t rejected; /* Fetched and not selected, in all steps together. */
    bool since_own_time;
    bool checks_markers; /* An expired event is an error. */
    bool pauses; /* A long search returns BECK__EPAUSED now and then, with the position moved. */
    /* Also an intersection that finds nothing. That cannot move the position, so it is only for an
     * owner that steps on without a wait or a reopening, which would lose the progress. */
    bool pauses_in_walk;
    struct known_controls *known; /* Set for a cursor of gapless.h, like the next. */
    int (*after_refresh)(beck_cursor *cursor, beck_error *error);
    const uint64_t *listed; /* The only positions to read, or NULL. */
    size_t listed_count;
    struct origin_cache origin;
    size_t prefetch_size; /* How much to load ahead of the first records of a batch. */
    size_t batch_at;
    size_t batch_size;

    /* Not zeroed from here on. */
    struct record record;
    beck_event event;
    uint64_t positions[CURSOR_BATCH];
    uint64_t places[CURSOR_BATCH];
    const uint8_t *addresses[CURSOR_BATCH]; /* For prefetching. */
    const char *tags[BECK_MAX_TAGS];
    char stream[BECK_MAX_NAME + 1];
};

/* Turns the time bounds into positions, as far as the snapshot reaches them. Fails if the walk
 * would try positions that the primary index lacks. */
int beck__cursor_bound_range(beck_cursor *cursor, beck_error *error);

/* Whether the indexes alone say which events are selected. */
static inline bool cursor_is_exact(const beck_cursor *cursor)
{
    return walk_is_exact(&cursor->walk) && cursor->filter == NULL && !cursor->checks_markers;
}

/* Gives the rest of the batch back to the range. */
static inline void cursor_put_back(beck_cursor *cursor)
{
    if (cursor->batch_at < cursor->batch_size)
        *(cursor->walk.reverse ? &cursor->range.high : &cursor->range.low) =
            cursor->positions[cursor->batch_at];
    cursor->batch_at = cursor->batch_size = 0;
}

/* Makes the walk cover the snapshot, if the head has moved or files were replaced. */
int beck__cursor_refresh(beck_cursor *cursor, beck_error *error);

/* follower_retries() for a cursor. */
bool beck__cursor_retries(beck_cursor *cursor, int *rc, beck_error *error);

/* The resume position of a cursor that runs out before its limit. */
uint64_t beck__cursor_end_position(const beck_cursor *cursor);

static inline void cursor_reach_end(beck_cursor *cursor)
{
    beck__fetch_reset(&cursor->follower.locator.fetcher);
    if (cursor->remaining > 0)
        cursor->position = beck__cursor_end_position(cursor);
}

/* Fails with BECK_EINTERRUPTED if the caller wants a long search to end. */
int beck__cursor_check_cancel(beck_cursor *cursor, beck_error *error);

/* beck__walk_skip() that can be cancelled. */
int beck__cursor_skip(beck_cursor *cursor, struct range *range, uint64_t *count, beck_error *error);

/* Moves to the next selected event, lends it, and leaves it in the batch. Returns 1, or 0 at the
 * end of the range. */
int beck__cursor_select(beck_cursor *cursor, beck_error *error);

/* beck_cursor_wait() with a deadline. */
int beck__cursor_await(beck_cursor *cursor, uint64_t deadline, beck_error *error);

#endif
