/* Keeping up with the writer's layout, and deciding what can be trusted. */
#include "base/thread.h"
#include "log/intent.h"
#include "reader/reader.h"

/* A reader that looks up more names than this opens the catalog. */
#define MAX_UNMAPPED_LOOKUPS 3

static void drop_catalog(beck_reader *reader)
{
    beck__catalog_close(reader->catalog);
    reader->catalog = NULL;
    beck__catalog_close_unmapped(reader->unmapped);
    reader->unmapped = NULL;
}

/* Keeps the open tables that `numbers` still lists. */
static void keep_tables(beck_reader *reader, const uint32_t numbers[2])
{
    struct table *old[2] = {reader->tables[0], reader->tables[1]};
    reader->tables[0] = reader->tables[1] = NULL;
    for (int i = 0; i < 2; i++) {
        if (old[i] != NULL && (old[i]->number == numbers[0] || old[i]->number == numbers[1]))
            reader->tables[old[i]->number == numbers[0] ? 0 : 1] = old[i];
        else
            beck__table_close(old[i]);
    }
}

static int adopt_layout(beck_reader *reader, beck_error *error)
{
    const struct control_block *block = reader->control.block;
    int rc = beck__format_check(CONTROL_FILE, control_format(&reader->control),
                                le32toh(block->incompatible), error);
    if (rc < 0)
        return rc;

    struct layout layout;
    uint64_t version = beck__control_read_layout(&reader->control, &layout);
    /* The version falls only when an older copy is written over the file. */
    reader->has_checked_control &= version > reader->layout_version;
    reader->layout_version = version;
    if (!reader->trusted)
        layout.tables[0] = layout.tables[1] = 0;
    bool restarted = layout.generation != reader->layout.generation;
    if (restarted || layout.catalog_epoch != reader->layout.catalog_epoch)
        drop_catalog(reader);
    if (restarted) {
        /* After an older copy of `control`, a writer can use a table's number again. */
        keep_tables(reader, (uint32_t[2]){0, 0});
        /* A recovery deletes files, whose space is not free while they are open. */
        beck__pool_drain(&reader->indexes);
        beck__pool_drain(&reader->segments);
    }
    keep_tables(reader, layout.tables);
    uint64_t floor[3];
    double_buffer_read(&block->floor, floor);
    reader->floor = (struct floor){floor[0], floor[1], floor[2], 0};
    reader->forgotten = control_get(&reader->control, COUNTER_FORGOTTEN);
    reader->layout = layout;
    reader->view++;
    return 0;
}

static bool layout_has_moved(const beck_reader *reader)
{
    return reader->control.block != NULL &&
           double_buffer_version(&reader->control.block->layout) != reader->layout_version;
}

/* A store without a usable control block is read like a copy, until a writer makes one. */
static int open_control(beck_reader *reader, beck_error *error)
{
    beck_error failure;
    int rc = beck__control_open(&reader->control, &reader->io, false, &failure);
    if (rc < 0)
        return rc == BECK_ENOTFOUND || rc == BECK_EDAMAGED ? 0 : beck__fail_with(error, &failure);
    if (reader->view == 0) {
        reader->store_id = reader->control.block->store_id;
    } else if (!store_id_equal(&reader->store_id, &reader->control.block->store_id)) {
        beck__control_close(&reader->control);
        return beck__fail(error, BECK_ENOSTORE, "another store has taken its place");
    }
    reader->layout_version = UINT64_MAX;
    reader->segment_revision =
        beck__pool_follow_revision(&reader->segments, &reader->control.block->segment_revision);
    return 0;
}

static bool has_current_control(beck_reader *reader)
{
    /* In this order: on an overlay, a writer that is seen to be alive has copied the file up. */
    bool is_current = beck__control_is_current(&reader->control);
    if (is_current && reader->view == 0)
        return true; /* The file has only just been mapped. */
    return beck__control_follow_copy_up(&reader->control, &reader->io)
               ? beck__control_is_current(&reader->control)
               : is_current;
}

static int refresh(beck_reader *reader, beck_error *error)
{
    if (!reader->trusted) {
        int rc = reader->control.block == NULL ? open_control(reader, error) : 0;
        if (rc < 0)
            return rc;
        if (reader->control.block != NULL && has_current_control(reader)) {
            reader->trusted = true;
            atomic_store(&reader->trusted_control, &reader->control);
            reader->layout_version = UINT64_MAX;
            drop_catalog(reader);
        }
    }
    /* Close replaced segments now, since their space is not free while they are open. */
    if (reader->control.block != NULL &&
        reader->segment_revision != pool_revision(&reader->segments))
        reader->segment_revision =
            beck__pool_follow_revision(&reader->segments, &reader->control.block->segment_revision);
    return layout_has_moved(reader) ? adopt_layout(reader, error) : 0;
}

