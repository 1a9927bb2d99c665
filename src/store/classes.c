#include "store/classes.h"

#include "base/text.h"

/* Keeps the work linear. With this many classes, a run joins the nearest one at any distance. */
#define MOST_CLASSES 500
#define REFINEMENTS 2

struct run_class {
	struct signature centre;
	struct signature_sum sum;
	size_t runs, index; /* the index is its place before sorting */
};

typedef ARRAY(struct run_class) class_list;

static bool is_blank(const struct signature *signature)
{
	return isnan(signature_distance(signature, signature));
}

static struct run_class *class_for(class_list *classes, const struct signature *signature)
{
	double least = classes->count < MOST_CLASSES ? ALIKE_DISTANCE : INFINITY;
	struct run_class *nearest = NULL;

	array_each (class, classes) {
		double distance = signature_distance(signature, &class->centre);

		if (distance < least ||
		    (!nearest && is_blank(signature) && is_blank(&class->centre))) {
			least = distance;
			nearest = class;
		}
	}
	return nearest ?: array_push(classes, {.centre = *signature, .index = classes->count});
}

static void assign_runs(class_list *classes, const run_list *runs, size_t *indices)
{
	array_each (class, classes)
		*class = (struct run_class){.centre = class->runs ? signature_mean(&class->sum)
								  : class->centre,
					    .index = class->index};
	for (size_t i = 0; i < runs->count; i++) {
		struct run_class *class = class_for(classes, &runs->items[i]->signature);

		signature_add(&class->sum, &runs->items[i]->signature);
		class->runs++;
		indices[i] = class->index;
	}
}

static int compare_sizes(const void *first, const void *second)
{
	const struct run_class *a = first, *b = second;

	return ORDER(b->runs, a->runs) ?: ORDER(a->index, b->index);
}

void classes_assign(run_list *runs)
{
	AUTO_FREE size_t *indices = alloc_zeroed(runs->count + 1, sizeof(*indices));
	AUTO_TEXT_LIST text_list traits = {0};
	class_list classes = {0};

	for (int round = 0; round <= REFINEMENTS; round++)
		assign_runs(&classes, runs, indices);
	array_sort(&classes, compare_sizes);

	AUTO_FREE size_t *ranks = alloc_zeroed(classes.count + 1, sizeof(*ranks));

	array_each (class, &classes) {
		struct signature centre = signature_mean(&class->sum);

		ranks[class->index] = traits.count;
		array_push(&traits, {signature_traits(&centre)});
	}
	for (size_t i = 0; traits.items && i < runs->count; i++) {
		size_t rank = ranks[indices[i]];

		runs->items[i]->row.class = rank + 1;
		text_set(&runs->items[i]->row.traits, traits.items[rank]);
	}
	array_free(&classes);
}
