#include "store/appender.h"

#include "log/segment.h"

#define PENDING_BYTES KIB(256)
#define PREFETCH_BYTES 512

/* Writing through a mapping dirties a whole folio, which can be megabytes. That pays only if the
 * folio fills before the next flush: at this many commits in this time. */
#define BUSY_COMMITS 256
#define BUSY_WINDOW_US 10000

/* One wait for the disk is no fall in the load. And write calls into folios that are mapped are so
 * slow that the rate might not recover. So the load must be low for this many windows in a row. */
#define SLOW_WINDOWS 3

static bool is_buffered(const struct appender *appender)
{
    return appender->options->durability == BECK_DURABILITY_BUFFERED;
}

void beck__appender_note_commit(struct appender *appender, int64_t now_us)
{
    bool in_window = (uint64_t)(now_us - appender->recent_since_us) < BUSY_WINDOW_US;
    if (in_window && ++appender->recent_commits < BUSY_COMMITS)
        return;
    appender->slow_windows = in_window ? 0 : appender->slow_windows + 1;
    appender->is_busy = in_window || (appender->is_busy && appender->slow_windows < SLOW_WINDOWS);
    appender->recent_commits = 0;
    appender->recent_since_us = now_us;
}

/* The file stays all zeros until the batch is written, so recovery ignores it after a crash. */
static int start_segment(struct appender *appender, struct store_state *state,
                         struct change *partition, beck_error *error)
{
    if (state->next_segment > LAST_SEGMENT)
        return beck__fail(error, BECK_ELIMIT, "the store is at its limit of 2^32 segments");
    uint32_t number = (uint32_t)state->next_segment;
    uint64_t offset = beck__segment_header_size(entry_name(partition->entry));
    struct file *file;
    int rc =
        beck__pool_create(&appender->segments, number, offset + partition->bytes, &file, error);
    if (rc < 0)
        return rc;
    beck__pool_put(file);
    state->next_segment++;
    partition->starts_segment = true;
    partition->index.state.place = place_of(number, offset);
    return 0;
}

/* A commit's records in one partition stay in one segment, however large that makes it. */
static int reserve_in(struct appender *appender, struct store_state *state,
                      struct change *partition, beck_error *error)
{
    uint64_t place = partition->index.state.place;
    uint64_t end = place_offset(place) + partition->bytes;
    if (place == 0 || partition->starts_segment || end > appender->options->segment_bytes)
        return start_segment(appender, state, partition, error);
    struct file *file;
    int rc = pool_use(&appender->segments, place_segment(place), &file, error);
    /* A truncate or a repair can leave a partition that ends in a compressed segment. */
    if (rc == 0 && compressed_of(file) != NULL)
        return start_segment(appender, state, partition, error);
    if (rc == 0 && end > file_writable(file)->size)
        rc = beck__file_reserve(file, end, appender->options->segment_bytes, error);
    return rc;
}

int beck__appender_reserve(struct appender *appender, struct batch *batch,
                           struct store_state *state, beck_error *error)
{
    uint64_t largest = PENDING_BYTES;
    for (size_t i = 0; i < batch_part_count(batch); i++) {
        struct part *part = &batch_parts(batch)[i];
        beck__record_measure(&part->record);
        struct change *partition = &batch_changes(batch)[part->partition];
        /* With room for a sync marker, so that the last commits get one on a full disk too. */
        if (partition->bytes == 0 && part->record.kind != RECORD_SYNC_MARKER)
            partition->bytes = RECORD_MIN_SPACE;
        partition->bytes += record_space(&part->record);
        largest = max_u64(largest, record_space(&part->record));
    }
    struct buffer *pending = &appender->pending;
    if (pending->capacity < largest && !buffer_reserve(pending, largest))
        return beck__fail_memory(error);

    uint64_t next_segment = state->next_segment;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < batch_change_count(batch); i++) {
        if (batch_changes(batch)[i].bytes > 0)
            rc = reserve_in(appender, state, &batch_changes(batch)[i], error);
    }
    while (rc < 0 && state->next_segment > next_segment)
        beck__pool_remove(&appender->segments, --state->next_segment);
    return rc;
}

static int write_pending(struct appender *appender, beck_error *error)
{
    if (appender->pending.size == 0)
        return 0;
    struct file *file;
    int rc =
        beck__pool_get(&appender->segments, place_segment(appender->pending_place), &file, error);
    if (rc == 0)
        rc = beck__file_write(file, place_offset(appender->pending_place), appender->pending.data,
                              appender->pending.size, error);
    beck__pool_put(file);
    appender->pending.size = 0;
    return rc;
}

int beck__appender_flush(struct appender *appender, beck_error *error)
{
    int rc = write_pending(appender, error);
    buffer_clear(&appender->pending);
    return rc;
}

