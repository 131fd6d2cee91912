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

/* Of a closed store with an event in each of "a" and "b". Returns a reader from before. */
static beck_reader *damage_control(uint64_t position, uint64_t commit, uint64_t floor)
{
    beck_writer *writer = open_writer(STORE, NULL);
    append_to(writer, "a");
    append_to(writer, "b");
    close_writer(writer);
    beck_reader *reader = open_reader(STORE);
    struct control control;
    ASSERT_OK(beck__io_init(&io, &beck__system_io, BECK_IO_FILE, STORE, &error));
    ASSERT_OK(beck__control_open(&control, &io, true, &error));
    struct log_point head = control_read_point(&control.block->head);
    control_write_point(&control.block->head, &(struct log_point){position, commit, head.controls});
    double_buffer_write(&control.block->floor, floor, 0, 0);
    struct layout layout; /* Readers take the floor with a new layout. */
    beck__control_read_layout(&control, &layout);
    beck__control_write_layout(&control, &layout);
    beck__control_close(&control);
    beck__io_fini(&io);
    return reader;
}

/* Closes the reader. */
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
    beck_reader_close(reader);
    return rc < 0 ? rc : (int)count;
}

TEST_LOOP(report_a_head_past_the_primary_index, 2)
{
    beck_reader *reader = damage_control(round ? INDEX_MAX_POSITION : UINT64_C(1) << 40, 2, 0);
    ASSERT_FAILS(count_others(reader, &error), BECK_EDAMAGED, "the file ends too soon");
    close_writer(open_writer(STORE, NULL));
    ck_assert_int_eq(count_others(open_reader(STORE), NULL), 1);
}

TEST_LOOP(report_an_impossible_control_block_and_do_without_it, 4)
{
    static const uint64_t numbers[][3] = {{UINT64_C(1) << 62, 2, 0},
                                          {UINT64_MAX, 2, 0},
                                          {UINT64_MAX, UINT64_MAX, 0},
                                          {UINT64_C(1) << 40, 2, UINT64_MAX}};
    beck_reader *reader = damage_control(numbers[round][0], numbers[round][1], numbers[round][2]);
    ASSERT_FAILS(count_others(reader, &error), BECK_ERECOVERY, "control has an impossible head");
    ck_assert_int_eq(count_others(open_reader(STORE), NULL), 1);
    ASSERT_OK(beck_verify(STORE, NULL, NULL, &error));
    beck_writer *writer = open_writer(STORE, NULL);
    append_to(writer, "b");
    ck_assert_int_eq(count_others(open_reader(STORE), NULL), 2);
    close_writer(writer);
}
