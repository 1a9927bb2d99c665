/* One input of a merge: what is known of a profile before its rows are read. */
#pragma once

#include "model/profile.h"

/* One end of a connection between nodes. */
struct handshake {
	uint64_t connection; /* the same at both ends */
	int64_t first_sent_ns, first_received_ns;
};

struct merge_input {
	char *path;
	struct profile *head;
	const char *node_name;
	int64_t threads, address_samples, stack_samples;
	int64_t started_ns; /* by its node's clock */
	ARRAY(struct handshake) handshakes;
	bool is_shrunk; /* then it has only its head, and cannot be merged */

	/* These are calculated from all inputs together. */
	int node, kernel;
	int64_t clock_lead_ns, offset_ns;
	bool keeps_address_samples, keeps_call_tree;
	size_t max_stack_samples;
	size_t max_nodes; /* in the merged profile, once this input is in it */
};

typedef ARRAY(struct merge_input) merge_input_list;

/* Appends it. */
bool merge_input_read(merge_input_list *inputs, const char *path, struct error *error);
void merge_inputs_keep_if(merge_input_list *inputs,
			  bool (*is_kept)(const struct merge_input *input, const void *context),
			  const void *context);
void merge_inputs_free(merge_input_list *inputs);

bool merge_input_is_merged(const struct merge_input *input);
/* Whether it has all of a step's tasks on its node. A job's script is a step too. */
bool merge_input_is_of_step(const struct merge_input *input);
bool merge_input_is_script(const struct merge_input *input);
/* Whether a fact is the same text in both, or missing from both. */
bool merge_inputs_agree(const struct merge_input *a, const struct merge_input *b, const char *fact);
