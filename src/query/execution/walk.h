/*
 * Executing a query on the indexes: lazily, in either direction, and without fetching events.
 *
 * A matcher counts as its hints (see index_hints.h), and a category without an index may count as a
 * wider one (see category.h). A negation of either counts as everything. A walk with either is not
 * *exact*: it yields too much, and each event has to be fetched and passed to beck__walk_accepts().
 */
#ifndef BECK_QUERY_EXECUTION_WALK_H
#define BECK_QUERY_EXECUTION_WALK_H

#include "query/execution/leaf.h"
#include "query/language/query.h"

/* A long search has stopped early, and can be resumed. */
#define BECK__EPAUSED (-1001)

struct walk_node;

/* The positions from `low` to `high`, both included. Empty if low > high. */
struct range {
    uint64_t low;
    uint64_t high;
};

struct walk {
    const struct index_source *source;
    void *nodes; /* One allocation for all nodes. */
    struct walk_node *root;
    struct leaf *stream;    /* The leaf of the stream that it was given, or NULL. */
    size_t max_hint_values; /* Longer hints are left out. */
    bool reverse;
    bool is_exact;
    bool tries_positions;   /* It may step through the range with no index to end that. */
    bool has_unindexed;     /* Some category has no index of its own. */
    bool has_listed;        /* It has looked for the streams of those at some time, */
    bool has_current_lists; /* and since the last refresh. */
    uint64_t next_key;      /* Where the last step left off. */
    uint64_t seeks_left;    /* Until a step fails with BECK__EPAUSED. At first, no limit. */
};

/* Selects the events that are in `stream` and that `query` selects. `stream` may be empty and
 * `query` NULL, and both are borrowed. The walk is empty until it is refreshed. It needs
 * beck__walk_fini() also after a failure. */
int beck__walk_init(struct walk *walk, const struct index_source *source, struct slice stream,
                    const beck_query *query, beck_error *error);
void beck__walk_fini(struct walk *walk);

/* Looks every name up again, to cover a newer head. */
int beck__walk_refresh(struct walk *walk, beck_error *error);

/* Finds every index again, to go on at the same head. See beck__leaf_reopen(). */
int beck__walk_reopen(struct walk *walk, beck_error *error);

/* Sets the direction, and applies any change to the stream's bounds. */
void beck__walk_rewind(struct walk *walk, bool reverse);

/* Takes up to `*count` selected positions off the near end of `range`. None means that the range is
 * used up. The range must not reach past the head that the walk covers. */
int beck__walk_take(struct walk *walk, struct range *range, uint64_t *positions, size_t *count,
                    beck_error *error);

/* Visits the leaves until a visit returns something other than 0, and returns that. */
typedef int leaf_visit(struct leaf *leaf, void *context, beck_error *error);
int beck__walk_each_leaf(const struct walk *walk, leaf_visit *visit, void *context,
                         beck_error *error);

/* Whether the walk may select an event that only the leaves with `has_trimmed` can have. */
bool beck__walk_has_trimmed(const struct walk *walk);

/* Returns 0 if the ends of its indexes alone show that the walk has nothing in `range`, which ends
 * at the floor. Otherwise returns 1. */
int beck__walk_may_have(const struct walk *walk, struct range range, beck_error *error);

static inline bool walk_is_exact(const struct walk *walk)
{
    return walk->is_exact;
}

/* Whether an event that the walk has yielded is selected. Returns 1 or 0. */
int beck__walk_accepts(const struct walk *walk, const struct record *event, beck_error *error);

/* Whether it would be, with some payload and metadata. */
int beck__walk_may_accept(const struct walk *walk, const struct record *event, beck_error *error);

/* Like beck__walk_take(), but only counts them. */
int beck__walk_skip(struct walk *walk, struct range *range, uint64_t *count, beck_error *error);

#endif
