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
/* Call it for a process that has sent or received something. An id of 0 leaves the process out. */
void connections_note_process(struct connections *connections, uint64_t key, int64_t id);
void connections_note_end(struct connections *connections, uint64_t key);
/* Returns whether the connection has ended. */
bool connections_take_link(const struct link *link, void *context);
/* After each sweep. */
void connections_forget_ended(struct connections *connections);
void connections_free(struct connections *connections);
