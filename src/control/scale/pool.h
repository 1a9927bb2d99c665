/*
 * Starts, tracks and stops whorl's own workers. Each cycle, pool_reconcile and pool_resize decide
 * what should happen. pool_advance then runs the provider's commands in the background.
 */
#pragma once

#include "control/context.h"
#include "control/scale/config.h"
#include "control/scale/workers.h"

/* The number of starts that may be under way at once, and likewise of stops. */
#define MOST_REQUESTS 16

struct worker_pool {
	struct control_context *context;
	const struct control_state *state;
	const struct scale_settings *settings;
	struct provider provider;
	struct worker_list list;
	bool has_unsaved_changes;

	size_t starts_wanted;
	text_list free_names; /* for those, if the queue prescribes names; taken from the end */

	struct command_sequence listing, cleanup;
	double listing_began_s;
	text_list ended;     /* labels that `cleanup` has yet to remove from the provider */
	bool awaits_listing; /* nothing is decided until a listing succeeds */
	bool listing_failed;

	double retry_s; /* the end of the back-off, during which the provider gets no request */
	unsigned back_offs, back_offs_in_a_row;
	bool start_failed; /* the last one did, so only one is tried at a time */
	double started, drained, failures;
};

/* Adopts the workers of an earlier run. Call pool_close afterwards, whatever the outcome. */
bool pool_open(struct worker_pool *pool, struct control_context *context,
	       const struct scale_settings *settings, const struct control_state *state,
	       struct error *error);
/* The workers keep running, and so do start and stop commands that are under way. */
void pool_close(struct worker_pool *pool);
double pool_startup_s(const struct worker_pool *pool);
size_t pool_count(const struct worker_pool *pool, enum worker_phase phase);

/*
 * Updates the workers' phases from the snapshot, and adds those that it lacks to its forecast.
 * Returns false while the provider cannot list them. `was_watching` says whether the previous cycle
 * updated them too; if not, start-up times cannot be measured.
 */
bool pool_reconcile(struct worker_pool *pool, struct queue_snapshot *snapshot, bool was_watching);
/* Notes the starts and stops that the snapshot's forecast asks for. */
void pool_resize(struct worker_pool *pool, const struct queue_snapshot *snapshot);
/* Drops the starts and stops that have not begun. */
void pool_hold(struct worker_pool *pool);
/*
 * Collects the commands that have ended, kills those that are late, and begins those that wait.
 * Call it again when a child exits, or at the monotonic time that it returns.
 */
double pool_advance(struct worker_pool *pool);
