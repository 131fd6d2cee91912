#include "store/checkpoint.h"

#include "store/publish.h"

bool beck__checkpoint_cut(struct store *store)
{
    struct epochs *epochs = &store->epochs;
    assert(batch_is_empty(&store->batch));
    if (epochs->cut.number > epochs->saved)
        return false;
    struct epoch spare = epochs->cut;
    epochs->cut = epochs->open;
    epochs->open = (struct epoch){epochs->cut.number + 1, spare.states, spare.infos, spare.unused,
                                  .is_urgent = false};
    epochs->due_bytes = store->state.log_bytes + store->options.checkpoint_bytes;
    struct store_state *state = &epochs->cut_state;
    *state = store->state;
    state->epoch = epochs->cut.number;
    state->stamp = checkpoint_stamp(state);
    state->needs_rebuild |= store->names.is_catalog_damaged;
    state->packed_end = store->indexes.packed_end;
    state->saved_us = (uint64_t)store->io.ops->now_us(&store->io);
    epochs->deferred_kinds = beck__fold_cut(&store->fold, epochs->cut.names, state);
    assert(!state->clean || state->name_runs == 0);
    beck__keys_cut(&store->keys);
    return true;
}

bool beck__checkpoint_changes_runs(const struct store *store)
{
    const struct epochs *epochs = &store->epochs;
    return epochs->cut.number > epochs->saved || store->keys.open.count > 0 ||
           store->fold.listed.count > 0 ||
           beck__fold_choose_kinds(&store->fold, epochs->open.names) != 0;
}

void beck__checkpoint_begin(struct store *store, struct checkpoint *checkpoint)
{
    assert(!store->is_live ||
           store->appender.durable_commit >= store->epochs.cut_state.point.commit);
    checkpoint->has_swapped = false;
    checkpoint->rc = beck__headroom_for_checkpoint(&store->headroom, &checkpoint->failure);
    if (checkpoint->is_fold) {
        assert(checkpoint_may_fold(store));
        beck__fold_begin_step(&store->fold, store->epochs.saved);
        return;
    }
    if (checkpoint->rc == 0)
        atomic_store(&store->control.block->stamp_begun, store->epochs.cut_state.stamp);
    beck__pool_sync_begin(&store->indexes.pool, &checkpoint->indexes);
}

/* A run whose sync fails is written anew, but a directory cannot be. */
static int write_runs(struct store *store, struct checkpoint *checkpoint, beck_error *error)
{
    struct epochs *epochs = &store->epochs;
    enum merge_effort effort = checkpoint->has_reserve      ? MERGE_NOTHING
                               : store_is_rebuilding(store) ? MERGE_ALL
                                                            : MERGE_SMALL;
    int rc =
        beck__key_saving_write(&store->key_saving, epochs->cut_state.floor.position, effort, error);
    if (rc == 0)
        rc = beck__epochs_sort_cut(epochs, error);
    if (rc == 0 && epochs->deferred_kinds != 0)
        rc = beck__epochs_write_run(epochs, store->fold.run, error);
    if (rc < 0 || (epochs->deferred_kinds == 0 && !store->key_saving.has_changed))
        return rc;
    beck_error failure;
    if (beck__io_sync_directory(&store->io, INDEXES_DIRECTORY, &failure) == 0)
        return 0;
    checkpoint->is_sync_failed = failure.system_error != EMFILE && failure.system_error != ENFILE;
    return beck__fail_with(error, &failure);
}

static int put_cut(struct catalog_update *update, void *context, beck_error *error)
{
    const struct store *store = context;
    int rc = beck__epochs_put_cut(&store->epochs, update, error);
    return rc < 0 ? rc : beck__key_saving_put(&store->key_saving, update, error);
}

static int write_cut(struct store *store, struct checkpoint *checkpoint, beck_error *error)
{
    int rc = write_runs(store, checkpoint, error);
    struct store_state state = store->epochs.cut_state;
    state.key_runs = store->key_saving.next.count;
    return rc < 0 ? rc
                  : beck__catalog_update(store->catalog, &state, put_cut, store,
                                         &checkpoint->has_swapped, error);
}

/* LMDB keeps nothing of a failed transaction, so a later one can succeed. */
static bool is_temporary(const beck_error *failure)
{
    return failure->code == BECK_ENOSPACE || failure->code == BECK_ENOMEM ||
           failure->system_error == EMFILE || failure->system_error == ENFILE;
}

void beck__checkpoint_write(struct store *store, struct checkpoint *checkpoint)
{
    beck_error *error = &checkpoint->failure;
    if (checkpoint->is_fold) {
        if (checkpoint->rc == 0)
            checkpoint->rc = beck__fold_write_step(&store->fold, store->catalog, !store->is_live,
                                                   &checkpoint->has_swapped, error);
        return;
    }
    int rc = beck__pool_sync(&store->indexes.pool, &checkpoint->indexes, error);
    checkpoint->is_sync_failed = rc < 0;
    checkpoint->is_syncfs_failed = rc < 0 && checkpoint->indexes.everything;
    if (rc < 0)
        checkpoint->rc = rc;
    else if (checkpoint->rc == 0)
        checkpoint->rc = write_cut(store, checkpoint, error);
    if (checkpoint->rc < 0 && is_temporary(error))
        beck__key_saving_undo(&store->key_saving);
}

