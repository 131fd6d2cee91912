/*
 * Checkpoints: the only thing that writes names, index states and commit keys to the catalog and
 * its runs.
 *
 * The catalog points into the log, the indexes and the runs, so those are synced first. The steps
 * are apart so that the writer can let commits go on during the slow ones:
 *
 *   1. beck__checkpoint_cut()
 *   2. The caller syncs the log.
 *   3. beck__checkpoint_begin()
 *   4. beck__checkpoint_write(), which may run beside the store's user.
 *   5. beck__checkpoint_end(), which may ask for 3 to 5 again.
 *   6. beck__checkpoint_clean_up(), which may run beside the store's user too.
 *
 * A transaction of a fold (see fold.h) takes the steps from 3 on.
 */
#ifndef BECK_STORE_CHECKPOINT_H
#define BECK_STORE_CHECKPOINT_H

#include "store/store.h"

/* One try at saving the cut epoch, or at a transaction of a fold. Zero all but `is_fold`. */
struct checkpoint {
    bool is_fold;
    struct dirty_set indexes;
    bool is_sync_failed;
    bool is_syncfs_failed; /* That call also writes the log, whose data may now be lost. */
    bool has_swapped;      /* The catalog has moved to a copy. */
    bool has_reserve;      /* It has borrowed the reserve. */
    int rc;
    beck_error failure; /* If `rc` is negative. */

    /* What nothing refers to any more. */
    struct table *retired;
    struct name_runs folded_runs;
    struct unused_keys unused_keys;
};

/* Does nothing if the last cut epoch is still to be saved. Returns whether it has cut one. */
bool beck__checkpoint_cut(struct store *store);
void beck__checkpoint_begin(struct store *store, struct checkpoint *checkpoint);
void beck__checkpoint_write(struct store *store, struct checkpoint *checkpoint);

/* Returns false if the steps are to be repeated. A failure stops the store, unless it is a lack of
 * room, memory or descriptors. */
bool beck__checkpoint_end(struct store *store, struct checkpoint *checkpoint);
void beck__checkpoint_clean_up(struct store *store, struct checkpoint *checkpoint);

/* Whether a transaction of a fold should come next, unless a checkpoint is due. */
static inline bool checkpoint_may_fold(const struct store *store)
{
    return store->epochs.cut.number <= store->epochs.saved && beck__fold_is_due(&store->fold);
}

/* Whether the next checkpoints will add or remove a run. */
bool beck__checkpoint_changes_runs(const struct store *store);

/* All steps but the second, until `goal` is reached and no fold is due. Recovery's checkpoint_wait,
 * on the store. */
int beck__checkpoint_save(void *context, struct checkpoint_goal goal, beck_error *error);

/* Removes both name tables, once the catalog has everything. */
void beck__checkpoint_drop_tables(struct store *store);

#endif
