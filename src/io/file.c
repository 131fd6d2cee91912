#include "io/file.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/bytes.h"

/* A mapping costs page faults and an munmap(), which pay off only after about this many calls. */
#define USES_BEFORE_MAPPING 64
/* Scattered reads take about one page fault for this many bytes of the file, and a fault costs more
 * than a call. So the larger a file is, the more calls a reader makes before mapping it. */
#define BYTES_PER_FAULT KIB(64)
/* A read this long is part of a scan, whose faults cost less than the copying: map at once. */
#define SCAN_READ_BYTES KIB(64)
#define USES_OF_A_SCAN (UINT32_MAX / 2)
#define MIN_MAPPING_BYTES MIB(1)

#define BLOCK_BYTES KIB(4)
#define DOUBLING_BYTES KIB(256)
#define MAX_GROWTH_BYTES MIB(8)

void beck__file_describe_damage(const struct file *file, uint64_t offset, const char *cause,
                                beck_error *error)
{
    char path[IO_PATH_SIZE];
    file->pool->type->path(file->key, path);
    beck__error_set(error, BECK_EDAMAGED, 0, "%s is damaged at byte %" PRIu64 ": %s (%s)", path,
                    offset, cause, file->pool->type->remedy);
}

static struct mapping *grow_mapping(struct file *file, struct mapping *older, uint64_t size)
{
    struct io *io = file->pool->io;
    bool writable = file->pool->flags & POOL_WRITABLE;
    /* A copied store may have holes in place of allocated zeros, and writing into a mapped hole on
     * a full disk is SIGBUS. A hole before all data was left by a trim, and is never written. */
    if (writable && older == NULL) {
        uint64_t start = size > BLOCK_BYTES ? io->ops->leading_hole(io, file->fd) : 0;
        if (io->ops->allocate(io, file->fd, start, size - start) < 0)
            return NULL;
    }

    struct mapping *mapping = malloc(sizeof *mapping);
    if (mapping == NULL)
        return NULL;
    *mapping = (struct mapping){.length = MIN_MAPPING_BYTES, .older = older};
    while (mapping->length < size)
        mapping->length *= 4;
    if (io->ops->map(io, file->fd, mapping->length, writable, &mapping->base) < 0) {
        free(mapping);
        return NULL;
    }
    /* Release. Partner: file_mapped(). */
    atomic_store_explicit(&file->mapping, mapping, memory_order_release);
    return mapping;
}

/* Whether a reader should go on with system calls, now that it knows the size of the file. */
static bool is_too_soon_to_map(struct file *file, uint64_t size)
{
    if (file->pool->io->mode != BECK_IO_AUTO || (file->pool->flags & POOL_WRITABLE))
        return false;
    uint32_t more = (uint32_t)min_u64(size / BYTES_PER_FAULT, USES_OF_A_SCAN / 2);
    atomic_store_explicit(&file->more_uses, more, memory_order_relaxed);
    return atomic_load_explicit(&file->uses, memory_order_relaxed) <= USES_BEFORE_MAPPING + more;
}

static uint8_t *map_range(struct file *file, uint64_t offset, uint64_t size)
{
    uint64_t end;
    if (file->pool->flags & POOL_WRITABLE)
        end = file_writable(file)->size;
    else if (beck__file_measure(file, &end, NULL) < 0)
        return NULL;
    if (!file_range_fits(offset, size, end))
        return NULL;
    struct mapping *mapping = atomic_load_explicit(&file->mapping, memory_order_relaxed);
    if (mapping == NULL && is_too_soon_to_map(file, end))
        return NULL;
    if (mapping == NULL || mapping->length < offset + size)
        mapping = grow_mapping(file, mapping, end);
    if (mapping == NULL) {
        atomic_store_explicit(&file->uses, 0, memory_order_relaxed);
        return NULL;
    }
    atomic_store_explicit(&mapping->valid, min_u64(end, mapping->length), memory_order_relaxed);
    return mapping->base + offset;
}

