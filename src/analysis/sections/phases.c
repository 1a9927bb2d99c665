#include "analysis/sections/phases.h"

#include "analysis/time/segments.h"
#include "base/text.h"

/* Two compute phases with different bounds are merged if their points are closer than this. */
#define ALIKE_DISTANCE 0.3
/* One thread that writes for the whole job makes an I/O phase, even while the rest wait in MPI. */
#define BUSY_IO_THREADS 0.3
/* An I/O phase is input or output if it moves this many times the bytes of the other direction. */
#define ONE_WAY 3
#define FEWEST_BYTES 65536
/* These are shares of the run. */
#define SUSTAINED_SHARE 0.05
#define REAL_COMPUTE_SHARE 0.1
#define LONGEST_STARTUP_SHARE 0.25
#define LONGEST_FINISH_SHARE 0.1
/* A phase is nearly empty if the application had a thread for less than this share of it. */
#define NEARLY_EMPTY_SHARE 0.1

struct phase_sums {
	const char *name;
	int first, end; /* bins */
	double length_s, running_s, working_s, read_bytes, written_bytes;
	struct budget budget;
};

struct phase_series {
	const struct profile *profile;
	const struct bin_budget *bins;
	struct phase_sums items[PROFILE_MAX_BINS];
	int count;
	double most_working; /* the most working cores in any bin */
};

static struct phase_sums sum_bins(const struct phase_series *phases, int first, int end,
				  const char *name)
{
	const struct profile *profile = phases->profile;
	struct phase_sums phase = {.name = name, .first = first, .end = end};

	for (int bin = first; bin < end; bin++) {
		phase.length_s += bin_width_s(profile, bin);
		phase.running_s += phases->bins[bin].running_s;
		phase.working_s += phases->bins[bin].working_s;
		phase.read_bytes += fmax(profile->series[SERIES_READ][bin], 0);
		phase.written_bytes += fmax(profile->series[SERIES_WRITTEN][bin], 0);
		budget_add(&phase.budget, &phases->bins[bin].budget, 1);
	}
	return phase;
}

static double cores_working(const struct phase_sums *phase)
{
	return phase->length_s > 0 ? phase->working_s / phase->length_s : 0;
}

static struct segment_point point_of(const struct phase_series *phases,
				     const struct phase_sums *phase)
{
	struct segment_point point = {.weight = phase->length_s * 1e9 / phases->profile->bin_ns};

	for (int part = 0; part < PART_COUNT; part++)
		point.values[part] = budget_share(&phase->budget, part);
	point.values[PART_COUNT] = fmin(cores_working(phase) / phases->most_working, 1);
	return point;
}

static void cut_timeline(struct phase_series *phases)
{
	struct segment_point points[PROFILE_MAX_BINS];
	int ends[PROFILE_MAX_BINS], bins = phases->profile->bins;

	phases->most_working = 1;
	for (int bin = 0; bin < bins; bin++)
		phases->most_working =
			fmax(phases->most_working,
			     phases->bins[bin].working_s * 1e9 / phases->profile->bin_ns);
	for (int bin = 0; bin < bins; bin++) {
		struct phase_sums single = sum_bins(phases, bin, bin + 1, NULL);

		points[bin] = point_of(phases, &single);
	}
	phases->count = segments_find(points, bins, ends);
	for (int i = 0; i < phases->count; i++)
		phases->items[i] = sum_bins(phases, i ? ends[i - 1] : 0, ends[i], NULL);
}

static const char *name_by_activity(const struct phase_sums *phase, bool job_is_parallel)
{
	const double *spent = phase->budget.seconds;
	double own_s = spent[PART_COMPUTE] + spent[PART_MEMORY];
	enum part bound = budget_largest(&phase->budget);

	if (spent[PART_IO] > own_s && spent[PART_IO] >= BUSY_IO_THREADS * phase->length_s)
		return "io";
	if (own_s >= phase->length_s / 2 || own_s >= spent[bound])
		return job_is_parallel && cores_working(phase) <= SERIAL_CORES &&
				       spent[PART_CPU_WAIT] < own_s / 2
			       ? "serial"
			       : "compute";
	return part_names[bound];
}

static bool is(const struct phase_sums *phase, const char *name)
{
	return !strcmp(phase->name, name);
}

static void name_activities(struct phase_series *phases, double wall_s)
{
	double parallel_s = 0;

	for (int i = 0; i < phases->count; i++)
		if (cores_working(&phases->items[i]) >= PARALLEL_CORES)
			parallel_s += phases->items[i].length_s;
	for (int i = 0; i < phases->count; i++)
		phases->items[i].name =
			budget_total(&phases->items[i].budget) > 0
				? name_by_activity(&phases->items[i],
						   parallel_s >= SUSTAINED_SHARE * wall_s)
				: "idle";
}

/*
 * The part of the phase in which the application had a thread. It has none while a container
 * starts.
 */
static double occupied_s(const struct phase_sums *phase)
{
	return fmin(phase->length_s, budget_total(&phase->budget));
}