/* A reader that finds a file gone looks its name up again only if the layout has changed. */
static void remove_unused_files(struct store *store, struct buffer *keys)
{
    if (keys->size > 0)
        beck__publish_layout(store);
    for (size_t i = 0; store->is_live && i < BUFFER_COUNT(keys, uint64_t); i++)
        beck__pool_remove(&store->indexes.pool, BUFFER_ITEMS(keys, uint64_t)[i]);
    buffer_clear(keys);
}

static struct table *retire_table(struct store *store)
{
    struct names *names = &store->names;
    struct table *previous = names->previous;
    if (previous == NULL || store->epochs.folded < names->previous_epoch)
        return NULL;
    names->previous = NULL;
    names->is_complete = false;
    beck__publish_layout(store);
    beck__publish_count(store, COUNTER_RETIRED_TABLES, 1);
    return previous;
}

static void adopt_cut(struct store *store, struct checkpoint *checkpoint)
{
    struct epochs *epochs = &store->epochs;
    epochs->saved = epochs->cut.number;
    epochs->folded = (uint32_t)(epochs->saved - epochs->cut_state.unfolded);
    store->state.stamp = epochs->cut_state.stamp;
    buffer_clear(&epochs->cut.states);
    buffer_clear(&epochs->cut.infos);
    buffer_clear(&epochs->order);
    beck__key_saving_adopt(&store->key_saving, &checkpoint->unused_keys);
    checkpoint->folded_runs = beck__fold_saved(&store->fold, store->catalog, &epochs->cut_state);
    remove_unused_files(store, &epochs->cut.unused);
    beck__publish_checkpoint(store);
    checkpoint->retired = retire_table(store);
}

bool beck__checkpoint_end(struct store *store, struct checkpoint *checkpoint)
{
    if (!checkpoint->is_fold)
        beck__pool_sync_end(&checkpoint->indexes);
    if (checkpoint->has_swapped)
        beck__publish_swap(store);
    if (checkpoint->has_reserve) {
        reserve_end_loan(&store->reserve);
    } else if (checkpoint->rc == BECK_ENOSPACE && !checkpoint->is_sync_failed) {
        reserve_lend(&store->reserve);
        checkpoint->has_reserve = true;
        return false;
    }
    if (checkpoint->rc < 0) {
        if (checkpoint->is_syncfs_failed)
            store_stop_log(store, &checkpoint->failure);
        else if (checkpoint->is_sync_failed || !is_temporary(&checkpoint->failure))
            beck__store_stop(store, &checkpoint->failure);
    } else if (!checkpoint->is_fold) {
        adopt_cut(store, checkpoint);
    } else if (beck__fold_end_step(&store->fold)) {
        epochs_want(&store->epochs, store->epochs.open.number);
    }
    store_update_run_backlog(store);
    return true;
}

void beck__checkpoint_clean_up(struct store *store, struct checkpoint *checkpoint)
{
    beck__names_remove_table(&store->io, checkpoint->retired);
    beck__fold_remove_runs(&store->fold, checkpoint->folded_runs);
    beck__unused_keys_remove(&checkpoint->unused_keys);
}

int beck__checkpoint_save(void *context, struct checkpoint_goal goal, beck_error *error)
{
    struct store *store = context;
    struct epochs *epochs = &store->epochs;
    assert(!store->is_live);
    store_want(store, goal);
    while (epochs->wanted > epochs->saved || checkpoint_may_fold(store)) {
        struct checkpoint checkpoint = {.is_fold = epochs->wanted <= epochs->saved};
        if (!checkpoint.is_fold)
            beck__checkpoint_cut(store);
        do {
            beck__checkpoint_begin(store, &checkpoint);
            beck__checkpoint_write(store, &checkpoint);
        } while (!beck__checkpoint_end(store, &checkpoint));
        beck__checkpoint_clean_up(store, &checkpoint);
        if (checkpoint.rc < 0)
            return beck__fail_with(error, &checkpoint.failure);
    }
    assert(goal_is_reached(goal, epochs_reached(epochs)));
    return 0;
}

void beck__checkpoint_drop_tables(struct store *store)
{
    assert(epochs_backlog(&store->epochs) == 0 && !fold_has_runs(&store->fold));
    struct names *names = &store->names;
    struct table *current = names->current;
    struct table *previous = names->previous;
    names->current = names->previous = NULL;
    names->is_complete = false;
    beck__publish_layout(store);
    beck__names_remove_table(&store->io, current);
    beck__names_remove_table(&store->io, previous);
    /* The next writer will not list the directory for leftovers. */
    if (store->is_live && current != NULL)
        beck__io_sync_directory(&store->io, ".", NULL);
}
