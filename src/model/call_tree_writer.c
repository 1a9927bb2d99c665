#include "model/call_tree_writer.h"

void profile_put_source(struct profile_writer *writer, int32_t id, const char *path)
{
	profile_put_row(writer, "REPLACE INTO sources VALUES (?, ?)", "ns", id, path);
}

void profile_put_function(struct profile_writer *writer, int32_t id,
			  const struct profile_function *row)
{
	profile_put_row(writer, "REPLACE INTO functions VALUES (?, ?, ?, ?, ?)", "nntnn", id,
			row->language, row->name, row->source, row->line);
}

void profile_put_line(struct profile_writer *writer, const struct profile_line *row, int depth)
{
	profile_put_row(writer, "REPLACE INTO lines VALUES (?, ?, ?, ?, ?)", "nnnnn", row->location,
			depth, row->function, row->source, row->line);
}

void profile_put_location(struct profile_writer *writer, int32_t id,
			  const struct profile_location *row)
{
	profile_put_row(writer, "REPLACE INTO locations VALUES (?, ?, ?)", "nni", id, row->object,
			row->offset);
}

void profile_put_node(struct profile_writer *writer, int32_t id, const struct profile_node *row)
{
	profile_put_row(writer, "REPLACE INTO nodes VALUES (?, ?, ?)", "nnn", id, row->parent,
			row->location);
}

void profile_put_stack_sample(struct profile_writer *writer, int64_t id,
			      const struct profile_stack_sample *row)
{
	profile_put_row(
		writer,
		"REPLACE INTO stack_samples VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
		"innnnnnniiinnn", id, row->thread, row->state, row->call, row->stack, row->work,
		row->node, row->path, row->from_ns, row->to_ns - row->from_ns, row->ns,
		row->operation, row->has_failed, row->is_large);
}

void profile_move_stack_samples(struct profile_writer *writer, int64_t first_id, uint32_t from,
				uint32_t to)
{
	profile_put_row(
		writer,
		"UPDATE stack_samples SET path = ? WHERE id >= ? AND path = ? AND NOT failed",
		"nin", to, first_id, from);
}

void profile_put_position(struct profile_writer *writer, const struct profile_position *row)
{
	profile_put_row(writer, "REPLACE INTO positions VALUES (?, ?, ?, ?, ?)", "nnnni",
			row->thread, row->node, row->state, row->call, row->since_ns);
}

void profile_remove_position(struct profile_writer *writer, int32_t thread)
{
	profile_put_row(writer, "DELETE FROM positions WHERE thread = ?", "n", thread);
}

int64_t profile_thin_stack_samples(struct profile_writer *writer, enum time_state state,
				   int64_t threshold_ns)
{
	profile_put_row(writer,
			"DELETE FROM stack_samples WHERE state = ? AND ns <= abs(random() % ?)",
			"ni", state, threshold_ns);
	profile_put_row(writer, "UPDATE stack_samples SET ns = ?2 WHERE state = ?1 AND ns < ?2",
			"ni", state, threshold_ns);
	return profile_put_row(writer, "SELECT count(*) FROM stack_samples WHERE state = ?", "n",
			       state);
}

int64_t profile_median_stack_sample_ns(struct profile_writer *writer, enum time_state state)
{
	return profile_put_row(writer,
			       "SELECT ns FROM stack_samples WHERE state = ?1 ORDER BY ns LIMIT 1"
			       " OFFSET (SELECT count(*) / 2 FROM stack_samples WHERE state = ?1)",
			       "n", state);
}

int64_t profile_prune_nodes(struct profile_writer *writer)
{
	profile_put_row(writer,
			"WITH RECURSIVE used (id) AS (SELECT node FROM stack_samples"
			" UNION SELECT node FROM positions"
			" UNION SELECT parent FROM used JOIN nodes USING (id))"
			" DELETE FROM nodes WHERE id NOT IN used",
			"");
	return profile_put_row(writer, "SELECT count(*) FROM nodes", "");
}

void profile_prune_locations(struct profile_writer *writer)
{
	static const char *const steps[] = {
		("DELETE FROM locations WHERE id NOT IN"
		 " (SELECT location FROM nodes UNION ALL SELECT location FROM touches)"),
		"DELETE FROM lines WHERE location NOT IN (SELECT id FROM locations)",
		"DELETE FROM functions WHERE id NOT IN (SELECT function FROM lines)",
		("DELETE FROM sources WHERE id NOT IN"
		 " (SELECT source FROM lines UNION ALL SELECT source FROM functions)"),
	};

	for (size_t i = 0; i < COUNT_OF(steps); i++)
		profile_put_row(writer, steps[i], "");
}
