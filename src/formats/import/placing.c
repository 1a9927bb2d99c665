/*
 * The cheapest way through the columns, by dynamic programming. A state is a column and the number
 * of extra pieces that those before it took.
 */
#include "formats/import/placing.h"

#include <ctype.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "formats/import/contents.h"

#define MOST_EXTRA_PIECES 2048
#define LONGEST_KNOWN_WORD 64
/* Evidence always outweighs which column is the likelier to have a separator. */
#define ODD_CELL_COST (4 * MOST_EXTRA_PIECES)
#define UNREACHED INT_MAX

struct state {
	int cost;
	size_t from[2]; /* the least and the greatest state before it, of those that cost least */
};

static bool allows(const struct layout *layout, const struct cells *cells, size_t column,
		   size_t first, size_t end)
{
	struct span cell = cells_span(cells, first, end);
	bool is_cut = layout->widths.count && cell.start < cell.end && cell.end[-1] == '+';

	return is_cut ||
	       content_allows(layout->columns.items[column].content, cell, layout->importer);
}

bool placing_is_plain(const struct layout *layout, const struct cells *cells)
{
	if (cells->is_quote_open || cells->pieces.count != layout->columns.count)
		return false;
	for (size_t i = 0; i < layout->columns.count; i++)
		if (!allows(layout, cells, i, i, i + 1))
			return false;
	return true;
}

bool placing_opens_row(const struct layout *layout, const struct cells *cells)
{
	bool has_id = false;

	for (size_t i = 0; i < MIN(layout->columns.count, cells->pieces.count); i++) {
		enum content content = layout->columns.items[i].content;
		struct span cell = cells_span(cells, i, i + 1);

		if (content >= CONTENT_TAGGED_NAME)
			return has_id;
		if (!allows(layout, cells, i, i, i + 1))
			return false;
		has_id |= content == CONTENT_JOB_ID ||
			  (!i && content == CONTENT_FIGURE && cell.start < cell.end);
	}
	return false;
}

static const char *word_key(char key[2 * LONGEST_KNOWN_WORD], const struct layout_column *column,
			    struct span cell)
{
	snprintf(key, 2 * (size_t)LONGEST_KNOWN_WORD, "%s %.*s", column->name,
		 (int)MIN(cell.end - cell.start, LONGEST_KNOWN_WORD), cell.start);
	return key;
}

void placer_learn(struct placer *placer, const struct layout *layout, const struct cells *cells)
{
	char key[2 * LONGEST_KNOWN_WORD];

	for (size_t i = 0; i < layout->columns.count; i++) {
		struct span cell = cells_span(cells, i, i + 1);

		if (layout->columns.items[i].content == CONTENT_KNOWN_WORD && cell.start < cell.end)
			json_object_set_new_nocheck(placer->known_words,
						    word_key(key, &layout->columns.items[i], cell),
						    json_null());
	}
}

struct search {
	const struct placer *placer;
	const struct layout *layout;
	const struct cells *cells;
	size_t extra;
	bool weighs_columns;
};

static bool seldom_has_separator(const struct layout_column *column)
{
	return column->content == CONTENT_TEXT || column->content == CONTENT_PATH;
}

static int cost_of(const struct search *search, size_t index, size_t first, size_t end)
{
	const struct layout_column *column = &search->layout->columns.items[index];
	struct span cell = cells_span(search->cells, first, end);
	char key[2 * LONGEST_KNOWN_WORD];
	bool is_odd =
		column->content == CONTENT_KNOWN_WORD
			? !json_object_get(search->placer->known_words, word_key(key, column, cell))
			: !content_is_usual(column->content, cell);
	bool lacks_time = (cell.start == cell.end || !isdigit((unsigned char)*cell.start)) &&
			  column->number >= 0 &&
			  search->layout->importer->time_columns & COLUMN_BIT(column->number);
	bool is_rare = search->weighs_columns && seldom_has_separator(column);

	/* A piece that reads as one more pair is one. */
	if (column->content == CONTENT_PAIRS)
		return -ODD_CELL_COST * (int)(end - first - (cell.start == cell.end));
	return (is_odd || lacks_time) * ODD_CELL_COST + is_rare * (int)(end - first - 1);
}

