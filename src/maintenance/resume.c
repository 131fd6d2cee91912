/* beck_writer_open(): a new writer first finishes the last writer's trim and erasures. */
#include "maintenance/jobs.h"

/* A job that fails again is left to the next writer, unless it has stopped this one. */
static int report(const struct store *store, int rc, const char *what, const beck_error *failure,
                  beck_error *error)
{
    if (store_is_stopped(store))
        return beck__fail_with(error, &store->failure);
    if (rc < 0)
        beck__store_notice(store, what, failure);
    return 0;
}

static int resume(beck_writer *writer, beck_error *error)
{
    struct store *store = &writer->store;
    beck_error failure;
    /* Also after a clean close: power loss can bring back a draft whose removal was not synced. */
    beck__draft_remove_leftovers(&store->io, NULL);
    if (writer->opened.report.way >= BECK_OPENED_REPLAY) /* A trim may have been cut off. */
        beck__floor_remove_unused(&store->io, NULL);
    jobs_claim_segments(writer);
    int rc = store->state.trimming ? beck__trim_release(writer, &failure) : 0;
    if (rc == 0)
        rc = beck__forget_release(writer, &(uint64_t){0}, &failure);
    jobs_release_segments(writer);
    rc = report(store, rc, "a trim could not be finished", &failure, error);
    if (rc == 0)
        rc = report(store, beck__purge_all(writer, &failure), "erased data is still in the store",
                    &failure, error);
    if (rc < 0)
        return rc;
    writer->checkpointer.on_checkpoint = beck__background_schedule;
    writer->checkpointer.context = writer;
    beck__background_schedule(writer);
    return 0;
}

int beck__writer_open(const char *path, const beck_writer_options *options,
                      const struct io_ops *ops, beck_writer **out, beck_error *error)
{
    if (out != NULL)
        *out = NULL;
    if (path == NULL || out == NULL)
        return beck__fail_null(error);
    return beck__writer_new(path, options, ops, resume, out, error);
}

int beck_writer_open(const char *path, const beck_writer_options *options, beck_writer **writer,
                     beck_error *error)
{
    return beck__writer_open(path, options, &beck__system_io, writer, error);
}