uint8_t *beck__file_map(struct file *file, uint64_t offset, uint64_t size)
{
    struct pool *pool = file->pool;
    if ((pool->flags & POOL_UNMAPPED) || file->state != NULL)
        return NULL;
    if (pool->io->mode == BECK_IO_AUTO &&
        atomic_fetch_add_explicit(&file->uses, 1, memory_order_relaxed) <
            USES_BEFORE_MAPPING + atomic_load_explicit(&file->more_uses, memory_order_relaxed))
        return NULL;
    pool_lock(pool);
    uint8_t *bytes = map_range(file, offset, size);
    pool_unlock(pool);
    return bytes;
}

int beck__file_read_some(struct file *file, uint64_t offset, void *bytes, size_t size, size_t *got,
                         beck_error *error)
{
    int64_t done = beck__io_read(file->pool->io, file->fd, bytes, size, offset);
    *got = done < 0 ? 0 : (size_t)done;
    if (*got >= SCAN_READ_BYTES)
        atomic_store_explicit(&file->uses, USES_OF_A_SCAN, memory_order_relaxed);
    return done < 0 ? beck__file_fail(file, done, "read", error) : 0;
}

int beck__file_read(struct file *file, uint64_t offset, void *bytes, size_t size, beck_error *error)
{
    const uint8_t *mapped = file_view(file, offset, size);
    if (mapped != NULL) {
        memcpy(bytes, mapped, size);
        return 0;
    }
    size_t got;
    int rc = beck__file_read_some(file, offset, bytes, size, &got, error);
    if (rc == 0 && got < size)
        return file_damaged(file, offset + got, "the file ends too soon", error);
    return rc;
}

int beck__file_write(struct file *file, uint64_t offset, const void *bytes, size_t size,
                     beck_error *error)
{
    assert(file->state == NULL);
    file_mark_dirty(file);
    struct pool *pool = file->pool;
    int rc = beck__io_write(pool->io, file->fd, bytes, size, offset);
    if ((rc == -ENOSPC || rc == -EDQUOT) && pool->make_room != NULL) {
        pool->make_room(pool->make_room_context);
        rc = beck__io_write(pool->io, file->fd, bytes, size, offset);
    }
    return rc < 0 ? beck__file_fail(file, rc, "write", error) : 0;
}

int beck__file_reserve(struct file *file, uint64_t end, uint64_t limit, beck_error *error)
{
    uint64_t old_size = file_writable(file)->size;
    if (end <= old_size)
        return 0;
    /* A small file doubles; a large one grows by an eighth, which bounds the unused space. What a
     * trim has freed does not count, or that space would grow for ever under retention. */
    struct io *io = file->pool->io;
    uint64_t hole = old_size > BLOCK_BYTES ? io->ops->leading_hole(io, file->fd) : 0;
    uint64_t held = old_size - min_u64(hole, old_size);
    uint64_t step = max_u64(min_u64(held, DOUBLING_BYTES), held / 8);
    uint64_t ample = min_u64(old_size + min_u64(step, MAX_GROWTH_BYTES), limit);
    uint64_t needed = round_up(end, BLOCK_BYTES);
    uint64_t size = max_u64(needed, round_up(ample, BLOCK_BYTES));

    int rc = io->ops->allocate(io, file->fd, old_size, size - old_size);
    if (rc < 0 && size > needed) {
        size = needed;
        rc = io->ops->allocate(io, file->fd, old_size, size - old_size);
    }
    if (rc < 0)
        return beck__file_fail(file, rc, "extend", error);
    file_writable(file)->size = size;
    file_mark_dirty(file);
    return 0;
}

int beck__file_start_at(struct file *file, uint64_t offset, const void *bytes, size_t size,
                        beck_error *error)
{
    file_writable(file)->size = max_u64(file_writable(file)->size, file_hole_end(offset));
    int rc = beck__file_reserve(file, offset + size, offset + size, error);
    return rc < 0 ? rc : beck__file_write(file, offset, bytes, size, error);
}

int beck__pool_create(struct pool *pool, uint64_t key, uint64_t size, struct file **file,
                      beck_error *error)
{
    int rc = beck__pool_create_empty(pool, key, file, error);
    if (rc == 0 && (rc = beck__file_reserve(*file, size, UINT64_MAX, error)) < 0) {
        beck__pool_put(*file);
        *file = NULL;
        beck__pool_remove(pool, key);
    }
    return rc;
}
