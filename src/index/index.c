/* Naming and reading index files. */
#include "index/index.h"

#include "base/bytes.h"
#include "base/number.h"

/* One read covers neighbours up to this many entries apart. */
#define PLACES_PER_READ 512

static const char *const fixed_names[INDEX_FIRST_NAMED] = {
    [INDEX_PACKED] = "packed",
    [INDEX_PRIMARY] = "all",
    [INDEX_CONTROLS] = "controls",
};

static void index_path(uint64_t key, char path[IO_PATH_SIZE])
{
    uint32_t id = (uint32_t)key;
    char *at = stpcpy(path, INDEXES_DIRECTORY "/");
    at = id < INDEX_FIRST_NAMED ? stpcpy(at, fixed_names[id]) : number_print(at, id, 1);
    *at++ = '.';
    *number_print(at, key >> 32, 1) = '\0';
}

const struct pool_type beck__index_files = {
    .directory = INDEXES_DIRECTORY,
    .remedy = INDEX_REMEDY,
    .path = index_path,
};

uint64_t beck__index_file_key(const char *name)
{
    const char *dot = strchr(name, '.');
    uint64_t generation;
    if (dot == NULL || !number_parse(dot + 1, strlen(dot + 1), &generation) ||
        generation >= UINT32_MAX)
        return 0;
    size_t size = (size_t)(dot - name);
    for (uint32_t id = 0; id < INDEX_FIRST_NAMED; id++) {
        if (strlen(fixed_names[id]) == size && memcmp(fixed_names[id], name, size) == 0)
            return index_file_key(id, (uint32_t)generation);
    }
    uint64_t id;
    if (!number_parse(name, size, &id) || id < INDEX_FIRST_NAMED || id > UINT32_MAX)
        return 0;
    return index_file_key((uint32_t)id, (uint32_t)generation);
}

static void reverse_entries(uint64_t *entries, size_t count)
{
    for (size_t i = 0; i < count / 2; i++) {
        uint64_t other = entries[count - 1 - i];
        entries[count - 1 - i] = entries[i];
        entries[i] = other;
    }
}

/* 0 if the entry is damaged. */
static inline uint64_t position_in(uint32_t id, uint64_t ordinal, uint64_t entry)
{
    uint64_t position = entry & INDEX_MAX_POSITION;
    return entry == index_entry(id, ordinal, position) ? position : 0;
}

static int fail_entry(const struct file *file, const struct index *index, uint64_t ordinal,
                      beck_error *error)
{
    ordinal = max_u64(ordinal, index_skip_of(index->state.place));
    return file_damaged(file, index_offset(index, ordinal), "an entry fails its check", error);
}

static int read_run(struct file *file, const struct index *index, uint64_t ordinal, bool reverse,
                    uint64_t *positions, size_t *count, beck_error *error)
{
    assert(*count > 0 && (!reverse || *count <= ordinal + 1));
    uint64_t skip = index_skip_of(index->state.place);
    if (ordinal < skip) {
        *count = 0;
        return fail_entry(file, index, ordinal, error);
    }
    *count = reverse ? min_u64(*count, ordinal + 1 - skip) : *count;
    uint64_t lowest = reverse ? ordinal + 1 - *count : ordinal;
    int rc = beck__file_read(file, index_offset(index, lowest), positions,
                             *count * INDEX_ENTRY_SIZE, error);
    if (rc < 0)
        return rc;
    if (reverse)
        reverse_entries(positions, *count);

    size_t sound = 0;
    uint32_t id = index->id;
    uint64_t step = reverse ? UINT64_MAX : 1;
    for (uint64_t at = ordinal, most = *count; sound < most; sound++, at += step) {
        uint64_t position = position_in(id, at, le64toh(positions[sound]));
        if (position == 0)
            break;
        positions[sound] = position;
    }
    *count = sound;
    return sound == 0 ? fail_entry(file, index, ordinal, error) : 0;
}

