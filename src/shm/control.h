/*
 * The control block: the one page that the writer shares with every reader. Only the writer stores
 * to it. The file is never replaced, so readers carry on with the next writer.
 *
 * Only a recovery syncs it. After a reboot or a remount, or in a copy, its content is stale: see
 * beck__control_is_current().
 */
#ifndef BECK_SHM_CONTROL_H
#define BECK_SHM_CONTROL_H

#include <stdalign.h>
#include <stdatomic.h>

#include "base/bytes.h"
#include "base/format.h"
#include "index/index.h"
#include "io/io.h"

#define CONTROL_FILE "control"
#define CONTROL_SIZE 4096
#define CONTROL_TRUNCATIONS 64

/* Three words that change together. The writer fills the unused slot, and then raises the version
 * to select it. Unlike with a sequence lock, a writer that dies halfway blocks nobody. */
struct double_buffer {
    _Atomic uint64_t version;
    _Atomic uint64_t slots[2][3];
};

/* Where readers find names and indexes. */
struct layout {
    uint32_t generation;
    uint32_t build;
    uint32_t tables[2]; /* Numbers of the current and the previous name table, or 0. */
    uint32_t last_table;
    uint32_t catalog_epoch; /* Rises when the catalog is swapped. */
};

static inline bool layout_has_table(const struct layout *layout, uint32_t number)
{
    return number == layout->tables[0] || number == layout->tables[1];
}

/* Each counter is exact by itself, but they are not read at one instant. */
enum counter {
    COUNTER_STREAMS,
    COUNTER_DERIVED,
    COUNTER_PARTITIONS,
    COUNTER_LOG_BYTES,
    COUNTER_FLOOR_BYTES,
    COUNTER_CHECKPOINT_COMMIT,
    COUNTER_SYNCS,
    COUNTER_SYNC_NS,
    COUNTER_CHECKPOINTS,
    COUNTER_RETIRED_TABLES,
    COUNTER_CATALOG_SWAPS,
    COUNTER_PARTITION_POOL, /* Hits, opens, evictions. */
    COUNTER_INDEX_POOL = COUNTER_PARTITION_POOL + 3,
    COUNTER_TIMED_COMMITS = COUNTER_INDEX_POOL + 3,
    COUNTER_COMMIT_US,
    COUNTER_UNREADABLE_PAYLOADS,
    COUNTER_COMPACTION_BACKLOG,
    COUNTER_COMPACTION_SAVED,
    COUNTER_LAST_RULE,
    COUNTER_FORGOTTEN, /* Written before the layout that it belongs to. */
    COUNTERS
};

struct control_block {
    /* Written once, except that an upgrade raises the format. The two numbers are little-endian;
     * all that follows is in the host's order. */
    char magic[8];
    _Atomic uint32_t format;
    uint32_t incompatible;
    struct store_id store_id;

    _Atomic uint64_t identity;         /* Digest of boot id, device and inode; 0 if unpublished. */
    _Atomic uint64_t lock_inode;       /* Of the file that the latest writer has locked. */
    _Atomic uint64_t mount_serial;     /* As the writer that set the identity saw it, or 0. */
    _Atomic uint32_t segment_revision; /* Rises when segment files were replaced or removed. */
    alignas(64) struct double_buffer head;
    _Atomic uint32_t wake;           /* A futex word that changes with the head. */
    _Atomic uint32_t wake_window_ns; /* See wake.c. */
    alignas(64) struct double_buffer durable;
    alignas(64) struct double_buffer layout;
    struct double_buffer floor; /* Written before the layout that it belongs to. */
    alignas(64) _Atomic uint64_t counters[COUNTERS];

    /* How often the store was truncated. For the latest times, `first_dropped` has the first commit
     * that was dropped. */
    alignas(64) _Atomic uint64_t truncations;
    _Atomic uint64_t is_truncating; /* The heads and the layout are not truncated yet. */
    _Atomic uint64_t first_dropped[CONTROL_TRUNCATIONS];

    /* The checkpoint_stamp() of the last checkpoint that was begun, and of the last that is durable
     * and that the layout leads to. The catalog's own stamp lies between the two, unless either
     * file was replaced by an older copy. */
    alignas(64) _Atomic uint64_t stamp_begun;
    _Atomic uint64_t stamp_saved;
};

_Static_assert(COUNTERS > 16 && COUNTERS <= 24, "the counters fill three cache lines");

/* The writer's state for limiting its wake calls. See wake.c. */
struct waker {
    uint64_t window_end_ns;
    uint64_t busy_until_ns; /* The cost of the wakes so far is made up for by this time. */
    uint64_t woken;         /* The readers that the last call woke. */
};

struct control {
    struct control_block *block; /* NULL when not open. */
    int fd;
    uint64_t identity; /* What block->identity would be if written here and now. */
    uint64_t device;
    bool knows_boot; /* False without /proc. */
    struct waker waker;
};

/* Fails with BECK_ENOTFOUND if there is no such file, and BECK_EDAMAGED if it is something else. */
int beck__control_open(struct control *control, struct io *io, bool writable, beck_error *error);
int beck__control_create(struct io *io, const struct store_id *id, uint32_t format,
                         beck_error *error);
void beck__control_close(struct control *control);

/* Whether the block was published in this very file since the machine booted and, where that can
 * be told, since its filesystem was mounted. A block with impossible numbers counts as stale. */
bool beck__control_is_from_this_boot(const struct control *control);

