/* Saves the job's connections, each under the process that used it. */
#pragma once

#include "base/map.h"
#include "capture/probes/probes.h"
#include "model/profile_writer.h"

struct connections {
	struct profile_writer *writer;
	int64_t start_ns;
	struct map link_owners, saved;
};

void connections_init(struct connections *connections, struct profile_writer *writer);
/* For a process that has sent or received something. The id is 0 for one to be left out. */
void connections_note_process(struct connections *connections, uint64_t key, int64_t id);
void connections_note_end(struct connections *connections, uint64_t key);
/* Returns whether the link is over. */
bool connections_take_link(const struct link *link, void *context);
/* After each sweep. */
void connections_forget_ended(struct connections *connections);
void connections_free(struct connections *connections);
