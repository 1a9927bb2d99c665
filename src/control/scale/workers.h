/* The list of whorl's own workers, which is saved in pool.json so that it survives a restart. */
#pragma once

#include "control/scale/commands.h"
#include "control/state.h"

enum worker_phase {
	WORKER_STARTING,
	WORKER_READY,
	WORKER_MISSING, /* it was ready, but the queue has lost it; it may come back */
	WORKER_LEAVING,
};

enum stop_reason {
	STOP_NONE,
	STOP_IDLE,
	STOP_OTHER_QUEUE,
	STOP_START_TIMEOUT,
	STOP_PRESUMED_DEAD,
};

struct pool_worker {
	char *label;	     /* by which the provider knows it */
	char *name;	     /* by which the queue knows it */
	char *queue_address; /* NULL if it is not known */
	enum worker_phase phase;
	double since_s; /* the wall-clock time at which it entered that phase */
	unsigned idle_cycles;
	bool is_unconfirmed; /* its start has not succeeded, but may still have taken effect */
	/* The rest is not saved. */
	enum stop_reason stop;		 /* a stop that is wanted or under way */
	struct command_sequence request; /* the start or stop that is under way */
	bool is_stopping;		 /* which of the two that is */
	bool is_gone;			 /* it is about to be removed from the list */
	unsigned back_offs_at_request;
	double start_ended_s; /* at the latest; a listing that began earlier may not show it */
};

struct worker_list {
	char *pool_label, *provider;
	json_int_t last_number;		   /* in a worker's label */
	double startup_s;		   /* a moving average; NAN until one has been measured */
	ARRAY(struct pool_worker) workers; /* oldest first */
};

/* Gives a new pool a random label. Call worker_list_free afterwards, whatever the outcome. */
bool worker_list_load(struct worker_list *list, const struct control_state *state,
		      struct error *error);
bool worker_list_save(const struct worker_list *list, const struct control_state *state,
		      struct error *error);
void worker_list_remove_gone(struct worker_list *list);
void worker_list_free(struct worker_list *list);
