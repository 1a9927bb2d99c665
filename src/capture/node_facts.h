/* Stores where a job runs: its machine, and its place in a batch job. */
#pragma once

#include <pthread.h>

#include "host/machine.h"
#include "host/schedulers/batch.h"
#include "model/profile_writer.h"

struct node_facts {
	pid_t pid;
	const struct user *owner;
	pthread_t thread;
	bool has_thread; /* until it is joined, the rest is its own */
	bool has_machine, accounts_for_storage;
	struct machine machine;
	struct error error; /* why there is no machine */
	char *boot, *owner_name;
};

/* Starts to read those of the calling process in a thread. It changes the process's environment. */
void node_facts_read_ahead(struct node_facts *facts, const struct user *owner);
/* Waits for that thread, or else reads them now. The allocation is that of `pid`. */
void node_facts_read(struct node_facts *facts, pid_t pid, const struct user *owner);
void node_facts_free(struct node_facts *facts);

void node_facts_store(struct profile_writer *writer, const struct node_facts *facts);
void node_facts_store_batch(struct profile_writer *writer, const struct batch_job *batch);
/* For a recording that has all of the step's tasks on this node. */
void node_facts_store_step(struct profile_writer *writer, const struct batch_job *batch, int tasks);
