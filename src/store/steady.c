#include "store/steady.h"

#include <unistd.h>

#include "base/bytes.h"
#include "io/file.h"

/* If a step takes longer, the page fault after each flush costs more than the write calls saved. */
#define SLOWEST_STEP_NS (500 * NS_PER_MS)

/* Caches more single pages. False if that is to be tried again with the next record. */
static bool extend(struct steady *steady, struct file *segment, uint64_t offset)
{
    uint64_t start = max_u64(steady->end, round_up(offset, (uint64_t)getpagesize()));
    uint64_t end = min_u64(start + IO_MAX_SINGLE_PAGES_BYTES, file_writable(segment)->size);
    if (start >= end || start - offset > 2 * STEADY_STEP_BYTES)
        return true;
    uint8_t *base = file_view(segment, 0, end);
    if (base == NULL)
        return false;
    struct io *io = segment->pool->io;
    if (!io->ops->cache_single_pages(io, segment->fd, base, start, end - start))
        steady->start = end;
    else if (start != steady->end)
        steady->start = start;
    steady->end = end;
    return true;
}

void beck__steady_step(struct steady *steady, struct file *segment, uint64_t place)
{
    if (place_segment(place) != place_segment(steady->step_place)) {
        *steady = (struct steady){.step_place = place};
        return;
    }
    struct io *io = segment->pool->io;
    uint64_t now = io->ops->monotonic_ns(io);
    if (now - steady->step_ns < SLOWEST_STEP_NS && !extend(steady, segment, place_offset(place)))
        return;
    steady->step_place = place;
    steady->step_ns = now;
}
