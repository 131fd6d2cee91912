#include "producer.h"

#include <stdlib.h>

#include "base/error.h"
#include "common/process.h"
#include "common/stat.h"
#include "console.h"

/* A starting beckd holds the lock before it listens, so socket and lock are tried alternately. */
enum { LOCK_STEP_MS = 50, LOCK_TRIES = 10 };

int producer_event_limit(const struct producer_settings *settings, size_t *limit_bytes,
                         beck_error *error)
{
    struct number limit = settings->max_event_bytes;
    if (limit.value > BECK_MAX_COMMIT_BYTES)
        return beck__fail(error, CLI_EUSAGE, "--max-event-bytes takes at most %uM",
                          BECK_MAX_COMMIT_BYTES >> 20);
    *limit_bytes = limit.given ? (size_t)limit.value : BECK_DEFAULT_EVENT_BYTES;
    return 0;
}

/*
 * A named socket may belong to the daemon of another store, which would silently take the events.
 * That is certain if `store` has no writer. A missing store may just be invisible to this process,
 * so --socket is then trusted, but not $BECK_SOCKET, which may be left over in a shell.
 */
static int check_daemon(const char *store, const char *socket, bool chosen, beck_error *error)
{
    beck_stat stat;
    int rc = store_stat(store, &stat, NULL);
    if (rc == BECK_ENOSTORE && !chosen)
        return beck__fail(error, BECK_ENOSTORE,
                          "%s is not a store, yet $BECK_SOCKET names the daemon on %s (unset it to "
                          "create the store, or pass --socket to write to that daemon)",
                          store, socket);
    if (rc == BECK_ERECOVERY || (rc == 0 && !stat.writer_alive))
        return beck__fail(error, BECK_EINVAL, "the daemon on %s does not serve %s (check %s)",
                          socket, store, chosen ? "--socket" : "$BECK_SOCKET");
    return 0;
}

const char *producer_socket(const struct producer_settings *settings)
{
    const char *variable = getenv("BECK_SOCKET");
    return settings->socket != NULL                  ? settings->socket
           : variable != NULL && variable[0] != '\0' ? variable
                                                     : NULL;
}

const char *producer_token(void)
{
    const char *variable = getenv("BECK_TOKEN");
    return variable != NULL && variable[0] != '\0' ? variable : NULL;
}

int producer_connect(struct producer *producer, const char *store,
                     const struct producer_settings *settings, beck_error *error)
{
    bool chosen = settings->socket != NULL;
    const char *socket = producer_socket(settings);
    beck_client_options options = {.size = sizeof options,
                                   .socket = socket,
                                   .token = producer_token(),
                                   .reconnect_ms = settings->reconnect_ms,
                                   .ordered = settings->ordered};
    int rc = beck_client_open(store, &options, &producer->client, error);
    if (rc == 0 && socket != NULL)
        rc = check_daemon(store, socket, chosen, error);
    if (rc < 0) {
        beck_client_close(producer->client);
        producer->client = NULL;
    } else if (settings->durability.given) {
        console_say("--durability has no effect: beckd runs, and its own setting counts");
    }
    return rc;
}

int producer_reconnect(struct producer *producer, const char *store,
                       const struct producer_settings *settings, beck_error *error)
{
    struct producer_settings quiet = *settings;
    quiet.durability.given = false; /* The user has been told that it has no effect. */
    struct producer fresh = {0};
    int rc = producer_connect(&fresh, store, &quiet, error);
    if (rc == 0) {
        beck_client_close(producer->client);
        producer->client = fresh.client;
    }
    return rc;
}

static int open_writer(struct producer *producer, const char *store,
                       const struct producer_settings *settings, beck_error *error)
{
    beck_writer_options options = {
        .durability = (beck_durability)settings->durability.value,
        .create = settings->create,
        .max_event_bytes = (uint64_t)settings->max_event_bytes.value,
        .lock_timeout_ms = LOCK_STEP_MS,
        .require_ownership = settings->require_ownership,
    };
    int rc = local_writer_open(store, options, &producer->writer, error);
    if (rc < 0)
        return rc;
    beck_open_way way = beck_writer_report(producer->writer)->way;
    if (way == BECK_OPENED_REPLAY || way == BECK_OPENED_REBUILD) {
        beck_error line;
        local_writer_describe(producer->writer, store, &line);
        console_say("%s", line.message);
    }
    return 0;
}

