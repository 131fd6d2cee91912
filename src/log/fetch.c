#include "log/fetch.h"

#include <inttypes.h>

#include "log/decompress.h"

#define MIN_STRIDE KIB(1)
#define MAX_STRIDE KIB(128)

/* A step this short from the window counts as a scan. */
#define SCAN_GAP KIB(4)

void beck__fetch_reset(struct fetcher *fetcher)
{
    beck__pool_put(fetcher->file);
    fetcher->file = NULL;
    buffer_clear(&fetcher->window);
}

void beck__fetch_fini(struct fetcher *fetcher)
{
    beck__fetch_reset(fetcher);
    beck__buffer_fini(&fetcher->window);
}

static bool is_near(uint64_t a, uint64_t b)
{
    return max_u64(a, b) - min_u64(a, b) <= SCAN_GAP / RECORD_ALIGNMENT;
}

void beck__fetch_advise(struct fetcher *fetcher, const uint64_t *places, size_t count)
{
    for (size_t at = 0; at < count;) {
        uint64_t low = places[at];
        uint64_t high = low;
        for (at++; at < count && is_near(places[at - 1], places[at]); at++) {
            low = min_u64(low, places[at]);
            high = max_u64(high, places[at]);
        }
        struct file *file;
        if (beck__pool_get(fetcher->pool, place_segment(low), &file, NULL) < 0)
            return; /* The fetch will report it. */
        if (compressed_of(file) != NULL)
            beck__decompress_advise(file, place_offset(low), place_offset(high) + 1);
        else
            file_advise(file, place_offset(low), (high - low) * RECORD_ALIGNMENT + MIN_STRIDE);
        beck__pool_put(file);
    }
}

void beck__fetch_aim(struct fetcher *fetcher, const uint64_t *places, size_t count,
                     const uint8_t **addresses)
{
    pool_lock(fetcher->pool);
    for (size_t at = 0; at < count;) {
        uint32_t segment = place_segment(places[at]);
        struct file *file = *pool_slot(fetcher->pool, segment);
        const struct mapping *mapping =
            file == NULL ? NULL : atomic_load_explicit(&file->mapping, memory_order_relaxed);
        const uint8_t *base = mapping == NULL ? NULL : mapping->base;
        uint64_t length = mapping == NULL ? 0 : mapping->length;
        for (; at < count && place_segment(places[at]) == segment; at++) {
            uint64_t offset = place_offset(places[at]);
            addresses[at] = offset + PREFETCH_RECORD_BYTES <= length ? base + offset : NULL;
        }
    }
    pool_unlock(fetcher->pool);
}

static int slide_window(struct fetcher *fetcher, uint64_t offset, size_t size, beck_error *error)
{
    struct buffer *window = &fetcher->window;
    if (compressed_of(fetcher->file) != NULL)
        return beck__decompress(fetcher->file, offset, offset + size, window,
                                &fetcher->window_offset, error);
    bool scanning = window->size > 0 && offset + SCAN_GAP >= fetcher->window_offset &&
                    offset <= fetcher->window_offset + window->size + SCAN_GAP;
    bool backward = scanning && offset < fetcher->window_offset;
    fetcher->stride = scanning ? min_u64(fetcher->stride * 2, MAX_STRIDE) : MIN_STRIDE;

    uint64_t start = backward ? offset - min_u64(offset, fetcher->stride) : offset;
    size_t length = offset - start + max_u64(size, backward ? MIN_STRIDE : fetcher->stride);
    buffer_clear(window);
    if (size > MAX_STRIDE) {
        /* A damaged size must not decide how much is allocated. */
        uint64_t file_size;
        int rc = beck__file_measure(fetcher->file, &file_size, error);
        if (rc < 0 || file_size < offset + size)
            return rc;
    }
    if (!buffer_reserve(window, length))
        return beck__fail_memory(error);
    fetcher->window_offset = start;
    return beck__file_read_some(fetcher->file, start, window->data, length, &window->size, error);
}

static const uint8_t *in_window(const struct fetcher *fetcher, uint64_t offset, size_t size)
{
    if (offset < fetcher->window_offset ||
        offset + size > fetcher->window_offset + fetcher->window.size)
        return NULL;
    return fetcher->window.data + (offset - fetcher->window_offset);
}

static int load_slowly(struct fetcher *fetcher, uint64_t offset, size_t size, beck_error *error)
{
    fetcher->bytes = in_window(fetcher, offset, size);
    if (fetcher->bytes == NULL)
        fetcher->bytes = beck__file_map(fetcher->file, offset, size);
    if (fetcher->bytes != NULL)
        return RECORD_VALID;
    int rc = slide_window(fetcher, offset, size, error);
    if (rc < 0)
        return rc;
    fetcher->bytes = in_window(fetcher, offset, size);
    return fetcher->bytes != NULL ? RECORD_VALID : RECORD_INVALID;
}

/* Points fetcher->bytes at `size` bytes of the file. RECORD_INVALID if the file ends sooner. */
static inline int load(struct fetcher *fetcher, uint64_t offset, size_t size, beck_error *error)
{
    fetcher->bytes = file_mapped(fetcher->file, offset, size);
    return fetcher->bytes != NULL ? RECORD_VALID : load_slowly(fetcher, offset, size, error);
}

static inline int load_start(struct fetcher *fetcher, uint64_t place, beck_error *error)
{
    if (!fetch_holds(fetcher, place)) {
        buffer_clear(&fetcher->window);
        int rc = beck__pool_swap(fetcher->pool, place_segment(place), &fetcher->file, error);
        if (rc < 0)
            return rc;
    }
    return load(fetcher, place_offset(place), RECORD_MIN_SPACE, error);
}

int beck__fetch_claim(struct fetcher *fetcher, uint64_t place, struct record_claim *claim,
                      beck_error *error)
{
    int rc = load_start(fetcher, place, error);
    return rc == RECORD_VALID && !beck__record_claim(fetcher->bytes, claim) ? RECORD_INVALID : rc;
}

int beck__fetch_try(struct fetcher *fetcher, uint64_t place, struct record *record,
                    beck_error *error)
{
    uint64_t offset = place_offset(place);
    int rc = load_start(fetcher, place, error);
    if (rc != RECORD_VALID)
        return rc;
    uint32_t size = record_claimed_size(fetcher->bytes);
    rc = size == 0 ? RECORD_INVALID : load(fetcher, offset, size, error);
    if (rc != RECORD_VALID)
        return rc;

    rc = (int)beck__record_decode(fetcher->bytes, size, fetcher->salt, place, record);
    if (rc == RECORD_NEWER)
        return beck__fail(error, BECK_EFORMAT,
                          "segment %" PRIu32 " has a record of a newer format at byte %" PRIu64
                          " (upgrade Beck)",
                          place_segment(place), offset);
    return rc;
}