int beck__view_run(beck_reader *reader, view_job *job, void *context, beck_error *error)
{
    beck_error failure;
    int rc;
    pthread_mutex_lock(&reader->mutex);
    do {
        rc = refresh(reader, &failure);
        if (rc < 0)
            break;
        rc = job(reader, context, &failure);
    } while (layout_has_moved(reader));
    if (rc == BECK_ENOMEM)
        drop_catalog(reader); /* The catalog may have lost its mapping. */
    pthread_mutex_unlock(&reader->mutex);
    return rc < 0 ? beck__fail_with(error, &failure) : rc;
}

static int fail_without_catalog(beck_reader *reader, beck_error *error)
{
    struct io_stat found;
    if (reader->control.block == NULL &&
        (reader->io.ops->stat(&reader->io, PARTITIONS_DIRECTORY, &found) < 0 ||
         !found.is_directory))
        return beck__fail(error, BECK_ENOSTORE, "it is not a store (it has no partitions)");
    return beck__fail(error, BECK_ERECOVERY,
                      "the catalog is missing (run beck recover, or start beckd, to rebuild it)");
}

/* What `control` says of the catalog. Take this before the catalog's state. */
struct expectation {
    uint64_t stamp;
    /* Beck 1.0 has no stamps: the least commit of any state, and of a clean state. */
    uint64_t commit;
    uint64_t closing_commit;
};

static struct expectation expect_from_control(const beck_reader *reader)
{
    const struct control *control = &reader->control;
    if (control->block == NULL)
        return (struct expectation){0};
    struct expectation expected = {.stamp = atomic_load(&control->block->stamp_saved)};
    /* These numbers can fall, so they say nothing of a catalog that was opened earlier. */
    if (reader->catalog == NULL && reader->trusted)
        expected.commit = control_get(control, COUNTER_CHECKPOINT_COMMIT);
    else if (reader->catalog == NULL)
        expected.closing_commit = control_read_point(&control->block->head).commit;
    return expected;
}

static int check_control(beck_reader *reader, const struct store_state *state, beck_error *error)
{
    reader->has_checked_control =
        !store_id_equal(&reader->store_id, &state->store_id) ||
        !control_is_behind(&reader->control, state->stamp, closing_commit(state));
    return reader->has_checked_control
               ? 0
               : beck__fail(error, BECK_ERECOVERY,
                            CONTROL_FILE " is older than the catalog (run beck recover)");
}

/* Keeps the catalog's state, unless the catalog or `control` is an older copy. */
static int adopt_state(beck_reader *reader, const struct store_state *state,
                       struct expectation expected, beck_error *error)
{
    int rc = reader->trusted ? check_control(reader, state, error) : 0;
    if (!store_id_equal(&reader->store_id, &state->store_id) ||
        checkpoint_stamp(state) < expected.stamp || state->point.commit < expected.commit ||
        (state->clean && state->point.commit < expected.closing_commit))
        rc = beck__fail(error, BECK_ERECOVERY,
                        "the catalog is outdated or another store's (run beck recover)");
    if (rc < 0)
        drop_catalog(reader);
    else
        reader->state = *state;
    return rc;
}

static int open_catalog(beck_reader *reader, struct store_state *state, beck_error *error)
{
    drop_catalog(reader);
    int rc = beck__catalog_open(&reader->io, false, &reader->catalog, state, NULL);
    if (rc < 0) /* The writer may have swapped the catalog just then. */
        rc = beck__catalog_open(&reader->io, false, &reader->catalog, state, error);
    if (rc < 0)
        return rc == BECK_ENOTFOUND ? fail_without_catalog(reader, error) : rc;

    if (reader->view == 0) {
        reader->store_id = state->store_id;
        reader->view = 1;
    }
    return 0;
}

int beck__view_catalog(beck_reader *reader, beck_error *error)
{
    assert_slow(mutex_is_held(&reader->mutex));
    /* An older copy can also be written over the open file. */
    bool is_known = reader->catalog != NULL && !beck__catalog_has_changed(reader->catalog) &&
                    checkpoint_stamp(&reader->state) >= expect_from_control(reader).stamp;
    return is_known ? 0 : beck__view_read_state(reader, error);
}

