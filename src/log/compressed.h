/*
 * Compressed segments. Such a file holds the bytes of a sealed segment, header included, as zstd
 * blocks. Reading gives the same bytes at the same offsets, so places keep their meaning.
 *
 *   layout | dictionary | table | blocks | dictionary | table | layout
 *
 * Block N starts in the Nth COMPRESSED_UNIT of the segment: at the first record that starts there,
 * or else at the unit's first byte. So a block has whole records, unless a record is longer than a
 * unit, and it is shorter than two units. Fields are little-endian.
 *
 * The layout, which starts like a segment of a later format:
 *    0  "BECKSEGM"
 *    8  u32  format version
 *   12  u32  size of the layout
 *   16  u32  compatible features
 *   20  u32  incompatible features: FEATURE_COMPRESSED
 *   24  16 bytes of store id
 *   40  u32  the segment's number
 *   44  u32  size of the dictionary, or 0
 *   48  u64  checksum of the dictionary
 *   56  u64  the segment's length
 *   64  u64  size of all blocks
 *   72  u64  origin: see beck__segment_identify()
 *   80  u64  XXH3-64 of all the above
 *
 * The table has a 6-byte offset for each block, counted from the first, and one for their end.
 *
 * A block:
 *    0  u32  checksum of the rest, seeded with the numbers of the segment and the block
 *    4  u16  where it starts in its unit
 *    6  u16  its size when decompressed
 *    8  a zstd frame
 *
 * A damaged block reads as bytes of 0xff, which callers take for damage as they would in any
 * segment. Either copy of the other parts is enough.
 */
#ifndef BECK_LOG_COMPRESSED_H
#define BECK_LOG_COMPRESSED_H

#include "base/buffer.h"
#include "base/bytes.h"
#include "base/format.h"
#include "base/hash.h"
#include "io/pool.h"

#define SEGMENT_MAGIC "BECKSEGM"
#define SEGMENT_MAGIC_SIZE 8
#define FEATURE_COMPRESSED 1U

#define COMPRESSED_UNIT KIB(4)
#define COMPRESSED_LAYOUT_SIZE 88
#define COMPRESSED_ENTRY_SIZE 6
#define COMPRESSED_BLOCK_HEADER_SIZE 8
#define COMPRESSED_MAX_DICTIONARY KIB(32)

/* More than zstd makes of two units that it cannot compress. */
#define COMPRESSED_MAX_BLOCK (2 * COMPRESSED_UNIT + 256)

struct compressed_layout {
    struct store_id store_id;
    uint32_t number;
    uint32_t dictionary_size;
    uint64_t dictionary_checksum;
    uint64_t length; /* A multiple of the unit. */
    uint64_t blocks_size;
    uint64_t origin;
};

static inline uint64_t compressed_table_size(const struct compressed_layout *layout)
{
    return (layout->length / COMPRESSED_UNIT + 1) * COMPRESSED_ENTRY_SIZE;
}

/* Where the first block is in the file. */
static inline uint64_t compressed_blocks_offset(const struct compressed_layout *layout)
{
    return COMPRESSED_LAYOUT_SIZE + (uint64_t)layout->dictionary_size +
           compressed_table_size(layout);
}

/* Where copy 0 or 1 of the dictionary is. That copy of the table follows it. */
static inline uint64_t compressed_copy_offset(const struct compressed_layout *layout, int copy)
{
    return copy == 0 ? COMPRESSED_LAYOUT_SIZE
                     : compressed_blocks_offset(layout) + layout->blocks_size;
}

static inline uint64_t compressed_file_size(const struct compressed_layout *layout)
{
    return 2 * compressed_blocks_offset(layout) + layout->blocks_size;
}

static inline uint32_t compressed_block_checksum(const struct compressed_layout *layout,
                                                 uint64_t number, const uint8_t *block, size_t size)
{
    return (uint32_t)hash_bytes(block + 4, size - 4, (uint64_t)layout->number << 32 | number);
}

void beck__compressed_encode_layout(const struct compressed_layout *layout,
                                    uint8_t to[COMPRESSED_LAYOUT_SIZE]);

/* The `state` of a compressed file. It never changes, so threads can share it. */
struct compressed {
    struct compressed_layout layout;
    uint64_t serial; /* Differs from that of every other file that its pool has opened. */
    struct ZSTD_DDict_s *dictionary;
    bool has_lost_dictionary;
};

/* NULL unless the file is compressed. */
static inline const struct compressed *compressed_of(const struct file *file)
{
    return file->state;
}

/* For a file that was just opened, and has no plain header: gives it a state if it is compressed.
 * `start` has its first COMPRESSED_LAYOUT_SIZE bytes. */
int beck__compressed_open(struct file *file, const uint8_t *start, beck_error *error);
void beck__compressed_free(void *state);

/* Returns 1 if the two copies of all that is stored twice agree, else 0. */
int beck__compressed_has_equal_copies(struct file *file, beck_error *error);

#endif
