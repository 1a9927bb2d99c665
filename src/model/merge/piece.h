/* One input of a merge: what is known of a profile before its rows are read. */
#pragma once

#include "model/profile.h"

/* One end of a connection between nodes. */
struct handshake {
	uint64_t connection; /* the same at both ends */
	int64_t first_sent_ns, first_received_ns;
};

struct piece {
	char *path;
	struct profile *head;
	const char *node_name;
	int64_t threads, touches;
	int64_t started_ns; /* by its node's clock */
	ARRAY(struct handshake) handshakes;

	/* These are calculated from all inputs together. */
	int node, kernel;
	int64_t clock_lead_ns, offset_ns;
	bool keeps_touches;
};

typedef ARRAY(struct piece) piece_list;

/* Appends it. */
bool piece_read(piece_list *pieces, const char *path, struct error *error);
void pieces_keep_if(piece_list *pieces,
		    bool (*is_kept)(const struct piece *piece, const void *context),
		    const void *context);
void pieces_free(piece_list *pieces);

bool piece_is_merged(const struct piece *piece);
/* Whether it has all of a step's tasks on its node. A job's script is a step too. */
bool piece_is_of_step(const struct piece *piece);
bool piece_is_script(const struct piece *piece);
/* Whether a fact is the same text in both, or missing from both. */
bool pieces_agree(const struct piece *a, const struct piece *b, const char *fact);
