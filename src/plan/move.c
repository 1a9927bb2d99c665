#include "plan/move.h"

#include <string.h>
#include <sys/param.h>

#include "plan/devices.h"

/* What is assumed where a target does not tell. None of it is fitted to the benchmarks. */
#define USUAL_CACHE_SPEED_UP 3
/* Of the time in a program's own code, the part that waits for data which is in a cache. */
#define USUAL_LOAD_SHARE 0.25
/* What a second thread on a core adds, as is usual. */
#define SECOND_THREAD_GAIN 0.25
/* How far two surveys of one machine differ, however steady each was. */
#define PROCESSOR_DRIFT 0.05
#define DEVICE_DRIFT 0.2
/* Between two cores, it all depends on which two they are. */
#define EXCHANGE_DRIFT 1

#define OF(target, supply) ((target)->of[SUPPLY_##supply].value)
#define RATIO(top, bottom, supply)                                                                 \
	(OF(&move->top.machine, supply) / OF(&move->bottom.machine, supply))

/* Clock rates fall, and hidden siblings compete, as more cores get busy. */
static double rate_at(const struct target *target, enum node_supply alone, double width)
{
	double one = target->of[alone].value, loaded = target->of[alone + 1].value;
	double load =
		width > 1 && target->cores >= 1 ? fmin((width - 1) / (target->cores - 1), 1) : 0;

	/* No core is quicker for being among busy ones, so such a figure is noise. */
	return either(one - fdim(one, loaded) * load, either(one, loaded));
}

struct target move_allowed(const struct path *path, const struct target *source)
{
	struct target allowed = *source;

	allowed.cores = fmin(source->cores, path->allowed_cores ?: NAN);
	allowed.cpus = fmax(fmin(source->cpus, path->allowed_cpus ?: NAN), allowed.cores);
	allowed.quota_cores = fmin(source->quota_cores, path->quota_cores ?: NAN);
	for (int alone = SUPPLY_SCALAR; alone <= SUPPLY_VECTOR; alone += 2)
		if (allowed.cores < source->cores && !isnan(source->of[alone + 1].value))
			allowed.of[alone + 1].value = rate_at(source, alone, allowed.cores);
	return allowed;
}

/* Unless both tell their speed under load, each is taken alone. */
static double core_factor(const struct move *move, enum node_supply alone)
{
	const struct target *from = &move->from.machine, *to = &move->to.machine;
	double width = either(move->path->cores_busy, 1);

	if (isnan(from->of[alone + 1].value + to->of[alone + 1].value))
		return rate_at(from, alone, 1) / rate_at(to, alone, 1);
	return rate_at(from, alone, width) / rate_at(to, alone, width * move->growth);
}

/* Code that left the source's widest vectors unused was built for narrower ones. */
static double used_width(const struct move *move, const struct target *target)
{
	double bits = move->path->vector_bits;

	return bits < move->from.machine.vector_bits && bits < target->vector_bits
		       ? bits / target->vector_bits
		       : 1;
}

/* Between like parts, a difference within the surveys' noise is mostly noise. */
static void settle(struct supply *to, const struct supply *from, double drift)
{
	double noise = drift * drift + to->spread * to->spread + from->spread * from->spread;

	if (isnan(noise + to->value + from->value))
		return;

	double change = log(to->value / from->value),
	       excess = pow(change * change / (4 * noise), 2);

	to->value = from->value * exp(change * excess / (1 + excess));
}

