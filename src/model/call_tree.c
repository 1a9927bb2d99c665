#include "model/call_tree.h"

void call_tree_free(struct call_tree *tree)
{
	array_each (source, &tree->sources)
		free(*source);
	array_each (function, &tree->functions)
		free(function->name);
	array_free(&tree->sources);
	array_free(&tree->functions);
	array_free(&tree->lines);
	array_free(&tree->locations);
	array_free(&tree->nodes);
	array_free(&tree->samples);
	array_free(&tree->positions);
}

const struct profile_line *r_line_at(const struct call_tree *tree, int32_t location)
{
	if (!location || !tree->locations.items[location - 1].line_count)
		return NULL;

	const struct profile_line *line =
		&tree->lines.items[tree->locations.items[location - 1].first_line];

	return tree->functions.items[line->function - 1].language == LANGUAGE_R ? line : NULL;
}
