#include "writer/prefault.h"

/* The lead is for steps of 100 MB/s, at which a sync writes five times as much. Down to a quarter
 * of that speed, half the lead is enough. */
#define LEAD_BYTES MIB(2)
#define FULL_SPEED_STEP_NS (5 * NS_PER_MS)

void beck__prefault_step(struct prefault *prefault)
{
    struct io *io = prefault->appender->segments.io;
    uint64_t place = prefault->appender->mapped_place;
    if (place_segment(place) == place_segment(prefault->step_place)) {
        uint64_t took_ns = io->ops->monotonic_ns(io) - prefault->step_ns;
        prefault->step_ns += took_ns;
        prefault->due_place = place;
        prefault->lead_bytes = took_ns < FULL_SPEED_STEP_NS ? LEAD_BYTES : LEAD_BYTES / 2;
        if (took_ns < 4 * FULL_SPEED_STEP_NS)
            beck__worker_hurry(&prefault->worker, 0);
    }
    prefault->step_place = place;
}

/* Drops the mutex for the faults. A failure is left to the commit that needs the room. */
static void fault_in(void *context)
{
    struct prefault *prefault = context;
    struct appender *appender = prefault->appender;
    uint32_t number = place_segment(prefault->due_place);
    uint64_t limit = appender->options->segment_bytes;
    uint64_t start = place_offset(prefault->due_place);
    uint64_t end = min_u64(start + prefault->lead_bytes, limit);
    if (place_segment(prefault->done_place) == number)
        start = max_u64(start, place_offset(prefault->done_place));
    struct file *file = *pool_slot(&appender->segments, number);
    if (file == NULL || start >= end || beck__file_reserve(file, end, limit, NULL) < 0)
        return;
    uint8_t *pages = file_view(file, start, end - start);
    if (pages == NULL)
        return;
    prefault->done_place = place_of(number, end);
    file->pins++; /* Keeps the mapping. */
    monitor_unlock(prefault->worker.monitor);
    appender->segments.io->ops->prefault(appender->segments.io, pages, end - start);
    monitor_lock(prefault->worker.monitor);
    beck__pool_put(file);
}

int beck__prefault_start(struct prefault *prefault, struct monitor *monitor, beck_error *error)
{
    if (prefault->appender->options->durability != BECK_DURABILITY_BUFFERED)
        return 0;
    prefault->worker = (struct worker){.job = fault_in, .context = prefault, .monitor = monitor};
    return beck__worker_start(&prefault->worker, "beck-prefault", error);
}
