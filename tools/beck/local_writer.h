/* Opening a store for writing in this process, without beckd. */
#ifndef BECK_CLI_LOCAL_WRITER_H
#define BECK_CLI_LOCAL_WRITER_H

#include "common/options.h"

#define WAIT_OPTION(wait)                                                                          \
    {                                                                                              \
        "--wait", NULL, "wait while another writer holds the store", .flag = (wait)                \
    }

/* beck_writer_open(), with progress and notices on stderr. */
int local_writer_open(const char *store, beck_writer_options options, beck_writer **writer,
                      beck_error *error);

/* Sets the message of `line` to how the store was opened, and why. */
void local_writer_describe(const beck_writer *writer, const char *store, beck_error *line);

/* For a job of the library that opens its own writer: the store's format, or 0 if that is unknown,
 * and a line for the user if the job has raised it since. */
uint32_t local_writer_format(const char *store);
void local_writer_tell_upgrade(const char *store, uint32_t old_format);

#endif
