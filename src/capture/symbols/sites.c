#include "capture/symbols/sites.h"

static int compare_sites(const void *a, const void *b)
{
	return ORDER(((const struct code_site *)a)->address,
		     ((const struct code_site *)b)->address);
}

void sites_sort(struct site_list *sites)
{
	/* The loops over a list compute with its pointer. */
	if (!sites->all.items)
		sites->all.items = alloc_zeroed(1, sizeof(struct code_site));
	array_sort(&sites->all, compare_sites);
}

const char *sites_keep_text(struct site_list *sites, char *text)
{
	return *array_push(&sites->texts, {text});
}

size_t sites_first_from(const struct site_list *sites, uint64_t address)
{
	size_t low = 0, high = sites->all.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (sites->all.items[middle].address < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

void sites_free(struct site_list *sites)
{
	array_each (text, &sites->texts)
		free(*text);
	array_free(&sites->texts);
	array_free(&sites->all);
}
