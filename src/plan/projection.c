#include "plan/projection.h"

#include <string.h>
#include <sys/param.h>

/* Defaults for figures that a target lacks. None of them is fitted to the benchmarks. */
#define USUAL_CACHE_SPEED_UP 3
/* The share of compute time that is spent waiting for loads that hit in a cache. */
#define USUAL_LOAD_SHARE 0.25
/* The throughput that a second hardware thread typically adds to a core. */
#define SECOND_THREAD_GAIN 0.25
/* How much two surveys of one machine differ, even if each was steady. */
#define PROCESSOR_DRIFT 0.05
#define DEVICE_DRIFT 0.2
/* Core-to-core figures depend heavily on which two cores were measured. */
#define EXCHANGE_DRIFT 1

#define OF(target, supply) (*node_supply(target, SUPPLY_##supply))
#define RATIO(top, bottom, supply)                                                                 \
	(OF(&projection->top.machine, supply) / OF(&projection->bottom.machine, supply))

/* A core slows as more get busy: clocks drop, and hidden SMT siblings compete. */
static double rate_at(const struct target *target, enum node_supply alone, double width)
{
	double one = *node_supply(target, alone), loaded = *node_supply(target, alone + 1);
	double load =
		width > 1 && target->cores >= 1 ? fmin((width - 1) / (target->cores - 1), 1) : 0;

	/* A loaded speed above the idle one is measurement noise. */
	return either(one - fdim(one, loaded) * load, either(one, loaded));
}

struct target allocated_part(const struct critical_path *path, const struct target *source)
{
	struct target allowed = *source;

	allowed.cores = fmin(source->cores, path->allowed_cores ?: NAN);
	allowed.cpus = fmax(fmin(source->cpus, path->allowed_cpus ?: NAN), allowed.cores);
	allowed.quota_cores = fmin(source->quota_cores, path->quota_cores ?: NAN);
	for (int alone = SUPPLY_SCALAR; alone <= SUPPLY_VECTOR; alone += 2)
		if (allowed.cores < source->cores && !isnan(*node_supply(source, alone + 1)))
			*node_supply(&allowed, alone + 1) = rate_at(source, alone, allowed.cores);
	return allowed;
}

/* Loaded speeds are used only if both targets have them. */
static double core_factor(const struct projection *projection, enum node_supply alone)
{
	const struct target *from = &projection->from.machine, *to = &projection->to.machine;
	double width = either(projection->path->cores_busy, 1);

	if (isnan(*node_supply(from, alone + 1) + *node_supply(to, alone + 1)))
		return rate_at(from, alone, 1) / rate_at(to, alone, 1);
	return rate_at(from, alone, width) / rate_at(to, alone, width * projection->growth);
}

/* Code that did not use the source's widest vectors was built for narrower ones. */
static double used_width(const struct projection *projection, const struct target *target)
{
	double bits = projection->path->vector_bits;

	return bits < projection->from.machine.cpu.vector_bits && bits < target->cpu.vector_bits
		       ? bits / target->cpu.vector_bits
		       : 1;
}

/* On the same hardware, a difference within the surveys' noise is pulled towards zero. */
static void discount_noise(double *to, double from, double drift, double to_spread,
			   double from_spread)
{
	double noise = drift * drift + to_spread * to_spread + from_spread * from_spread;

	if (isnan(noise + *to + from))
		return;

	double change = log(*to / from), excess = pow(change * change / (4 * noise), 2);

	*to = from * exp(change * excess / (1 + excess));
}

static bool is_same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static void use_storage(struct projection_end *end, const struct target_storage *storage)
{
	if (storage)
		end->storage = *storage;
	else
		schema_init(target_storage_schema(), &end->storage);
}

/* A container's overlay file system can lie on storage of any type. */
static bool may_hold(const struct target_storage *storage, const char *fs_type)
{
	return !storage->fs_type || !fs_type || !strcmp(storage->fs_type, fs_type) ||
	       !strcmp(fs_type, "overlay");
}

static const struct target_storage *storage_used(const struct critical_path *path,
						 const struct target *source)
{
	const struct target_storage *holder =
		path->storage_path ? target_storage_at(source, path->storage_path) : NULL;

	if (holder && may_hold(holder, path->fs_type))
		return holder;
	array_each (storage, &source->storage)
		if (may_hold(storage, path->fs_type))
			return storage;
	return NULL;
}

