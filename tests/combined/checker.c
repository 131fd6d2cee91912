/*
 * Making the history. Each call must take effect at one moment between its start and its answer:
 * as a commit that the model allows there, or with an answer that the model gives there.
 */
#include "combined/combined.h"

struct checker {
    beck_reader *reader;
    beck_commit_cursor *cursor;
    bool is_explained[MAX_OPERATIONS];
    bool is_settled[MAX_OPERATIONS]; /* It is in the history, or the history has passed it. */
    int first_unsettled;
    uint64_t erasing_until; /* The last erasure was unfinished up to this commit. */
};

void await_commits(int period)
{
    uint64_t due = shared->commits + test_random_below(2 * (uint64_t)period);
    while (shared->commits < due && !run_is_over())
        yield_briefly();
}

static void describe(const struct operation *operation)
{
    model->step = (int)(operation - shared->operations);
    model->doing[0] = '\0';
    model_note("%s, forgotten up to %" PRIu64 ", ",
               operation->stage == OPERATION_ANSWERED ? "answered" : "cut off",
               model->forgotten_up_to);
    model_note("%s of record kind %d to %s, from commit %" PRIu64 ": ",
               operation_kinds[operation->kind].name, operation->record,
               stream_names[operation->stream], operation->began.commit);
    if (operation->record == BECK_RECORD_EVENT)
        beck_commit_free(model_build(&operation->commit));
}

static void apply(const struct history_entry *entry)
{
    const struct operation *operation = &shared->operations[entry->operation];
    uint64_t commit = model->commit;
    describe(operation);
    model->floor = entry->floor;
    operation_kinds[operation->kind].apply(operation, entry->time_us);
    SAME(model->commit, commit + 1);
}

void history_replay(uint64_t commit)
{
    while (shared->commits < commit)
        yield_briefly();
    while (model->commit < commit)
        apply(&shared->history[model->commit + 1]);
}

/* Waits until the operation has its answer, and returns false if a kill has left it without. */
static bool await_answer(const struct operation *operation)
{
    while (operation->stage != OPERATION_ANSWERED && shared->opened == operation->generation)
        yield_briefly();
    return operation->stage == OPERATION_ANSWERED;
}

static bool is_explained(const struct operation *operation)
{
    bool (*explains)(const struct operation *) = operation_kinds[operation->kind].explains;
    model->floor = operation->began.floor;
    if (explains(operation))
        return true;
    model->floor = operation->ended.floor;
    return explains(operation);
}

static void fail_unexplained(const struct operation *operation)
{
    describe(operation);
    test_fail(__FILE__, __LINE__,
              "operation %d was answered with %d (%s), but it is not in the store, and no state up "
              "to commit %" PRIu64 " gives that answer: %s",
              model->step, operation->code, beck_strerror(operation->code), model->commit,
              model->doing);
}

/* Visits the unsettled operations that had begun by the commit `last`. Start `*at` at -1. */
static const struct operation *next_open(struct checker *checker, uint64_t last, int *at)
{
    while (checker->is_settled[checker->first_unsettled])
        checker->first_unsettled++;
    for (*at = *at < 0 ? checker->first_unsettled : *at + 1; *at < shared->operation_count; ++*at) {
        const struct operation *operation = &shared->operations[*at];
        if (!checker->is_settled[*at] && operation->stage != OPERATION_UNUSED &&
            operation->began.commit <= last)
            return operation;
    }
    return NULL;
}

/* A trim is no commit, so the history does not tell which floor an operation has met. */
static uint64_t floor_for(struct checker *checker, const struct operation *operation)
{
    bool is_answered = operation->stage == OPERATION_ANSWERED;
    uint64_t highest = is_answered ? operation->ended.floor : stat_of(checker->reader).floor;
    if (operation->record != BECK_RECORD_DERIVE)
        return highest; /* It lets the most keys be stored again. */
    return is_answered ? operation->floor : derive_floor(checker->reader, operation, highest);
}

static bool is_cut_off_refusal(struct checker *checker, const struct operation *operation)
{
    if (operation->stage == OPERATION_ANSWERED || operation->record != BECK_RECORD_EVENT)
        return false;
    model->floor = floor_for(checker, operation);
    return !model_may_return(&operation->commit, BECK_OK);
}

/* Returns the operation that made `commit`, the one after the model's. Repeats of one key look
 * alike, but each has a condition of its own. So an answered one comes first, and then one that was
 * cut off and whose condition holds. */
