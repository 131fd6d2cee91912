/* Shared memory has no checksums, so any number may reach an index. None may lead outside it. */
#include "index/index.h"
#include "shm/control.h"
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

struct numbers {
    uint64_t position, commit, durable_commit, floor;
};

static beck_writer *write_two_events(void)
{
    beck_writer *writer = open_writer(STORE, NULL);
    append_to(writer, "a");
    append_to(writer, "b");
    return writer;
}

static void damage_control(struct numbers numbers)
{
    struct control control;
    ASSERT_OK(beck__io_init(&io, &beck__system_io, BECK_IO_FILE, STORE, &error));
    ASSERT_OK(beck__control_open(&control, &io, true, &error));
    uint64_t controls = control_read_point(&control.block->head).controls;
    double_buffer_write(&control.block->head, numbers.position, numbers.commit, controls);
    double_buffer_write(&control.block->durable, 2, numbers.durable_commit, controls);
    double_buffer_write(&control.block->floor, numbers.floor, 0, 0);
    struct layout layout; /* Readers take the floor with a new layout. */
    beck__control_read_layout(&control, &layout);
    beck__control_write_layout(&control, &layout);
    beck__control_close(&control);
    beck__io_fini(&io);
}

static int count_others(beck_reader *reader, beck_error *failure)
{
    beck_cursor *cursor = NULL;
    beck_query *query = beck_query_not(beck_query_stream("a"));
    uint64_t count = 0;
    int rc = beck_cursor_open(reader, READ(.query = query), &cursor, failure);
    if (rc == 0)
        rc = beck_cursor_count(cursor, &count, failure);
    beck_cursor_close(cursor);
    beck_query_free(query);
    return rc < 0 ? rc : (int)count;
}

TEST_LOOP(report_a_head_past_the_primary_index, 2)
{
    close_writer(write_two_events());
    damage_control((struct numbers){round ? INDEX_MAX_POSITION : UINT64_C(1) << 40, 2, 2, 0});
    beck_reader *reader = open_reader(STORE);
    ASSERT_FAILS(count_others(reader, &error), BECK_EDAMAGED, "the file ends too soon");
    close_writer(open_writer(STORE, NULL));
    ck_assert_int_eq(count_others(reader, NULL), 1);
    beck_reader_close(reader);
}

static const struct numbers impossible[] = {
    {UINT64_C(1) << 62, 2, 2, 0},          {UINT64_MAX, 2, 2, 0}, {UINT64_MAX, UINT64_MAX, 2, 0},
    {UINT64_C(1) << 40, 2, 2, UINT64_MAX}, {2, 2, UINT64_MAX, 0},
};

TEST_LOOP(report_an_impossible_control_block_and_recover_without_it, COUNT_OF(impossible))
{
    close_writer(write_two_events());
    beck_reader *reader = open_reader(STORE);
    damage_control(impossible[round]);
    if (impossible[round].durable_commit == 2)
        ASSERT_FAILS(count_others(reader, &error), BECK_ERECOVERY, "has an impossible head");

    beck_writer *writer = open_writer(STORE, WRITER(.recovery = BECK_RECOVERY_REBUILD));
    append_to(writer, "b");
    ck_assert_int_eq(count_others(reader, NULL), 2);
    beck_reader_close(reader);
    close_writer(writer);
    ASSERT_OK(beck_verify(STORE, NULL, NULL, &error));
}

TEST(an_impossible_control_block_lets_no_second_writer_in)
{
    beck_writer *writer = write_two_events();
    shell("rm store/lock");
    damage_control(impossible[3]);
    beck_writer *second;
    ASSERT_FAILS(beck_writer_open(STORE, NULL, &second, &error), BECK_ELOCKED, "another writer");
    close_writer(writer);
}
