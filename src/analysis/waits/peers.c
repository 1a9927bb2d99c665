#include "analysis/waits/peers.h"

#include "analysis/facts/queries.h"
#include "base/map.h"

struct seen_ends {
	uint64_t key;
};

static uint64_t key_of_ends(const char *own, const char *other)
{
	return hash_name(key_of_name(own), other, strlen(other));
}

bool *links_find_outside(const struct profile *profile)
{
	bool *is_outside = alloc_zeroed(profile->links.count + 1, sizeof(*is_outside));
	CLEANUP(map_clear) struct map seen = MAP_OF(struct seen_ends, key);

	array_each (link, &profile->links)
		map_obtain(&seen, &(uint64_t){key_of_ends(link->own, link->other)});
	array_each (link, &profile->links)
		is_outside[link - profile->links.items] =
			link->transport != TRANSPORT_CROSS_MEMORY &&
			!map_find(&seen, &(uint64_t){key_of_ends(link->other, link->own)});
	return is_outside;
}
