/*
 * In a large working set most sampled pages are seen only once, so recurrence alone says little.
 * But data lies in arrays, so the spacing of the sampled pages shows how many unsampled ones lie
 * between them. If pages recur more often than that spacing predicts, the data is sparse, and
 * recurrence decides.
 */
#include "analysis/time/reuse.h"

#include "base/sort.h"
#include <math.h>
#include <sys/param.h>

/* A page with this many samples is hot: its own count gives its rate. */
#define HOT_COUNT 6
#define SPACING_NEIGHBOURS 8
#define RECURRENCE_NEIGHBOURS 64
/* A gap this many times the median is taken to lie between two arrays. */
#define HOLE_FACTOR 8
#define FEWEST_RECURRENCES 3
#define NEWTON_STEPS 4
/* If fewer recurrences were seen, this is the 95% upper limit of their expected number. */
#define MOST_EXPECTED_RECURRENCES 6.3

void reuse_add(struct reuse_model *model, uint64_t page)
{
	array_push(&model->pages, {.page = page, .count = 1});
}

static uint64_t number_of(const void *page)
{
	return ((const struct sampled_page *)page)->page;
}

static uint64_t coldness_of(const void *page)
{
	return ~sort_key_of(((const struct sampled_page *)page)->rate);
}

static void merge_repeats(struct reuse_model *model)
{
	struct sampled_page *pages = model->pages.items;
	size_t count = 0;

	array_sort_by_key(&model->pages, number_of);
	for (size_t i = 0; i < model->pages.count; i++) {
		if (count && pages[count - 1].page == pages[i].page)
			pages[count - 1].count++;
		else
			pages[count++] = pages[i];
	}
	model->pages.count = count;
}

struct page_range {
	size_t first, end;
};

static struct page_range around(size_t index, size_t neighbours, size_t count)
{
	return (struct page_range){index - MIN(index, neighbours),
				   MIN(index + neighbours + 1, count)};
}

static double spacing(const struct sampled_page *pages, struct page_range range)
{
	double gaps[2 * SPACING_NEIGHBOURS], sum = 0;
	size_t count = 0, kept = 0;

	for (size_t i = range.first + 1; i < range.end; i++) {
		double gap = pages[i].page - pages[i - 1].page;
		size_t at = count++;

		for (; at && gaps[at - 1] > gap; at--)
			gaps[at] = gaps[at - 1];
		gaps[at] = gap;
	}
	while (kept < count && gaps[kept] <= HOLE_FACTOR * gaps[(count - 1) / 2])
		sum += gaps[kept++];
	return kept ? sum / kept : 1;
}

/* Of the pages that are not hot. */
static double mean_count(const struct sampled_page *pages, struct page_range range,
			 double *cold_pages)
{
	double samples = 0;

	*cold_pages = 0;
	for (size_t i = range.first; i < range.end; i++) {
		if (pages[i].count < HOT_COUNT) {
			samples += pages[i].count;
			++*cold_pages;
		}
	}
	return samples / *cold_pages;
}

/* Pages are sampled as a Poisson process, and those with no sample are not seen. */
static double mean_count_at_cover(double cover)
{
	return cover > 1.001 ? -log1p(-1 / cover) * cover : HOT_COUNT;
}

/* Solves for the Poisson rate by Newton's method, which nears it from above. */
static double cover_at_mean_count(double count)
{
	double rate = fmin(count, 2 * (count - 1));

	for (int step = 0; step < NEWTON_STEPS; step++) {
		double seen = -expm1(-rate);

		rate -= (rate - count * seen) / (1 - count * (1 - seen));
	}
	return count / rate;
}

static void estimate_rate(struct sampled_page *pages, size_t index, size_t count)
{
	struct sampled_page *page = &pages[index];
	struct page_range near = around(index, SPACING_NEIGHBOURS, count);
	double cold_pages;

	if (page->count >= HOT_COUNT) {
		page->cover = 1;
		page->rate = page->count;
		return;
	}

	double seen = mean_count(pages, around(index, RECURRENCE_NEIGHBOURS, count), &cold_pages);

	page->cover = spacing(pages, near);

	double recurrences = (seen - 1) * cold_pages;
	double expected = (mean_count_at_cover(page->cover) - 1) * cold_pages;
	double nearby = mean_count(pages, near, &cold_pages);

	/* Without any recurrence close by, those further off belong to other data. */
	if (recurrences > 2 * expected + 3 * sqrt(expected) + FEWEST_RECURRENCES &&
	    (nearby > 1 || seen < 1.1))
		page->cover = fmin(page->cover, cover_at_mean_count(seen));
	page->rate = nearby / page->cover;
}

/* Between two uses of a page, every hotter page is used, and each colder one in proportion. */
static void estimate_distances(struct reuse_model *model)
{
	double hotter_pages = 0, colder_samples = 0;

	array_sort_by_key(&model->pages, coldness_of);
	array_each (page, &model->pages)
		colder_samples += page->cover * page->rate;
	array_each (page, &model->pages) {
		hotter_pages += page->cover;
		colder_samples -= page->cover * page->rate;
		page->distance = hotter_pages + fmax(colder_samples, 0) / page->rate;
	}
	array_sort_by_key(&model->pages, number_of);
}

void reuse_estimate(struct reuse_model *model)
{
	double cold_samples = 0, recurrences = 0, hot_pages = 0;

	merge_repeats(model);
	for (size_t i = 0; i < model->pages.count; i++)
		estimate_rate(model->pages.items, i, model->pages.count);
	estimate_distances(model);
	array_each (page, &model->pages) {
		hot_pages += page->count >= HOT_COUNT;
		cold_samples += page->count < HOT_COUNT ? page->count : 0;
		recurrences += page->count < HOT_COUNT ? page->count - 1 : 0;
	}
	model->confirmed_distance =
		recurrences >= FEWEST_RECURRENCES
			? INFINITY
			: hot_pages + fmax(cold_samples, cold_samples * (cold_samples - 1) / 2 /
								 MOST_EXPECTED_RECURRENCES);
}

double reuse_distance(const struct reuse_model *model, uint64_t page)
{
	const struct sampled_page *pages = model->pages.items;
	size_t low = 0, high = model->pages.count;

	if (!high)
		return 0;
	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		*(pages[middle].page <= page ? &low : &high) = middle;
	}
	if (high < model->pages.count && page > pages[low].page &&
	    pages[high].page - page < page - pages[low].page)
		return pages[high].distance;
	return pages[low].distance;
}

void reuse_free(struct reuse_model *model)
{
	array_free(&model->pages);
}
