/* Keeping a snapshot usable while the writer commits, replaces files or truncates. */
#include <inttypes.h>

#include "reader/reader.h"

bool beck__view_catch_up(beck_reader *reader, struct snapshot *snapshot)
{
    struct snapshot now = *snapshot;
    if (beck__view_snapshot(reader, &now, NULL) < 0 || now.view == snapshot->view)
        return false;
    now.head = snapshot->head;
    now.truncations = snapshot->truncations;
    *snapshot = now;
    return true;
}

int beck__view_check_history(beck_reader *reader, const struct snapshot *snapshot,
                             beck_error *error)
{
    const struct control *control = view_control(reader);
    if (control == NULL) {
        pthread_mutex_lock(&reader->mutex);
        control = reader->control.block == NULL ? NULL : &reader->control;
        pthread_mutex_unlock(&reader->mutex);
    }
    if (control == NULL ||
        !beck__control_has_dropped(control, snapshot->truncations, snapshot->head.commit))
        return 0;
    return beck__fail(error, BECK_EMISMATCH,
                      "the history changed: the store was truncated after this read had begun");
}

int beck__view_renew(beck_reader *reader, struct snapshot *snapshot, beck_error *error)
{
    struct snapshot now = *snapshot;
    beck_error failure;
    int rc = beck__view_snapshot(reader, &now, &failure);
    int changed = beck__view_check_history(reader, snapshot, error);
    if (changed < 0)
        return reader_result(reader, changed, error);
    if (rc == BECK_ERECOVERY && view_control(reader) != NULL)
        return 0; /* As during a truncate that spares the snapshot: wait for the next head. */
    if (rc < 0)
        return reader_result(reader, beck__fail_with(error, &failure), error);
    if (now.head.commit <= snapshot->head.commit)
        return 0;
    *snapshot = now;
    return 1;
}

int beck__reader_ask_unnamed(beck_reader *reader, reader_question *question, void *context,
                             beck_error *error)
{
    struct snapshot snapshot = {0};
    int rc;
    while ((rc = beck__view_snapshot(reader, &snapshot, error)) == 0) {
        rc = question(reader, &snapshot, context, error);
        if (rc >= 0 || !beck__view_catch_up(reader, &snapshot))
            break;
    }
    return rc;
}

int beck__reader_ask(beck_reader *reader, reader_question *question, void *context,
                     beck_error *error)
{
    return reader_result(reader, beck__reader_ask_unnamed(reader, question, context, error), error);
}

int beck__reader_fail_trimmed(const struct snapshot *snapshot, uint64_t position, beck_error *error)
{
    return beck__fail(error, BECK_ETRIMMED,
                      "the events after position %" PRIu64 " were trimmed, up to %" PRIu64
                      " (start again after that)",
                      position, snapshot->floor.position);
}
