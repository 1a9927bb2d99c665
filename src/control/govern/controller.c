#include "control/govern/controller.h"

#include <math.h>

/* As a share of the goal. Aiming at the goal itself would miss it half of the time. */
#define SET_POINT 0.8
#define PROPORTIONAL_GAIN 0.5
/* Too little quota costs far more than too much, since a queue builds up. */
#define RISING_GAIN 0.3
#define FALLING_GAIN 0.01
#define LEAST_FACTOR 0.25
#define GREATEST_FACTOR 8
#define TAIL_FACTOR 1.3
#define RESERVE_SHARE 0.2
#define LEAST_RESERVE_CORES 0.02
/* A quota does not slow a request that fits into one period of the CPU scheduler. */
#define QUOTA_PERIOD_S 0.1
#define REMEMBERED_ANSWERS 200
/* The window of the mean load, in steps, and the largest fall of the quota in one step. */
#define WINDOW_STEPS 8
#define GREATEST_FALL 0.5
#define SHORTEST_WINDOW_S 2
/* In standard deviations. */
#define RISE_DEVIATIONS 2.5
#define FALL_DEVIATIONS 1.5
#define UNTIMED_DEVIATION 0.05
#define GREATEST_RISE_CORES 1

static double clamp(double value, double low, double high)
{
	return fmax(low, fmin(value, high));
}

static double request_s_of(const struct controller *controller)
{
	return controller->worked_s / fmax(controller->worked_answers, 1);
}

static double window_s(double step_s)
{
	return fmax(WINDOW_STEPS * step_s, SHORTEST_WINDOW_S);
}

/*
 * Estimates the CPU time per request. That includes other work, such as a server's start-up, so old
 * samples decay with time as well as with the number of answers.
 */
static double learn_request_s(struct controller *controller, const struct control_sample *sample,
			      double step_s)
{
	double decay = sample->answers ? exp(-sample->answers / REMEMBERED_ANSWERS -
					     sample->seconds / window_s(step_s))
				       : 1;

	if (sample->answers || sample->pending) {
		controller->worked_s =
			controller->worked_s * decay + sample->used_cores * sample->seconds;
		controller->worked_answers = controller->worked_answers * decay + sample->answers;
	}
	return request_s_of(controller);
}

/*
 * Anti-windup: the integral rises only if more quota would help and is available, and falls only
 * while the quota is above its minimum.
 */
static void update_pi_terms(struct controller *controller, const struct control_sample *sample,
			    double granted_cores)
{
	double error = clamp(1 - SET_POINT / sample->ratio, -1, 1);
	bool is_saturated = granted_cores < SET_POINT * controller->wanted_cores ||
			    controller->wanted_cores >= controller->max_cores;

	controller->proportional =
		error > 0 && sample->was_throttled ? PROPORTIONAL_GAIN * error : 0;
	if (error > 0 && sample->was_throttled && !is_saturated && !controller->is_catching_up)
		controller->integral += RISING_GAIN * error;
	else if (error < 0 && controller->wanted_cores > controller->min_cores)
		controller->integral += FALLING_GAIN * error;
	controller->integral = clamp(controller->integral, log(LEAST_FACTOR), log(GREATEST_FACTOR));
}

static void set_wanted(struct controller *controller, double cores, double steps)
{
	double last = controller->wanted_cores;

	if (last)
		cores = clamp(cores, last * pow(1 - GREATEST_FALL, steps),
			      last + fmax(last, GREATEST_RISE_CORES));
	controller->wanted_cores = clamp(cores, controller->min_cores, controller->max_cores);
}

/*
 * The load of one step is noisy. The long-term mean jumps to it only if the two differ by more than
 * that noise explains.
 */
static void follow_load(struct controller *controller, double load, double request_s,
			double seconds, double step_s)
{
	double *recent = &controller->recent_cores, *mean = &controller->load_cores;

	if (!controller->wanted_cores)
		*recent = *mean = load;
	*recent += (load - *recent) * seconds / step_s;
	*mean += (load - *mean) * seconds / window_s(step_s);

	double deviation = request_s ? sqrt(fmax(*mean, request_s / step_s) * request_s / step_s)
				     : UNTIMED_DEVIATION * *mean;

	if (*recent > *mean + RISE_DEVIATIONS * deviation)
		*mean = *recent;
	else
		*mean = fmin(*mean, *recent + FALL_DEVIATIONS * deviation);
}

void controller_step(struct controller *controller, const struct control_sample *sample,
		     double granted_cores)
{
	double step_s = fmax(sample->seconds, sample->goal_s),
	       request_s = learn_request_s(controller, sample, step_s);
	/* CPU use understates the load of a throttled container, so use its arrival rate. */
	double load = sample->arrivals || sample->pending
			      ? sample->arrivals * request_s / sample->seconds
			      : sample->used_cores;

	if (isfinite(granted_cores))
		load = fmax(load, granted_cores * sample->throttled_share);
	if (!isnan(sample->ratio))
		update_pi_terms(controller, sample, granted_cores);
	follow_load(controller, load, request_s, sample->seconds, step_s);

	/* Arrivals are taken as Poisson, so their number varies by its square root. */
	double one_request = request_s / fmax(SET_POINT * sample->goal_s, QUOTA_PERIOD_S);
	double reserve =
		LEAST_RESERVE_CORES +
		(request_s
			 ? TAIL_FACTOR * (one_request + sqrt(controller->load_cores * one_request))
			 : RESERVE_SHARE * controller->load_cores);
	/* A backlog of requests must be cleared within one step. */
	double backlog = sample->throttled_share
				 ? sample->pending * request_s / fmax(step_s, 2 * QUOTA_PERIOD_S)
				 : 0;

	reserve *= exp(controller->integral + controller->proportional);
	controller->is_catching_up =
		controller->proportional && (controller->is_catching_up || backlog > reserve);
	set_wanted(controller, controller->load_cores + fmax(backlog, reserve),
		   sample->seconds / step_s);
}

bool controller_is_overrun(const struct controller *controller, double arrivals, double elapsed_s,
			   double granted_cores)
{
	return arrivals * request_s_of(controller) >
	       granted_cores * fmax(elapsed_s, QUOTA_PERIOD_S);
}

void controller_pace(struct controller *controller, const struct control_sample *sample,
		     double work_s, double left_s)
{
	double needed = work_s > 0 && left_s > 0 ? work_s / left_s : INFINITY;

	/* A late job gets as much as it can use, and no more. */
	if (isinf(needed) && !sample->throttled_share)
		needed = sample->used_cores * (1 + RESERVE_SHARE);
	controller->load_cores = sample->used_cores;
	set_wanted(controller, needed, 1);
}
