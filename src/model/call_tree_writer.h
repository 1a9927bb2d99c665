/* Writes a profile's call stacks. The caller chooses the ids, in ascending order. */
#pragma once

#include "model/profile_writer.h"

/* Each replaces the row with the same key. */
void profile_put_source(struct profile_writer *writer, int32_t id, const char *path);
void profile_put_function(struct profile_writer *writer, int32_t id,
			  const struct profile_function *row);
void profile_put_line(struct profile_writer *writer, const struct profile_line *row, int depth);
void profile_put_location(struct profile_writer *writer, int32_t id,
			  const struct profile_location *row);
void profile_put_node(struct profile_writer *writer, int32_t id, const struct profile_node *row);
void profile_put_stack_sample(struct profile_writer *writer, int64_t id,
			      const struct profile_stack_sample *row);
/* Gives the samples of a renamed file its new path. It reads all rows from that id on. */
void profile_move_stack_samples(struct profile_writer *writer, int64_t first_id, uint32_t from,
				uint32_t to);
void profile_put_position(struct profile_writer *writer, const struct profile_position *row);
void profile_remove_position(struct profile_writer *writer, int32_t thread);

/*
 * Each sample of that state with less time than `threshold_ns` is kept with a chance in proportion
 * to its time, and then gets the threshold. That leaves every sum's expected value as it was.
 * Returns how many of that state are left.
 */
int64_t profile_thin_stack_samples(struct profile_writer *writer, enum time_state state,
				   int64_t threshold_ns);
int64_t profile_median_stack_sample_ns(struct profile_writer *writer, enum time_state state);
/* Deletes the nodes that no sample or position leads to. Returns how many are left. */
int64_t profile_prune_nodes(struct profile_writer *writer);
/* Deletes the locations that nothing refers to, and their lines, functions and sources. */
void profile_prune_locations(struct profile_writer *writer);
