#include "shm/control.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/bytes.h"
#include "base/error.h"
#include "base/hash.h"
#include "io/lock.h"

_Static_assert(sizeof(struct control_block) <= CONTROL_SIZE, "the control block is one page");
_Static_assert(ATOMIC_LLONG_LOCK_FREE == 2, "processes can share only lock-free atomics");

static const char magic[8] = {'B', 'E', 'C', 'K', 'C', 'T', 'R', 'L'};

static int fail_damaged(beck_error *error)
{
    return beck__fail(error, BECK_EDAMAGED,
                      CONTROL_FILE " is not a control block (run beck recover)");
}

static int map_block(struct control *control, struct io *io, bool writable, beck_error *error)
{
    struct stat found;
    if (fstat(control->fd, &found) < 0)
        return beck__fail_system(error, errno, "examine " CONTROL_FILE);
    if (!S_ISREG(found.st_mode) || found.st_size < CONTROL_SIZE)
        return fail_damaged(error);
    void *block = mmap(NULL, CONTROL_SIZE, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED,
                       control->fd, 0);
    if (block == MAP_FAILED)
        return beck__fail_system(error, errno, "map " CONTROL_FILE);
    control->block = block;

    uint64_t facts[] = {io->ops->boot_id(io), found.st_dev, found.st_ino};
    control->device = found.st_dev;
    control->knows_boot = facts[0] != 0;
    control->identity = hash_bytes(facts, sizeof facts, 0) | 1;
    if (memcmp(control->block->magic, magic, sizeof magic) != 0)
        return fail_damaged(error);
    return beck__format_check(CONTROL_FILE, control_format(control),
                              le32toh(control->block->incompatible), error);
}

int beck__control_open(struct control *control, struct io *io, bool writable, beck_error *error)
{
    *control = (struct control){0};
    /* O_NONBLOCK: in a directory that is no store, this name may be a pipe. */
    control->fd =
        openat(io->root, CONTROL_FILE, (writable ? O_RDWR : O_RDONLY) | O_CLOEXEC | O_NONBLOCK);
    if (control->fd < 0 && errno == ENOENT)
        return beck__fail(error, BECK_ENOTFOUND, CONTROL_FILE " is missing");
    if (control->fd < 0)
        return beck__fail_system(error, errno, "open " CONTROL_FILE);

    int rc = map_block(control, io, writable, error);
    if (rc < 0 && control->block == NULL)
        close(control->fd);
    if (rc < 0)
        beck__control_close(control);
    return rc;
}

int beck__control_create(struct io *io, const struct store_id *id, uint32_t format,
                         beck_error *error)
{
    union {
        struct control_block block;
        uint8_t bytes[CONTROL_SIZE];
    } page;
    memset(&page, 0, sizeof page);
    memcpy(page.block.magic, magic, sizeof magic);
    page.block.format = htole32(format);
    page.block.store_id = *id;

    /* The control block is real shared memory, also if a test has replaced the I/O table. */
    struct io system = *io;
    system.ops = &beck__system_io;
    return beck__io_install_mapped(&system, CONTROL_FILE, &page, sizeof page, error);
}

void beck__control_close(struct control *control)
{
    if (control->block == NULL)
        return;
    munmap(control->block, CONTROL_SIZE);
    close(control->fd);
    control->block = NULL;
}

bool beck__control_writer_alive(const struct control *control)
{
    return beck__lock_probe(control->fd, CONTROL_SIZE) > 0;
}

static uint64_t published_identity(const struct control *control)
{
    /* Acquire: an identity comes with a whole block. Partner: beck__control_set_current(). */
    return atomic_load_explicit(&control->block->identity, memory_order_acquire);
}

/* A disk that is pulled and plugged in again loses its cache as in a reboot. */
static bool was_remounted(const struct control *control)
{
    uint64_t then = atomic_load_explicit(&control->block->mount_serial, memory_order_relaxed);
    uint64_t now = then == 0 ? 0 : beck__filesystem_mount_serial(control->device);
    return now != 0 && now != then;
}

