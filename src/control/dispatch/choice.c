#include "control/dispatch/choice.h"

#include <math.h>

#define NEWEST_WEIGHT 0.1
/* The share of the goal to plan for, since half of the requests are slower than the mean. */
#define PLANNED_SHARE 0.8

struct throughput {
	double per_s, quickest_s;
};

static bool is_free(const struct back_end *back_end)
{
	return !back_end->is_down && back_end->busy < back_end->slots &&
	       (!back_end->device || back_end->device->busy < back_end->device->slots);
}

static unsigned count_competitors(const application_list *applications,
				  const struct shared_device *device)
{
	unsigned count = 0;

	array_each (application, applications)
		array_each (back_end, &(*application)->back_ends)
			count += (*back_end)->device == device && (*application)->queued &&
				 !(*back_end)->is_down;
	return count;
}

/*
 * The throughput of its fast or its CPU back ends. A device is divided among the applications in
 * `competitors` that have requests waiting for it.
 */
static struct throughput throughput_of(const struct application *application,
				       const application_list *competitors, bool is_fast)
{
	struct throughput capacity = {0, INFINITY};

	array_each (each, &application->back_ends) {
		const struct back_end *back_end = *each;

		if (back_end->is_down || !back_end->service_s || !back_end->device == is_fast)
			continue;
		capacity.per_s +=
			back_end->slots / back_end->service_s /
			(is_fast && competitors
				 ? fmax(count_competitors(competitors, back_end->device), 1)
				 : 1);
		capacity.quickest_s = fmin(capacity.quickest_s, back_end->service_s);
	}
	return capacity;
}

/* The time that its queue would take without the device, divided by its goal. */
static double risk_of(const struct back_end *fast, double now_s)
{
	const struct application *application = fast->application;
	struct throughput cpus = throughput_of(application, NULL, false);
	double remaining_s = cpus.per_s
				     ? cpus.quickest_s + application->queued / cpus.per_s
				     : application->goal_s + application->queued * fast->service_s;

	return (now_s - TAILQ_FIRST(&application->queue)->arrived_s + remaining_s) /
	       application->goal_s;
}

static struct routing_choice for_a_device(const application_list *applications, double now_s)
{
	struct routing_choice best = {0};
	double greatest = -INFINITY;

	array_each (application, applications) {
		array_each (back_end, &(*application)->back_ends) {
			double risk =
				(*application)->queued && (*back_end)->device && is_free(*back_end)
					? risk_of(*back_end, now_s)
					: NAN;

			if (risk > greatest ||
			    (risk == greatest && best.back_end &&
			     (*back_end)->service_s < best.back_end->service_s)) {
				best = (struct routing_choice){*back_end,
							       TAILQ_FIRST(&(*application)->queue)};
				greatest = risk;
			}
		}
	}
	return best;
}

static struct back_end *quickest_free_cpu(const struct application *application)
{
	struct back_end *best = NULL;

	array_each (each, &application->back_ends)
		if (!(*each)->device && is_free(*each) &&
		    (!best ||
		     (*each)->service_s * ((*each)->busy + 1) < best->service_s * (best->busy + 1)))
			best = *each;
	return best;
}

/* A request that a device can still answer in time, and a CPU cannot, is left for the device. */
static struct routing_choice for_a_cpu(struct application *application,
				       const application_list *applications, double now_s)
{
	struct back_end *cpu = application->queued ? quickest_free_cpu(application) : NULL;

	if (!cpu)
		return (struct routing_choice){0};

	struct throughput fast = throughput_of(application, applications, true);
	double on_device_s = fast.quickest_s + 0.5 / fast.per_s;
	struct queue_entry *entry;

	TAILQ_FOREACH(entry, &application->queue, links)
	{
		double left_s = application->goal_s - (now_s - entry->arrived_s);

		if (cpu->service_s <= fmax(PLANNED_SHARE * left_s, on_device_s) ||
		    on_device_s > left_s)
			return (struct routing_choice){cpu, entry};
		on_device_s += 1 / fast.per_s;
	}
	return (struct routing_choice){0};
}

struct routing_choice choice_next(const application_list *applications, double now_s)
{
	struct routing_choice next = for_a_device(applications, now_s);

	array_each (application, applications)
		if (!next.back_end)
			next = for_a_cpu(*application, applications, now_s);
	if (!next.back_end)
		return next;
	choice_dequeue(next.back_end->application, next.entry);
	next.back_end->busy++;
	if (next.back_end->device)
		next.back_end->device->busy++;
	return next;
}

void choice_finish(struct back_end *back_end, double service_s)
{
	back_end->busy--;
	if (back_end->device)
		back_end->device->busy--;
	if (!isnan(service_s))
		back_end->service_s += (service_s - back_end->service_s) *
				       (back_end->service_s ? NEWEST_WEIGHT : 1);
}

void choice_enqueue(struct application *application, struct queue_entry *entry)
{
	struct queue_entry *earlier = TAILQ_LAST(&application->queue, entries);

	while (earlier && earlier->arrived_s > entry->arrived_s)
		earlier = TAILQ_PREV(earlier, entries, links);
	if (earlier)
		TAILQ_INSERT_AFTER(&application->queue, earlier, entry, links);
	else
		TAILQ_INSERT_HEAD(&application->queue, entry, links);
	application->queued++;
}

void choice_dequeue(struct application *application, struct queue_entry *entry)
{
	TAILQ_REMOVE(&application->queue, entry, links);
	application->queued--;
}

double choice_throughput(const struct application *application)
{
	return throughput_of(application, NULL, true).per_s +
	       throughput_of(application, NULL, false).per_s;
}

bool choice_has_live_back_end(const struct application *application)
{
	array_each (back_end, &application->back_ends)
		if (!(*back_end)->is_down)
			return true;
	return false;
}
