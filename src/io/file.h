/* Reading and writing a pinned file of a pool, through a mapping or by system call. */
#ifndef BECK_IO_FILE_H
#define BECK_IO_FILE_H

#include <string.h>

#include "base/error.h"
#include "io/pool.h"

uint8_t *beck__file_map(struct file *file, uint64_t offset, uint64_t size);

/* The offset may come from a damaged file or from shared memory, so the sum may wrap around. */
static inline bool file_range_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset + size >= offset && offset + size <= limit;
}

/* The address of `size` bytes at `offset` if the file's mapping covers them, else NULL. */
static inline uint8_t *file_mapped(struct file *file, uint64_t offset, uint64_t size)
{
    /* Acquire: a mapping is complete before it is seen. Partner: grow_mapping(). */
    struct mapping *mapping = atomic_load_explicit(&file->mapping, memory_order_acquire);
    if (mapping != NULL &&
        file_range_fits(offset, size, atomic_load_explicit(&mapping->valid, memory_order_relaxed)))
        return mapping->base + offset;
    return NULL;
}

/* Likewise, but maps the file if the I/O mode and its use so far call for that. On NULL the caller
 * falls back on a system call, which also reports whatever kept the file from being mapped. */
static inline uint8_t *file_view(struct file *file, uint64_t offset, uint64_t size)
{
    uint8_t *bytes = file_mapped(file, offset, size);
    return bytes != NULL ? bytes : beck__file_map(file, offset, size);
}

/* Reads up to `size` bytes by system call; fewer only at the end of the file. */
int beck__file_read_some(struct file *file, uint64_t offset, void *bytes, size_t size, size_t *got,
                         beck_error *error);

/* Starts fetching bytes from the disk that are needed soon. */
static inline void file_advise(struct file *file, uint64_t offset, uint64_t size)
{
    file->pool->io->ops->advise(file->pool->io, file->fd, offset, size);
}

/* Reads exactly `size` bytes. A file that ends sooner is BECK_EDAMAGED. */
int beck__file_read(struct file *file, uint64_t offset, void *bytes, size_t size,
                    beck_error *error);

/* Writes into reserved space by system call. */
int beck__file_write(struct file *file, uint64_t offset, const void *bytes, size_t size,
                     beck_error *error);

/* Likewise, but through a mapping if file_view() gives one. */
static inline int file_store(struct file *file, uint64_t offset, const void *bytes, size_t size,
                             beck_error *error)
{
    uint8_t *room = file_view(file, offset, size);
    if (room == NULL)
        return beck__file_write(file, offset, bytes, size, error);
    file_mark_dirty(file);
    memcpy(room, bytes, size);
    return 0;
}

/* Allocates the bytes before `end`, and some more up to `limit` so that few calls have to. */
int beck__file_reserve(struct file *file, uint64_t end, uint64_t limit, beck_error *error);

/* Pins a new file of `size` allocated bytes, in place of any leftover with its name. */
int beck__pool_create(struct pool *pool, uint64_t key, uint64_t size, struct file **file,
                      beck_error *error);

/* The end of the largest leading hole that spares the byte at `offset`. */
static inline uint64_t file_hole_end(uint64_t offset)
{
    return offset - offset % 4096;
}

/* Writes the first bytes of a new file, and leaves a hole before them. */
int beck__file_start_at(struct file *file, uint64_t offset, const void *bytes, size_t size,
                        beck_error *error);

/* Says that the file is damaged at `offset`, why, and what to do. */
void beck__file_describe_damage(const struct file *file, uint64_t offset, const char *cause,
                                beck_error *error) __attribute__((cold));

static inline int file_damaged(const struct file *file, uint64_t offset, const char *cause,
                               beck_error *error)
{
    beck__file_describe_damage(file, offset, cause, error);
    return BECK_EDAMAGED;
}

#endif