static bool has_possible_numbers(const struct control_block *block)
{
    struct log_point head = control_read_point(&block->head);
    struct log_point durable = control_read_point(&block->durable);
    uint64_t floor = control_read_point(&block->floor).position;
    return control_is_possible(&head, floor) && control_is_possible(&durable, floor);
}

bool beck__control_is_from_this_boot(const struct control *control)
{
    return control->knows_boot && published_identity(control) == control->identity &&
           !was_remounted(control) && has_possible_numbers(control->block);
}

bool beck__control_is_current(const struct control *control)
{
    /* A container may have no boot id, or a different one. But a writer clears a stale identity
     * before it takes its lock, so an identity that is seen after the lock is that writer's. */
    return beck__control_writer_alive(control) ? published_identity(control) != 0
                                               : beck__control_is_from_this_boot(control);
}

bool beck__control_is_orphaned(const struct control *control)
{
    struct stat found;
    return fstat(control->fd, &found) == 0 && found.st_nlink == 0;
}

/* After a copy-up, the descriptor leads to the copy, but the mapping does not. */
static bool has_stale_mapping(const struct control *control)
{
    struct control_block read;
    return pread(control->fd, &read, sizeof read, 0) == sizeof read &&
           (read.identity != published_identity(control) ||
            read.layout.version != double_buffer_version(&control->block->layout));
}

bool beck__control_follow_copy_up(const struct control *control, const struct io *io)
{
    if (!has_stale_mapping(control))
        return false;
    int fd = openat(io->root, CONTROL_FILE, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    /* At the same address, which other threads may be using. */
    bool has_moved =
        beck__io_leads_to(io, CONTROL_FILE, control->fd) &&
        mmap(control->block, CONTROL_SIZE, PROT_READ, MAP_SHARED | MAP_FIXED, fd, 0) != MAP_FAILED;
    close(fd);
    return has_moved;
}

void beck__control_set_current(struct control *control, bool current)
{
    if (current)
        atomic_store_explicit(&control->block->mount_serial,
                              beck__filesystem_mount_serial(control->device), memory_order_relaxed);
    atomic_store_explicit(&control->block->identity, current ? control->identity : 0,
                          memory_order_release);
}

void beck__control_begin_truncate(struct control *control, uint64_t first_dropped)
{
    struct control_block *block = control->block;
    atomic_store(&block->is_truncating, 1);
    atomic_store(&block->first_dropped[control_truncations(control) % CONTROL_TRUNCATIONS],
                 first_dropped);
    atomic_fetch_add(&block->truncations, 1);
}

bool beck__control_has_dropped(const struct control *control, uint64_t truncations, uint64_t commit)
{
    for (uint64_t truncation = truncations; truncation != control_truncations(control);
         truncation++) {
        if (atomic_load(&control->block->first_dropped[truncation % CONTROL_TRUNCATIONS]) <=
                commit ||
            control_truncations(control) - truncations >= CONTROL_TRUNCATIONS)
            return true;
    }
    return false;
}

static uint64_t pair(uint32_t high, uint32_t low)
{
    return (uint64_t)high << 32 | low;
}

void beck__control_write_layout(struct control *control, const struct layout *layout)
{
    /* A writer that starts from an older copy of the block must not repeat a version that a reader
     * has seen. So each generation has versions of its own. The low bit selects the slot. */
    uint64_t version = double_buffer_version(&control->block->layout);
    if (version < pair(layout->generation, 0))
        atomic_store(&control->block->layout.version, pair(layout->generation, version & 1));
    double_buffer_write(&control->block->layout, pair(layout->generation, layout->build),
                        pair(layout->tables[0], layout->tables[1]),
                        pair(layout->last_table, layout->catalog_epoch));
}

uint64_t beck__control_read_layout(const struct control *control, struct layout *layout)
{
    uint64_t words[3];
    uint64_t version = double_buffer_read(&control->block->layout, words);
    *layout = (struct layout){
        .generation = (uint32_t)(words[0] >> 32),
        .build = (uint32_t)words[0],
        .tables = {(uint32_t)(words[1] >> 32), (uint32_t)words[1]},
        .last_table = (uint32_t)(words[2] >> 32),
        .catalog_epoch = (uint32_t)words[2],
    };
    return version;
}
