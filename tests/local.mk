# make check                   runs every test, each in its own process and temporary directory
# make check ONLY='commit cli.*usage*'    runs suites or tests, named SUITE or SUITE.TEST (globs)
# make check BUT='damage'      leaves those out
# BECK_SEED=N make check       repeats the random choices of a failed test
# CK_FORK=no gdb --args tests/suites SUITE.TEST      debugs a C test
#
# A C suite is tests/lib/test_SUITE.c or tests/text/test_SUITE.c, named in the list below.
# It includes "support/test.h", may call private functions, and declares each test once:
#
#     TEST(opens_new_store) { ASSERT_OK(beck_writer_open(test_path("s"), NULL, &w, &error)); ... }
#
# A suite for the programs is tests/programs/test_SUITE.py, and is found by that name. Its classes
# extend support.program.ProgramTest. As each test has its own process, setUpClass saves no time.
#
# A test of the Node package is a function that a file in tests/node exports.
#
# Whatever is in bin_PROGRAMS or check_PROGRAMS is on the tests' PATH, for any user.

if HAVE_CHECK
check_PROGRAMS += tests/suites

check-local: all-am $(check_PROGRAMS) $(check_DATA)
	@set -f; BECK_SANITIZE='$(SANITIZE_FLAGS)' BECK_PYTHON='$(PYTHON)' BECK_NODE='$(NODE)' \
		CC='$(CC)' python3 -B $(srcdir)/tests/run.py \
		--programs '$(bin_PROGRAMS) $(check_PROGRAMS)' --but '$(BUT)' $(ONLY)
else
check-local:
	@echo 'the tests need Check and jansson: install them and configure again' >&2; exit 1
endif

check_PROGRAMS += tests/stored/tally tests/support/hide_stream tests/support/keyed_producer
tests_stored_tally_LDADD = libbeck.la
tests_support_hide_stream_SOURCES = tests/support/hide_stream.c tests/support/hiding.c
tests_support_hide_stream_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests
tests_support_hide_stream_LDADD = libcore.la
tests_support_keyed_producer_LDADD = libbeck.la

EXTRA_DIST += tests/.clang-tidy tests/node tests/programs tests/run.py tests/support/tsan.supp \
	$(srcdir)/tests/support/*.py tests/stored/README.md tests/stored/format-1.tar.xz \
	tests/stored/make_format_1.py tests/stored/surface-1.0.txt \
	tests/stored/format-2.tar.xz tests/stored/make_format_2.py tests/stored/surface-1.1.txt \
	tests/stored/half-pairs.tar.xz tests/stored/half-pairs-erasure.export \
	tests/stored/make_half_pairs.py tests/stored/rules.tar.xz tests/stored/make_rules.py

tests_suites_CPPFLAGS = $(AM_CPPFLAGS) -I$(srcdir)/tests $(CHECK_CFLAGS)
tests_suites_CFLAGS = $(TEST_CFLAGS)
# The simulated disk crashes just before and after catalog commits.
tests_suites_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=mdb_txn_commit
# For tests/support/scarcity.c.
tests_suites_LDFLAGS += -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=strdup \
	-Wl,--wrap=strndup,--wrap=realpath,--wrap=tsearch,--wrap=mdb_env_create \
	-Wl,--wrap=mdb_txn_begin,--wrap=mdb_cursor_open,--wrap=mdb_cursor_put
tests_suites_LDADD = libcore.la $(CHECK_LIBS)
tests_suites_SOURCES = \
	tests/combined/admin.c \
	tests/combined/checker.c \
	tests/combined/combined.h \
	tests/combined/compare.c \
	tests/combined/followers.c \
	tests/combined/operations.c \
	tests/combined/test_combined.c \
	tests/combined/writer.c \
	tests/lib/test_append.c \
	tests/lib/test_backup.c \
	tests/lib/test_backup_destroy.c \
	tests/lib/test_catalog_flips.c \
	tests/lib/test_catalog_threads.c \
	tests/lib/test_catalog_version.c \
	tests/lib/test_categories.c \
	tests/lib/test_client.c \
	tests/lib/test_client_daemon.c \
	tests/lib/test_compact.c \
	tests/lib/test_conditions.c \
	tests/lib/test_conflicts.c \
	tests/lib/test_consumer.c \
	tests/lib/test_contention.c \
	tests/lib/test_copy.c \
	tests/lib/test_crash.c \
	tests/lib/test_damage.c \
	tests/lib/test_deleted_files.c \
	tests/lib/test_direct.c \
	tests/lib/test_durability.c \
	tests/lib/test_erase.c \
	tests/lib/test_erase_many.c \
	tests/lib/test_forget.c \
	tests/lib/test_fork.c \
	tests/lib/test_gapless.c \
	tests/lib/test_group_state.c \
	tests/lib/test_guards.c \
	tests/lib/test_hidden_names.c \
	tests/lib/test_index_bounds.c \
	tests/lib/test_interleaving.c \
	tests/lib/test_headroom.c \
	tests/lib/test_label.c \
	tests/lib/test_latency.c \
	tests/lib/test_library.c \
	tests/lib/test_long_scans.c \
	tests/lib/test_many_files.c \
	tests/lib/test_older_files.c \
	tests/lib/test_open.c \
	tests/lib/test_out_of_memory.c \
	tests/lib/test_peek.c \
	tests/lib/test_pool.c \
	tests/lib/test_query_match.c \
	tests/lib/test_query_memory.c \
	tests/lib/test_query_router.c \
	tests/lib/test_query_syntax.c \
	tests/lib/test_read.c \
	tests/lib/test_recovery.c \
	tests/lib/test_replaced_files.c \
	tests/lib/test_restore.c \
	tests/lib/test_retain.c \
	tests/lib/test_retry.c \
	tests/lib/test_round_trip.c \
	tests/lib/test_runs.c \
	tests/lib/test_stalled_reader.c \
	tests/lib/test_streams.c \
	tests/lib/test_times.c \
	tests/lib/test_trim.c \
	tests/lib/test_trim_damage.c \
	tests/lib/test_trim_tiers.c \
	tests/lib/test_truncate.c \
	tests/lib/test_verify.c \
	tests/lib/test_wake.c \
	tests/model/model.h \
	tests/model/names.c \
	tests/model/query.c \
	tests/model/read.c \
	tests/model/store.c \
	tests/model/test_model.c \
	tests/model/text.c \
	tests/model/write.c \
	tests/sim/disk.c tests/sim/disk.h \
	tests/sim/ledger.c tests/sim/ledger.h \
	tests/sim/medium.c tests/sim/medium.h \
	tests/sim/process.c tests/sim/process.h \
	tests/sim/test_backup_crashes.c \
	tests/sim/test_copy_crashes.c \
	tests/sim/test_power.c \
	tests/sim/test_simulation.c \
	tests/support/faults.c tests/support/faults.h \
	tests/support/hiding.c tests/support/hiding.h \
	tests/support/limits.c \
	tests/support/limits.h \
	tests/support/main.c \
	tests/support/query_text.c tests/support/query_text.h \
	tests/support/random.c \
	tests/support/scarcity.c tests/support/scarcity.h \
	tests/support/store.c tests/support/store.h \
	tests/support/test.h \
	tests/support/unpack.c tests/support/unpack.h \
	tests/support/workload.c tests/support/workload.h \
	tests/text/test_event_line.c \
	tests/text/test_json.c \
	tests/text/test_resp.c \
	tests/text/test_time_parse.c
