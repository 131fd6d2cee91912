/* Getting a store's figures, and printing them. */
#ifndef BECK_COMMON_STAT_H
#define BECK_COMMON_STAT_H

#include "output.h"

/* beck_reader_stat(), for a command that needs no reader otherwise. */
int store_stat(const char *store, beck_stat *stat, beck_error *error);

/* One line of JSON, or a line for each field. */
void stat_print(struct output *out, const beck_stat *stat, bool json);

#endif
