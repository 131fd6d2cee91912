/* Shared memory has no checksums, so any number may reach an index. None may lead outside it. */
#include "index/index.h"
#include "support/store.h"

static struct io io;
static struct pool pool;

/* An index file of 4 KiB, which round 0 maps and round 1 reads by system calls. */
static void begin(int round)
{
    shell("mkdir -p store/indexes; head -c 4096 /dev/zero >store/indexes/3.1");
    ASSERT_OK(beck__io_init(&io, &beck__system_io, round == 0 ? BECK_IO_MMAP : BECK_IO_FILE, STORE,
                            &error));
    ASSERT_OK(beck__pool_init(&pool, &io, &beck__index_files, NULL, 1, 0, &error));
}

static void end(void)
{
    beck__pool_fini(&pool);
    beck__io_fini(&io);
}

static int places_of(uint64_t first, uint64_t second, uint64_t third)
{
    uint64_t places[3];
    return beck__index_places(&pool, index_file_key(3, 1), (uint64_t[]){first, second, third}, 3,
                              places, NULL);
}

TEST_LOOP(refuse_numbers_out_of_range_or_order, 2)
{
    begin(round);
    ck_assert_int_eq(places_of(1, 2, 512), 0);
    ck_assert_int_eq(places_of(512, 2, 1), 0);
    ck_assert_int_eq(places_of(1, 2, 513), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(0, 0, 0), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(2, 1, 0), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(1, 2, UINT64_C(1) << 61), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(1, UINT64_C(1) << 40, 3), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(300, 1, 400), BECK_EDAMAGED);
    ck_assert_int_eq(places_of(300, 400, 1), BECK_EDAMAGED);
    end();
}

TEST_LOOP(refuse_an_offset_that_wraps_around, 2)
{
    begin(round);
    struct file *file;
    uint64_t entry;
    ASSERT_OK(pool_use(&pool, index_file_key(3, 1), &file, &error));
    ASSERT_OK(beck__file_read(file, 0, &entry, sizeof entry, &error));
    ck_assert_int_lt(beck__file_read(file, -sizeof entry, &entry, sizeof entry, NULL), 0);
    end();
}
