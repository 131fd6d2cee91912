#include "query/execution/walk.h"

#include <stdlib.h>

#include "base/bytes.h"
#include "base/heap.h"
#include "base/inline.h"
#include "query/execution/index_hints.h"

struct walk_node {
    enum query_form form; /* For a matcher, QUERY_ALL. */
    bool is_exact;
    uint64_t key;      /* The answer to the last seek, which holds for every target up to it. */
    uint64_t most;     /* It yields no more keys than this. */
    uint64_t excluded; /* For a negation: its member has all keys that were tried below this. */
    const struct matcher *matcher;
    struct leaf *leaf;
    size_t count;
    void *members[]; /* In a union, a heap with the lowest key on top. */
};

/* Listing the streams of a category pays only if it spares so many events. Beside a busy writer it
 * takes milliseconds, so a follower does it again only if it is far behind. */
#define EVENTS_BEFORE_LISTING 16
#define EVENTS_BEFORE_RELISTING 65536
#define MAX_LISTED_STREAMS 131072

#define LEAF_BYTES (sizeof(struct walk_node) + sizeof(struct leaf))

static size_t group_bytes(size_t count)
{
    return sizeof(struct walk_node) + count * sizeof(void *);
}

static size_t count_members(const beck_query *query)
{
    size_t count = 0;
    for (const beck_query *member = query->members; member != NULL; member = member->sibling)
        count++;
    return count;
}

/* An upper bound on the memory that build() takes. */
static size_t bytes_for(const beck_query *query, size_t max_hint_values)
{
    size_t bytes = query->form == QUERY_INDEX ? LEAF_BYTES : group_bytes(0);
    if (query->form == QUERY_MATCH) {
        struct index_hints hints = beck__index_hints_of(query->matcher, max_hint_values);
        for (const struct index_hint *hint = hints.items; hint < hints.items + hints.count; hint++)
            bytes += sizeof(void *) + group_bytes(hint->count) + hint->count * LEAF_BYTES;
    }
    for (const beck_query *member = query->members; member != NULL; member = member->sibling)
        bytes += sizeof(void *) + bytes_for(member, max_hint_values);
    return bytes;
}

/* All nodes are cut from one allocation, of which `*room` is the rest. */
static struct walk_node *node_new(uint8_t **room, enum query_form form, size_t bytes)
{
    struct walk_node *node = (struct walk_node *)(void *)*room;
    *room += bytes;
    *node = (struct walk_node){.form = form, .is_exact = true};
    return node;
}

static struct walk_node *leaf_new(uint8_t **room, const beck_query *index)
{
    struct walk_node *node = node_new(room, QUERY_INDEX, LEAF_BYTES);
    node->leaf = (struct leaf *)(void *)node->members;
    beck__leaf_init(node->leaf, index);
    node->is_exact = leaf_is_exact(node->leaf);
    return node;
}

static void join(struct walk_node *group, struct walk_node *member)
{
    group->members[group->count++] = member;
    group->is_exact &= member->is_exact;
}

static struct walk_node *build_hint(uint8_t **room, const struct index_hint *hint)
{
    struct walk_node *any = node_new(room, QUERY_ANY, group_bytes(hint->count));
    for (size_t i = 0; i < hint->count; i++) {
        beck_query index = {.kind = hint->kind, .all_incarnations = hint->kind == NAME_STREAM};
        if (beck__index_hint_name(hint, i, &index.name))
            join(any, leaf_new(room, &index));
    }
    return any->count == 1 ? any->members[0] : any;
}

static struct walk_node *build_matcher(uint8_t **room, const struct matcher *matcher,
                                       size_t max_hint_values)
{
    struct index_hints hints = beck__index_hints_of(matcher, max_hint_values);
    struct walk_node *node = node_new(room, QUERY_ALL, group_bytes(hints.count));
    node->matcher = matcher;
    node->is_exact = false;
    for (size_t i = 0; i < hints.count; i++)
        join(node, build_hint(room, &hints.items[i]));
    return node;
}

static struct walk_node *build(uint8_t **room, const beck_query *query, size_t max_hint_values)
{
    if (query->form == QUERY_INDEX)
        return leaf_new(room, query);
    if (query->form == QUERY_MATCH)
        return build_matcher(room, query->matcher, max_hint_values);
    size_t count = count_members(query);
    if (count == 1 && query->form != QUERY_NOT)
        return build(room, query->members, max_hint_values);

