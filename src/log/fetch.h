/* Reading records by place: out of a mapping, or through a window. The window widens along a scan,
 * or holds the blocks of a compressed segment. */
#ifndef BECK_LOG_FETCH_H
#define BECK_LOG_FETCH_H

#include "base/buffer.h"
#include "base/inline.h"
#include "io/file.h"
#include "log/record.h"

#define PREFETCH_RECORD_BYTES 256
#define RECORD_DAMAGED "a record fails its checksum"

/* Set `pool` and `salt`, and zero the rest. For one thread at a time. */
struct fetcher {
    struct pool *pool;
    uint64_t salt;
    struct file *file; /* Pinned for the record that was fetched last. */
    struct buffer window;
    uint64_t window_offset;
    size_t stride;        /* How much the next read asks for. */
    const uint8_t *bytes; /* The record that was fetched last. */
};

/* Invalidates the last record. Also needed before fetching records that may have been written
 * after the last fetch, since the window holds what was there before. */
void beck__fetch_reset(struct fetcher *fetcher);
void beck__fetch_fini(struct fetcher *fetcher);

/* Returns RECORD_VALID, RECORD_INVALID or an error. The record is lent until the next call. */
int beck__fetch_try(struct fetcher *fetcher, uint64_t place, struct record *record,
                    beck_error *error);

/* Likewise, but only looks at what the record claims. */
int beck__fetch_claim(struct fetcher *fetcher, uint64_t place, struct record_claim *claim,
                      beck_error *error);

/* beck__fetch_try() for a place that must hold a record. */
static inline int fetch_record(struct fetcher *fetcher, uint64_t place, struct record *record,
                               beck_error *error)
{
    int rc = beck__fetch_try(fetcher, place, record, error);
    if (rc == RECORD_INVALID)
        return file_damaged(fetcher->file, place_offset(place), RECORD_DAMAGED, error);
    return rc;
}

static inline bool fetch_holds(const struct fetcher *fetcher, uint64_t place)
{
    const struct file *file = fetcher->file;
    return file != NULL && file->key == place_segment(place) && file_is_current(file);
}

/* The record's bytes and their `*size`, unchecked, if it is in the mapping of the file that was
 * used last. Else NULL. */
static inline const uint8_t *fetch_mapped(struct fetcher *fetcher, uint64_t place, uint32_t *size)
{
    struct file *file = fetcher->file;
    uint64_t offset = place_offset(place);
    if (!fetch_holds(fetcher, place))
        return NULL;
    const uint8_t *bytes = file_mapped(file, offset, RECORD_MIN_SPACE);
    *size = bytes == NULL ? 0 : record_claimed_size(bytes);
    bytes = *size == 0 ? NULL : file_mapped(file, offset, *size);
    return bytes == NULL ? NULL : (fetcher->bytes = bytes);
}

/* Starts reading records from the disk, all at once. */
void beck__fetch_advise(struct fetcher *fetcher, const uint64_t *places, size_t count);

/* Finds the records in the mappings, with NULL for those that would take a system call. Nothing is
 * pinned, so the addresses are good for prefetching only. */
void beck__fetch_aim(struct fetcher *fetcher, const uint64_t *places, size_t count,
                     const uint8_t **addresses);

/* Starts loading a record's first line, and with it the translation of its address. */
PREFETCHER fetch_prefetch_start(const uint8_t *address)
{
    if (address != NULL)
        __builtin_prefetch(address, 0, 2);
}

/* Starts loading a record that is needed soon. */
PREFETCHER fetch_prefetch(const uint8_t *address, size_t likely_size)
{
    if (address == NULL)
        return;
#pragma GCC unroll 4
    for (size_t line = 0; line < PREFETCH_RECORD_BYTES; line += 64)
        __builtin_prefetch(address + line);
    for (size_t line = PREFETCH_RECORD_BYTES; line < likely_size; line += 64)
        __builtin_prefetch(address + line);
}

#endif