static void advance(const struct search *search, size_t column, const struct state *before,
		    struct state *after)
{
	size_t most = content_most_separators(search->layout->columns.items[column].content,
					      search->layout->separator);

	for (size_t from = 0; from <= search->extra; from++) {
		for (size_t to = from;
		     before[from].cost != UNREACHED && to <= search->extra && to - from <= most;
		     to++) {
			if (!allows(search->layout, search->cells, column, column + from,
				    column + to + 1))
				continue;

			int cost = before[from].cost +
				   cost_of(search, column, column + from, column + to + 1);

			if (cost < after[to].cost)
				after[to] = (struct state){cost, {from, from}};
			else if (cost == after[to].cost)
				after[to].from[1] = from;
		}
	}
}

/* Follows both of the outermost cheapest ways back, to see whether they differ where it matters. */
static enum placing trace(struct placer *placer, const struct search *search,
			  const struct state *states)
{
	const struct layout *layout = search->layout;
	size_t left = search->extra, right = search->extra, chosen = 0, rival = 0;
	bool matters = false;

	placer->firsts.items[layout->columns.count] = layout->columns.count + left;
	for (size_t column = layout->columns.count; column-- > 0;) {
		const struct state *row = states + (column + 1) * (search->extra + 1);
		size_t left_from = row[left].from[0], right_from = row[right].from[1];
		int number = layout->columns.items[column].number;

		matters |= (left != right || left_from != right_from) && number >= 0 &&
			   !(layout->importer->hint_columns & COLUMN_BIT(number));
		chosen = left - left_from > right - right_from ? column : chosen;
		rival = left - left_from < right - right_from ? column : rival;
		left = left_from;
		right = right_from;
		placer->firsts.items[column] = column + left;
	}
	if (!matters)
		return PLACING_SURE;
	placer->chosen = chosen;
	placer->rival = rival;
	return PLACING_AMBIGUOUS;
}

static enum placing solve(struct placer *placer, const struct search *search)
{
	size_t width = search->layout->columns.count, stride = search->extra + 1;
	AUTO_FREE struct state *states = alloc_zeroed((width + 1) * stride, sizeof(*states));

	for (size_t i = 1; i < (width + 1) * stride; i++)
		states[i].cost = UNREACHED;
	for (size_t column = 0; column < width; column++)
		advance(search, column, states + column * stride, states + (column + 1) * stride);
	if (states[(width + 1) * stride - 1].cost == UNREACHED)
		return PLACING_NONE;
	return trace(placer, search, states);
}

enum placing placing_find(struct placer *placer, const struct layout *layout,
			  const struct cells *cells)
{
	size_t width = layout->columns.count, count = cells->pieces.count;
	struct search search = {placer, layout, cells, count - width, false};

	placer->firsts.count = 0;
	for (size_t i = 0; i <= width; i++)
		array_push(&placer->firsts, {i});
	if (count <= width || layout->widths.count)
		return placing_is_plain(layout, cells) ? PLACING_SURE : PLACING_NONE;
	if (cells->is_quote_open || search.extra > MOST_EXTRA_PIECES)
		return PLACING_NONE;

	enum placing placing = solve(placer, &search);

	if (placing != PLACING_AMBIGUOUS)
		return placing;
	search.weighs_columns = true;
	if (solve(placer, &search) == PLACING_AMBIGUOUS)
		return PLACING_AMBIGUOUS;
	if (seldom_has_separator(&layout->columns.items[placer->chosen])) {
		size_t rival = placer->chosen;

		placer->chosen = placer->rival;
		placer->rival = rival;
	}
	return PLACING_LIKELY;
}

void placer_free(struct placer *placer)
{
	array_free(&placer->firsts);
	json_decref(placer->known_words);
}
