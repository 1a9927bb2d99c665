#include "control/govern/responses.h"

#include <math.h>

#include "base/clock.h"

/* A count is negative if a reply from an earlier period continued and moved to a later bucket. */
double responses_percentile(const struct response_histogram *responses, double share)
{
	double total = 0, below = 0;

	for (int i = 0; i < RESPONSE_BUCKETS; i++)
		total += responses->counts[i] > 0 ? responses->counts[i] : 0;
	for (int i = 0; i < RESPONSE_BUCKETS; i++) {
		double count = responses->counts[i];

		if (count <= 0)
			continue;
		if (below + count >= share * total) {
			double start_ns = response_bucket_start_ns(i),
			       end_ns = response_bucket_start_ns(i + 1);

			return seconds(start_ns +
				       (end_ns - start_ns) * (share * total - below) / count);
		}
		below += count;
	}
	return NAN;
}

void served_add_answer(struct served *served, double response_s)
{
	__atomic_fetch_add(&served->buckets[response_bucket(response_s * SECOND_NS)], 1,
			   __ATOMIC_RELAXED);
	__atomic_fetch_add(&served->answered, 1, __ATOMIC_RELAXED);
}