    struct walk_node *node = node_new(room, query->form, group_bytes(count));
    for (const beck_query *member = query->members; member != NULL; member = member->sibling)
        join(node, build(room, member, max_hint_values));
    return node;
}

static struct walk_node *build_root(struct walk *walk, struct slice stream, const beck_query *query)
{
    uint8_t *room = walk->nodes;
    if (stream.size == 0)
        return query == NULL ? node_new(&room, QUERY_ALL, group_bytes(0))
                             : build(&room, query, walk->max_hint_values);
    struct walk_node *node = leaf_new(&room, &(beck_query){.kind = NAME_STREAM, .name = stream});
    walk->stream = node->leaf;
    if (query == NULL)
        return node;
    struct walk_node *both = node_new(&room, QUERY_ALL, group_bytes(2));
    join(both, node);
    join(both, build(&room, query, walk->max_hint_values));
    return both;
}

/* Visits the categories without an index, until a visit returns something other than 0. Under a
 * negation they are only tested, and never walked. */
static int each_unindexed(const struct walk_node *node, leaf_visit *visit, void *context,
                          beck_error *error)
{
    if (node->form == QUERY_NOT)
        return 0;
    int rc = node->leaf == NULL || node->is_exact ? 0 : visit(node->leaf, context, error);
    for (size_t i = 0; rc == 0 && !node->is_exact && i < node->count; i++)
        rc = each_unindexed(node->members[i], visit, context, error);
    return rc;
}

static int say_yes(struct leaf *leaf, void *context, beck_error *error)
{
    (void)leaf, (void)context, (void)error;
    return 1;
}

static int drop_streams(struct leaf *leaf, void *context, beck_error *error)
{
    (void)context, (void)error;
    beck__category_streams_fini(&leaf->streams);
    return 0;
}

struct listing {
    const struct walk *walk;
    uint64_t span;         /* The positions that are to be searched. */
    uint64_t streams_left; /* For all leaves together. */
};

/* A stream costs about as much as a few events that are fetched and tested. */
static int load_streams(struct leaf *leaf, void *context, beck_error *error)
{
    struct listing *listing = context;
    uint64_t events = min_u64(leaf_most(leaf), listing->span);
    if (leaf->streams.is_loaded || events < EVENTS_BEFORE_LISTING)
        return 0;
    int rc = beck__category_streams_load(&leaf->streams, listing->walk->source, leaf->name,
                                         leaf->is_prefix,
                                         min_u64(events / 2, listing->streams_left), error);
    listing->streams_left -= beck__category_streams_count(&leaf->streams);
    return rc;
}

static int list_streams(struct walk *walk, struct range range, beck_error *error)
{
    struct listing listing = {walk, range.high - range.low + 1, MAX_LISTED_STREAMS};
    if (walk->source->each_stream == NULL ||
        listing.span < (walk->has_listed ? EVENTS_BEFORE_RELISTING : EVENTS_BEFORE_LISTING))
        return 0;
    int rc = each_unindexed(walk->root, load_streams, &listing, error);
    walk->has_current_lists = rc == 0;
    walk->has_listed |= rc == 0;
    return rc;
}

static bool selects_everything(const struct walk *walk)
{
    return walk->root->form == QUERY_ALL && walk->root->count == 0;
}

/* True of an exact negation, and of a node that selects everything. The positions of a node that
 * is not exact are fetched, and so looked up in the primary index. */
static bool tries_positions(const struct walk_node *node)
{
    if (node->form == QUERY_NOT || (node->form == QUERY_ALL && node->count == 0))
        return node->is_exact;
    for (size_t i = 0; i < node->count; i++) {
        if (tries_positions(node->members[i]))
            return true;
    }
    return false;
}

int beck__walk_init(struct walk *walk, const struct index_source *source, struct slice stream,
                    const beck_query *query, beck_error *error)
{
    *walk = (struct walk){.source = source, .seeks_left = UINT64_MAX};
    int rc = query == NULL ? 0 : beck_query_check(query, error);
    if (rc < 0)
        return rc;
    walk->max_hint_values = query == NULL ? 0 : beck__index_hints_max_values(query);
    walk->nodes = malloc(group_bytes(2) + (stream.size == 0 ? 0 : LEAF_BYTES) +
                         (query == NULL ? 0 : bytes_for(query, walk->max_hint_values)));
    if (walk->nodes == NULL)
        return beck__fail_memory(error);
    walk->root = build_root(walk, stream, query);
    walk->is_exact = walk->root->is_exact;
    walk->tries_positions = !selects_everything(walk) && tries_positions(walk->root);
    walk->has_unindexed = each_unindexed(walk->root, say_yes, NULL, NULL);
    return 0;
}