int beck__appender_flush_for_sync(struct appender *appender, beck_error *error)
{
    size_t size = appender->pending.size;
    uint64_t end = appender->pending_place + size / RECORD_ALIGNMENT;
    int rc = size == 0 ? 0 : beck__prezero(&appender->prezero, &appender->segments, end, error);
    return rc < 0 ? rc : beck__appender_flush(appender, error);
}

static int write_header(struct appender *appender, const struct store_id *id,
                        const struct change *partition, beck_error *error)
{
    struct segment_header header = {
        .store_id = *id,
        .number = place_segment(partition->index.state.place),
        .previous_end = entry_state(partition->entry).place,
    };
    slice_copy(header.partition, entry_name(partition->entry));
    uint8_t bytes[SEGMENT_MAX_HEADER_SIZE];
    beck__segment_encode(&header, bytes);

    struct file *file;
    int rc = beck__pool_get_unchecked(&appender->segments, header.number, &file, error);
    if (rc == 0)
        rc = beck__file_write(file, 0, bytes, header.size, error);
    beck__pool_put(file);
    return rc;
}

/* NULL if the pending records have to be written first. */
static uint8_t *take_pending(struct appender *appender, uint64_t place, uint64_t space)
{
    struct buffer *pending = &appender->pending;
    if (pending->size == 0)
        appender->pending_place = place;
    if (place != appender->pending_place + pending->size / RECORD_ALIGNMENT ||
        pending->size + space > pending->capacity)
        return NULL;
    pending->size += space;
    return pending->data + pending->size - space;
}

static uint8_t *take_mapping(struct appender *appender, struct file *file, uint8_t *room,
                             uint64_t place)
{
    if (room == NULL)
        return NULL;
    file_mark_dirty(file);
    appender->mapped_place = place;
    __builtin_prefetch(room + PREFETCH_BYTES, 1);
    return room;
}

static bool may_map(const struct appender *appender)
{
    return appender->segments.io->mode == BECK_IO_MMAP ||
           (appender->segments.io->mode == BECK_IO_AUTO && is_buffered(appender) &&
            !appender->headroom->avoids_log_mapping);
}

static bool wants_mapping(struct appender *appender, struct file *file, uint64_t place,
                          uint64_t space)
{
    return appender->is_busy || appender->segments.io->mode == BECK_IO_MMAP ||
           steady_covers(&appender->steady, file, place, space);
}

static int write_record(struct appender *appender, const struct part *part, beck_error *error)
{
    uint64_t space = record_space(&part->record);
    uint8_t *room = NULL;
    if (may_map(appender)) {
        struct file *file;
        int rc = pool_use(&appender->segments, place_segment(part->place), &file, error);
        if (rc < 0)
            return rc;
        if (wants_mapping(appender, file, part->place, space))
            room = take_mapping(appender, file, file_view(file, place_offset(part->place), space),
                                part->place);
    }
    if (room == NULL && (room = take_pending(appender, part->place, space)) == NULL) {
        int rc = write_pending(appender, error);
        if (rc < 0)
            return rc;
        room = take_pending(appender, part->place, space);
    }
    assert(room != NULL);
    beck__record_encode(&part->record, appender->salt, part->place, room);
    return 0;
}

uint8_t *beck__appender_take(struct appender *appender, uint64_t place, uint64_t space)
{
    uint64_t offset = place_offset(place);
    uint64_t end = offset + space + RECORD_MIN_SPACE;
    struct file *file = pool_peek(&appender->segments, place_segment(place));
    if (file == NULL || end > min_u64(file_writable(file)->size, appender->options->segment_bytes))
        return NULL;
    uint8_t *room = NULL;
    if (may_map(appender) && wants_mapping(appender, file, place, space))
        room = take_mapping(appender, file, file_mapped(file, offset, end - offset), place);
    else if (!is_buffered(appender))
        room = take_pending(appender, place, space);
    appender->batches += room != NULL;
    return room;
}

int beck__appender_write(struct appender *appender, struct batch *batch, const struct store_id *id,
                         beck_error *error)
{
    assert(!appender->has_failed);
    appender->batches++;

    int rc = 0;
    for (size_t i = 0; rc == 0 && i < batch_part_count(batch); i++) {
        struct part *part = &batch_parts(batch)[i];
        struct change *partition = &batch_changes(batch)[part->partition];
        if (partition->starts_segment)
            rc = write_header(appender, id, partition, error);
        partition->starts_segment = false;
        part->place = partition->index.state.place;
        partition->index.state.place = place_after(part->place, &part->record);
        if (rc == 0)
            rc = write_record(appender, part, error);
    }
    return rc == 0 && is_buffered(appender) && appender->pending.size > 0
               ? beck__appender_flush(appender, error)
               : rc;
}