int producer_open(struct producer *producer, const char *store,
                  const struct producer_settings *settings, beck_error *error)
{
    for (uint64_t step = 1;; step++) {
        int rc =
            settings->direct ? BECK_ECONNECT : producer_connect(producer, store, settings, error);
        if (rc != BECK_ECONNECT || settings->socket != NULL)
            return rc;
        rc = open_writer(producer, store, settings, error);
        if (rc != BECK_ELOCKED || process_stopping() || (step == LOCK_TRIES && !settings->wait))
            return rc;
        if (step == LOCK_TRIES)
            console_say("waiting for the writer that holds %s", store);
    }
}

int producer_commit(struct producer *producer, const beck_commit *commit, beck_result *result,
                    beck_error *error)
{
    return producer->client != NULL ? beck_client_commit(producer->client, commit, result, error)
                                    : beck_writer_commit(producer->writer, commit, result, error);
}

int producer_derive(struct producer *producer, const char *name, const beck_query *query,
                    beck_error *error)
{
    return producer->client != NULL ? beck_client_derive(producer->client, name, query, error)
                                    : beck_writer_derive(producer->writer, name, query, error);
}

int producer_close_stream(struct producer *producer, const char *stream, int64_t expected,
                          beck_error *error)
{
    return producer->client != NULL
               ? beck_client_close_stream(producer->client, stream, expected, error)
               : beck_writer_close_stream(producer->writer, stream, expected, error);
}

int producer_delete_stream(struct producer *producer, const char *stream, int64_t expected,
                           beck_error *error)
{
    return producer->client != NULL
               ? beck_client_delete_stream(producer->client, stream, expected, error)
               : beck_writer_delete_stream(producer->writer, stream, expected, error);
}

int producer_erase_stream(struct producer *producer, const char *stream, int64_t expected,
                          beck_error *error)
{
    return producer->client != NULL
               ? beck_client_erase_stream(producer->client, stream, expected, error)
               : beck_writer_erase_stream(producer->writer, stream, expected, error);
}

int producer_submit(struct producer *producer, const beck_commit *commit, beck_error *error)
{
    if (producer->client != NULL)
        return beck_client_submit(producer->client, commit, error);
    beck_result result;
    int rc = beck_writer_submit(producer->writer, commit, &result, error);
    if (rc < 0)
        return rc;
    producer->latest = result;
    producer->repeats += result.repeated;
    /* A repeat has the number of its original, which can be older than others still unsynced. */
    if (result.commit > producer->last_commit) {
        producer->last_commit = result.commit;
        producer->is_acknowledged = false;
    }
    return 0;
}

int producer_receive(struct producer *producer, beck_error *error)
{
    if (producer->client != NULL) {
        beck_result result = {0};
        int received = beck_client_receive(producer->client, &result, error);
        producer->latest = result;
        producer->repeats += result.repeated;
        producer->misses_repeats |= received == 0 && result.commit == 0;
        return received;
    }
    int rc = producer->is_acknowledged
                 ? 0
                 : beck_writer_wait(producer->writer, producer->last_commit, error);
    producer->is_acknowledged = rc == 0;
    return rc;
}

int producer_close(struct producer *producer, beck_error *error)
{
    beck_writer *writer = producer->writer;
    beck_client_close(producer->client);
    *producer = (struct producer){0};
    if (writer == NULL)
        return 0;
    /* Once the commits are on disk, a failure status would only make the user resend them. */
    int rc = beck_writer_flush(writer, error);
    beck_error closing;
    int closed = beck_writer_close(writer, &closing);
    if (closed == BECK_EUNKNOWN && rc == 0)
        return beck__fail_with(error, &closing);
    if (closed < 0 && rc == 0)
        console_say("warning: %s (no event is lost: the next writer recovers the store)",
                    closing.message);
    return rc < 0 ? BECK_EUNKNOWN : 0;
}

int producer_finish(struct producer *producer, int rc, beck_error *error)
{
    int closed = producer_close(producer, rc < 0 ? NULL : error);
    return rc < 0 ? rc : closed;
}