void beck__walk_fini(struct walk *walk)
{
    if (walk->root != NULL && walk->has_unindexed)
        each_unindexed(walk->root, drop_streams, NULL, NULL);
    free(walk->nodes);
    walk->nodes = walk->root = NULL;
}

typedef int leaf_update(struct leaf *leaf, const struct index_source *source, bool reverse,
                        beck_error *error);

static struct walk_node *member_of(const struct walk_node *node, size_t index)
{
    return node->members[index];
}

/* Also puts the smallest member of an intersection first, so that the others skip furthest. */
static void estimate_size(struct walk_node *node)
{
    node->most = node->leaf != NULL ? leaf_most(node->leaf) : node->form == QUERY_ANY ? 0 : KEY_END;
    for (size_t i = 0; node->form != QUERY_NOT && i < node->count; i++) {
        struct walk_node *member = member_of(node, i);
        if (node->form == QUERY_ANY) {
            node->most += min_u64(member->most, KEY_END - node->most);
        } else if (member->most < node->most) {
            node->most = member->most;
            node->members[i] = node->members[0];
            node->members[0] = member;
        }
    }
}

static int refresh(struct walk *walk, struct walk_node *node, leaf_update *update,
                   beck_error *error)
{
    node->key = node->excluded = 0;
    walk->has_current_lists = false;
    int rc = node->leaf == NULL ? 0 : update(node->leaf, walk->source, walk->reverse, error);
    for (size_t i = 0; rc == 0 && i < node->count; i++)
        rc = refresh(walk, node->members[i], update, error);
    estimate_size(node);
    return rc;
}

int beck__walk_refresh(struct walk *walk, beck_error *error)
{
    return refresh(walk, walk->root, beck__leaf_refresh, error);
}

int beck__walk_reopen(struct walk *walk, beck_error *error)
{
    return refresh(walk, walk->root, beck__leaf_reopen, error);
}

static void rewind_nodes(struct walk_node *node)
{
    node->key = node->excluded = 0;
    if (node->leaf != NULL)
        beck__leaf_rewind(node->leaf);
    for (size_t i = 0; i < node->count; i++)
        rewind_nodes(node->members[i]);
}

void beck__walk_rewind(struct walk *walk, bool reverse)
{
    walk->reverse = reverse;
    walk->next_key = 0;
    rewind_nodes(walk->root);
}

/* What stays the same during one beck__walk_take(). */
struct seek {
    struct walk *walk;
    uint64_t last_key; /* Nothing past it matters. */
    beck_error *error;
};

static int seek_any(const struct seek *seek, struct walk_node *node, uint64_t target);
static int seek_all(const struct seek *seek, struct walk_node *node, uint64_t target);
static int seek_not(const struct seek *seek, struct walk_node *node, uint64_t target);

ALWAYS_INLINE int seek_node(const struct seek *seek, struct walk_node *node, uint64_t target)
{
    if (node->key >= target)
        return 0;
    if (node->leaf == NULL)
        return node->form == QUERY_ANY   ? seek_any(seek, node, target)
               : node->form == QUERY_ALL ? seek_all(seek, node, target)
                                         : seek_not(seek, node, target);
    struct walk *walk = seek->walk;
    if (walk->seeks_left == 0)
        return BECK__EPAUSED;
    walk->seeks_left--;
    return leaf_seek(node->leaf, walk->source->indexes, walk->reverse, target, &node->key,
                     seek->error);
}

static bool is_before(const void *a, const void *b)
{
    return ((const struct walk_node *)a)->key < ((const struct walk_node *)b)->key;
}

static int seek_any(const struct seek *seek, struct walk_node *node, uint64_t target)
{
    while (node->count > 0 && member_of(node, 0)->key < target) {
        int rc = seek_node(seek, node->members[0], target);
        if (rc < 0)
            return rc;
        heap_sift(node->members, node->count, 0, is_before);
    }
    node->key = node->count > 0 ? member_of(node, 0)->key : KEY_END;
    return 0;
}

