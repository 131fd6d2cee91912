/* Each fuzz target on its seeds, and on a few blind changes to them. */
#include "base/bytes.h"
#include "fuzz/image.h"

enum { CHANGES = 12 };

static const struct fuzz_target *const targets[] = FUZZ_TARGETS;
static const struct fuzz_target *target;
static int seeds;

static void run_seed(const uint8_t *bytes, size_t size)
{
    uint8_t *copy = fuzz_copy(bytes, size);
    target->run(copy, size);
    for (int i = 0; i < CHANGES; i++) {
        size_t at = test_random_below(size);
        copy[at] = (uint8_t)test_random();
        target->run(copy, size);
        copy[at] = bytes[at];
    }
    free(copy);
    seeds++;
}

TEST_LOOP(target_passes_near_its_seeds, COUNT_OF(targets))
{
    target = targets[round];
    target->make_seeds(run_seed);
    ck_assert_int_gt(seeds, 0);
}

/* Metadata for a stream without events, a name that is not UTF-8, a query that does not parse. */
static void run_findings(const uint8_t *bytes, size_t size)
{
    static const char *const findings[][2] = {
        {"b-1", "b-0"}, {"a-3", "a-\xff"}, {"\"any\"", "\"anx\""}};
    for (size_t i = 0; i < COUNT_OF(findings); i++) {
        uint8_t *copy = fuzz_copy(bytes, size);
        size_t length = strlen(findings[i][0]);
        memcpy(memmem(copy, size, findings[i][0], length), findings[i][1], length);
        fuzz_segments.run(copy, size);
        free(copy);
    }
}

TEST(recovery_copes_with_intact_records_that_no_writer_wrote)
{
    fuzz_segments.make_seeds(run_findings);
}

/* Blind changes to bytes seldom make the numbers at which sums wrap around. */
static void run_extremes_at(const uint8_t *bytes, size_t size, size_t offset)
{
    static const uint64_t extremes[] = {
        0,         UINT64_C(1) << 40, (UINT64_C(1) << 48) - 1, UINT64_C(1) << 62, UINT64_C(1) << 63,
        UINT64_MAX};
    uint8_t *copy = fuzz_copy(bytes, size);
    for (size_t i = 0; i < COUNT_OF(extremes); i++) {
        memcpy(copy + offset, &extremes[i], sizeof extremes[i]);
        fuzz_shared.run(copy, size);
    }
    free(copy);
}

/* Each word of `control`, and each word in use of the name table. */
static void run_extremes(const uint8_t *bytes, size_t size)
{
    struct slice rest = {(const char *)bytes, size};
    for (int is_table = 0; is_table < 2; is_table++) {
        struct slice file = image_unpack(&rest);
        ck_assert_uint_gt(file.size, 0);
        size_t start = (size_t)(file.text - (const char *)bytes);
        for (size_t at = start; at + 8 <= start + file.size; at += 8) {
            if (!is_table || get_u64(bytes + at) != 0)
                run_extremes_at(bytes, size, at);
        }
    }
}

TEST(reader_copes_with_extreme_numbers_in_shared_memory)
{
    fuzz_shared.make_seeds(run_extremes);
}
