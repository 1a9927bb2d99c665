#include "analysis/findings/r_hot_spot.h"

#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"

#define MOST 0.5

struct r_node_places {
	const struct profile_line *outer, *inner; /* the same if there is only one */
};

struct r_place_time {
	uint64_t identity;
	const struct profile_line *line;
	struct r_time time;
};

static const struct profile_function *function_of(const struct call_tree *tree,
						  const struct profile_line *line)
{
	return &tree->functions.items[line->function - 1];
}

static const char *source_of(const struct call_tree *tree, const struct profile_line *line)
{
	return line->source ? tree->sources.items[line->source - 1] : "";
}

static uint64_t identity_of(const struct call_tree *tree, const struct profile_line *line)
{
	const struct profile_function *function = function_of(tree, line);
	const char *source = source_of(tree, line);
	uint64_t hash = hash_number(hash_number(0, line->line), function->line);

	return hash_name(hash_name(hash, source, strlen(source)), function->name,
			 strlen(function->name));
}

static struct r_node_places *list_places(const struct call_tree *tree)
{
	struct r_node_places *places = alloc_zeroed(tree->nodes.count + 1, sizeof(*places));

	for (size_t id = 1; id <= tree->nodes.count; id++) {
		const struct profile_node *node = &tree->nodes.items[id - 1];
		const struct profile_line *line = r_line_at(tree, node->location);
		struct r_node_places above = places[node->parent];

		places[id] = (struct r_node_places){above.outer ?: line, line ?: above.inner};
	}
	return places;
}

/* Among the outer places, or among the inner ones under `outer`. */
static struct r_place_time busiest(const struct call_tree *tree, const struct r_node_places *places,
				   const struct r_time *by_node, const struct profile_line *outer)
{
	CLEANUP(map_clear) struct map sums = MAP_OF(struct r_place_time, identity);
	uint64_t wanted = outer ? identity_of(tree, outer) : 0;
	struct r_place_time most = {0};

	for (size_t id = 1; id <= tree->nodes.count; id++) {
		const struct profile_line *line = outer ? places[id].inner : places[id].outer;

		if (!line || !by_node[id].all_s ||
		    (outer && identity_of(tree, places[id].outer) != wanted))
			continue;

		struct r_place_time *sum = map_obtain(&sums, &(uint64_t){identity_of(tree, line)});

		sum->line = line;
		r_time_add(&sum->time, by_node[id]);
		if (sum->time.evaluating_s >= most.time.evaluating_s)
			most = *sum;
	}
	return most;
}

static bool is_of_package(const struct call_tree *tree, const struct profile_line *line)
{
	return !strcmp(source_of(tree, line), R_PACKAGE_SOURCE);
}

static bool is_on_same_line(const struct call_tree *tree, const struct profile_line *a,
			    const struct profile_line *b)
{
	return function_of(tree, a)->line == function_of(tree, b)->line &&
	       !strcmp(source_of(tree, a), source_of(tree, b));
}

struct r_hot_spot r_hot_spot_find(const struct call_tree *tree, const struct r_time *by_node)
{
	AUTO_FREE struct r_node_places *places = list_places(tree);
	struct r_place_time outer = busiest(tree, places, by_node, NULL);
	struct r_hot_spot spot = {.place = outer.line, .time = outer.time};

	if (!outer.line)
		return spot;

	struct r_place_time inner = busiest(tree, places, by_node, outer.line);

	if (inner.line && !is_on_same_line(tree, inner.line, outer.line) &&
	    inner.time.all_s > MOST * outer.time.all_s)
		spot.callee = inner.line;
	spot.is_in_package = is_of_package(tree, spot.callee ?: spot.place);
	return spot;
}

static char *place_text(const struct call_tree *tree, const struct profile_line *line,
			struct fingerprint_finding *finding)
{
	const struct profile_function *function = function_of(tree, line);
	bool is_named = !text_is_in(function->name, NAME_LIST(R_STATEMENT, R_ANONYMOUS));
	AUTO_FREE char *name =
		is_named ? finding_name(finding, NAMED_FUNCTION, function->name) : NULL;
	AUTO_FREE char *file =
		function->line ? finding_name(finding, NAMED_SOURCE, source_of(tree, line)) : NULL;

	if (is_named)
		finding_add_function(finding, function->name);
	if (!file)
		return alloc_printf("%s%s", name ?: "unnamed code",
				    is_of_package(tree, line) ? ", a function of a package" : "");
	if (line->line)
		return alloc_printf("the loop at %s:%d%s%s", file, line->line, name ? " in " : "",
				    name ?: "");
	if (name)
		return alloc_printf("%s, defined at %s:%d", name, file, function->line);
	return alloc_printf("the %s at %s:%d",
			    strcmp(function->name, R_STATEMENT) ? "function" : "statement", file,
			    function->line);
}

char *r_hot_spot_text(const struct call_tree *tree, const struct r_hot_spot *spot,
		      struct fingerprint_finding *finding)
{
	AUTO_FREE char *place = place_text(tree, spot->place, finding);
	AUTO_FREE char *callee = spot->callee ? place_text(tree, spot->callee, finding) : NULL;

	return callee ? alloc_printf("%s, mostly in %s", place, callee) : TAKE(place);
}