const struct target_storage *storage_named(const struct target *target, const char *path)
{
	const struct target_storage *storage = target_storage_at(target, path);

	return storage && is_same(storage->path, "/") && !is_same(path, "/") ? NULL : storage;
}

static const struct target_storage *storage_to_use(const struct critical_path *path,
						   const struct target *target,
						   const struct target_storage *before,
						   const struct predict_options *options)
{
	if (options->storage_path)
		return storage_named(target, options->storage_path);

	const struct target_storage *alike = storage_used(path, target);

	if (alike && (!before->path || is_same(alike->path, before->path)))
		return alike;
	array_each (storage, &target->storage)
		if (is_same(storage->path, before->path))
			return storage;
	return target->storage.count ? target->storage.items : NULL;
}

static void find_factors(struct projection *projection)
{
	const struct target *from = &projection->from.machine, *to = &projection->to.machine;
	double *factors = projection->factors, scalar = core_factor(projection, SUPPLY_SCALAR);
	double local = sqrt(RATIO(from, to, LOCAL_BANDWIDTH) * RATIO(to, from, LOCAL_LATENCY));

	factors[TIME_SCALAR] = factors[TIME_SYSTEM] = scalar;
	factors[TIME_VECTOR] = core_factor(projection, SUPPLY_VECTOR) *
			       used_width(projection, from) / used_width(projection, to);
	factors[TIME_MEMORY] = RATIO(from, to, MEMORY_BANDWIDTH);
	factors[TIME_LOCAL_MESSAGES] = either(local, scalar);
	factors[TIME_GPU] = target_first_gpu(from)->flops_per_s / target_first_gpu(to)->flops_per_s;
	factors[TIME_IDLE] = factors[TIME_UNRECORDED] = 1;
	/* The target may be just as busy, and run-queue wait grows with the time on a CPU. */
	factors[TIME_INTERFERENCE] = either(scalar, 1);
}