/* An entry that is zeros or damaged gives the position 0, as if it were below the floor. */
static inline int read_unless_trimmed(struct file *file, const struct index *index,
                                      uint64_t ordinal, uint64_t *position, beck_error *error)
{
    *position = 0;
    if (ordinal < index_skip_of(index->state.place))
        return 0;
    uint64_t offset = index_offset(index, ordinal);
    const uint8_t *mapped = file_mapped(file, offset, INDEX_ENTRY_SIZE);
    uint8_t bytes[INDEX_ENTRY_SIZE];
    int rc = mapped != NULL ? 0 : beck__file_read(file, offset, bytes, sizeof bytes, error);
    uint64_t entry = rc < 0 ? 0 : get_u64(mapped != NULL ? mapped : bytes);
    *position = position_in(index->id, ordinal, entry);
    return rc;
}

int beck__index_read(struct pool *pool, const struct index *index, uint64_t ordinal, bool reverse,
                     uint64_t *positions, size_t *count, beck_error *error)
{
    struct file *file;
    int rc = beck__pool_get(pool, index_key(index), &file, error);
    if (rc == 0)
        rc = read_run(file, index, ordinal, reverse, positions, count, error);
    beck__pool_put(file);
    return rc;
}

/* Where `position` would be if the entries between the two known ones were evenly spread. */
static uint64_t interpolate(const struct index_span *span, uint64_t position)
{
    if (position <= span->below || position > span->above)
        return position <= span->below ? span->low : span->high - 1;
    double share = (double)(position - span->below - 1) / (double)(span->above - span->below);
    return min_u64(span->low + (uint64_t)(share * (double)(span->high - span->low + 1)),
                   span->high - 1);
}

/* The middle of the ordinals that `position` can have. Positions are distinct, so two entries are
 * no further apart than their positions. That keeps a search for recent events near the end. */
static uint64_t bisect(const struct index_span *span, uint64_t position)
{
    uint64_t size = span->high - span->low;
    uint64_t low = span->high - min_u64(size, span->above - position + 1);
    /* Trimmed entries are zeros, so that bound does not hold after one of them. */
    uint64_t high = span->low + (span->below == 0 ? size : min_u64(size, position - span->below));
    return low < high ? low + (high - low) / 2 : span->low + size / 2;
}

/* Narrows the span down to nothing. Interpolation takes a few probes at any length. Every third
 * probe bisects, which bounds the probes that clustered positions can cost. */
static inline int search(struct file *file, const struct index *index, struct index_span span,
                         uint64_t position, uint64_t *ordinal, beck_error *error)
{
    int rc = 0;
    bool is_below_unknown = false;
    for (unsigned step = 1; rc == 0 && span.low < span.high; step++) {
        uint64_t probe = step % 3 == 0 ? bisect(&span, position) : interpolate(&span, position);
        uint64_t found = 0;
        rc = read_unless_trimmed(file, index, probe, &found, error);
        if (found < position) {
            span.low = probe + 1;
            span.below = found;
            is_below_unknown = found == 0;
        } else {
            span.high = probe;
            span.above = found;
        }
    }
    *ordinal = span.low;
    return rc == 0 && is_below_unknown ? fail_entry(file, index, span.low - 1, error) : rc;
}

int beck__index_search(struct pool *pool, const struct index *index, uint64_t position,
                       uint64_t *ordinal, beck_error *error)
{
    struct index_span span = {0, index->state.count, 0, index->state.last};
    int rc = span.high > 0
                 ? beck__index_skip(pool, index, &span, position, false, NULL, &(size_t){0}, error)
                 : 0;
    *ordinal = span.low;
    return rc;
}

int beck__index_skip(struct pool *pool, const struct index *index, struct index_span *span,
                     uint64_t position, bool reverse, uint64_t *positions, size_t *count,
                     beck_error *error)
{
    struct file *file;
    uint64_t ordinal;
    int rc = beck__pool_get(pool, index_key(index), &file, error);
    if (rc == 0)
        rc = search(file, index, *span, reverse ? position + 1 : position, &ordinal, error);
    if (rc == 0) {
        *(reverse ? &span->high : &span->low) = ordinal;
        *count = min_u64(*count, span->high - span->low);
    }
    if (rc == 0 && *count > 0)
        rc = read_run(file, index, reverse ? ordinal - 1 : ordinal, reverse, positions, count,
                      error);
    beck__pool_put(file);
    return rc;
}

