#include "control/govern/sensor.h"

#include <string.h>

#include "base/clock.h"

#define ENOUGH_ANSWERS 20
#define LONGEST_STEPS 4
#define RECENT_S 10
#define MOST_OVERLAPPED_SHARE 0.05
#define REMEMBERED_ANSWERS 100

static void add_period(struct sensor_period *sum, const struct sensor_period *part,
		       bool has_replies)
{
	sum->seconds += part->seconds;
	sum->used_s += part->used_s;
	sum->waited_s += part->waited_s;
	sum->pressure_s += part->pressure_s;
	sum->throttled_s += part->throttled_s;
	sum->answers += part->answers;
	sum->overlapped += part->overlapped;
	for (int i = 0; has_replies && i < RESPONSE_BUCKETS; i++)
		sum->responses.counts[i] += part->responses.counts[i];
}

/* Returns whether there was any reply. */
static bool take_served(struct sensor *sensor, const struct served *shared,
			struct sensor_period *tick, double *arrivals)
{
	const struct served *last = &sensor->served;
	struct served now = *shared;
	bool has_replies = memcmp(now.buckets, last->buckets, sizeof(now.buckets)) != 0;

	for (int i = 0; has_replies && i < RESPONSE_BUCKETS; i++)
		tick->responses.counts[i] = (int32_t)(now.buckets[i] - last->buckets[i]);
	tick->answers = now.answered - last->answered;
	tick->overlapped = now.overlapped - last->overlapped;
	tick->waited_s = seconds(now.waited_ns - last->waited_ns);
	*arrivals = now.begun - last->begun;
	sensor->pending = fmax(
		sensor->pending + *arrivals - tick->answers - (now.abandoned - last->abandoned), 0);
	sensor->served = now;
	return has_replies;
}

/* The greater of the run-queue wait and the CPU pressure, as a share of the time. */
static double wait_share(const struct sensor_period *period)
{
	double waiting =
		period->waited_s / fmax(period->seconds, period->used_s + period->waited_s);

	return fmax(waiting, period->pressure_s / period->seconds);
}

bool sensor_is_ambiguous(const struct sensor_period *period,
			 const struct container_config *settings)
{
	return period->overlapped > MOST_OVERLAPPED_SHARE * period->answers &&
	       settings->protocol != PROTOCOL_PLAIN;
}

static void detect_overlap(struct sensor *sensor, const struct container_config *settings,
			   const struct sensor_period *tick)
{
	if (tick->answers)
		sensor->overlapped_share +=
			(tick->overlapped / tick->answers - sensor->overlapped_share) *
			-expm1(-tick->answers / REMEMBERED_ANSWERS);
	sensor->is_overlapping =
		settings->protocol != PROTOCOL_PLAIN &&
		sensor->overlapped_share > MOST_OVERLAPPED_SHARE / (sensor->is_overlapping ? 4 : 1);
}

/*
 * Returns NAN if there are too few answers to tell. A starved server answers nothing, so the length
 * of its silence stands in for the response time.
 */
static double measure_responses(const struct sensor *sensor,
				const struct container_config *settings, double step_s)
{
	const struct sensor_period *period = &sensor->evaluated;

	if (!period->answers)
		return period->throttled_s && sensor->silent_s > step_s ? sensor->silent_s : NAN;

	double response_s = responses_percentile(&period->responses, settings->percentile);

	return period->answers >= ENOUGH_ANSWERS || period->seconds >= LONGEST_STEPS * step_s ||
			       response_s > settings->response_time
		       ? response_s
		       : NAN;
}

static void evaluate(struct sensor *sensor, const struct container_config *settings,
		     struct control_sample *sample)
{
	struct sensor_period *period = &sensor->evaluated;
	double step_s = fmax(sample->seconds, sample->goal_s), measure;

	if (period->seconds < step_s)
		return;
	if (isnan(sample->goal_s))
		measure = either(wait_share(period), period->throttled_s / period->seconds);
	else
		measure = measure_responses(sensor, settings, step_s);
	if (!isnan(measure)) {
		sensor->measure = measure;
		sample->ratio = measure / either(sample->goal_s, settings->wait);
		sample->was_throttled = period->throttled_s > 0;
	}
	if (!isnan(measure) || (!period->answers && !sensor->pending))
		*period = (struct sensor_period){0};
}

bool sensor_update(struct sensor *sensor, const struct container_config *settings,
		   const struct sensor_reading *reading, struct control_sample *sample)
{
	const struct sensor_reading last = sensor->last;
	struct sensor_period tick = {
		.seconds = reading->time_s - last.time_s,
		.used_s = fmax(reading->cpu.used_s - last.cpu.used_s, 0),
		.pressure_s = reading->cpu.pressure_s - last.cpu.pressure_s,
		.throttled_s = reading->cpu.throttled_periods_s - last.cpu.throttled_periods_s,
	};
	double arrivals = 0;
	bool has_replies =
		reading->served && take_served(sensor, reading->served, &tick, &arrivals);

	sensor->last = *reading;
	if (!last.time_s) {
		sensor->pending = 0;
		sensor->measure = NAN;
		return false;
	}
	tick.waited_s = reading->has_waits ? tick.waited_s : NAN;
	if (sensor->recent[1].seconds >= fmax(RECENT_S, settings->response_time)) {
		sensor->recent[0] = sensor->recent[1];
		sensor->recent[1] = (struct sensor_period){0};
	}
	add_period(&sensor->evaluated, &tick, has_replies);
	add_period(&sensor->recent[1], &tick, has_replies);
	add_period(&sensor->whole, &tick, has_replies);
	sensor->silent_s = sensor->pending && !tick.answers ? sensor->silent_s + tick.seconds : 0;
	detect_overlap(sensor, settings, &tick);
	*sample = (struct control_sample){tick.seconds, tick.used_s / tick.seconds,
					  fmin(tick.throttled_s / tick.seconds, 1), .goal_s = NAN,
					  .ratio = NAN};
	if (reading->has_responses && !sensor->is_overlapping && !isnan(settings->response_time)) {
		sample->goal_s = settings->response_time;
		sample->arrivals = arrivals;
		sample->answers = tick.answers;
		sample->pending = sensor->pending + (settings->proxy ? settings->proxy->queued : 0);
	}
	evaluate(sensor, settings, sample);
	return true;
}