static bool are_equal(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

bool have_equal_supplies(const struct target *source, const struct target *target)
{
	bool is_equal =
		!isnan(OF(source, SCALAR)) && source->storage.count == target->storage.count;

	for (size_t row = 0; is_equal && row < source->storage.count; row++)
		for (int i = 0; i < STORAGE_SUPPLIES; i++)
			is_equal &= are_equal(*storage_supply(&source->storage.items[row], i),
					      *storage_supply(&target->storage.items[row], i));
	for (int i = 0; is_equal && i < NODE_SUPPLIES; i++)
		is_equal = are_equal(*node_supply(source, i), *node_supply(target, i));
	return is_equal && are_equal(source->cores, target->cores) &&
	       are_equal(source->cpus, target->cpus) &&
	       are_equal(source->quota_cores, target->quota_cores) &&
	       are_equal(target_cache_bytes(source), target_cache_bytes(target)) &&
	       are_equal(target_first_gpu(source)->flops_per_s,
			 target_first_gpu(target)->flops_per_s);
}

static void discount_survey_noise(struct projection_end *to, const struct projection_end *from)
{
	for (int i = 0; i < NODE_SUPPLIES; i++) {
		double *after = node_supply(&to->machine, i),
		       *before = node_supply(&from->machine, i);
		double drift = i < SUPPLY_LOCAL_BANDWIDTH     ? PROCESSOR_DRIFT
			       : i < SUPPLY_NETWORK_BANDWIDTH ? EXCHANGE_DRIFT
							      : DEVICE_DRIFT;

		if (*after != *before)
			discount_noise(after, *before, drift, to->machine.spreads[i],
				       from->machine.spreads[i]);
	}
	if (!is_same(from->storage.path, to->storage.path) ||
	    !is_same(from->storage.fs_type, to->storage.fs_type))
		return;
	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		discount_noise(storage_supply(&to->storage, i), *storage_supply(&from->storage, i),
			       DEVICE_DRIFT, to->storage.spreads[i], from->storage.spreads[i]);
}

void projection_init(struct projection *projection, const struct critical_path *path,
		     const struct target *from, const struct target *to,
		     const struct predict_options *options)
{
	projection->path = path;
	projection->from.machine = *from;
	projection->to.machine = *to;
	projection->growth = options->fills && critical_path_is_parallel(path)
				     ? either(to->cores / from->cores, 1)
				     : 1;
	use_storage(&projection->from, storage_used(path, from));
	use_storage(&projection->to, storage_to_use(path, to, &projection->from.storage, options));
	if (is_same(from->cpu.model, to->cpu.model))
		discount_survey_noise(&projection->to, &projection->from);
	projection->ignored_difference =
		fabs(OF(to, SCALAR) / OF(&projection->to.machine, SCALAR) - 1);
	find_factors(projection);
}

double oversubscription(const struct path_segment *segment, double growth,
			const struct target *target)
{
	double capacity = target->cores +
			  SECOND_THREAD_GAIN * MIN(target->cpus - target->cores, target->cores);

	return fmax(segment->working_width * growth / capacity, 1);
}

/* If neither target has a per-core bandwidth, each thread gets an equal share of the total. */
static double thread_bytes_per_s(const struct target *own, const struct target *other, double width)
{
	double all = either(OF(own, MEMORY_BANDWIDTH), OF(other, MEMORY_BANDWIDTH));

	return fmin(all / width, either(OF(own, CORE_BANDWIDTH), OF(other, CORE_BANDWIDTH)));
}

/* The miss ratio of the last cache. Real caches start to miss before they are full. */
static double missed_share(const struct path_segment *segment, double processes, double cache_bytes)
{
	double fill = segment->working_set_bytes * processes / cache_bytes;

	return isnan(fill) ? NAN : MIN(MAX((fill - 0.5) / 1.5, 0), 1);
}

/* The cost of a hit in the last cache, relative to that of a miss. */
static double hit_cost(const struct target *own, const struct target *other, double bytes_per_s)
{
	double speed_up = isnan(either(OF(own, CORE_BANDWIDTH), OF(other, CORE_BANDWIDTH)))
				  ? NAN
				  : either(target_last_cache(own)->bandwidth_bytes_per_s,
					   target_last_cache(other)->bandwidth_bytes_per_s) /
					    bytes_per_s;

	return 1 / MAX(either(speed_up, USUAL_CACHE_SPEED_UP), 1);
}

/*
 * Oversubscribed threads take turns, so fewer of them share the bandwidth at any moment. The run's
 * own costs use the source's figures; otherwise a worse target could lower them.
 */
double projection_memory_factors(const struct projection *projection,
				 const struct path_segment *segment, double threads_per_core,
				 double *memory)
{
	const struct target *from = &projection->from.machine, *to = &projection->to.machine;
	double before =
		missed_share(segment, projection->path->processes, target_cache_bytes(from));
	double after = missed_share(segment, projection->path->processes, target_cache_bytes(to));
	double growth = segment_is_parallel(segment) ? projection->growth : 1;
	double old_rate =
		thread_bytes_per_s(from, to, segment->width / oversubscription(segment, 1, from));
	double new_rate = thread_bytes_per_s(to, from, segment->width * growth / threads_per_core);
	double streaming = either(old_rate / new_rate, 1),
	       latency = RATIO(to, from, MEMORY_LATENCY);
	double compute_s = segment->seconds[TIME_SCALAR] + segment->seconds[TIME_VECTOR];
	/* Vector code is assumed to stream, and half of scalar code to chase pointers. */
	double scalar_share = either(segment->seconds[TIME_SCALAR] / compute_s, 1);
	double chasing = isnan(latency) ? 0 : scalar_share / 2;

	if (isnan(before + after))
		before = after = 1;

	double old_hit = hit_cost(from, to, old_rate), new_hit = hit_cost(to, from, new_rate);
	double old_cost = before + (1 - before) * old_hit;

	*memory = ((1 - chasing) * streaming * (after + (1 - after) * new_hit) +
		   chasing * either(latency, 1) * (after + (1 - after) * old_hit)) /
		  old_cost;
	return 1 + USUAL_LOAD_SHARE * fdim(after, before) * fdim(streaming, old_hit) / old_cost;
}