/* Each member skips to the key that the member before it found, until all agree. A key past
 * `last_key` is only a lower bound. */
static int seek_all(const struct seek *seek, struct walk_node *node, uint64_t target)
{
    size_t at = 0;
    for (size_t agreed = 0; agreed < node->count && target <= seek->last_key; agreed++) {
        int rc = seek_node(seek, node->members[at], target);
        if (rc < 0)
            return rc;
        if (member_of(node, at)->key > target) {
            target = member_of(node, at)->key;
            agreed = 0;
        }
        at = at + 1 < node->count ? at + 1 : 0;
    }
    node->key = target;
    return 0;
}

/* Only an exact member shows which keys to pass over. A key past `last_key` is only a lower bound.
 */
static int seek_not(const struct seek *seek, struct walk_node *node, uint64_t target)
{
    struct walk_node *member = member_of(node, 0);
    node->excluded = max_u64(node->excluded, target);
    for (; node->is_exact && node->excluded <= seek->last_key; node->excluded++) {
        int rc =
            seek->walk->seeks_left == 0 ? BECK__EPAUSED : seek_node(seek, member, node->excluded);
        if (rc < 0)
            return rc;
        /* A step counts as a seek, since the member may answer it without one. */
        seek->walk->seeks_left -= seek->walk->seeks_left > 0;
        if (member->key > node->excluded)
            break;
    }
    node->key = node->excluded;
    return 0;
}

/* Takes everything before `key` off the range. */
static void advance(struct walk *walk, struct range *range, uint64_t key)
{
    walk->next_key = key;
    *(walk->reverse ? &range->high : &range->low) = mirror_if(walk->reverse, key);
}

int beck__walk_take(struct walk *walk, struct range *range, uint64_t *positions, size_t *count,
                    beck_error *error)
{
    size_t wanted = *count;
    *count = 0;
    if (range->low > range->high)
        return 0;
    bool reverse = walk->reverse;
    uint64_t key = mirror_if(reverse, reverse ? range->high : range->low);
    struct seek seek = {walk, mirror_if(reverse, reverse ? range->low : range->high), error};
    if (key < walk->next_key)
        beck__walk_rewind(walk, reverse);

    int rc =
        walk->has_unindexed && !walk->has_current_lists ? list_streams(walk, *range, error) : 0;
    if (rc < 0)
        return rc;
    size_t taken = 0;
    bool everything = selects_everything(walk);
    for (; taken < wanted && key <= seek.last_key; key++) {
        if (!everything) {
            /* Return the positions found so far. The next call meets the failure again. */
            seek.error = taken == 0 ? error : NULL;
            rc = seek_node(&seek, walk->root, key);
            if (rc < 0)
                break;
            key = min_u64(walk->root->key, seek.last_key + 1);
            if (key > seek.last_key)
                break;
        }
        positions[taken++] = mirror_if(reverse, key);
        if (walk->root->leaf != NULL && walk->is_exact) {
            taken += beck__leaf_take(walk->root->leaf, reverse, seek.last_key, positions + taken,
                                     wanted - taken);
            key = walk->root->key = mirror_if(reverse, positions[taken - 1]);
        }
    }
    advance(walk, range, key);
    *count = taken;
    return taken > 0 ? 0 : rc;
}

int beck__walk_skip(struct walk *walk, struct range *range, uint64_t *count, beck_error *error)
{
    if (selects_everything(walk) && range->low <= range->high) {
        *count = min_u64(*count, range->high - range->low + 1);
        advance(walk, range,
                mirror_if(walk->reverse, walk->reverse ? range->high : range->low) + *count);
        return 0;
    }
    uint64_t positions[256];
    size_t taken = min_u64(*count, COUNT_OF(positions));
    int rc = beck__walk_take(walk, range, positions, &taken, error);
    *count = taken;
    return rc;
}

/* `yielded`: the walk would not have yielded the event unless this node had. */
static int accepts(const struct walk *walk, const struct walk_node *node, bool yielded,
                   struct match_input *event, beck_error *error)
{
    if (node->matcher != NULL)
        return beck__matcher_holds(node->matcher, event);
    if (yielded && node->is_exact)
        return 1;
    if (node->leaf != NULL)
        return beck__leaf_has(node->leaf, walk->source->indexes, event, error);
    if (node->form == QUERY_NOT) {
        event->is_negated = !event->is_negated;
        int holds = accepts(walk, node->members[0], false, event, error);
        event->is_negated = !event->is_negated;
        return holds < 0 ? holds : !holds;
    }
    int undecided = node->form == QUERY_ALL;
    int rc = undecided;
    for (size_t i = 0; rc == undecided && i < node->count; i++)
        rc = accepts(walk, node->members[i], yielded && node->form == QUERY_ALL, event, error);
    return rc;
}

