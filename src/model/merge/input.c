#include "model/merge/input.h"

#include <string.h>

#include "base/hash.h"
#include "model/call_tree_reader.h"
#include "model/reader.h"

/* Both ends keep the connections with the lowest hashes, so they keep mostly the same ones. */
#define MAX_HANDSHAKES 256

struct input_reader {
	struct reader reader; /* first, since the readers of rows get its address */
	struct merge_input *input;
};

static void read_counts(struct reader *reader)
{
	struct merge_input *input = ((struct input_reader *)reader)->input;

	input->threads = reader_amount(reader, 0);
	input->address_samples = reader_amount(reader, 1);
}

static void read_stack_sample_count(struct reader *reader)
{
	((struct input_reader *)reader)->input->stack_samples = reader_amount(reader, 0);
}

static void read_handshake(struct reader *reader)
{
	AUTO_FREE char *own = reader_text(reader, 1), *other = reader_text(reader, 2);
	int transport = reader_named(reader, 0, NAMES_TRANSPORT, TRANSPORT_UNIX);

	if (transport == TRANSPORT_TCP && !profile_link_is_local(transport, own))
		array_push(&((struct input_reader *)reader)->input->handshakes,
			   {hash_name(0, own, strlen(own)) + hash_name(0, other, strlen(other)),
			    reader_integer(reader, 3, NOT_YET, MAX_TIME_NS),
			    reader_integer(reader, 4, NOT_YET, MAX_TIME_NS)});
}

static int compare_handshakes(const void *a, const void *b)
{
	return ORDER(((const struct handshake *)a)->connection,
		     ((const struct handshake *)b)->connection);
}

static void input_free(struct merge_input *input)
{
	free(input->path);
	profile_free(&input->head);
	array_free(&input->handshakes);
}

static bool read_input(struct merge_input *input, struct error *error)
{
	static const struct reader_table counts = {
		"threads", "SELECT (SELECT count(*) FROM threads), (SELECT count(*) FROM touches)",
		read_counts};
	static const struct reader_table stack_samples = {
		"stack_samples", "SELECT count(*) FROM stack_samples", read_stack_sample_count};
	/* Processes that share a connection each have a row. */
	static const struct reader_table links = {
		"links",
		"SELECT transport, own, other, ifnull(min(nullif(first_sent_ns, -1)), -1),"
		" ifnull(min(nullif(first_received_ns, -1)), -1) FROM links GROUP BY 1, 2, 3",
		read_handshake};
	struct input_reader both = {.input = input};
	struct reader *reader = &both.reader;
	bool is_read = reader_open(reader, input->path, error) &&
		       (input->head = reader_profile(reader, READ_HEAD, error)) &&
		       ((input->is_shrunk = reader_is_shrunk(reader)) ||
			(reader_each(reader, &counts, 0, error) &&
			 (reader->version < FIRST_VERSION_WITH_CALL_TREE ||
			  reader_each(reader, &stack_samples, 0, error)) &&
			 (reader->version < 3 || reader_each(reader, &links, 0, error))));

	reader_close(reader);
	return is_read;
}

bool merge_input_read(merge_input_list *inputs, const char *path, struct error *error)
{
	struct merge_input input = {.path = alloc_string(path)};

	if (!read_input(&input, error)) {
		input_free(&input);
		return false;
	}
	input.node_name = profile_text(input.head, "scheduler_node") ?: profile_text(input.head, "node") ?: "";
	input.started_ns = profile_started_ns(input.head);
	array_sort(&input.handshakes, compare_handshakes);
	if (input.handshakes.count > MAX_HANDSHAKES) {
		input.handshakes.capacity = input.handshakes.count = MAX_HANDSHAKES;
		input.handshakes.items = alloc_resize(input.handshakes.items, MAX_HANDSHAKES,
						      sizeof(struct handshake));
	}
	array_push(inputs, input);
	return true;
}

void merge_inputs_keep_if(merge_input_list *inputs,
			  bool (*is_kept)(const struct merge_input *input, const void *context),
			  const void *context)
{
	AUTO_FREE bool *verdicts = alloc_zeroed(inputs->count + 1, sizeof(*verdicts));
	size_t kept = 0;

	/* All are judged first, since the context may be the list. */
	array_each (input, inputs)
		verdicts[input - inputs->items] = is_kept(input, context);
	array_each (input, inputs)
		if (verdicts[input - inputs->items])
			inputs->items[kept++] = *input;
		else
			input_free(input);
	inputs->count = kept;
}

void merge_inputs_free(merge_input_list *inputs)
{
	array_each (input, inputs)
		input_free(input);
	array_free(inputs);
}

bool merge_input_is_merged(const struct merge_input *input)
{
	return profile_number(input->head, "merged") > 0;
}

bool merge_input_is_of_step(const struct merge_input *input)
{
	return profile_number(input->head, "tasks") > 0;
}

bool merge_input_is_script(const struct merge_input *input)
{
	return profile_has_script(input->head);
}

bool merge_inputs_agree(const struct merge_input *a, const struct merge_input *b, const char *fact)
{
	return !strcmp(profile_text(a->head, fact) ?: "", profile_text(b->head, fact) ?: "");
}
