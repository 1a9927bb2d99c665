#include "analysis/time/address_samples.h"

#include "base/clock.h"
#include "base/sort.h"

#define CLOSE_PAGES 4096

static uint64_t process_of_address(const void *address)
{
	return ((const struct own_address *)address)->process;
}

address_list addresses_find(const struct profile *profile, const struct stack_classes *stacks,
			    const struct process_class *processes)
{
	address_list addresses = {0};

	array_each (row, &profile->address_samples) {
		int64_t process = process_of(profile, row->thread)->id;

		if (row->time_ns >= 0 && !is_paging_sample(row) &&
		    stack_is_own_code(stacks, row->stack) && !processes[process].is_launcher)
			array_push(&addresses, {process, row});
	}
	array_sort_by_key(&addresses, process_of_address);
	return addresses;
}

address_list addresses_between(const address_list *addresses, double from_s, double to_s)
{
	address_list chosen = {0};

	array_each (address, addresses)
		if (seconds(address->row->time_ns) >= from_s &&
		    seconds(address->row->time_ns) < to_s)
			array_push(&chosen, *address);
	return chosen;
}

void address_list_free(address_list *addresses)
{
	array_free(addresses);
}

size_t addresses_end_of_process(const address_list *addresses, size_t first)
{
	size_t end = first;

	while (end < addresses->count &&
	       addresses->items[end].process == addresses->items[first].process)
		end++;
	return end;
}

static bool are_close(uint64_t page, uint64_t other)
{
	return other > UNKNOWN_PAGE && (page > other ? page - other : other - page) < CLOSE_PAGES;
}

/*
 * A stencil or an unrolled copy uses neighbouring pages together. Those are not independent
 * samples, and would make the data seem densely sampled. So each such group contributes one
 * page, and its pages take turns.
 */
static bool represents_group(const uint64_t *pages, int index, size_t turn)
{
	size_t place = 0, size = 1;

	for (int other = 0; other < ADDRESS_SAMPLE_PAGES; other++) {
		size += other != index && are_close(pages[index], pages[other]);
		place += other < index && are_close(pages[index], pages[other]);
	}
	return turn % size == place;
}

struct reuse_model addresses_model_reuse(const struct own_address *addresses, size_t count)
{
	struct reuse_model model = {0};

	for (size_t i = 0; i < count; i++)
		for (int page = 0; page < ADDRESS_SAMPLE_PAGES; page++)
			if (addresses[i].row->pages[page] > UNKNOWN_PAGE &&
			    represents_group(addresses[i].row->pages, page, i))
				reuse_add(&model, addresses[i].row->pages[page]);
	reuse_estimate(&model);
	return model;
}

double address_reuse_bytes(const struct profile *profile, const struct reuse_model *model,
			   const struct own_address *address, int page)
{
	uint64_t number = address->row->pages[page];

	return number > UNKNOWN_PAGE
		       ? fmin(reuse_distance(model, number) * SAMPLED_PAGE_BYTES,
			      profile->processes.items[address->process - 1].resident_bytes)
		       : 0;
}
