#include "plan/devices.h"

/* The share of memory that may be dirty before writers must wait for the device. */
#define DIRTY_SHARE 0.15
/* Traffic that explains less than this share of the wait says nothing about message sizes. */
#define NOTABLE_SHARE 0.02

#define RATE(side, supply) (*node_supply(&projection->side.machine, SUPPLY_##supply))
#define STORAGE(side, supply) (*storage_supply(&projection->side.storage, STORAGE_##supply))

/* How long a device needs for the job's traffic. */
struct service_time {
	double before_s, after_s;
};

/* Time that the job spent beyond the source's service time changes by `rest_factor`. */
static double factor_of(struct service_time service, double spent_s, double rest_factor)
{
	if (!(service.before_s > 0 && service.after_s >= 0))
		return rest_factor;

	double served = spent_s > service.before_s ? service.before_s / spent_s : 1;

	return served * service.after_s / service.before_s + (1 - served) * either(rest_factor, 1);
}

/* A figure that only one target has is used for both. */
static struct service_time service_of(const struct projection *projection,
				      enum storage_supply supply, double share)
{
	double before = *storage_supply(&projection->from.storage, supply),
	       after = *storage_supply(&projection->to.storage, supply);
	double amount = share * projection->path->traffic[supply];

	if (isnan(amount) || (isnan(before) && isnan(after)))
		return (struct service_time){0, 0};
	if (supply == STORAGE_SYNC)
		return (struct service_time){amount * either(before, after),
					     amount * either(after, before)};
	return (struct service_time){amount / either(before, after),
				     amount / either(after, before)};
}

static struct service_time both(struct service_time a, struct service_time b)
{
	return (struct service_time){a.before_s + b.before_s, a.after_s + b.after_s};
}

/* If it did not, the writes stayed in the page cache, as they would on the target. */
static bool waited_for_writes(const struct projection *projection)
{
	const struct critical_path *path = projection->path;
	double needed_s = path->traffic[STORAGE_WRITE] / STORAGE(from, WRITE);

	if (isnan(needed_s) || path->is_in_memory)
		return path->traffic[STORAGE_SYNC] > 0 ||
		       path->seconds[TIME_STORAGE] > NOTABLE_SHARE * path->wall_s;
	/* On a fast device, error in the estimate of cached time could look like waiting. */
	return path->seconds[TIME_STORAGE] > needed_s / 2 &&
	       (path->traffic[STORAGE_SYNC] > 0 ||
		path->seconds[TIME_STORAGE] > path->seconds[TIME_CACHED_IO] / 2);
}

static struct service_time storage_service(const struct projection *projection)
{
	struct service_time large = service_of(projection, STORAGE_READ, 1);
	struct service_time small = service_of(projection, STORAGE_SMALL_REQUESTS, 1);
	struct service_time all = {fmax(large.before_s, small.before_s),
				   fmax(large.after_s, small.after_s)};

	all = both(all, service_of(projection, STORAGE_WRITE, waited_for_writes(projection)));
	all = both(all, service_of(projection, STORAGE_CACHED_WRITE, 1));
	all = both(all, service_of(projection, STORAGE_METADATA, 1));
	return both(all, service_of(projection, STORAGE_SYNC, 1));
}

/* A wait that the traffic does not explain is latency, which each call pays at most once. */
static double latency_factor(const struct projection *projection, double waited_s)
{
	double factor = either(STORAGE(from, SMALL_REQUESTS) / STORAGE(to, SMALL_REQUESTS), 1);
	double share =
		fmin(projection->path->device_calls / STORAGE(from, SMALL_REQUESTS) / waited_s, 1);

	return factor > 1 ? 1 + share * (factor - 1) : factor;
}

static double storage_factor(const struct projection *projection, double scalar)
{
	const struct critical_path *path = projection->path;
	double cached_s = path->seconds[TIME_CACHED_IO], waited_s = path->seconds[TIME_STORAGE];
	double spent_s = cached_s + waited_s;
	bool is_known = false;

	if (!spent_s)
		return 1;
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		is_known |= !isnan(*storage_supply(&projection->from.storage, i) +
				   *storage_supply(&projection->to.storage, i));
	if (!is_known)
		return NAN;

	struct service_time service = storage_service(projection);
	double unexplained = fmax(1 - service.before_s / spent_s, 0);
	double waiting = latency_factor(projection, unexplained * waited_s);

	/* Without byte counts, the job is assumed to stream. */
	if (isnan(path->traffic[STORAGE_READ]) && isnan(path->traffic[STORAGE_WRITE]))
		waiting = either(STORAGE(from, READ) / STORAGE(to, READ),
				 either(STORAGE(from, WRITE) / STORAGE(to, WRITE), waiting));
	return factor_of(service, spent_s,
			 (cached_s * either(scalar, 1) + waited_s * waiting) / spent_s);
}

double devices_unmatched_s(const struct projection *projection, enum storage_supply supply)
{
	const struct critical_path *path = projection->path;

	if (!isnan(*storage_supply(&projection->from.storage, supply) +
		   *storage_supply(&projection->to.storage, supply)))
		return 0;
	return fmin(service_of(projection, supply,
			       supply != STORAGE_WRITE || waited_for_writes(projection))
			    .before_s,
		    path->seconds[TIME_CACHED_IO] + path->seconds[TIME_STORAGE]);
}

static double network_factor(const struct projection *projection)
{
	const struct critical_path *path = projection->path;
	double waited_s = path->seconds[TIME_NETWORK];
	double latency = RATE(to, NETWORK_LATENCY) / RATE(from, NETWORK_LATENCY);
	double bandwidth = RATE(from, NETWORK_BANDWIDTH) / RATE(to, NETWORK_BANDWIDTH);
	double before_s = path->sent_bytes / RATE(from, NETWORK_BANDWIDTH);

	if (!waited_s)
		return 1;
	if (isnan(latency) && isnan(bandwidth))
		return NAN;
	/* RDMA messages are not counted, so latency and bandwidth get equal weight. */
	if (!(path->sent_bytes > 0) ||
	    (path->has_mpi && !(before_s + either(path->messages * RATE(from, NETWORK_LATENCY), 0) >
				NOTABLE_SHARE * waited_s)))
		return (either(latency, 1) + either(bandwidth, 1)) / 2;
	return either(
		factor_of((struct service_time){before_s, before_s * bandwidth}, waited_s, latency),
		1);
}

void devices_set_factors(struct projection *projection)
{
	double *factors = projection->factors;

	factors[TIME_STORAGE] = storage_factor(projection, factors[TIME_SCALAR]);
	factors[TIME_CACHED_IO] = either(factors[TIME_STORAGE], factors[TIME_SCALAR]);
	factors[TIME_NETWORK] = network_factor(projection);
}

double devices_least_storage_s(const struct projection *projection)
{
	const struct critical_path *path = projection->path;
	double written = path->traffic[STORAGE_WRITE];
	double left_in_memory = waited_for_writes(projection)
					? 0
					: DIRTY_SHARE * projection->to.machine.memory.bytes;
	double read_s = path->traffic[STORAGE_READ] / STORAGE(to, READ);

	return fmax(read_s, (written - left_in_memory) / STORAGE(to, WRITE));
}

double devices_least_network_s(const struct projection *projection)
{
	return projection->path->sent_bytes / RATE(to, NETWORK_BANDWIDTH);
}