/* Whether the phase is long, and the job spends much of its time in phases of that name. */
static bool is_real_work(const struct phase_series *phases, const struct phase_sums *phase,
			 double wall_s)
{
	double alike_s = 0, longest_s = 0;

	if (is(phase, "compute") && occupied_s(phase) >= REAL_COMPUTE_SHARE * wall_s)
		return true;
	for (int i = 0; i < phases->count; i++) {
		if (is(&phases->items[i], phase->name)) {
			alike_s += occupied_s(&phases->items[i]);
			longest_s = fmax(longest_s, occupied_s(&phases->items[i]));
		}
	}
	return alike_s >= LONGEST_STARTUP_SHARE * wall_s &&
	       occupied_s(phase) >= fmin(SUSTAINED_SHARE * wall_s, longest_s / 2);
}

/* Names the short phases before the job's first real work and after its last. */
static void name_start_and_finish(struct phase_series *phases, double wall_s, double startup_s)
{
	const struct profile *profile = phases->profile;
	struct phase_sums *items = phases->items;
	int first = 0, last = phases->count - 1, longest = 0;

	for (int i = 0; i < phases->count; i++)
		if (items[i].length_s > items[longest].length_s &&
		    budget_total(&items[i].budget) > 0)
			longest = i;
	while (first < longest && !is_real_work(phases, &items[first], wall_s) &&
	       bin_start_s(profile, items[first].end) <= startup_s + LONGEST_STARTUP_SHARE * wall_s)
		first++;
	while (last > longest && !is(&items[last], "compute") && !is(&items[last], "io") &&
	       wall_s - bin_start_s(profile, items[last].first) <= LONGEST_FINISH_SHARE * wall_s)
		last--;
	for (int i = 0; i < phases->count; i++) {
		if (i < first && !profile_number(profile, "attached"))
			items[i].name = "start-up";
		if (i > last && profile_number(profile, "exit_code") >= 0)
			items[i].name = "finish";
	}
}

static void name_io(struct phase_series *phases)
{
	bool has_computed = false;

	for (struct phase_sums *phase = phases->items; phase < phases->items + phases->count;
	     phase++) {
		has_computed |= is(phase, "compute") || is(phase, "serial");
		if (is(phase, "io") &&
		    phase->read_bytes > fmax(ONE_WAY * phase->written_bytes, FEWEST_BYTES))
			phase->name = "input";
		else if (is(phase, "io") &&
			 phase->written_bytes > fmax(ONE_WAY * phase->read_bytes, FEWEST_BYTES))
			phase->name = has_computed ? "checkpoint" : "output";
	}
}

static bool is_nearly_empty(const struct phase_sums *phase)
{
	return occupied_s(phase) < NEARLY_EMPTY_SHARE * phase->length_s;
}

static bool belong_together(const struct phase_series *phases, const struct phase_sums *a,
			    const struct phase_sums *b)
{
	struct segment_point first = point_of(phases, a), second = point_of(phases, b);

	/* A container's start may be named compute, but is not part of the job's computing. */
	if (is(a, "compute") && !a->first && is_nearly_empty(a) && !is_nearly_empty(b))
		return false;
	return is(a, b->name) &&
	       (!is(a, "compute") || budget_largest(&a->budget) == budget_largest(&b->budget) ||
		segment_distance(first.values, second.values) < ALIKE_DISTANCE);
}

static void merge(struct phase_series *phases)
{
	struct phase_sums *kept = phases->items;

	for (struct phase_sums *next = kept + 1; next < phases->items + phases->count; next++) {
		if (belong_together(phases, kept, next))
			*kept = sum_bins(phases, kept->first, next->end, kept->name);
		else
			*++kept = *next;
	}
	phases->count = kept - phases->items + 1;
}

struct fingerprint_phase_list *describe_phases(const struct profile *profile,
					       const struct job_budget *budget, double startup_s,
					       struct fingerprint *out)
{
	fingerprint_explain(out, phases, job_budget_absence(budget));
	if (job_budget_absence(budget))
		return &out->phases;

	AUTO_FREE struct phase_series *phases = alloc_zeroed(1, sizeof(*phases));
	double wall_s = bin_start_s(profile, profile->bins);

	phases->profile = profile;
	phases->bins = budget->bins;
	cut_timeline(phases);
	name_activities(phases, wall_s);
	merge(phases);
	name_start_and_finish(phases, wall_s, startup_s);
	name_io(phases);
	merge(phases);
	for (int i = 0; i < phases->count; i++) {
		const struct phase_sums *phase = &phases->items[i];
		struct fingerprint_phase *row = schema_append(fingerprint_phase, &out->phases);

		text_set(&row->name, phase->name);
		row->start_s = schema_rounded(bin_start_s(profile, phase->first));
		row->end_s = schema_rounded(bin_start_s(profile, phase->end));
		row->cores_busy = phase->running_s / phase->length_s;
		row->cores_working = cores_working(phase);
		row->bound = budget_to_shares(&phase->budget, 0, row->budget);
	}
	return &out->phases;
}