static bool is_same(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static struct storage storage_or_unknown(const struct storage *storage)
{
	struct storage unknown = {0};

	for (int i = 0; i < STORAGE_SUPPLIES; i++)
		unknown.of[i] = (struct supply){NAN, NAN};
	return storage ? *storage : unknown;
}

/* A container's overlay or image lies on whatever holds its path. */
static bool may_hold(const struct storage *storage, const char *fs_type)
{
	return !storage->fs_type || !fs_type || !strcmp(storage->fs_type, fs_type) ||
	       !strcmp(fs_type, "overlay");
}

static const struct storage *storage_used(const struct path *path, const struct target *source)
{
	const struct storage *holder =
		path->storage_path ? target_storage(source, path->storage_path) : NULL;

	if (holder && may_hold(holder, path->fs_type))
		return holder;
	array_each (storage, &source->storage)
		if (may_hold(storage, path->fs_type))
			return storage;
	return NULL;
}

const struct storage *move_named_storage(const struct target *target, const char *path)
{
	const struct storage *storage = target_storage(target, path);

	return storage && is_same(storage->path, "/") && !is_same(path, "/") ? NULL : storage;
}

static const struct storage *storage_to_use(const struct path *path, const struct target *target,
					    const struct storage *before,
					    const struct change *change)
{
	if (change->storage_path)
		return move_named_storage(target, change->storage_path);

	const struct storage *alike = storage_used(path, target);

	if (alike && (!before->path || is_same(alike->path, before->path)))
		return alike;
	array_each (storage, &target->storage)
		if (is_same(storage->path, before->path))
			return storage;
	return target->storage.items;
}

static void find_factors(struct move *move)
{
	const struct target *from = &move->from.machine, *to = &move->to.machine;
	double *factors = move->factors, scalar = core_factor(move, SUPPLY_SCALAR);
	double local = sqrt(RATIO(from, to, LOCAL_BANDWIDTH) * RATIO(to, from, LOCAL_LATENCY));

	factors[LEG_SCALAR] = factors[LEG_SYSTEM] = scalar;
	factors[LEG_VECTOR] =
		core_factor(move, SUPPLY_VECTOR) * used_width(move, from) / used_width(move, to);
	factors[LEG_MEMORY] = RATIO(from, to, MEMORY_BANDWIDTH);
	factors[LEG_LOCAL_MESSAGES] = either(local, scalar);
	factors[LEG_STORAGE] = devices_storage_factor(move, scalar);
	factors[LEG_CACHED_IO] = either(factors[LEG_STORAGE], scalar);
	factors[LEG_NETWORK] = devices_network_factor(move);
	factors[LEG_GPU] = from->gpu_flops_per_s / to->gpu_flops_per_s;
	factors[LEG_IDLE] = factors[LEG_UNSEEN] = 1;
	/* Nothing tells that another machine is quieter, and a job queues as long as it runs. */
	factors[LEG_NEIGHBOURS] = either(scalar, 1);
}

static bool are_equal(double a, double b)
{
	return a == b || (isnan(a) && isnan(b));
}

static bool have_same_values(const struct supply *a, const struct supply *b, int count)
{
	for (int i = 0; i < count; i++)
		if (!are_equal(a[i].value, b[i].value))
			return false;
	return true;
}

bool move_is_to_copy(const struct target *source, const struct target *target)
{
	bool is_equal =
		!isnan(OF(source, SCALAR)) && source->storage.count == target->storage.count;

	for (size_t i = 0; is_equal && i < source->storage.count; i++)
		is_equal = have_same_values(source->storage.items[i].of,
					    target->storage.items[i].of, STORAGE_SUPPLIES);
	return is_equal && have_same_values(source->of, target->of, NODE_SUPPLIES) &&
	       are_equal(source->cores, target->cores) && are_equal(source->cpus, target->cpus) &&
	       are_equal(source->quota_cores, target->quota_cores) &&
	       are_equal(source->cache_bytes, target->cache_bytes) &&
	       are_equal(source->gpu_flops_per_s, target->gpu_flops_per_s);
}

void move_init(struct move *move, const struct path *path, const struct target *from,
	       const struct target *to, const struct change *change)
{
	struct storage *before = &move->from.storage, *after = &move->to.storage;

	move->path = path;
	move->from.machine = *from;
	move->to.machine = *to;
	move->growth =
		change->fills && path_is_parallel(path) ? either(to->cores / from->cores, 1) : 1;
	*before = storage_or_unknown(storage_used(path, from));
	*after = storage_or_unknown(storage_to_use(path, to, before, change));
	if (is_same(from->cpu_model, to->cpu_model)) {
		for (int i = 0; i < NODE_SUPPLIES; i++)
			settle(&move->to.machine.of[i], &from->of[i],
			       i < SUPPLY_LOCAL_BANDWIDTH     ? PROCESSOR_DRIFT
			       : i < SUPPLY_NETWORK_BANDWIDTH ? EXCHANGE_DRIFT
							      : DEVICE_DRIFT);
		if (is_same(before->path, after->path) && is_same(before->fs_type, after->fs_type))
			for (int i = 0; i < STORAGE_SUPPLIES; i++)
				settle(&after->of[i], &before->of[i], DEVICE_DRIFT);
	}
	move->ignored_difference = fabs(OF(to, SCALAR) / OF(&move->to.machine, SCALAR) - 1);
	find_factors(move);
}

double move_crowding(const struct stretch *stretch, double growth, const struct target *target)
{
	double capacity = target->cores +
			  SECOND_THREAD_GAIN * MIN(target->cpus - target->cores, target->cores);

	return fmax(stretch->working_width * growth / capacity, 1);
}

/* Where neither tells what one core can draw, a thread gets its share of the whole. */
static double thread_bytes_per_s(const struct target *own, const struct target *other, double width)
{
	double all = either(OF(own, MEMORY_BANDWIDTH), OF(other, MEMORY_BANDWIDTH));

	return fmin(all / width, either(OF(own, CORE_BANDWIDTH), OF(other, CORE_BANDWIDTH)));
}

/* The share of a working set's uses that go beyond the last cache. Caches are not ideal. */
static double missed_share(const struct stretch *stretch, double processes, double cache_bytes)
{
	double fill = stretch->working_set_bytes * processes / cache_bytes;

	return isnan(fill) ? NAN : MIN(MAX((fill - 0.5) / 1.5, 0), 1);
}

/* What a use of the last cache costs a thread, as a share of one that goes beyond it. */
static double hit_cost(const struct target *own, const struct target *other, double bytes_per_s)
{
	double speed_up =
		isnan(either(OF(own, CORE_BANDWIDTH), OF(other, CORE_BANDWIDTH)))
			? NAN
			: either(own->cache_bytes_per_s, other->cache_bytes_per_s) / bytes_per_s;

	return 1 / MAX(either(speed_up, USUAL_CACHE_SPEED_UP), 1);
}

/*
 * Crowded threads take turns, so fewer share the bandwidth at a time, and the whole is no greater.
 * The run's own costs are reckoned by the source's figures, or a worse target would lower them.
 */
double move_data(const struct move *move, const struct stretch *stretch, double crowding,
		 double *memory)
{
	const struct target *from = &move->from.machine, *to = &move->to.machine;
	double before = missed_share(stretch, move->path->processes, from->cache_bytes);
	double after = missed_share(stretch, move->path->processes, to->cache_bytes);
	double growth = stretch_is_parallel(stretch) ? move->growth : 1;
	double old_rate =
		thread_bytes_per_s(from, to, stretch->width / move_crowding(stretch, 1, from));
	double new_rate = thread_bytes_per_s(to, from, stretch->width * growth / crowding);
	double streaming = either(old_rate / new_rate, 1),
	       latency = RATIO(to, from, MEMORY_LATENCY);
	double compute_s = stretch->seconds[LEG_SCALAR] + stretch->seconds[LEG_VECTOR];
	/* Vector code streams. Scalar code is as likely to chase pointers. */
	double scalar_share = either(stretch->seconds[LEG_SCALAR] / compute_s, 1);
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
