/* The data addresses that were sampled in the application's own code, by process. */
#pragma once

#include "analysis/facts/process_class.h"
#include "analysis/facts/stacks.h"
#include "analysis/time/reuse.h"

/* With fewer, the spacing of the sampled pages is too noisy to use. */
#define FEWEST_ADDRESS_SAMPLES 30

struct own_address {
	int64_t process;
	const struct profile_address_sample *row;
};

/*
 * One that was taken in the kernel, and so is not among a job's addresses. With a page, its store
 * is the one that faulted. Without, the store's address is the length of a call of munmap.
 */
static inline bool is_paging_sample(const struct profile_address_sample *row)
{
	return !row->store.kind && row->store.address;
}

/* Sorted by process, then by time. */
typedef ARRAY(struct own_address) address_list;

address_list addresses_find(const struct profile *profile, const struct stack_classes *stacks,
			    const struct process_class *processes);
address_list addresses_between(const address_list *addresses, double from_s, double to_s);
void address_list_free(address_list *addresses);
/* The index after the last sample of the process whose samples start at `first`. */
size_t addresses_end_of_process(const address_list *addresses, size_t first);

/* The samples are of one process. */
struct reuse_model addresses_model_reuse(const struct own_address *addresses, size_t count);
/* The reuse distance of one page of a sample. It is never more than the process's resident set. */
double address_reuse_bytes(const struct profile *profile, const struct reuse_model *model,
			   const struct own_address *address, int page);

/* Whether the sampled code also used an address that could not be computed. */
static inline bool address_is_unknown(const struct own_address *address)
{
	return address->row->pages[0] == UNKNOWN_PAGE;
}