int beck__index_clip(struct pool *pool, struct index *index, uint64_t head, beck_error *error)
{
    if (index->state.last <= head)
        return 0;
    uint64_t count;
    int rc = beck__index_search(pool, index, head + 1, &count, error);
    uint64_t last = 0;
    if (rc == 0 && count > 0)
        rc = index_read_one(pool, index, count - 1, &last, error);
    if (rc == 0) {
        index->state.count = count;
        index->state.last = last;
    }
    return rc;
}

static uint64_t distance(uint64_t a, uint64_t b)
{
    return a < b ? b - a : a - b;
}

/* Numbers from `first` to before `end`, which are near enough for one read of `size` bytes. */
struct cluster {
    size_t first;
    size_t end;
    uint64_t offset;
    size_t size;
};

static bool next_cluster(struct cluster *cluster, const uint64_t *numbers, size_t count)
{
    size_t first = cluster->end;
    size_t end = first;
    while (end < count && distance(numbers[first], numbers[end]) < PLACES_PER_READ)
        end++;
    if (end > first)
        *cluster = (struct cluster){
            first, end, (min_u64(numbers[first], numbers[end - 1]) - 1) * INDEX_ENTRY_SIZE,
            (distance(numbers[first], numbers[end - 1]) + 1) * INDEX_ENTRY_SIZE};
    return end > first;
}

static void advise_after(struct file *file, struct cluster cluster, const uint64_t *numbers,
                         size_t count)
{
    while (next_cluster(&cluster, numbers, count))
        file_advise(file, cluster.offset, cluster.size);
}

static int read_places(struct file *file, const uint64_t *numbers, size_t count, uint64_t *places,
                       beck_error *error)
{
    struct io *io = file->pool->io;
    uint64_t began_ns = count > 2 ? io->ops->monotonic_ns(io) : 0;
    bool is_advised = count > 2 && io_is_cold(io, began_ns);
    if (is_advised)
        advise_after(file, (struct cluster){0}, numbers, count);
    uint8_t entries[PLACES_PER_READ * INDEX_ENTRY_SIZE];
    for (struct cluster cluster = {0}; next_cluster(&cluster, numbers, count);) {
        int rc = beck__file_read(file, cluster.offset, entries, cluster.size, error);
        if (rc < 0)
            return rc;
        for (size_t i = cluster.first; i < cluster.end; i++)
            places[i] = get_u64(entries + ((numbers[i] - 1) * INDEX_ENTRY_SIZE - cluster.offset));
        if (cluster.first == 0 && count > 2 && io_was_cold(io, began_ns) && !is_advised)
            advise_after(file, cluster, numbers, count);
    }
    return 0;
}

/* Numbers may come from shared memory, which has no checksums. Reading relies on their order. */
static bool are_in_order(const uint64_t *numbers, size_t count)
{
    uint64_t first = numbers[0];
    uint64_t last = numbers[count - 1];
    size_t i = 1;
    if (first < last) {
        while (i < count && numbers[i - 1] <= numbers[i])
            i++;
    } else {
        while (i < count && numbers[i - 1] >= numbers[i])
            i++;
    }
    return i == count && min_u64(first, last) > 0 && max_u64(first, last) <= INDEX_MAX_POSITION;
}

int beck__index_places(struct pool *pool, uint64_t key, const uint64_t *numbers, size_t count,
                       uint64_t *places, beck_error *error)
{
    assert(count > 0);
    if (!are_in_order(numbers, count))
        return beck__fail(error, BECK_EDAMAGED,
                          "an index or its state has impossible positions (" INDEX_REMEDY ")");
    struct file *file;
    int rc = beck__pool_get(pool, key, &file, error);
    if (rc < 0)
        return rc;
    const uint8_t *base =
        file_view(file, 0, max_u64(numbers[0], numbers[count - 1]) * INDEX_ENTRY_SIZE);
    if (base == NULL)
        rc = read_places(file, numbers, count, places, error);
    for (size_t i = 0; base != NULL && i < count; i++)
        places[i] = get_u64(base + (numbers[i] - 1) * INDEX_ENTRY_SIZE);
    beck__pool_put(file);
    return rc;
}
