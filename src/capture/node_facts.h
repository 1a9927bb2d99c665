/* Stores where a job runs: its machine, and its place in a batch job. */
#pragma once

#include "host/machine.h"
#include "host/schedulers/batch.h"
#include "model/profile_writer.h"

/* The allocation is that of `pid`. */
void node_facts_store_machine(struct profile_writer *writer, struct machine *machine, pid_t pid);
void node_facts_store_batch(struct profile_writer *writer, const struct batch_job *batch);
/* For a recording that has all of the step's tasks on this node. */
void node_facts_store_step(struct profile_writer *writer, const struct batch_job *batch, int tasks);
