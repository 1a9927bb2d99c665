/*
 * Computes the quota that one container needs: its load (feed-forward) plus a reserve that a PI
 * controller scales. The error is (1/goal - 1/measured) times the goal, and each step lasts at
 * least as long as the goal, so the gains are dimensionless.
 */
#pragma once

#include <stdbool.h>

/* The measurements of one tick. */
struct control_sample {
	double seconds;
	double used_cores;
	double throttled_share;		   /* of the time, in periods that ran out of quota */
	double arrivals, answers, pending; /* requests; 0 if they are not timed */
	double goal_s;			   /* NAN unless the goal is a response time */
	/* The measure divided by its goal, or NAN if no period was evaluated in this tick. */
	double ratio;
	bool was_throttled; /* in that period */
};

/* Set the bounds and zero the rest. */
struct controller {
	double min_cores, max_cores;
	double load_cores, recent_cores;
	double worked_s, worked_answers; /* decaying sums, for the CPU time per request */
	double integral, proportional;	 /* logarithms of factors on the reserve */
	bool is_catching_up; /* with a backlog, so late answers are not blamed on the reserve */
	double wanted_cores;
};

/* `granted_cores` is the quota during the tick. Sets wanted_cores. */
void controller_step(struct controller *controller, const struct control_sample *sample,
		     double granted_cores);
/* Whether the requests since the last step need more CPU time than the quota allows. */
bool controller_is_overrun(const struct controller *controller, double arrivals, double elapsed_s,
			   double granted_cores);
/* Sets wanted_cores for a batch job that must use `work_s` of CPU time within `left_s`. */
void controller_pace(struct controller *controller, const struct control_sample *sample,
		     double work_s, double left_s);
