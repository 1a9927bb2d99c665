#include "plan/scaling.h"

#include "plan/linear.h"
#include "plan/predict.h"

#define MOST_RANKS 1e7
#define LEAST_EXPONENT 0.25
#define GREATEST_EXPONENT 4
#define EXPONENT_STEP 0.01
#define POOR_FIT 0.15
/* The standard deviation for each doubling beyond the runs. */
#define DOUBLING_SPREAD 0.1

struct extent {
	double least_ranks, most_ranks, least_size, greatest_size;
	bool has_middle_ranks;
};

static struct extent extent_of(const struct scaling_point *points, size_t count)
{
	struct extent extent = {INFINITY, 0, INFINITY, 0, false};

	for (size_t i = 0; i < count; i++) {
		extent.least_ranks = fmin(extent.least_ranks, points[i].ranks);
		extent.most_ranks = fmax(extent.most_ranks, points[i].ranks);
		extent.least_size = fmin(extent.least_size, points[i].size);
		extent.greatest_size = fmax(extent.greatest_size, points[i].size);
	}
	for (size_t i = 0; i < count; i++)
		extent.has_middle_ranks |=
			points[i].ranks > extent.least_ranks && points[i].ranks < extent.most_ranks;
	return extent;
}

static double term_value(enum scaling_term term, double ranks, double size, double exponent)
{
	if (term == TERM_COMMUNICATION)
		return log2(ranks);
	return pow(size, exponent) / (term == TERM_PARALLEL ? ranks : 1);
}

double scaling_time_s(const struct scaling_model *model, double ranks, double size)
{
	double sum = 0;

	for (int term = 0; term < TERM_COUNT; term++)
		sum += model->seconds[term] * term_value(term, ranks, size, model->exponent);
	return sum;
}

/* By relative error, or the slowest run would decide alone. `terms` has a bit for each. */
static struct scaling_model fit_terms(const struct scaling_point *points, size_t count,
				      unsigned terms, double exponent)
{
	size_t width = __builtin_popcount(terms);
	struct scaling_model model = {.exponent = exponent};
	AUTO_FREE double *cells = alloc_zeroed(count, width * sizeof(double));
	AUTO_FREE double *ones = alloc_zeroed(count, sizeof(double));
	double solved[TERM_COUNT], *cell = cells;

	for (size_t i = 0; i < count; i++)
		ones[i] = 1;
	for (int term = 0; term < TERM_COUNT; term++)
		for (size_t i = 0; terms >> term & 1 && i < count; i++)
			*cell++ = term_value(term, points[i].ranks, points[i].size, exponent) /
				  points[i].wall_s;
	model.squares = linear_fit(cells, width, count, ones, solved);
	for (int term = 0, column = 0; term < TERM_COUNT; term++) {
		model.seconds[term] = terms >> term & 1 ? solved[column++] : 0;
		model.squares = model.seconds[term] >= 0 ? model.squares : INFINITY;
	}
	return model;
}

struct scaling_model scaling_fit(const struct scaling_point *points, size_t count)
{
	struct extent extent = extent_of(points, count);
	unsigned allowed = 1U << TERM_SERIAL |
			   (extent.most_ranks > extent.least_ranks) << TERM_PARALLEL |
			   extent.has_middle_ranks << TERM_COMMUNICATION;
	bool has_sizes = extent.greatest_size > extent.least_size;
	int steps = has_sizes ? (GREATEST_EXPONENT - LEAST_EXPONENT) / EXPONENT_STEP : 0;
	struct scaling_model best = {.squares = INFINITY};

	for (int step = 0; step <= steps; step++)
		for (unsigned terms = 1; terms <= allowed; terms++) {
			if (terms & ~allowed ||
			    (size_t)__builtin_popcount(terms) + has_sizes > count)
				continue;

			struct scaling_model model =
				fit_terms(points, count, terms,
					  has_sizes ? LEAST_EXPONENT + step * EXPONENT_STEP : 0);

			best = model.squares < best.squares ? model : best;
		}
	return best;
}

static double efficiency_at(const struct scaling_model *model, double base_ranks, double ranks,
			    double size)
{
	return base_ranks * scaling_time_s(model, base_ranks, size) /
	       (ranks * scaling_time_s(model, ranks, size));
}

