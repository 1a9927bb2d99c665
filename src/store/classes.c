#include "store/classes.h"

/* Keeps the work linear. Beyond it, a run joins the nearest class however far that is. */
#define MOST_CLASSES 500
#define REFINEMENTS 2

struct cluster {
	struct signature centre;
	struct signature_sum sum;
	size_t runs, place;
};

typedef ARRAY(struct cluster) cluster_list;

static bool is_blank(const struct signature *signature)
{
	return isnan(signature_distance(signature, signature));
}

static struct cluster *cluster_for(cluster_list *clusters, const struct signature *signature)
{
	double least = clusters->count < MOST_CLASSES ? ALIKE_DISTANCE : INFINITY;
	struct cluster *nearest = NULL;

	array_each (cluster, clusters) {
		double distance = signature_distance(signature, &cluster->centre);

		if (distance < least ||
		    (!nearest && is_blank(signature) && is_blank(&cluster->centre))) {
			least = distance;
			nearest = cluster;
		}
	}
	return nearest ?: array_push(clusters, {.centre = *signature, .place = clusters->count});
}

static void sort_into(cluster_list *clusters, const summary_list *runs, size_t *places)
{
	array_each (cluster, clusters)
		*cluster = (struct cluster){.centre = cluster->runs ? signature_mean(&cluster->sum)
								    : cluster->centre,
					    .place = cluster->place};
	for (size_t i = 0; i < runs->count; i++) {
		struct cluster *cluster = cluster_for(clusters, &runs->items[i].signature);

		signature_add(&cluster->sum, &runs->items[i].signature);
		cluster->runs++;
		places[i] = cluster->place;
	}
}

static int compare_sizes(const void *first, const void *second)
{
	const struct cluster *a = first, *b = second;

	return ORDER(b->runs, a->runs) ?: ORDER(a->place, b->place);
}

void classes_assign(summary_list *runs)
{
	AUTO_FREE size_t *places = alloc_zeroed(runs->count + 1, sizeof(*places));
	AUTO_JSON json_t *labels = json_array();
	cluster_list clusters = {0};

	for (int round = 0; round <= REFINEMENTS; round++)
		sort_into(&clusters, runs, places);
	for (size_t i = 0; i < clusters.count; i++)
		json_array_append_new(labels, json_null());
	array_sort(&clusters, compare_sizes);
	for (size_t i = 0; i < clusters.count; i++) {
		struct signature centre = signature_mean(&clusters.items[i].sum);
		AUTO_FREE char *traits = signature_traits(&centre);

		json_array_set_new(
			labels, clusters.items[i].place,
			json_pack("{s:o, s:s}", "class", json_count(i + 1), "traits", traits));
	}
	for (size_t i = 0; i < runs->count; i++)
		json_object_update(runs->items[i].row, json_array_get(labels, places[i]));
	array_free(&clusters);
}