int beck__view_look_up(beck_reader *reader, const struct table_key *key,
                       struct catalog_entry *entry, beck_error *error)
{
    assert_slow(mutex_is_held(&reader->mutex));
    if (reader->catalog == NULL && reader->trusted &&
        reader->unmapped_lookups < MAX_UNMAPPED_LOOKUPS) {
        reader->unmapped_lookups++;
        struct expectation expected = expect_from_control(reader);
        struct store_state state;
        if (beck__catalog_read_unmapped(&reader->io, &reader->unmapped, key->kind, key->name,
                                        &state, entry) &&
            adopt_state(reader, &state, expected, NULL) == 0)
            return 0;
    }
    int rc = beck__view_catalog(reader, error);
    return rc < 0 ? rc : beck__catalog_look_up(reader->catalog, key->kind, key->name, entry, error);
}

int beck__view_read_state(beck_reader *reader, beck_error *error)
{
    assert_slow(mutex_is_held(&reader->mutex));
    struct expectation expected = expect_from_control(reader);
    struct store_state state;
    int rc = reader->catalog == NULL ? open_catalog(reader, &state, error)
                                     : beck__catalog_load_state(reader->catalog, &state, error);
    if (rc == 0)
        return adopt_state(reader, &state, expected, error);
    drop_catalog(reader);
    return rc;
}

/* For a head that is taken without any lookup. A live writer checks `control` itself, and a catalog
 * that cannot be read is reported by whatever needs it. */
static int check_control_without_writer(beck_reader *reader, beck_error *error)
{
    struct store_state state;
    if (!beck__control_writer_alive(&reader->control) &&
        beck__catalog_read_state(&reader->io, &reader->unmapped, &state))
        return check_control(reader, &state, error);
    reader->has_checked_control = true;
    return 0;
}

int beck__view_table(beck_reader *reader, int age, struct table **table, beck_error *error)
{
    assert_slow(mutex_is_held(&reader->mutex));
    int rc = 0;
    if (reader->tables[age] == NULL && reader->layout.tables[age] != 0)
        rc = beck__table_open(&reader->io, reader->layout.tables[age], &reader->tables[age], error);
    *table = reader->tables[age];
    return rc;
}

static int take_snapshot(beck_reader *reader, void *context, beck_error *error)
{
    struct snapshot *snapshot = context;
    uint64_t truncations =
        reader->control.block == NULL ? 0 : control_truncations(&reader->control);
    if (!reader->trusted) {
        int rc = beck__intent_is_decided(&reader->io)
                     ? beck__fail(error, BECK_ERECOVERY, INTENT_UNFINISHED)
                     : beck__view_read_state(reader, error);
        if (rc == 0 && reader->state.clean) {
            *snapshot = (struct snapshot){reader->state.point,
                                          (uint32_t)reader->state.build,
                                          snapshot->durable,
                                          reader->view,
                                          truncations,
                                          reader->state.floor,
                                          reader->state.last_rule};
            return 0;
        }
        /* A writer that opens a clean store publishes before it marks the catalog as unclean. */
        int refreshed = refresh(reader, error);
        if (refreshed < 0)
            return refreshed;
        if (!reader->trusted) {
            drop_catalog(reader); /* The recovery may replace it. */
            return rc < 0 ? rc
                          : beck__fail(error, BECK_ERECOVERY,
                                       "it was not closed cleanly and needs recovery "
                                       "(run beck recover, or start beckd)");
        }
    }
    const struct control_block *block = reader->control.block;
    if (atomic_load(&block->is_truncating))
        return beck__fail(error, BECK_ERECOVERY, INTENT_UNFINISHED);
    if (!reader->has_checked_control && check_control_without_writer(reader, error) < 0)
        return BECK_ERECOVERY;
    *snapshot =
        (struct snapshot){control_read_point(snapshot->durable ? &block->durable : &block->head),
                          reader->layout.build,
                          snapshot->durable,
                          reader->view,
                          truncations,
                          reader->floor,
                          0};
    if (!control_is_possible(&snapshot->head, snapshot->floor.position))
        return beck__fail(error, BECK_ERECOVERY,
                          CONTROL_FILE " has an impossible head or floor (run beck recover)");
    /* After the head, so that no rule up to the head is missed. */
    snapshot->last_rule = control_get(&reader->control, COUNTER_LAST_RULE);
    return 0;
}

int beck__view_snapshot(beck_reader *reader, struct snapshot *snapshot, beck_error *error)
{
    return beck__view_run(reader, take_snapshot, snapshot, error);
}

void beck__view_close(beck_reader *reader)
{
    keep_tables(reader, (uint32_t[2]){0, 0});
    drop_catalog(reader);
    beck__control_close(&reader->control);
}
