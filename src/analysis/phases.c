/* Stretches of the timeline in which the job behaves alike, named for what it does in them. */
#include <string.h>

#include "analysis/segments.h"
#include "analysis/study.h"

#define ALIKE_DISTANCE 0.3
/* One thread that writes for the whole job is an I/O phase, though the rest wait in MPI. */
#define BUSY_IO_THREADS 0.3
/* So many times the bytes of the other direction. */
#define ONE_WAY 3
#define FEWEST_BYTES 65536
#define SUSTAINED_SHARE 0.05
#define REAL_COMPUTE_SHARE 0.1
#define VACANT_SHARE 0.1
#define LONGEST_STARTUP_SHARE 0.25
#define LONGEST_FINISH_SHARE 0.1

struct phase {
	const char *name;
	int first, end; /* bins */
	double length_s, running_s, working_s, read_bytes, written_bytes;
	struct budget budget;
};

struct phases {
	const struct study *study;
	struct phase items[PROFILE_MAX_BINS];
	int count;
	double most_working; /* cores, in any bin */
};

static struct phase sum_bins(const struct study *study, int first, int end, const char *name)
{
	const struct profile *profile = study->profile;
	struct phase phase = {.name = name, .first = first, .end = end};

	for (int bin = first; bin < end; bin++) {
		phase.length_s += bin_width_s(profile, bin);
		phase.running_s += study->bins[bin].running_s;
		phase.working_s += study->bins[bin].working_s;
		phase.read_bytes += fmax(profile->series[SERIES_READ][bin], 0);
		phase.written_bytes += fmax(profile->series[SERIES_WRITTEN][bin], 0);
		budget_add(&phase.budget, &study->bins[bin].budget, 1);
	}
	return phase;
}

static double cores_working(const struct phase *phase)
{
	return phase->length_s > 0 ? phase->working_s / phase->length_s : 0;
}

static struct segment_point point_of(const struct phases *phases, const struct phase *phase)
{
	struct segment_point point = {.weight = phase->length_s * 1e9 /
						phases->study->profile->bin_ns};

	for (int part = 0; part < PART_COUNT; part++)
		point.values[part] = budget_share(&phase->budget, part);
	point.values[PART_COUNT] = fmin(cores_working(phase) / phases->most_working, 1);
	return point;
}

static void cut(struct phases *phases)
{
	const struct study *study = phases->study;
	struct segment_point points[PROFILE_MAX_BINS];
	int ends[PROFILE_MAX_BINS], bins = study->profile->bins;

	phases->most_working = 1;
	for (int bin = 0; bin < bins; bin++)
		phases->most_working = fmax(phases->most_working, study->bins[bin].working_s * 1e9 /
									  study->profile->bin_ns);
	for (int bin = 0; bin < bins; bin++) {
		struct phase single = sum_bins(study, bin, bin + 1, NULL);

		points[bin] = point_of(phases, &single);
	}
	phases->count = segments_find(points, bins, ends);
	for (int i = 0; i < phases->count; i++)
		phases->items[i] = sum_bins(study, i ? ends[i - 1] : 0, ends[i], NULL);
}

static const char *name_by_activity(const struct phase *phase, bool job_is_parallel)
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

static bool is(const struct phase *phase, const char *name)
{
	return !strcmp(phase->name, name);
}

static void name_activities(struct phases *phases, double wall_s)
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

/* While a container starts, the application has no thread. */
static double occupied_s(const struct phase *phase)
{
	return fmin(phase->length_s, budget_total(&phase->budget));
}

/* It lasts, and the job spends much of its time in that way. */
static bool is_real_work(const struct phases *phases, const struct phase *phase, double wall_s)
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

/* What comes briefly before the job's first real work, or after its last. */
static void name_ends(struct phases *phases, double wall_s)
{
	const struct profile *profile = phases->study->profile;
	struct phase *items = phases->items;
	double startup_s =
		fmax(json_number_at(phases->study->fingerprint, "runtime.startup_s"), 0) +
		fmax(json_number_at(phases->study->fingerprint, "mpi.setup_s"), 0);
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

static void name_io(struct phases *phases)
{
	bool has_computed = false;

	for (struct phase *phase = phases->items; phase < phases->items + phases->count; phase++) {
		has_computed |= is(phase, "compute") || is(phase, "serial");
		if (is(phase, "io") &&
		    phase->read_bytes > fmax(ONE_WAY * phase->written_bytes, FEWEST_BYTES))
			phase->name = "input";
		else if (is(phase, "io") &&
			 phase->written_bytes > fmax(ONE_WAY * phase->read_bytes, FEWEST_BYTES))
			phase->name = has_computed ? "checkpoint" : "output";
	}
}

/* A container's start-up, which a moment of the application's has named. */
static bool is_vacant(const struct phase *phase)
{
	return occupied_s(phase) < VACANT_SHARE * phase->length_s;
}

static bool belong_together(const struct phases *phases, const struct phase *a,
			    const struct phase *b)
{
	struct segment_point first = point_of(phases, a), second = point_of(phases, b);

	if (is(a, "compute") && !a->first && is_vacant(a) && !is_vacant(b))
		return false;
	return is(a, b->name) &&
	       (!is(a, "compute") || budget_largest(&a->budget) == budget_largest(&b->budget) ||
		segment_distance(first.values, second.values) < ALIKE_DISTANCE);
}

static void merge(struct phases *phases)
{
	struct phase *kept = phases->items;

	for (struct phase *next = kept + 1; next < phases->items + phases->count; next++) {
		if (belong_together(phases, kept, next))
			*kept = sum_bins(phases->study, kept->first, next->end, kept->name);
		else
			*++kept = *next;
	}
	phases->count = kept - phases->items + 1;
}

void describe_phases(struct study *study)
{
	const struct profile *profile = study->profile;
	AUTO_FREE struct phases *phases = alloc_zeroed(1, sizeof(*phases));
	double wall_s = bin_start_s(profile, profile->bins);
	json_t *rows = json_array();

	phases->study = study;
	cut(phases);
	name_activities(phases, wall_s);
	merge(phases);
	name_ends(phases, wall_s);
	name_io(phases);
	merge(phases);
	for (const struct phase *phase = phases->items; phase < phases->items + phases->count;
	     phase++) {
		json_t *row =
			json_pack("{s:s, s:o, s:o, s:o, s:o, s:n}", "name", phase->name, "start_s",
				  json_figure(bin_start_s(profile, phase->first)), "end_s",
				  json_figure(bin_start_s(profile, phase->end)), "cores_busy",
				  json_figure(phase->running_s / phase->length_s), "cores_working",
				  json_figure(cores_working(phase)), "working_set_bytes");

		budget_describe(&phase->budget, study->blurred, row);
		json_array_append_new(rows, row);
	}
	legacy_set(study->fingerprint, "phases", rows);
}
