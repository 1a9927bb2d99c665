/*
 * Writes a profile. Rows gather in memory and reach the file at each commit, in one short
 * transaction. After the first failure nothing more is written, and every commit reports it.
 */
#pragma once

#include "base/user.h"
#include "model/trace.h"

struct profile_writer;

typedef ARRAY(struct profile_time) profile_time_list;

/* `path` is an empty file, which errors call `name`. `owner` must outlive the writer. */
struct profile_writer *profile_create(const char *path, const char *name, const struct user *owner,
				      struct error *error);
/* Most tables are created when they are first needed, unless the caller has time for it earlier. */
void profile_add_tables(struct profile_writer *writer);
/* To add to a profile that this program has finished. A failure shows at the commit. */
struct profile_writer *profile_reopen(const char *path, const struct user *owner);
/* A commit that a reader holds up for longer than `timeout_ms` is left to the next one. */
bool profile_commit(struct profile_writer *writer, int timeout_ms, struct error *error);
/* What a writer from profile_create has written. It is quicker than profile_read. */
struct profile *profile_read_back(struct profile_writer *writer, struct error *error);
/* Commits for the last time, with a checksum that readers verify. */
void profile_finalize(struct profile_writer *writer);
/* Limits the cache of committed pages. */
void profile_limit_cache(struct profile_writer *writer, size_t bytes);
/* The size of that cache, and of the pages that wait for a commit. */
size_t profile_cache_bytes(const struct profile_writer *writer);
bool profile_is_saved(const struct profile_writer *writer);
/*
 * Finishes although a reader has the file locked, by copying it to `spare`, which then replaces it.
 */
bool profile_replace(struct profile_writer *writer, const char *spare, struct error *error);
void profile_close(struct profile_writer *writer);

/*
 * For model/ alone. Runs a statement, which must be a constant, and returns the first number that
 * it selects. `types` has a letter for each value: int64_t, int (as n), double, text, text as a
 * blob (s), byte_list *, or struct words *.
 */
int64_t profile_put_row(struct profile_writer *writer, const char *sql, const char *types, ...);

/* Each replaces the row with the same key. */
void profile_put_number(struct profile_writer *writer, const char *name, double value);
void profile_put_text(struct profile_writer *writer, const char *name, const char *text);
void profile_put_start(struct profile_writer *writer, int64_t unix_ns);
void profile_put_words(struct profile_writer *writer, const char *name, const struct words *words);
void profile_put_absence(struct profile_writer *writer, const char *source, const char *reason);
void profile_remove_absence(struct profile_writer *writer, const char *source);
void profile_put_reading(struct profile_writer *writer, const char *source, const char *device,
			 const char *metric, double value);
void profile_put_container(struct profile_writer *writer, const struct profile_container *row);
void profile_put_process(struct profile_writer *writer, const struct profile_process *row);
/* Of a process that is stored already, only when and by which signal it ended. */
void profile_put_death(struct profile_writer *writer, const struct profile_process *row);
void profile_put_group_peak(struct profile_writer *writer, int64_t process,
			    struct profile_group_peak peak);
void profile_put_thread(struct profile_writer *writer, const struct profile_thread *row);
void profile_put_object(struct profile_writer *writer, const struct profile_object *row);
void profile_put_frame(struct profile_writer *writer, const struct profile_frame *row, int depth);
void profile_put_series(struct profile_writer *writer, enum series series, int bin, double value);
void profile_put_address_sample(struct profile_writer *writer,
				const struct profile_address_sample *row);
void profile_put_name(struct profile_writer *writer, int64_t id, const struct profile_name *row);
void profile_put_mount(struct profile_writer *writer, const struct profile_mount *row);
void profile_put_link(struct profile_writer *writer, const struct profile_link *row);
void profile_put_part(struct profile_writer *writer, int64_t id, const struct profile_part *row);
void profile_put_open_file(struct profile_writer *writer, const struct trace_open_file *row);
/* Appends the calls, and empties the chunk. */
void profile_put_calls(struct profile_writer *writer, int64_t process, struct trace_chunk *chunk);

void profile_put_long_wait(struct profile_writer *writer, const struct profile_long_wait *row);
/* Each adds to the row with the same key. */
void profile_add_time(struct profile_writer *writer, const struct profile_time *row);
/* Sorts the rows, adds them, and leaves the list empty. */
void profile_add_times(struct profile_writer *writer, profile_time_list *rows);
void profile_add_waker(struct profile_writer *writer, const struct profile_waker *row);
void profile_add_use(struct profile_writer *writer, const struct profile_use *key,
		     const struct usage *usage);
/* Gives a name's uses to another. Failures stay with the name. */
void profile_move_uses(struct profile_writer *writer, int64_t from, int64_t to);
/* Joins each pair of bins in the times, and empties the series. */
void profile_merge_bins(struct profile_writer *writer);
/* Keeps the address samples whose random number is below the limit. */
void profile_thin_address_samples(struct profile_writer *writer, int64_t random_limit);