double scaling_most_ranks(const struct scaling_model *model, double base_ranks, double size,
			  double efficiency)
{
	double low = base_ranks, high = MOST_RANKS;

	if (efficiency_at(model, base_ranks, high, size) >= efficiency)
		return NAN;
	while (high - low > 1) {
		double middle = floor((low + high) / 2);

		*(efficiency_at(model, base_ranks, middle, size) >= efficiency ? &low : &high) =
			middle;
	}
	return low;
}

static double doublings_beyond(double value, double least, double greatest)
{
	return fmax(log2(fmax(value / greatest, least / value)), 0);
}

static bool check_wanted(const scaling_points *points, const struct extent *extent,
			 struct scaling_point wanted, struct error *error)
{
	bool has_ranks = extent->most_ranks > extent->least_ranks;
	bool has_sizes = extent->greatest_size > extent->least_size;

	if (!has_ranks && (!has_sizes || wanted.ranks != extent->most_ranks)) {
		error_set(error, "every run has %g rank%s", extent->most_ranks,
			  extent->most_ranks == 1 ? "" : "s");
		return error_remedy(error,
				    "Add runs on other numbers of ranks; three or more are best.");
	}
	if (!has_sizes && wanted.size != extent->greatest_size) {
		error_set(error, "every run has the same input size");
		return error_remedy(error, "Give each run's size with --input-sizes.");
	}
	if (has_ranks && has_sizes && points->count < 4) {
		error_set(error, "%zu runs cannot tell the effect of ranks from that of size",
			  points->count);
		return error_remedy(error, "Give four or more, and vary one of the two at a time.");
	}
	return true;
}

json_t *scaling_describe(const scaling_points *points, struct scaling_point wanted,
			 double efficiency, struct error *error)
{
	struct extent extent = extent_of(points->items, points->count);
	bool has_ranks = extent.most_ranks > extent.least_ranks;

	wanted.ranks = either(wanted.ranks, extent.most_ranks);
	wanted.size = either(wanted.size, extent.greatest_size);
	if (!check_wanted(points, &extent, wanted, error))
		return NULL;

	/* So that the terms are those at the wanted size. */
	AUTO_FREE struct scaling_point *scaled =
		alloc_copy(points->items, points->count * sizeof(*scaled));

	for (size_t i = 0; i < points->count; i++)
		scaled[i].size /= wanted.size;

	struct scaling_model model = scaling_fit(scaled, points->count);
	double doublings = doublings_beyond(wanted.ranks, extent.least_ranks, extent.most_ranks) +
			   doublings_beyond(wanted.size, extent.least_size, extent.greatest_size);
	double spread = sqrt(pow(RUN_SPREAD, 2) + pow(DOUBLING_SPREAD * doublings, 2) +
			     model.squares / fmax(points->count - (double)TERM_COUNT, 1));
	double wall_s = scaling_time_s(&model, wanted.ranks, 1),
	       factor = exp(INTERVAL_DEVIATIONS * spread);

	json_t *out = json_pack(
		"{s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:o, s:{s:o, s:o, s:o, s:o}}",
		"ranks", json_count(wanted.ranks), "wall_s", json_figure(wall_s), "low_s",
		json_figure(wall_s / factor), "high_s", json_figure(wall_s * factor), "efficiency",
		json_figure(has_ranks ? efficiency_at(&model, extent.least_ranks, wanted.ranks, 1)
				      : NAN),
		"wanted_efficiency", json_figure(efficiency), "most_ranks",
		json_count(has_ranks ? scaling_most_ranks(&model, extent.least_ranks, 1, efficiency)
				     : NAN),
		"runs", json_count(points->count), "least_ranks_seen",
		json_count(extent.least_ranks), "most_ranks_seen", json_count(extent.most_ranks),
		"model", "serial_s", json_figure(model.seconds[TERM_SERIAL]), "parallel_s",
		json_figure(model.seconds[TERM_PARALLEL]), "communication_s",
		json_figure(model.seconds[TERM_COMMUNICATION]), "size_exponent",
		json_figure(model.exponent ?: NAN));
	bool is_at_limit =
		model.exponent && (model.exponent < LEAST_EXPONENT + EXPONENT_STEP / 2 ||
				   model.exponent > GREATEST_EXPONENT - 2 * EXPONENT_STEP);

	json_object_set_new(
		out, "is_poor_fit",
		json_boolean(is_at_limit || sqrt(model.squares / points->count) > POOR_FIT));
	return out;
}