static const struct operation *find_maker(struct checker *checker, const beck_whole_commit *commit)
{
    const struct operation *maker = NULL;
    const struct operation *operation;
    for (int at = -1; (operation = next_open(checker, model->commit, &at)) != NULL;) {
        bool is_answered = await_answer(operation);
        if (is_answered && (operation->code != BECK_OK || operation->ended.commit < commit->commit))
            continue;
        if ((is_answered || maker == NULL || is_cut_off_refusal(checker, maker)) &&
            operation_made(operation, commit))
            maker = operation;
    }
    REQUIRE(maker != NULL, "nobody has asked for commit %" PRIu64 ", to %s", commit->commit,
            commit->records[0]->stream);
    return maker;
}

/* The model is about to leave its present state, so this is the last chance for some answers. */
static void explain_answers(struct checker *checker)
{
    if (model->commit > checker->erasing_until)
        model->erasing = 0;
    const struct operation *operation;
    for (int at = -1; (operation = next_open(checker, model->commit, &at)) != NULL;) {
        if (!await_answer(operation))
            continue;
        checker->is_explained[at] = checker->is_explained[at] || is_explained(operation);
        checker->is_settled[at] = operation->ended.commit <= model->commit;
        if (checker->is_settled[at] && !checker->is_explained[at])
            fail_unexplained(operation);
    }
}

/* Returns false if the store has no further commit. */
static bool take_commit(struct checker *checker, int32_t timeout_ms)
{
    const beck_whole_commit *commit;
    beck_error failure;
    int found = beck_commit_cursor_wait(checker->cursor, timeout_ms, &failure);
    if (found == BECK_ETIMEDOUT)
        return false;
    REQUIRE(found == 1, "%s", failure.message);
    ASSERT_OK(found = beck_commit_cursor_next(checker->cursor, &commit, &error));
    SAME(found == 1 && commit->commit == model->commit + 1, true);

    const struct operation *maker = find_maker(checker, commit);
    checker->is_settled[maker - shared->operations] = true;
    explain_answers(checker);
    struct history_entry *entry = &shared->history[commit->commit];
    *entry = (struct history_entry){(int)(maker - shared->operations), floor_for(checker, maker),
                                    .time_us = commit->time_us};
    if (maker->record == BECK_RECORD_FORGET)
        entry->floor = get_u64(commit->records[0]->payload);
    apply(entry);
    SAME(commit->records[commit->record_count - 1]->position, model->head);
    entry->head = model->head;
    if (maker->record == BECK_RECORD_ERASE) {
        model->erasing = model->erasing != 0 ? model->erasing : commit->commit;
        checker->erasing_until =
            maker->stage == OPERATION_ANSWERED ? maker->ended.commit : UINT64_MAX;
    }
    shared->commits = commit->commit;
    return true;
}

/* A new writer has recovered the store, and waits. So what is missing now is lost. */
static void check_recovery(struct checker *checker)
{
    while (take_commit(checker, 0)) {
    }
    const struct operation *operation;
    for (int at = -1; (operation = next_open(checker, UINT64_MAX, &at)) != NULL;) {
        /* A refusal may be due to a commit that was accepted, but never acknowledged. */
        bool is_excused = operation->stage != OPERATION_ANSWERED ||
                          (operation->code != BECK_OK && operation->ended.commit > model->commit);
        if (!is_excused && !checker->is_explained[at] && !is_explained(operation))
            fail_unexplained(operation);
    }
    checker->first_unsettled = shared->operation_count;
    checker->erasing_until = 0;

    uint64_t floor = stat_of(checker->reader).floor;
    REQUIRE(floor >= shared->floor_reached && floor <= shared->floor_asked,
            "no trim has left the floor at %" PRIu64, floor);
    compare_store(shared->store, checker->reader);
    shared->erased_up_to = model->commit;
}

void run_checker(const struct actor *actor)
{
    static struct checker checker;
    checker.reader = open_reader(shared->store);
    ASSERT_OK(beck_commit_cursor_open(checker.reader, NULL, &checker.cursor, &error));
    while (!run_is_over()) {
        uint64_t opened = shared->opened;
        if (opened > shared->checked) {
            check_recovery(&checker);
            shared->checked = opened;
            shared->laps[actor->number]++;
        } else {
            take_commit(&checker, 1);
        }
    }
    beck_commit_cursor_close(checker.cursor);
    beck_reader_close(checker.reader);
}
