/*
 * The writer's side of the indexes: finding room for entries, and storing them.
 *
 * A full block is copied to a larger one and never reused, so a reader that still holds the old
 * place finds there every entry that it knows of. The copy leaves out trimmed entries, so under
 * retention an index takes the room of what it keeps. maintenance/repack.c frees the old blocks.
 */
#ifndef BECK_INDEX_SPACE_H
#define BECK_INDEX_SPACE_H

#include "base/bytes.h"
#include "index/index.h"

struct index_space {
    struct pool pool;
    uint32_t build;
    uint32_t generation;
    uint64_t max_packed_entries;
    uint64_t packed_end; /* In entries. Nothing from here on was ever used. */
    uint64_t floor;      /* The store's. */
};

/* Creates the three files that every build has. */
int beck__index_space_create(struct index_space *space, beck_error *error);

/* After a crash: moves `packed_end` past the last entry that was ever stored in the packed file. */
int beck__index_space_skip_used(struct index_space *space, beck_error *error);

int beck__index_extend(struct file *file, uint64_t count, uint64_t more, beck_error *error);

/* Both give the index a new place with room for `needed` entries in all. The first takes a block if
 * one can hold them, and the second always makes a file. */
int beck__index_move(struct index_space *space, struct index *index, uint64_t needed,
                     beck_error *error);
int beck__index_move_out(struct index_space *space, struct index *index, uint64_t needed,
                         beck_error *error);

/* Copies an index's block to a new one, which is as small as it can be. */
int beck__index_repack(struct index_space *space, struct index *index, beck_error *error);

/* Takes a block for nothing, so that the packed file has data after all that comes before it. */
int beck__index_space_pad(struct index_space *space, beck_error *error);

/* Gives an empty index `count` entries, of which all are trimmed except for the `last`. */
int beck__index_resume(struct index_space *space, struct index *index, uint64_t count,
                       uint64_t last, bool needs_file, beck_error *error);
int beck__index_resume_primary(struct index_space *space, uint64_t count, beck_error *error);

/* Makes room for `more` entries in the file `key`, which has `count`. */
static inline int index_reserve_in(struct index_space *space, uint64_t key, uint64_t count,
                                   uint64_t more, beck_error *error)
{
    struct file *file;
    int rc = pool_use(&space->pool, key, &file, error);
    if (rc < 0 || (count + more) * INDEX_ENTRY_SIZE <= file_writable(file)->size)
        return rc;
    return beck__index_extend(file, count, more, error);
}

static inline bool index_block_holds(uint64_t place, uint64_t count)
{
    return place != 0 && count <= index_skip_of(place) + index_block_capacity(place);
}

/* Makes room for `more` entries, which may move the index to a new place. */
static inline int index_reserve(struct index_space *space, struct index *index, uint64_t more,
                                beck_error *error)
{
    uint64_t place = index->state.place;
    if (index_has_own_file(place))
        return index_reserve_in(space, index_key(index), index->state.count, more, error);
    if (index_block_holds(place, index->state.count + more))
        return 0;
    return beck__index_move(space, index, index->state.count + more, error);
}

/* Starts loading the room for an index's next entry, if that costs no system call. */
static inline void index_prefetch_end(struct index_space *space, const struct index *index)
{
    struct file *file = *pool_slot(&space->pool, index_key(index));
    uint64_t offset = index_offset(index, index->state.count);
    const uint8_t *slot = file == NULL ? NULL : file_mapped(file, offset, 0);
    if (slot != NULL)
        __builtin_prefetch(slot, 1);
}

/* The memory of an entry that is about to be stored, if it is mapped. Else NULL. */
static inline uint8_t *index_slot(struct index_space *space, uint64_t key, uint64_t offset)
{
    struct file *file = pool_peek(&space->pool, key);
    uint8_t *slot = file == NULL ? NULL : file_mapped(file, offset, INDEX_ENTRY_SIZE);
    if (slot != NULL)
        file_mark_dirty(file);
    return slot;
}

/* Likewise for the next entry of an index that has some, and room for it. */
static inline uint8_t *index_next_slot(struct index_space *space, const struct index *index)
{
    const struct index_state *state = &index->state;
    if (state->count == 0 ||
        !(index_has_own_file(state->place) || index_block_holds(state->place, state->count + 1)))
        return NULL;
    return index_slot(space, index_key(index), index_offset(index, state->count));
}

/* Stores one entry in reserved room. */
static inline int index_store(struct index_space *space, uint64_t key, uint64_t offset,
                              uint64_t entry, beck_error *error)
{
    struct file *file;
    int rc = pool_use(&space->pool, key, &file, error);
    entry = htole64(entry);
    return rc < 0 ? rc : file_store(file, offset, &entry, sizeof entry, error);
}

#endif