int beck__walk_accepts(const struct walk *walk, const struct record *event, beck_error *error)
{
    return accepts(walk, walk->root, true, &(struct match_input){.record = event}, error);
}

int beck__walk_may_accept(const struct walk *walk, const struct record *event, beck_error *error)
{
    struct match_input input = {.record = event, .has_any_content = true};
    return accepts(walk, walk->root, true, &input, error);
}

static bool index_may_have(const struct lookup *lookup, bool all_incarnations, struct range range)
{
    bool has_earlier_incarnation = all_incarnations && lookup->info.base > 0;
    return lookup->index.state.last >= range.low &&
           (has_earlier_incarnation || lookup->info.first <= range.high);
}

static int hint_may_have(const struct index_source *source, const struct index_hint *hint,
                         struct range range, beck_error *error)
{
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < hint->count; i++) {
        struct slice name;
        struct lookup lookup = {0};
        if (beck__index_hint_name(hint, i, &name) &&
            (rc = source->look_up(source->context, hint->kind, name, &lookup, error)) == 0)
            rc = index_may_have(&lookup, hint->kind == NAME_STREAM, range);
    }
    return rc;
}

static int category_may_have(const struct index_source *source, const struct leaf *leaf,
                             struct range range, beck_error *error)
{
    struct category_sum sum = {source->indexes, UINT64_MAX, .floor = range.high};
    int rc = source->each_stream(source->context, leaf->name, leaf->is_prefix,
                                 beck__category_sum_add, &sum, error);
    return rc < 0 ? rc : sum.last >= range.low && sum.first <= range.high;
}

static int may_have(const struct walk *walk, const struct walk_node *node, struct range range,
                    beck_error *error)
{
    if (node->leaf != NULL && !node->is_exact && walk->source->each_stream != NULL)
        return category_may_have(walk->source, node->leaf, range, error);
    if (node->form == QUERY_NOT || (node->leaf != NULL && !leaf_has_index(node->leaf)))
        return 1;
    if (node->leaf != NULL)
        return index_may_have(&node->leaf->lookup, node->leaf->all_incarnations, range);
    int undecided = node->form == QUERY_ALL;
    int rc = undecided;
    for (size_t i = 0; rc == undecided && i < node->count; i++)
        rc = may_have(walk, node->members[i], range, error);
    if (node->matcher == NULL)
        return rc;

    /* Hints that the walk has left out must not change this answer, so they are looked up now. */
    struct index_hints hints = beck__index_hints_of(node->matcher, MAX_HINT_VALUES);
    for (size_t i = 0; rc == 1 && i < hints.count; i++) {
        if (hints.items[i].count > walk->max_hint_values)
            rc = hint_may_have(walk->source, &hints.items[i], range, error);
    }
    return rc;
}

int beck__walk_may_have(const struct walk *walk, struct range range, beck_error *error)
{
    return may_have(walk, walk->root, range, error);
}

static int each_leaf(const struct walk_node *node, leaf_visit *visit, void *context,
                     beck_error *error)
{
    int rc = node->leaf == NULL ? 0 : visit(node->leaf, context, error);
    for (size_t i = 0; rc == 0 && i < node->count; i++)
        rc = each_leaf(node->members[i], visit, context, error);
    return rc;
}

int beck__walk_each_leaf(const struct walk *walk, leaf_visit *visit, void *context,
                         beck_error *error)
{
    return each_leaf(walk->root, visit, context, error);
}

static bool has_trimmed(const struct walk_node *node)
{
    if (node->form == QUERY_NOT || (node->leaf != NULL && !leaf_has_index(node->leaf)))
        return true;
    bool undecided = node->form == QUERY_ALL;
    for (size_t i = 0; i < node->count; i++) {
        if (has_trimmed(node->members[i]) != undecided)
            return !undecided;
    }
    return node->leaf != NULL ? node->leaf->has_trimmed : undecided;
}

bool beck__walk_has_trimmed(const struct walk *walk)
{
    return has_trimmed(walk->root);
}
