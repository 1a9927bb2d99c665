/*
 * Estimates reuse distances from sampled pages of one address space. A page's reuse distance is
 * the number of other pages that are used between two uses of it. A page does not stay in a cache
 * that is smaller than that.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/array.h"

struct sampled_page {
	uint64_t page;
	double count;
	double cover;	 /* the pages that it represents, itself included */
	double rate;	 /* the expected number of samples on each of those */
	double distance; /* in pages */
};

struct reuse_model {
	ARRAY(struct sampled_page) pages;
	/* A larger distance rests on the spacing alone, because too few pages recurred. */
	double confirmed_distance;
};

void reuse_add(struct reuse_model *model, uint64_t page);
/* Call this once, after all pages were added. */
void reuse_estimate(struct reuse_model *model);
/* The distance of the nearest page that was added. */
double reuse_distance(const struct reuse_model *model, uint64_t page);
void reuse_free(struct reuse_model *model);