/* Likewise, but also true if a live writer has published the block. */
bool beck__control_is_current(const struct control *control);
bool beck__control_writer_alive(const struct control *control);

/* Whether the file was deleted, so that no writer will ever publish in it again. */
bool beck__control_is_orphaned(const struct control *control);

/* The first writer of a store in an overlay's lower layer gets a copy of the file, which an older
 * mapping does not show. Moves a reader's mapping to the copy, and returns whether it did. */
bool beck__control_follow_copy_up(const struct control *control, const struct io *io);

static inline void double_buffer_write(struct double_buffer *buffer, uint64_t a, uint64_t b,
                                       uint64_t c)
{
    uint64_t version = atomic_load_explicit(&buffer->version, memory_order_relaxed) + 1;
    /* Release: whoever sees one of these words also sees that the version no longer selects the old
     * content of this slot. Partner: double_buffer_read(). */
    atomic_store_explicit(&buffer->slots[version & 1][0], a, memory_order_release);
    atomic_store_explicit(&buffer->slots[version & 1][1], b, memory_order_release);
    atomic_store_explicit(&buffer->slots[version & 1][2], c, memory_order_release);
    /* Release: whoever sees this version sees its words, and all that was stored before them.
     * Partner: double_buffer_version(). */
    atomic_store_explicit(&buffer->version, version, memory_order_release);
}

static inline uint64_t double_buffer_version(const struct double_buffer *buffer)
{
    return atomic_load_explicit(&buffer->version, memory_order_acquire);
}

/* Returns the version that the words belong to. */
static inline uint64_t double_buffer_read(const struct double_buffer *buffer, uint64_t words[3])
{
    for (;;) {
        uint64_t version = double_buffer_version(buffer);
        for (int i = 0; i < 3; i++)
            words[i] = atomic_load_explicit(&buffer->slots[version & 1][i], memory_order_acquire);
        if (double_buffer_version(buffer) == version)
            return version;
    }
}

static inline void control_write_point(struct double_buffer *buffer, const struct log_point *point)
{
    double_buffer_write(buffer, point->position, point->commit, point->controls);
}

static inline struct log_point control_read_point(const struct double_buffer *buffer)
{
    uint64_t words[3];
    double_buffer_read(buffer, words);
    return (struct log_point){words[0], words[1], words[2]};
}

/* The block has no checksum, and sums of these numbers must not wrap around. */
static inline bool control_is_possible(const struct log_point *head, uint64_t floor)
{
    return max_u64(max_u64(head->position, head->commit), floor) <= INDEX_MAX_POSITION;
}

static inline uint32_t control_format(const struct control *control)
{
    return le32toh(atomic_load_explicit(&control->block->format, memory_order_relaxed));
}

static inline void control_set(struct control *control, enum counter counter, uint64_t value)
{
    atomic_store_explicit(&control->block->counters[counter], value, memory_order_relaxed);
}

static inline uint64_t control_get(const struct control *control, enum counter counter)
{
    return atomic_load_explicit(&control->block->counters[counter], memory_order_relaxed);
}

void beck__control_write_layout(struct control *control, const struct layout *layout);

/* Returns the layout's version. */
uint64_t beck__control_read_layout(const struct control *control, struct layout *layout);

/* Whether the block is older than a catalog that has this stamp, and was closed at this commit.
 * Either may be 0. Read the catalog first. */
static inline bool control_is_behind(const struct control *control, uint64_t stamp, uint64_t commit)
{
    return atomic_load(&control->block->stamp_begun) < stamp ||
           control_read_point(&control->block->head).commit < commit;
}

/* Marks the block as current, or as not current. */
void beck__control_set_current(struct control *control, bool current);

/* Announces that commits will be dropped. Readers get no snapshot until the truncate ends. */
void beck__control_begin_truncate(struct control *control, uint64_t first_dropped);

static inline void control_end_truncate(struct control *control)
{
    atomic_store(&control->block->is_truncating, 0);
}

/* Load this before `is_truncating`, and that before a head. */
static inline uint64_t control_truncations(const struct control *control)
{
    return atomic_load(&control->block->truncations);
}

/* Whether a truncation after the first `truncations` dropped this commit, or is too old to tell. */
bool beck__control_has_dropped(const struct control *control, uint64_t truncations,
                               uint64_t commit);

/* Tells waiting readers that the head has moved. */
void beck__control_wake(struct control *control, struct io *io);

/* Load this before looking at the head, and wait on it afterwards. */
static inline uint32_t control_wake_word(const struct control *control)
{
    /* Acquire: whoever sees this word sees the head before it. Partner: beck__control_wake(). */
    return atomic_load_explicit(&control->block->wake, memory_order_acquire);
}

struct wait {
    _Atomic uint32_t *stop; /* Ends the wait once it is not 0. */
    uint64_t spin_ns;
    uint64_t timeout_ns;
    bool is_past_window; /* An earlier wait on this very word timed out, so the window is over. */
};

/* Waits until the word is no longer `seen`; without a `control`, only for the stop or the time.
 * Returns 0, BECK_ETIMEDOUT, or BECK_EINTERRUPTED for a signal. */
int beck__control_wait(const struct control *control, uint32_t seen, const struct wait *wait);

/* Sets a wait's `stop`. `control` may be NULL. Safe in a signal handler. */
void beck__control_interrupt(const struct control *control, _Atomic uint32_t *stop);

#endif
